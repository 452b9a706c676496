// Training's passes and products in Python. Tensors cross as addresses, and nothing is checked
// here: mpgcn_fast/nn/fused does that.
#include <map>

#include "bindings/common.h"
#include "cpu/training/block_cache.h"
#include "cpu/training/threaded.h"
#include "train/passes.h"
#ifdef MPGCN_CUDA_BUILD
#include "cuda/training/pass_driver.h"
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

void assign(train::NormArrays& field, py::handle norm) {
  if (norm.is_none()) return;
  const auto [weights, statistics, pulls, of_weights] = norm.cast<std::array<py::handle, 4>>();
  assign(field.weights, weights);
  assign(field.statistics, statistics);
  assign(field.pulls, pulls);
  assign(field.of_weights, of_weights);
  field.has_convolution_bias = weights.attr("size")(0).cast<int>() > train::kConvolutionBias;
}

PassCall make_call(int pass, bool bf16, std::array<int, 5> grid, const py::dict& fields) {
#define FIELD(name)                                                           \
  {                                                                           \
    #name, [](PassCall& call, py::handle value) { assign(call.name, value); } \
  }
  static const std::map<std::string, Setter> setters = {FIELD(parts),
                                                        FIELD(sums),
                                                        FIELD(x),
                                                        FIELD(out),
                                                        FIELD(grad),
                                                        FIELD(in_stride),
                                                        FIELD(in_frames),
                                                        FIELD(in_nodes),
                                                        FIELD(norm),
                                                        FIELD(skip_norm),
                                                        FIELD(count),
                                                        FIELD(epsilon),
                                                        FIELD(node_bias),
                                                        FIELD(skip),
                                                        FIELD(skip_out),
                                                        FIELD(relu),
                                                        FIELD(edges),
                                                        FIELD(starts),
                                                        FIELD(targets),
                                                        FIELD(edge_weights),
                                                        FIELD(importance),
                                                        FIELD(edge_count),
                                                        FIELD(wide_sums),
                                                        FIELD(few_sums),
                                                        FIELD(wide_partitions),
                                                        FIELD(few_partitions),
                                                        FIELD(few_nodes),
                                                        FIELD(bias),
                                                        FIELD(of_bias),
                                                        FIELD(of_node_bias),
                                                        FIELD(bias_parts),
                                                        FIELD(bias_width),
                                                        FIELD(windows),
                                                        FIELD(stride),
                                                        FIELD(dilation),
                                                        FIELD(present),
                                                        FIELD(places),
                                                        FIELD(packed_frames),
                                                        FIELD(groups),
                                                        FIELD(members),
                                                        FIELD(cell_sums),
                                                        FIELD(cell_grads),
                                                        FIELD(gates),
                                                        FIELD(pooled)};
#undef FIELD
  PassCall call{};
  call.pass = pass;
  call.bf16 = bf16;
  call.grid = {grid[0], grid[1], grid[2], grid[3], grid[4]};
  call.in_stride = call.grid.width;
  for (const auto& [name, value] : fields) setters.at(name.cast<std::string>())(call, value);
  return call;
}

using Threads = std::pair<uintptr_t, int>;
// Address, rows, columns, and the values from a row to the next and from a branch to the next.
using MatrixFields = std::tuple<uintptr_t, int, int, size_t, size_t>;

cpu::HostThreads host_threads(const Threads& threads) {
  return {reinterpret_cast<decltype(cpu::HostThreads::parallel)>(threads.first), threads.second};
}

cpu::Matrix matrix(const MatrixFields& fields) {
  const auto& [address, rows, columns, stride, step] = fields;
  return {at_address<float>(address), rows, columns, stride};
}

cpu::Products products(const MatrixFields& left, const MatrixFields& right, const MatrixFields& out,
                       int branches, bool add, bool bf16) {
  return {{matrix(left), matrix(right), matrix(out), add ? matrix(out) : cpu::Matrix{}, bf16},
          branches,
          std::get<4>(left),
          std::get<4>(right),
          std::get<4>(out)};
}

}  // namespace

void bind_training(py::module_& module) {
  py::dict passes;  // name: (number, what it sums over, how many sums)
  train::AllPasses::for_each([&](auto pass, int number) {
    const char* const over[] = {"", "node", "total"};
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
      [](MatrixFields left, MatrixFields right, MatrixFields out, int branches, bool add, bool bf16,
         Threads threads) {
        cpu::multiply(products(left, right, out, branches, add, bf16), host_threads(threads));
      },
      unlocked);
  module.def(
      "cpu_transposed_product",
      [](MatrixFields left, MatrixFields right, MatrixFields out, int branches, int parts,
         bool bf16, Threads threads) {
        cpu::multiply_transposed(products(left, right, out, branches, false, bf16), parts,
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
