// The CUDA engine in Python. Device memory and streams cross as plain addresses.
#include "bindings/common.h"
#include "cuda/continuous/step_engine.h"
#include "cuda/cuda_engine.h"

namespace mpgcn {
namespace {

using cuda::CudaEngine;

// With a workspace it only launches; with none it replays the engine's own graphs.
void enqueue(const CudaEngine& engine, size_t clips, uintptr_t poses, uintptr_t objects,
             uintptr_t logits, uintptr_t stream, uintptr_t workspace) {
  const Batch batch{clips, at_address<float>(poses), at_address<float>(objects),
                    at_address<float>(logits), nullptr};
  const py::gil_scoped_release unlocked;
  if (workspace) {
    engine.launch(batch, at_address<void>(workspace), reinterpret_cast<cudaStream_t>(stream));
  } else {
    engine.enqueue(batch, reinterpret_cast<cudaStream_t>(stream));
  }
}

py::list trace(const CudaEngine& engine, const Array& poses, const Array& objects, int repeats,
               bool keep_outputs) {
  using namespace py::literals;
  py::list launches;
  for (const cuda::TracedLaunch& launch :
       engine.trace(host_batch(engine.shape, poses, objects), repeats, keep_outputs)) {
    launches.append(py::dict("kernel"_a = launch.kernel, "blocks"_a = launch.blocks,
                             "threads"_a = launch.threads, "shared_bytes"_a = launch.shared_bytes,
                             "ms"_a = launch.milliseconds,
                             "output"_a = py::bytes(launch.output.data(), launch.output.size())));
  }
  return launches;
}

}  // namespace

void bind_cuda(py::module_& module) {
  module.attr("CUDA_BUILD") = MPGCN_CUDA_BUILD;
  module.def("describe_cuda_device", cuda::describe_device);
  module.def("cuda_step_engine", [](const py::buffer& plan, int device) {
    const py::buffer_info bytes = plan.request();
    const py::gil_scoped_release unlocked;
    return cuda::make_step_engine(parse_buffer(bytes), device);
  });
  py::class_<CudaEngine, Engine>(module, "CudaEngine", py::module_local())
      .def(py::init([](const py::buffer& plan, int device) {
        const py::buffer_info bytes = plan.request();
        const py::gil_scoped_release unlocked;
        return std::make_unique<CudaEngine>(parse_buffer(bytes), device);
      }))
      .def_readonly("device", &CudaEngine::device)
      .def_property_readonly("max_clips", &CudaEngine::max_clips)
      .def("workspace_bytes", &CudaEngine::workspace_bytes)
      .def("enqueue", enqueue)
      .def("trace", trace);
}

}  // namespace mpgcn
