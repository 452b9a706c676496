// From raw keypoints to the normalised input streams, with the code of plan/streams.h. The spread
// kernel has one thread block a clip. The stream kernel has one thread for each node and frame, on
// a grid of (rows, graphs, branches).
#include "cuda/kernels/octet.cuh"

namespace mpgcn::cuda {
namespace {

constexpr int kSpreadThreads = 512, kStreamThreads = 256;

// Always the first launch, so it overlaps none.
__global__ void __launch_bounds__(kSpreadThreads)
    spread_kernel(const __grid_constant__ StreamParams p) {
  SpreadSums* const partial = shared_memory<SpreadSums>();
  const size_t values = p.clip.pose_values();
  const float* const poses = p.poses + blockIdx.x * values;
  const int thread = threadIdx.x;
  SpreadSums sums;
  for (size_t at = thread * p.clip.channels; at < values; at += kSpreadThreads * p.clip.channels) {
    sums.add(poses + at, p.clip.axes);
  }
  for (int half = kSpreadThreads / 2; half > 0; half /= 2) {
    if (thread >= half && thread < 2 * half) partial[thread] = sums;
    __syncthreads();
    if (thread < half) sums.merge(partial[thread + half]);
  }
  if (thread == 0) p.inverse_spreads[blockIdx.x] = sums.inverse_spread();
}

__global__ void __launch_bounds__(kStreamThreads)
    stream_kernel(const __grid_constant__ StreamParams p) {
  wait_for_previous_launch();
  const ClipShape& shape = p.clip;
  const int row = blockIdx.x * kStreamThreads + threadIdx.x;
  if (row >= p.nodes * shape.frames) return;
  const int node = row / shape.frames, point = node % shape.points();
  const int person = blockIdx.y % p.graphs_per_clip + node / shape.points();
  const size_t clip = blockIdx.y / p.graphs_per_clip;
  const ClipView view{shape, p.poses + clip * shape.pose_values(),
                      p.objects + clip * shape.object_values(),
                      shape.scaled ? p.inverse_spreads[clip] : 1.f};
  Octet x;
  view.stream(p.norms[blockIdx.z], row % shape.frames, person, point, p.parents[point], x.value);
  store(p.out.values + p.out.values_at.at(blockIdx.y, blockIdx.z) + row * kStreamWidth, x);
}

}  // namespace

Launch spread_launch(const StreamParams& params, int clips) {
  return {"spread",       kernel_address(spread_kernel),       dim3(clips),
          kSpreadThreads, kSpreadThreads * sizeof(SpreadSums), &params};
}

Launch stream_launch(const StreamParams& params, int graphs, int branches) {
  const int blocks = ceil_div(params.nodes * params.clip.frames, kStreamThreads);
  return {
      "stream", kernel_address(stream_kernel), dim3(blocks, graphs, branches), kStreamThreads, 0,
      &params};
}

}  // namespace mpgcn::cuda
