// The continuous engines in Python.
#include "bindings/frames.h"
#include "cpu/cpu_engine.h"

namespace mpgcn {
namespace {

using Given = std::tuple<Past*, Array, Array, Integers>;  // and its poses, objects and facts

// For each camera, its logits and its people's, or None.
py::list advance(const StepEngine& engine, const std::vector<Given>& cameras) {
  const NetworkShape& shape = engine.shape;
  const ClipShape& clip = shape.clip;
  std::vector<Chunk> chunks;
  py::list results;
  for (const auto& [past, poses, objects, facts] : cameras) {
    if (!past) fail(ErrorKind::kBadInput, "a camera has no past");
    const py::ssize_t frames = poses.shape(0), slots = poses.shape(1),
                      steps = frames / engine.stride;
    require_size("poses", poses, frames * slots * clip.joints * clip.channels);
    require_size("objects", objects, frames * clip.objects * clip.channels);
    require_size("facts", facts, frames * slots * shape.facts);
    Array logits({steps, py::ssize_t(shape.classes)});
    std::optional<Array> people;
    if (shape.person_classes) people = Array({steps, slots, py::ssize_t(shape.person_classes)});
    chunks.push_back({past, int(frames), int(slots), poses.data(), objects.data(), facts.data(),
                      logits.mutable_data(), people ? people->mutable_data() : nullptr});
    results.append(py::make_tuple(logits, people));
  }
  {
    const py::gil_scoped_release unlocked;
    engine.run({chunks.data(), chunks.size()});
  }
  return results;
}

}  // namespace

void bind_steps(py::module_& module) {
  py::class_<Past>(module, "Past", py::module_local());
  py::class_<StepEngine>(module, "StepEngine", py::module_local())
      .def("describe", &StepEngine::describe)
      .def("make_past", &StepEngine::make_past, py::keep_alive<0, 1>())
      .def("advance", advance);
  module.def(
      "cpu_step_engine", [](const py::buffer& plan, const std::string& precision, int threads) {
        const py::buffer_info bytes = plan.request();
        const py::gil_scoped_release unlocked;
        return cpu::make_step_engine(parse_buffer(bytes), parse_precision(precision), threads);
      });
}

}  // namespace mpgcn
