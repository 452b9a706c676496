// Where people meet: the maximum over a scene's people, and the gate and message that it gives.
#include "cuda/continuous/tile.cuh"

namespace mpgcn::cuda::steps {
namespace {

// A thread block takes one scene at one step.
__global__ void __launch_bounds__(kThreads) pool_kernel(const PoolParams p) {
  const int32_t* const members = p.members + p.member_starts[blockIdx.x];
  const int count = p.member_starts[blockIdx.x + 1] - p.member_starts[blockIdx.x];
  const int nodes = p.people.nodes;
  const float share = 1.f / nodes;
  for_each_eight(count, p.width, [&](int member, int channel) {
    const int person = members[member];
    Eight sum{};
    for (int node = 0; node < nodes; ++node) {
      const Eight x = load_eight(p.people.at(person * nodes + node, p.column + channel));
      sum = eight_of([&](int c) { return fmaf(share, x.at[c], sum.at[c]); });
    }
    store_eight(p.means.at(person, channel), sum);
  });
  __syncthreads();
  for_each_eight(1, p.width, [&](int, int channel) {
    Eight peak{};
    for (int member = 0; member < count; ++member) {
      const Eight mean = load_eight(p.means.at(members[member], channel));
      peak = eight_of([&](int c) { return peak_of(mean.at[c], peak.at[c]); });
    }
    store_eight(p.scenes.at(blockIdx.x, channel), peak);
  });
}

// A row in shared memory has five values of the meeting's width.
enum Part { kPooled, kSqueezed, kOwnMean, kGate, kMessage, kParts };

// A thread block takes 16 people. Each works out their scene's message again, which spares a
// launch.
__global__ void __launch_bounds__(kThreads) meet_kernel(const MeetParams p) {
  const int width = p.squeeze.columns, nodes = p.people.nodes;
  const int first = blockIdx.x * kTile, count = smaller(kTile, p.means.rows - first);
  const SharedRows all{shared_memory<Half>(), shared_stride(kParts * width)};
  const auto part = [&](Part which) { return all.from(which * width); };
  for_each_eight(count, width, [&](int row, int channel) {
    const int scene = p.people.visits[first + row].scene_row;
    write(part(kPooled).at(row, channel), read<uint4>(p.scenes.at(scene, channel)));
    write(part(kOwnMean).at(row, channel), read<uint4>(p.means.at(first + row, channel)));
  });
  __syncthreads();
  multiply<kTile>(part(kPooled), count, p.squeeze, [&](int row, int column, float2 sum) {
    store_two(part(kSqueezed).at(row, column), {rectified(sum.x), rectified(sum.y)});
  });
  __syncthreads();
  multiply<kTile>(part(kSqueezed), count, p.gate, [&](int row, int column, float2 sum) {
    store_two(part(kGate).at(row, column), {1 / (1 + expf(-sum.x)), 1 / (1 + expf(-sum.y))});
  });
  const auto keep_message = [&](int row, int column, float2 sum) {
    store_two(part(kMessage).at(row, column), sum);
  };
  multiply<kTile>(part(kSqueezed), count, p.message, keep_message, kWarps / 2);
  __syncthreads();
  for_each_eight(count * nodes, width, [&](int row, int channel) {
    Half* const own = p.people.at(first * nodes + row, p.column + channel);
    const Eight x = load_eight(own), gate = load_eight(part(kGate).at(row / nodes, channel));
    const Eight message = load_eight(part(kMessage).at(row / nodes, channel));
    store_eight(own, eight_of([&](int c) { return fmaf(x.at[c], gate.at[c], message.at[c]); }));
  });
}

}  // namespace

void prepare_meet_kernel() { allow_most_shared_memory(kernel_address(meet_kernel)); }

Launch pool_launch(const PoolParams& params) {
  return {"pool", kernel_address(pool_kernel), dim3(params.scenes.rows), kThreads, 0, &params};
}

Launch meet_launch(const MeetParams& params) {
  const unsigned shared = kTile * shared_stride(kParts * params.squeeze.columns) * sizeof(Half);
  const dim3 grid(ceil_div(params.means.rows, kTile));
  return {"meet", kernel_address(meet_kernel), grid, kThreads, shared, &params};
}

}  // namespace mpgcn::cuda::steps
