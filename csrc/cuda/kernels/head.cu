// From the last block to the logits, in fp32. The pool kernel applies the last attention and sums
// a slice of one graph's rows, on a grid of (slices, graphs). The classify kernel, one thread block
// a clip, finishes those sums and applies the classifier.
#include "cuda/kernels/row_sum.cuh"

namespace mpgcn::cuda {
namespace {

__global__ void __launch_bounds__(kSumThreads, 1)
    pool_kernel(const __grid_constant__ HeadParams p) {
  const NetworkShape& shape = p.shape;
  const int width = shape.feature_width, frames = shape.feature_frames;
  const int slice = blockIdx.x, graph = blockIdx.y, rows = shape.nodes * frames;
  const int first = rows * slice / kHeadSlices, end = rows * (slice + 1) / kHeadSlices;
  const Half* const values = p.in.values + p.in.values_at.at(graph, 0);
  const float* const gates = p.in.gates + p.in.gates_at.at(graph, 0);
  sum_rows(
      end - first, width,
      [&](Octet& sum, int index, int c) {
        const int row = first + index, node = row / frames, frame = row % frames;
        const Octet x =
            gated(load(values + row * width + c), load(gates + frame * width + c),
                  load(gates + (frames + p.group_of[node]) * width + c), load(p.in_shift + c));
        add_scaled(sum, 1.f, x);
        if (!p.features) return;
        const size_t clip = graph / shape.graphs;
        const size_t scene = (clip * frames + frame) * shape.graphs + graph % shape.graphs;
        store(p.features + (scene * shape.nodes + node) * width + c, x);
      },
      [&](int c, float total) {
        p.sums[(size_t(graph) * kHeadSlices + slice) * width + c] = total;
      });
}

__global__ void __launch_bounds__(kSumThreads)
    classify_kernel(const __grid_constant__ HeadParams p) {
  const NetworkShape& shape = p.shape;
  const int width = shape.feature_width, parts = shape.graphs * kHeadSlices;
  const size_t clip = blockIdx.x;
  float* const mean = shared_memory<float>() + kSumScratch;
  sum_rows(
      parts, width,
      [&](Octet& sum, int part, int c) {
        add_scaled(sum, 1.f, load(p.sums + (clip * parts + part) * width + c));
      },
      [&](int c, float total) {
        mean[c] = total / (shape.feature_frames * shape.graphs * shape.nodes);
      });
  const int columns = round_up(shape.classes, kOctet);
  for (int first = 0; first < columns; first += kSumThreads) {
    sum_rows(
        width, smaller(kSumThreads, columns - first),
        [&](Octet& sum, int row, int c) {
          add_scaled(sum, mean[row], load(p.weight + row * columns + first + c));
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
