// The network's two ends: the host's terms become fp16, and the classifiers run in fp32.
#include "cuda/continuous/tile.cuh"

namespace mpgcn::cuda::steps {
namespace {

__global__ void __launch_bounds__(kThreads) narrow_kernel(const NarrowParams p) {
  const int item = blockIdx.x * kThreads + threadIdx.x, in_a_row = p.width / kEight;
  if (item >= p.people.rows * in_a_row) return;
  const float* const own = p.terms + size_t(item) * kEight;
  const float4 low = read<float4>(own), high = read<float4>(own + 4);
  store_eight(p.people.at(item / in_a_row, item % in_a_row * kEight),
              {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}});
}

// A thread gives one logit.
MPGCN_PASS void classify(const Head& head) {
  const int item = blockIdx.x * kThreads + threadIdx.x;
  if (item >= head.features.rows * head.classes) return;
  const int row = item / head.classes, label = item % head.classes;
  float sum = head.bias[label];
  for (int channel = 0; channel < head.width; channel += kEight) {
    const Eight x = load_eight(head.features.at(row, head.column + channel));
    const float* const weights = head.weight + channel * head.classes + label;
#pragma unroll
    for (int c = 0; c < kEight; ++c) sum = fmaf(x.at[c], weights[c * head.classes], sum);
  }
  head.logits[item] = sum;
}

__global__ void __launch_bounds__(kThreads) classify_kernel(const HeadParams p) {
  blockIdx.y == 0 ? classify(p.heads[0]) : classify(p.heads[1]);
}

}  // namespace

Launch narrow_launch(const NarrowParams& params) {
  const dim3 grid(ceil_div(params.people.rows * (params.width / kEight), kThreads));
  return {"narrow", kernel_address(narrow_kernel), grid, kThreads, 0, &params};
}

Launch head_launch(const HeadParams& params) {
  int most = 0;
  for (const Head& head : params.heads) most = larger(most, head.features.rows * head.classes);
  const dim3 grid(ceil_div(most, kThreads), std::size(params.heads));
  return {"classify", kernel_address(classify_kernel), grid, kThreads, 0, &params};
}

}  // namespace mpgcn::cuda::steps
