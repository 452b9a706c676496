// Training's passes and products in Python. Tensors cross as addresses, and nothing is checked
// here: mpgcn_fast/nn/fused does that.
#include "cpu/training.h"

#include <map>

#include "bindings/common.h"
#include "cpu/block_cache.h"
#include "train/passes.h"
#ifdef MPGCN_CUDA_BUILD
#include "cuda/training.h"
#endif

namespace mpgcn {
namespace {

using train::PassCall;
using Setter = void (*)(PassCall&, py::handle);

template <class T>
void assign(T*& field, py::handle tensor) {
  if (!tensor.is_none()) field = at_address<T>(tensor.attr("data_ptr")().cast<uintptr_t>());
}

template <class T>
void assign(T& field, py::handle number) {
  field = number.cast<T>();
}

PassCall make_call(int pass, bool bf16, std::array<int, 4> grid, const py::dict& fields) {
#define FIELD(name)                                                           \
  {                                                                           \
    #name, [](PassCall& call, py::handle value) { assign(call.name, value); } \
  }
  static const std::map<std::string, Setter> setters = {
      FIELD(run_frames),   FIELD(sums),         FIELD(x),           FIELD(out),
      FIELD(grad),         FIELD(in_stride),    FIELD(node_bias),   FIELD(frame_gates),
      FIELD(node_gates),   FIELD(statistics),   FIELD(skip),        FIELD(skip_statistics),
      FIELD(skip_out),     FIELD(totals),       FIELD(norm_weight), FIELD(norm_bias),
      FIELD(bias),         FIELD(relu),         FIELD(count),       FIELD(epsilon),
      FIELD(starts),       FIELD(sources),      FIELD(cells),       FIELD(edges),
      FIELD(edge_weights), FIELD(in_nodes),     FIELD(grad_nodes),  FIELD(windows),
      FIELD(in_frames),    FIELD(stride),       FIELD(dilation),    FIELD(present),
      FIELD(places),       FIELD(packed_frames)};
#undef FIELD
  PassCall call{};
  call.pass = pass;
  call.bf16 = bf16;
  call.grid = {grid[0], grid[1], grid[2], grid[3]};
  call.in_stride = call.grid.width;
  for (const auto& [name, value] : fields) setters.at(name.cast<std::string>())(call, value);
  return call;
}

using Threads = std::pair<uintptr_t, int>;
using MatrixFields = std::tuple<uintptr_t, int, int, size_t>;

cpu::HostThreads host_threads(const Threads& threads) {
  return {reinterpret_cast<decltype(cpu::HostThreads::parallel)>(threads.first), threads.second};
}

cpu::Matrix matrix(const MatrixFields& fields) {
  const auto& [address, rows, columns, stride] = fields;
  return {at_address<float>(address), rows, columns, stride};
}

}  // namespace

void bind_training(py::module_& module) {
  py::dict passes;  // name: (number, what it sums over, how many sums)
  train::AllPasses::for_each([&](auto pass, int number) {
    const char* const over[] = {"", "frame", "node"};
    passes[pass.kName] = py::make_tuple(number, over[int(pass.kSums)], int(pass.kCount));
  });
  module.attr("PASSES") = passes;
  py::class_<PassCall>(module, "PassCall", py::module_local()).def(py::init(&make_call));

  const py::call_guard<py::gil_scoped_release> unlocked;
  module.def(
      "cpu_pass",
      [](const PassCall& call, Threads threads) { cpu::run_pass(call, host_threads(threads)); },
      unlocked);
  module.def(
      "cpu_product",
      [](MatrixFields left, MatrixFields right, MatrixFields out, MatrixFields add, bool bf16,
         Threads threads) {
        cpu::multiply({matrix(left), matrix(right), matrix(out), matrix(add), bf16},
                      host_threads(threads));
      },
      unlocked);
  module.def(
      "cpu_transposed_product",
      [](MatrixFields left, MatrixFields right, MatrixFields out, int parts, bool bf16,
         Threads threads) {
        cpu::multiply_transposed({matrix(left), matrix(right), matrix(out), {}, bf16}, parts,
                                 host_threads(threads));
      },
      unlocked);
  module.def("release_cached_blocks", cpu::release_cached_blocks);
  py::class_<cpu::CachedBlock>(module, "CachedBlock", py::module_local(), py::buffer_protocol())
      .def(py::init<size_t>())
      .def_buffer(
          [](cpu::CachedBlock& block) { return py::buffer_info(block.data(), block.size()); });
#ifdef MPGCN_CUDA_BUILD
  module.def("cuda_pass", [](const PassCall& call, int device, uintptr_t stream) {
    const cuda::OnDevice current(device);
    cuda::launch_pass(call, reinterpret_cast<cudaStream_t>(stream));
  });
#endif
}

}  // namespace mpgcn
