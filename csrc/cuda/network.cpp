#include "cuda/network.h"

#include <algorithm>

namespace mpgcn::cuda {
namespace {

constexpr size_t kMostClips = 64, kWorkspaceBudget = 512 << 20, kAlignment = 256;

int current_device_attribute(cudaDeviceAttr attribute) {
  int device, value;
  MPGCN_CHECK(cudaGetDevice(&device));
  MPGCN_CHECK(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

// Every stage's blocks, one for each branch that shares its launches.
std::vector<std::vector<const BlockPlan*>> blocks_by_stage(const Plan& plan) {
  std::vector<std::vector<const BlockPlan*>> stages(plan.branches[0].blocks.size());
  for (const BranchPlan& branch : plan.branches) {
    for (size_t index = 0; index < stages.size(); ++index)
      stages[index].push_back(&branch.blocks[index]);
  }
  for (const BlockPlan& block : plan.main) stages.push_back({&block});
  return stages;
}

}  // namespace

struct Network::Workspace {
  Half* values[2];
  float* gates[2];
  float *node_sums, *head_sums, *inverse_spreads;
  size_t bytes;
};

Network::Network(const Plan& plan)
    : shape(plan.shape),
      multiprocessors_(current_device_attribute(cudaDevAttrMultiProcessorCount)),
      branch_stages_(plan.branches[0].blocks.size()) {
  prepare_block_kernel();
  const int shared_bytes = current_device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  streams_.clip = shape.clip;
  streams_.graphs_per_clip = shape.graphs;
  streams_.nodes = shape.nodes;
  streams_.parents = constants_.upload(plan.parents);
  for (size_t branch = 0; branch < plan.branches.size(); ++branch) {
    streams_.norms[branch] = plan.branches[branch].norm;
  }

  const GroupMembers groups = list_group_members(plan);
  const int32_t* const group_starts = constants_.upload(groups.starts);
  const int32_t* const group_members = constants_.upload(groups.members);
  const float* shifts = nullptr;  // the previous stage's, its branches side by side
  for (const std::vector<const BlockPlan*>& blocks : blocks_by_stage(plan)) {
    Stage& stage = stages_.emplace_back(pack_stage(plan, blocks, shared_bytes, constants_));
    const BlockShape& block = stage.block.layout.shape;
    stage.gate.group_starts = group_starts;
    stage.gate.group_members = group_members;
    std::vector<float> own_shifts;
    for (int branch = 0; branch < stage.branches; ++branch) {
      if (shifts) stage.block.weights[branch].in_shift = shifts + branch * block.in_width;
      own_shifts.insert(own_shifts.end(), blocks[branch]->gate_shift.begin(),
                        blocks[branch]->gate_shift.end());
    }
    shifts = constants_.upload(own_shifts);
    const size_t channels = own_shifts.size();
    values_ = std::max(values_, channels * shape.nodes * block.out_frames());
    gates_ = std::max(gates_, channels * (block.out_frames() + shape.groups));
    node_sums_ = std::max(node_sums_, channels * shape.nodes * stage.gate.chunks);
  }

  const size_t columns = round_up(shape.classes, kOctet);
  std::vector<float> weight(shape.feature_width * columns);
  for (size_t row = 0; row < size_t(shape.feature_width); ++row) {
    std::copy_n(&plan.classifier.weight[row * shape.classes], shape.classes,
                &weight[row * columns]);
  }
  head_.shape = shape;
  head_.group_of = constants_.upload(plan.group_of);
  head_.in_shift = shifts;
  head_.weight = constants_.upload(weight);
  head_.bias = constants_.upload(plan.classifier.bias);

  max_clips_ = kMostClips;  // a power of two, so that usual batches are whole chunks
  while (max_clips_ > 1 && workspace_bytes(max_clips_) > kWorkspaceBudget) max_clips_ /= 2;
}

Network::Workspace Network::carve(uintptr_t base, size_t clips) const {
  const size_t graphs = clips * shape.graphs;
  Workspace w{};
  const auto take = [&](auto*& array, size_t count) {
    array = reinterpret_cast<std::remove_reference_t<decltype(array)>>(base + w.bytes);
    w.bytes += round_up(count * sizeof *array, kAlignment);
  };
  for (Half*& values : w.values) take(values, graphs * values_);
  for (float*& gates : w.gates) take(gates, graphs * gates_);
  take(w.node_sums, graphs * node_sums_);
  take(w.inverse_spreads, clips);
  take(w.head_sums, graphs * kHeadSlices * shape.feature_width);
  return w;
}

size_t Network::workspace_bytes(size_t clips) const { return carve(0, clips).bytes; }

void Network::for_each_launch(const Batch& batch, void* workspace, LaunchVisitor& visitor) const {
  visit_launches(batch, workspace, choose_tilings(batch.clips), visitor);
}

void Network::visit_launches(const Batch& batch, void* workspace, const Choices& choices,
                             LaunchVisitor& visitor) const {
  if (batch.clips == 0) return;
  if (batch.clips > max_clips_) {
    fail(ErrorKind::kBadInput, "one launch takes at most ", max_clips_, " clips, got ",
         batch.clips);
  }
  const Workspace w = carve(reinterpret_cast<uintptr_t>(workspace), batch.clips);
  const int clips = int(batch.clips), graphs = clips * shape.graphs;
  // With `side_by_side` branches as runs of channels, or with 1 as arrays of their own.
  const auto activation = [&](int buffer, size_t frames, int width, int side_by_side) {
    const auto place = [&](size_t rows) {
      const size_t graph = rows * width * side_by_side;
      return Placement{graph, side_by_side > 1 ? width : graphs * graph};
    };
    return Activation{w.values[buffer], w.gates[buffer], place(shape.nodes * frames),
                      place(frames + shape.groups), width * side_by_side};
  };
  const auto floats = [](const float* data, size_t count) {
    return Output{data, count * sizeof(float)};
  };
  const auto values_of = [&](const Activation& x, size_t frames, size_t channels) {
    return Output{x.values, graphs * frames * shape.nodes * channels * sizeof(Half)};
  };

  StreamParams streams = streams_;
  streams.poses = batch.poses;
  streams.objects = batch.objects;
  streams.inverse_spreads = w.inverse_spreads;
  streams.out = activation(1, shape.clip.frames, kStepDepth, 1);
  streams.out.gates = nullptr;
  if (shape.clip.scaled)
    visitor.visit(spread_launch(streams, clips), floats(w.inverse_spreads, clips));
  const int branches = stages_[0].branches;
  visitor.visit(stream_launch(streams, graphs, branches),
                values_of(streams.out, shape.clip.frames, branches * kStepDepth));

  Activation x = streams.out;
  for (size_t index = 0; index < stages_.size(); ++index) {
    const Stage& stage = stages_[index];
    const DeviceTiling& tiling = stage.tilings[choices[index]];
    BlockParams block = stage.block;
    GateParams gate = stage.gate;
    const size_t channels = size_t(stage.branches) * gate.width;
    block.tiles = tiling.tiles;
    block.in = x;
    x = activation(index % 2, gate.frames, gate.width, index + 1 == branch_stages_ ? branches : 1);
    gate.activation = block.out = x;
    gate.node_sums = block.node_sums = w.node_sums;
    visitor.visit(block_launch(block, tiling.count, tiling.shared_bytes, graphs, stage.branches),
                  values_of(x, gate.frames, channels));
    visitor.visit(gate_launch(gate, shape.groups, graphs, stage.branches),
                  floats(x.gates, graphs * channels * (gate.frames + shape.groups)));
  }

  HeadParams head = head_;
  head.in = x;
  head.sums = w.head_sums;
  head.features = batch.features;
  head.logits = batch.logits;
  visitor.visit(pool_launch(head, graphs),
                floats(head.sums, size_t(graphs) * kHeadSlices * shape.feature_width));
  visitor.visit(classify_launch(head, clips), floats(batch.logits, batch.clips * shape.classes));
}

void Network::launch(const Batch& batch, void* workspace, cudaStream_t stream) const {
  struct Runner final : LaunchVisitor {
    cudaStream_t stream;
    void visit(const Launch& launch, const Output&) override { launch.run(stream); }
  } runner;
  runner.stream = stream;
  for_each_launch(batch, workspace, runner);
}

}  // namespace mpgcn::cuda
