// The Python module mpgcn_native. It checks sizes only; mpgcn_fast checks shapes, by name.
#include "bindings/common.h"
#include "cpu/cpu_engine.h"
#include "cpu/instruction_sets.h"

namespace mpgcn {
namespace {

void run(const Engine& engine, const Array& poses, const Array& objects, Array& logits,
         std::optional<Array>& features, std::optional<Array>& person_logits) {
  Batch batch = host_batch(engine.shape, poses, objects);
  require_size("logits", logits, batch.clips * engine.shape.classes);
  batch.logits = logits.mutable_data();
  if (features) {
    require_size("features", *features, batch.clips * engine.shape.feature_values());
    batch.features = features->mutable_data();
  }
  if (person_logits) {
    require_size("person_logits", *person_logits, batch.clips * engine.shape.person_logit_values());
    batch.person_logits = person_logits->mutable_data();
  }
  const py::gil_scoped_release unlocked;
  engine.run(batch);
}

py::dict describe_plan(const py::buffer& bytes) {
  using namespace py::literals;
  const py::buffer_info held = bytes.request();
  const Plan plan = parse_buffer(held);
  py::list stages;
  for (const Stage& stage : plan.stages) stages.append(stage.name);
  return py::dict("metadata"_a = py::bytes(plan.metadata), "background"_a = plan.background,
                  "confidence_scale"_a = plan.fitting.confidence_scale, "stages"_a = stages);
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    py::set_error(py::module_::import("mpgcn_fast.errors").attr("MpgcnError"), error.what());
  }
}

void bind_cpu(py::module_& module) {
  module.def("cpu_engine", [](const py::buffer& plan, const std::string& precision, int threads) {
    const py::buffer_info bytes = plan.request();
    const py::gil_scoped_release unlocked;
    return cpu::make_engine(parse_buffer(bytes), parse_precision(precision), threads);
  });
  module.def("cpu_peak", [](const std::string& precision, int threads) {
    return cpu::measure_peak(parse_precision(precision), threads);
  });
  module.def("instruction_sets", [] {
    py::list sets;
    for (const cpu::InstructionSet& set : cpu::instruction_sets()) {
      const char* precision = set.precision == Precision::kBf16 ? "bf16" : "fp32";
      sets.append(py::make_tuple(set.kernels->instruction_set, precision, set.usable));
    }
    return sets;
  });
}

}  // namespace
}  // namespace mpgcn

PYBIND11_MODULE(MPGCN_MODULE, module) {
  using mpgcn::Engine;
  py::register_local_exception_translator(mpgcn::translate);
  module.attr("PLAN_VERSION") = mpgcn::kPlanVersion;
  module.attr("COMPILER") = MPGCN_COMPILER;
  py::class_<Engine>(module, "Engine", py::module_local())
      .def("describe", &Engine::describe)
      .def("run", mpgcn::run, py::arg("poses").noconvert(), py::arg("objects").noconvert(),
           py::arg("logits").noconvert(), py::arg("features").noconvert() = py::none(),
           py::arg("person_logits").noconvert() = py::none());
  module.def("seal_plan", [](const py::buffer& plan) {
    const py::buffer_info bytes = plan.request(true);
    mpgcn::seal_plan(bytes.ptr, size_t(bytes.size * bytes.itemsize));
  });
  module.def("require_plan_size", mpgcn::require_plan_size);
  module.def("describe_plan", mpgcn::describe_plan);
  mpgcn::bind_cpu(module);
  mpgcn::bind_fitting(module);
  mpgcn::bind_steps(module);
  mpgcn::bind_training(module);
#ifdef MPGCN_CUDA_BUILD
  mpgcn::bind_cuda(module);
#endif
}
