// The gates of person attention. A thread block makes one of them, for a frame or for a group: it
// pools in a fixed order and runs the small MLP on that vector, all in fp32. The grid is
// (frames + groups, graphs, branches).
#include "cuda/kernels/row_sum.cuh"

namespace mpgcn::cuda {
namespace {

template <class Finish>
MPGCN_DEVICE void apply(const HalfLinear& linear, const float* in, int rows, int columns,
                        const Finish& finish) {
  sum_rows(
      rows, columns,
      [&](Octet& sum, int row, int c) {
        add_scaled(sum, in[row], load(linear.weight + row * columns + c));
      },
      [&](int c, float total) { finish(c, total + linear.bias[c]); });
}

__global__ void __launch_bounds__(kSumThreads) gate_kernel(const __grid_constant__ GateParams p) {
  float* const vector =
      shared_memory<float>() + kSumScratch;  // the pooled one, then the hidden one
  const Activation& x = p.activation;
  const GateWeights& weights = p.weights[blockIdx.z];
  const int row = blockIdx.x;
  const bool of_frame = row < p.frames;
  if (of_frame) {
    const Half* const values = x.values + x.values_at.at(blockIdx.y, blockIdx.z) + row * x.width;
    sum_rows(
        p.nodes, p.width,
        [&](Octet& sum, int node, int c) {
          add_scaled(sum, 1.f, load(values + node * p.frames * x.width + c));
        },
        [&](int c, float total) { vector[c] = total / p.nodes; });
  } else {
    const int first = p.group_starts[row - p.frames];
    const int members = p.group_starts[row - p.frames + 1] - first;
    const size_t graph = size_t(blockIdx.z) * gridDim.y + blockIdx.y;
    sum_rows(
        members * p.chunks, p.width,
        [&](Octet& sum, int part, int c) {
          const size_t node = graph * p.nodes + p.group_members[first + part / p.chunks];
          add_scaled(sum, 1.f,
                     load(p.node_sums + (node * p.chunks + part % p.chunks) * p.width + c));
        },
        [&](int c, float total) { vector[c] = total / (members * p.frames); });
  }
  apply(weights.squeeze, vector, p.width, p.hidden,
        [&](int c, float sum) { vector[c] = relu(sum); });
  float* const gate = x.gates + x.gates_at.at(blockIdx.y, blockIdx.z) + row * x.width;
  apply(of_frame ? weights.frame_gate : weights.group_gate, vector, p.hidden, p.width,
        [&](int c, float sum) {
          gate[c] = (of_frame ? 1.f : weights.scale[c]) / (1.f + expf(-sum));
        });
}

}  // namespace

Launch gate_launch(const GateParams& params, int groups, int graphs, int branches) {
  return {"gate",
          kernel_address(gate_kernel),
          dim3(params.frames + groups, graphs, branches),
          kSumThreads,
          (kSumScratch + kMaxWidth) * sizeof(float),
          &params};
}

}  // namespace mpgcn::cuda
