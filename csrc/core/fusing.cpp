#include "core/fusing.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/matching.h"

namespace mpgcn {
namespace {

void require_whole_clip(const Stage& stage, Pooling pooling) {
  if (pooling != Pooling::kClip) refuse(stage, "it does not pool over the whole clip");
}

bool same(Span<int32_t> a, Span<int32_t> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end());
}

bool same_shape(const FusedBlock& a, const FusedBlock& b) {
  return std::memcmp(&a.shape, &b.shape, sizeof(BlockShape)) == 0 &&
         same(a.edges.starts, b.edges.starts) && same(a.edges.sources, b.edges.sources);
}

// Walks back from the logits: a head, blocks, a join, and for each branch blocks and a stream.
class Fuser {
 public:
  Fuser(const Plan& plan, Precision precision) : plan_(plan), precision_(precision) {}

  FusedNetwork fuse() {
    const Stage &keypoints = plan_.stages[0], &head = *find_stage(plan_.stages, kLogits);
    if (std::get<Keypoints>(keypoints.operation).pools_over == Pooling::kFrame) {
      refuse(keypoints, "it scales each frame by itself");
    }
    for (const Stage& stage : plan_.stages) {
      if (!is<PooledHead>(stage)) continue;
      require_whole_clip(stage, std::get<PooledHead>(stage.operation).pools_over);
      if (stage.inputs != head.inputs) refuse(stage, "the heads read different values");
    }
    network_.classifier = plan_.classifier(kLogits);
    find_groups();

    const Stage& join = fuse_blocks(plan_.input_of(head), 2, network_.main);
    expect<Join>(join, "a join");
    require_precision(join, precision_);
    if (join.inputs.size() > kStreamKinds) refuse(join, "it joins over ", kStreamKinds, " values");
    for (size_t input : join.inputs) {
      FusedBranch& branch = network_.branches.emplace_back();
      branch.norm = fuse_stream(fuse_blocks(plan_.stages[input], 1, branch.blocks));
      const std::vector<FusedBlock>&first = network_.branches[0].blocks, &own = branch.blocks;
      if (!std::equal(first.begin(), first.end(), own.begin(), own.end(), same_shape)) {
        refuse(join, "its branches differ in shape");
      }
    }
    return std::move(network_);
  }

