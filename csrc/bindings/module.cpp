// The Python module mpgcn_native. It checks sizes only; mpgcn_fast checks shapes, by name.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/error.h"
#include "cpu/cpu_engine.h"
#include "cpu/instruction_sets.h"

namespace py = pybind11;

namespace mpgcn {
namespace {

using Array = py::array_t<float, py::array::c_style>;

Plan parse_buffer(const py::buffer_info& bytes) {
  return parse_plan(bytes.ptr, size_t(bytes.size * bytes.itemsize));
}

void require_size(const char* name, const Array& array, size_t size) {
  if (size_t(array.size()) != size) {
    fail(ErrorKind::kBadInput, name, " must hold ", size, " values, got ", array.size());
  }
}

void run(const Engine& engine, const Array& poses, const Array& objects, Array& logits,
         std::optional<Array>& features) {
  const NetworkShape& shape = engine.shape;
  const size_t clips = size_t(poses.shape(0));
  require_size("poses", poses, clips * shape.clip.pose_values());
  require_size("objects", objects, clips * shape.clip.object_values());
  require_size("logits", logits, clips * shape.classes);
  if (features) require_size("features", *features, clips * shape.feature_values());
  const Batch batch{clips, poses.data(), objects.data(), logits.mutable_data(),
                    features ? features->mutable_data() : nullptr};
  const py::gil_scoped_release unlocked;
  engine.run(batch);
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

PYBIND11_MODULE(mpgcn_native, module) {
  using mpgcn::Engine;
  py::register_local_exception_translator(mpgcn::translate);
  module.attr("PLAN_VERSION") = mpgcn::kPlanVersion;
  module.attr("COMPILER") = MPGCN_COMPILER;
  py::class_<Engine>(module, "Engine", py::module_local())
      .def("describe", &Engine::describe)
      .def("run", mpgcn::run, py::arg("poses").noconvert(), py::arg("objects").noconvert(),
           py::arg("logits").noconvert(), py::arg("features").noconvert() = py::none());
  mpgcn::bind_cpu(module);
}
