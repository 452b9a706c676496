#include "cuda/network.h"

#include <algorithm>
#include <utility>

#include "core/fusing.h"

namespace mpgcn::cuda {
namespace {

constexpr size_t kMostClips = 64, kWorkspaceBudget = 512 << 20, kAlignment = 256;

// Every layer's blocks, one for each branch that shares its launches.
std::vector<std::vector<const FusedBlock*>> blocks_by_layer(const FusedNetwork& fused) {
  std::vector<std::vector<const FusedBlock*>> layers(fused.branches[0].blocks.size());
  for (const FusedBranch& branch : fused.branches) {
    for (size_t index = 0; index < layers.size(); ++index)
      layers[index].push_back(&branch.blocks[index]);
  }
  for (const FusedBlock& block : fused.main) layers.push_back({&block});
  return layers;
}

}  // namespace

struct Network::Workspace {
  Half* values[2];
  Half* gates[2];
  float *gate_sums, *head_sums, *inverse_spreads;
  size_t bytes;
};

Network::Network(const Plan& plan)
    : shape(plan.shape),
      multiprocessors_(current_device_attribute(cudaDevAttrMultiProcessorCount)) {
  const FusedNetwork fused = fuse_stages(plan, Precision::kFp16);
  branch_layers_ = fused.branches[0].blocks.size();
  groups_ = fused.groups.count;
  const SharedLimits limits{current_device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
                            current_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)};
  allow_block_kernels(limits.block);
  allow_gate_kernel(limits.block);
  overlaps_ = can_overlap(classify_launch(head_, 1).kernel);
  streams_.clip = shape.clip;
  streams_.graphs_per_clip = shape.graphs;
  streams_.nodes = shape.nodes;
  streams_.parents = constants_.upload(plan.parents);
  for (size_t branch = 0; branch < fused.branches.size(); ++branch) {
    streams_.norms[branch] = fused.branches[branch].norm;
  }

  const Groups& groups = fused.groups;
  const int32_t* const group_starts = constants_.upload(groups.starts);
  const int32_t* const group_members = constants_.upload(groups.members);
  const Half* shifts = nullptr;  // the previous layer's, its branches side by side
  for (const std::vector<const FusedBlock*>& blocks : blocks_by_layer(fused)) {
    Layer& layer = layers_.emplace_back(pack_layer(groups, blocks, limits, constants_));
    const BlockShape& block = layer.block.layout.shape;
    layer.gate.group_starts = group_starts;
    layer.gate.group_members = group_members;
    std::vector<float> own_shifts;
    for (int branch = 0; branch < layer.branches; ++branch) {
      if (shifts) layer.block.weights[branch].in_shift = shifts + branch * block.in_width;
      own_shifts.insert(own_shifts.end(), blocks[branch]->gate_shift.begin(),
                        blocks[branch]->gate_shift.end());
    }
    shifts = constants_.upload(to_halves(own_shifts));
    const size_t channels = own_shifts.size();
    values_ = std::max(values_, channels * shape.nodes * block.out_frames());
    gates_ = std::max(gates_, channels * (block.out_frames() + groups_));
    gate_sums_ = std::max(gate_sums_, channels * layer.gate.sum_rows());
  }

  const size_t columns = round_up(shape.classes, kOctet);
  std::vector<float> weight(shape.feature_width * columns);
  for (size_t row = 0; row < size_t(shape.feature_width); ++row) {
    std::copy_n(&fused.classifier.weight[row * shape.classes], shape.classes,
                &weight[row * columns]);
  }
  head_.shape = shape;
  head_.group_of = constants_.upload(groups.of_node);
  head_.in_shift = shifts;
  head_.weight = constants_.upload(weight);
  head_.bias = constants_.upload(fused.classifier.bias);

  max_clips_ = kMostClips;  // a power of two, so that usual batches are whole chunks
  while (max_clips_ > 1 && workspace_bytes(max_clips_) > kWorkspaceBudget) max_clips_ /= 2;
  recall_tilings();
}

Network::Workspace Network::carve(uintptr_t base, size_t clips) const {
  const size_t graphs = clips * shape.graphs;
  Workspace w{};
  const auto take = [&](auto*& array, size_t count) {
    array = reinterpret_cast<std::remove_reference_t<decltype(array)>>(base + w.bytes);
    w.bytes += round_up(count * sizeof *array, kAlignment);
  };
  for (Half*& values : w.values) take(values, graphs * values_);
  for (Half*& gates : w.gates) take(gates, graphs * gates_);
  take(w.gate_sums, graphs * gate_sums_);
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
                      place(frames + groups_), width * side_by_side};
  };
  const auto floats = [](const float* data, size_t count) {
    return Output{data, count * sizeof(float)};
  };
  const auto values_of = [&](const Activation& x, size_t frames, size_t channels) {
    return Output{x.values, graphs * frames * shape.nodes * channels * sizeof(Half)};
  };
  bool follows_launch = false;  // the first follows the caller's work, and waits for all of it
  const auto visit = [&](Launch launch, const Output& output) {
    launch.overlaps = std::exchange(follows_launch, true) && overlaps_;
    visitor.visit(launch, output);
  };

  StreamParams streams = streams_;
  streams.poses = batch.poses;
  streams.objects = batch.objects;
  streams.inverse_spreads = w.inverse_spreads;
  streams.out = activation(1, shape.clip.frames, kStreamWidth, 1);
  streams.out.gates = nullptr;
  if (shape.clip.scaled) visit(spread_launch(streams, clips), floats(w.inverse_spreads, clips));
  const int branches = layers_[0].branches;
  visit(stream_launch(streams, graphs, branches),
        values_of(streams.out, shape.clip.frames, branches * kStreamWidth));

  Activation x = streams.out;
  for (size_t index = 0; index < layers_.size(); ++index) {
    const Layer& layer = layers_[index];
    const DeviceTiling& tiling = layer.tilings[choices[index]];
    BlockParams block = layer.block;
    GateParams gate = layer.gate;
    const size_t channels = size_t(layer.branches) * gate.width;
    block.tiles = tiling.tiles;
    block.in = x;
    x = activation(index % 2, gate.frames, gate.width, index + 1 == branch_layers_ ? branches : 1);
    gate.activation = block.out = x;
    gate.graphs = graphs;
    gate.sums = w.gate_sums;
    visit(block_launch(block, tiling.grid, graphs, layer.branches),
          values_of(x, gate.frames, channels));
    visit(sums_launch(gate, layer.branches),
          floats(gate.sums, graphs * channels * gate.sum_rows()));
    visit(gate_launch(gate, layer.branches),
          {x.gates, graphs * channels * (gate.frames + groups_) * sizeof(Half)});
  }

  HeadParams head = head_;
  head.in = x;
  head.sums = w.head_sums;
  head.features = batch.features;
  head.logits = batch.logits;
  visit(pool_launch(head, graphs),
        floats(head.sums, size_t(graphs) * kHeadSlices * shape.feature_width));
  visit(classify_launch(head, clips), floats(batch.logits, batch.clips * shape.classes));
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