 private:
  // Those of the first gate. With no gate, all nodes are one group.
  void find_groups() {
    Groups& groups = network_.groups;
    groups.nodes = plan_.shape.nodes;
    const auto first = std::find_if(plan_.stages.begin(), plan_.stages.end(), is<AttentionGate>);
    if (first == plan_.stages.end()) {
      groups.count = 1;
      groups.of_node = keep(std::vector<int32_t>(groups.nodes));
    } else {
      const AttentionGate& gate = std::get<AttentionGate>(first->operation);
      groups.count = gate.groups;
      groups.of_node = gate.group_of;
    }
    std::vector<int32_t> starts(groups.count + 1), members(groups.nodes);
    for (int group : groups.of_node) ++starts[group + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    groups.starts = keep(starts);
    for (int node = 0; node < groups.nodes; ++node) members[starts[groups.of_node[node]]++] = node;
    groups.members = keep(members);
  }

  // Fuses the run of blocks that ends with `last`, and gives the stage that the run reads.
  const Stage& fuse_blocks(const Stage& last, int max_stride, std::vector<FusedBlock>& blocks) {
    const Stage* next = &last;
    do {
      if (blocks.size() == kMaxBlocks) refuse(last, "it ends over ", kMaxBlocks, " blocks");
      FusedBlock& block = blocks.emplace_back();
      const Stage& temporal = fuse_gate(*next, block);
      const Stage& graph_conv = fuse_temporal(temporal, max_stride, block);
      next = &fuse_graph_conv(graph_conv, block);
    } while (!is<Join>(*next) && !is<InputStream>(*next));
    std::reverse(blocks.begin(), blocks.end());
    return *next;
  }

  // Each of these three fills its part of the block, and gives the stage that it reads.
  const Stage& fuse_gate(const Stage& stage, FusedBlock& block) {
    const AttentionGate gate = is<Relu>(stage) ? gate_of_zeros(stage.output.width)
                                               : expect<AttentionGate>(stage, "a gate or a ReLU");
    require_precision(stage, precision_);
    require_whole_clip(stage, gate.pools_over);
    if (!same(gate.group_of, network_.groups.of_node)) {
      refuse(stage, "its groups are not those of the first gate");
    }
    block.shape.hidden = gate.squeeze.columns;
    if (block.shape.hidden % kHiddenStep) {
      refuse(stage, "its inner width is not a multiple of ", kHiddenStep);
    }
    block.squeeze = gate.squeeze;
    block.frame_gate = gate.frame_gate;
    block.group_gate = gate.group_gate;
    block.gate_scale = gate.norm.scale;
    block.gate_shift = gate.norm.shift;
    return plan_.input_of(stage);
  }

  const Stage& fuse_temporal(const Stage& stage, int max_stride, FusedBlock& block) {
    const auto& temporal = expect<MultiScaleTemporal>(stage, "a multi-scale temporal stage");
    require_precision(stage, precision_);
    if (temporal.stride > max_stride) refuse(stage, "its stride is over ", max_stride);
    if (temporal.taps.size() != kTapBranches) {
      refuse(stage, "it has ", temporal.taps.size(), " convolutions, not ", kTapBranches);
    }
    for (int branch = 0; branch < kTapBranches; ++branch) {
      const int dilation = branch + 1;
      require_offsets(stage, temporal.tap_offsets[branch], {-dilation, 0, dilation});
      block.taps[branch] = temporal.taps[branch];
    }
    require_offsets(stage, temporal.pool_offsets, {-1, 0, 1});
    block.shape.stride = temporal.stride;
    block.project = temporal.project;
    block.pool_scale = temporal.pool.scale;
    block.pool_shift = temporal.pool.shift;
    block.skip = temporal.skip;
    return plan_.input_of(stage);
  }

  const Stage& fuse_graph_conv(const Stage& stage, FusedBlock& block) {
    const GraphConv& conv = expect<GraphConv>(stage, "a graph convolution");
    const Stage& source = plan_.input_of(stage);
    require_precision(stage, precision_);
    BlockShape& shape = block.shape;
    shape.in_width = is<InputStream>(source) ? kStreamWidth : source.output.width;
    shape.width = stage.output.width;
    shape.frames = stage.output.frames;
    shape.partitions = conv.partitions;
    shape.identity_skip = conv.identity_skip;
    if (shape.width % kWidthStep) refuse(stage, "its width is not a multiple of ", kWidthStep);
    if (shape.partitions > kMaxPartitions)
      refuse(stage, "it has over ", kMaxPartitions, " partitions");
    const Span<float> weight =
        is<InputStream>(source) ? pad_stream_rows(conv.weight, shape.width) : conv.weight;
    block.graph = {shape.partitions * shape.in_width, shape.width, weight, {}};
    block.edges = conv.edges;
    block.node_bias = conv.node_bias;
    return source;
  }

  StreamNorm fuse_stream(const Stage& stage) {
    const InputStream& stream = expect<InputStream>(stage, "an input stream");
    if (!stream.tap_offsets.empty()) require_offsets(stage, stream.tap_offsets, {1, 2});
    StreamNorm norm{stream.stream, {}, {}};
    std::copy_n(pad_stream_rows(stream.norm.scale, 1).data, kStreamWidth, norm.scale);
    std::copy_n(pad_stream_rows(stream.norm.shift, 1).data, kStreamWidth, norm.shift);
    return norm;
  }

  // The stream kernels pad each half of a stream to kStreamHalf channels.
  Span<float> pad_stream_rows(Span<float> rows, size_t columns) {
    const size_t half = plan_.shape.clip.channels * columns, padded_half = kStreamHalf * columns;
    std::vector<float> padded(rows.size / half * padded_half);
    for (size_t index = 0; index < rows.size / half; ++index) {
      std::copy_n(&rows[index * half], half, &padded[index * padded_half]);
    }
    return keep(std::move(padded));
  }

  // A scale of zero leaves just the ReLU.
  AttentionGate gate_of_zeros(int width) {
    const float* const zeros = keep(std::vector<float>(kHiddenStep * width)).data;
    const auto linear = [&](int rows, int columns) {
      return Linear{rows, columns, {zeros, size_t(rows) * columns}, {zeros, size_t(columns)}};
    };
    const Linear gate = linear(kHiddenStep, width);
    AttentionGate stage{};
    stage.pools_over = Pooling::kClip;
    stage.group_of = network_.groups.of_node;
    stage.squeeze = linear(width, kHiddenStep);
    stage.frame_gate = stage.group_gate = gate;
    stage.norm = {gate.bias, gate.bias};
    return stage;
  }

  template <class T>
  Span<T> keep(std::vector<T> values) {
    return network_.keeper.keep(std::move(values));
  }

  const Plan& plan_;
  const Precision precision_;
  FusedNetwork network_{};
};

}  // namespace

FusedNetwork fuse_stages(const Plan& plan, Precision precision) {
  return Fuser(plan, precision).fuse();
}

}  // namespace mpgcn
