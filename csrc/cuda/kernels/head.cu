// From the last block to the logits. The pool kernel applies the last attention and sums, in fp32,
// a slice of one graph's rows, on a grid of (slices, graphs). The classify kernel, one thread block
// a clip, finishes those sums and applies the classifier.
#include "cuda/kernels/row_sum.cuh"

namespace mpgcn::cuda {
namespace {

__global__ void __launch_bounds__(kSumThreads, 1)
    pool_kernel(const __grid_constant__ HeadParams p) {
  wait_for_previous_launch();
  const NetworkShape& shape = p.shape;
  const int width = shape.feature_width, frames = shape.feature_frames;
  const int slice = blockIdx.x, graph = blockIdx.y, rows = shape.nodes * frames;
  const int first = rows * slice / kHeadSlices, end = rows * (slice + 1) / kHeadSlices;
  const Half* const values = p.in.values + p.in.values_at.at(graph, 0);
  const Half* const gates = p.in.gates + p.in.gates_at.at(graph, 0);
  const auto feature = [&](int index, int c) {
    const int row = first + index, node = row / frames, frame = row % frames;
    return unpack(gated(load_bits(values + row * width + c), load_bits(gates + frame * width + c),
                        load_bits(gates + (frames + p.group_of[node]) * width + c),
                        load_bits(p.in_shift + c)));
  };
  sum_rows(end - first, width, feature, [&](int c, float total) {
    p.sums[(size_t(graph) * kHeadSlices + slice) * width + c] = total;
  });
  if (!p.features) return;
  const int octets = width / kOctet;
  for (int item = threadIdx.x; item < (end - first) * octets; item += kSumThreads) {
    const int row = first + item / octets, c = item % octets * kOctet;
    const size_t clip = graph / shape.graphs;
    const size_t scene = (clip * frames + row % frames) * shape.graphs + graph % shape.graphs;
    store(p.features + (scene * shape.nodes + row / frames) * width + c, feature(row - first, c));
  }
}

__global__ void __launch_bounds__(kSumThreads)
    classify_kernel(const __grid_constant__ HeadParams p) {
  wait_for_previous_launch();
  const NetworkShape& shape = p.shape;
  const int width = shape.feature_width, parts = shape.graphs * kHeadSlices;
  const size_t clip = blockIdx.x;
  float* const mean = shared_memory<float>() + kSumScratch;
  sum_rows(
      parts, width,
      [&](int part, int c) { return load(p.sums + (clip * parts + part) * width + c); },
      [&](int c, float total) {
        mean[c] = total / (shape.feature_frames * shape.graphs * shape.nodes);
      });
  const int columns = round_up(shape.classes, kOctet);
  for (int first = 0; first < columns; first += kSumThreads) {
    sum_rows(
        width, smaller(kSumThreads, columns - first),
        [&](int row, int c) {
          return scaled(load(p.weight + row * columns + first + c), mean[row]);
        },
        [&](int c, float total) {
          const int label = first + c;
          if (label < shape.classes) p.logits[clip * shape.classes + label] = total + p.bias[label];
        });
  }
}

}  // namespace

Launch pool_launch(const HeadParams& params, int graphs) {
  return {"pool",      kernel_address(pool_kernel), dim3(kHeadSlices, graphs),
          kSumThreads, kSumScratch * sizeof(float), &params};
}

Launch classify_launch(const HeadParams& params, int clips) {
  return {"classify",  kernel_address(classify_kernel),           dim3(clips),
          kSumThreads, (kSumScratch + kMaxWidth) * sizeof(float), &params};
}

}  // namespace mpgcn::cuda
