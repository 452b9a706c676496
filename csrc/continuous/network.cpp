#include "continuous/network.h"

#include "core/matching.h"

namespace mpgcn {
namespace {

constexpr int kMaxDilation = 32, kTermStep = 8;

// Walks back from the logits: scene blocks, the pooling, main blocks with meetings, and branches.
class CausalFuser {
 public:
  CausalFuser(const Plan& plan, Precision precision) : plan_(plan), precision_(precision) {}

  CausalNetwork fuse() {
    const Keypoints& keypoints = std::get<Keypoints>(plan_.stages[0].operation);
    if (keypoints.pools_over != Pooling::kNothing || !keypoints.masked) {
      refuse(plan_.stages[0], "a continuous model's points must be masked and not scaled");
    }
    const Stage& head = head_named(kLogits);
    network_.classifier = plan_.classifier(kLogits);
    const Stage& pooling = fuse_blocks(plan_.input_of(head), network_.scene);
    expect<PoolPeople>(pooling, "a pooling over people");
    require_precision(pooling, precision_);
    if (network_.scene.empty()) refuse(head, "no block leads to it");
    if (plan_.shape.person_classes) {
      const Stage& person_head = head_named(kPersonLogits);
      if (person_head.inputs != pooling.inputs) refuse(person_head, "it reads another value");
      network_.person_classifier = plan_.classifier(kPersonLogits);
    }

    const Stage* next = &fuse_block(plan_.input_of(pooling), network_.main);
    while (is<Meeting>(*next)) {
      require_precision(*next, precision_);
      network_.meetings.insert(network_.meetings.begin(), std::get<Meeting>(next->operation));
      next = &fuse_block(plan_.input_of(*next), network_.main);
    }
    expect<Join>(*next, "a join");
    require_precision(*next, precision_);
    for (size_t input : next->inputs) {
      CausalBranch& branch = network_.branches.emplace_back();
      const Stage& terms = fuse_blocks(plan_.stages[input], branch.blocks);
      branch.input = expect<InputTerms>(terms, "input terms");
      if (branch.blocks.size() != network_.branches[0].blocks.size()) {
        refuse(*next, "its branches differ in their number of blocks");
      }
      if (terms.output.width % kTermStep) refuse(terms, "its width is not in steps of ", kTermStep);
      for (const Term& term : branch.input.terms) {
        if (term.form == Term::kPlace && !plan_.continuous->court) refuse(terms, "it has no court");
      }
      branch.first_channel = network_.term_width;
      network_.term_width += terms.output.width;
    }
    return std::move(network_);
  }

 private:
  const Stage& head_named(std::string_view name) const {
    const Stage& head = *find_stage(plan_.stages, name);
    if (std::get<PooledHead>(head.operation).pools_over != Pooling::kFrame) {
      refuse(head, "it does not pool over one frame");
    }
    return head;
  }

  // These two put blocks in front of `blocks`, and give the stage that the first one reads.
  const Stage& fuse_blocks(const Stage& last, std::vector<CausalBlock>& blocks) {
    const Stage* next = &last;
    while (is<Relu>(*next)) next = &fuse_block(*next, blocks);
    return *next;
  }

  const Stage& fuse_block(const Stage& last, std::vector<CausalBlock>& blocks) {
    if (blocks.size() == kMaxBlocks) refuse(last, "it is past ", kMaxBlocks, " blocks in a row");
    expect<Relu>(last, "a ReLU");
    CausalBlock& block = *blocks.insert(blocks.begin(), CausalBlock{});
    const Stage& in_time = plan_.input_of(last);
    const auto& temporal = expect<MultiScaleTemporal>(in_time, "a multi-scale temporal stage");
    const Stage& in_space = plan_.input_of(in_time);
    const GraphConv& conv = expect<GraphConv>(in_space, "a graph convolution");
    for (const Stage* stage : {&last, &in_time, &in_space}) require_precision(*stage, precision_);

    block.dilation = std::clamp(-temporal.pool_offsets[0] / 2, 1, kMaxDilation);
    if (temporal.stride != 1 || temporal.taps.size() != kTapBranches) {
      refuse(in_time, "it needs a stride of 1 and ", kTapBranches, " convolutions");
    }
    for (int branch = 0; branch < kTapBranches; ++branch) {
      const int spacing = (branch + 1) * block.dilation;
      require_offsets(in_time, temporal.tap_offsets[branch], {-2 * spacing, -spacing, 0});
      block.taps[branch] = temporal.taps[branch];
    }
    require_offsets(in_time, temporal.pool_offsets, temporal.tap_offsets[0]);
    block.project = temporal.project;
    block.pool = temporal.pool;

    const Stage& source = plan_.input_of(in_space);
    block.nodes = in_space.output.nodes;
    block.in_width = source.output.width;
    block.width = in_space.output.width;
    if (block.width % kWidthStep) refuse(in_space, "its width is not in steps of ", kWidthStep);
    if (conv.partitions > kMaxPartitions) refuse(in_space, "it has too many partitions");
    block.partitions = conv.partitions;
    block.identity_skip = conv.identity_skip;
    block.edges = conv.edges;
    block.graph = {conv.partitions * block.in_width, block.width, conv.weight, {}};
    block.node_bias = conv.node_bias;
    return source;
  }

  const Plan& plan_;
  const Precision precision_;
  CausalNetwork network_{};
};

}  // namespace

CausalNetwork fuse_continuous(const Plan& plan, Precision precision) {
  if (!plan.continuous)
    fail(ErrorKind::kUnsupported, "this model takes clips; it is not continuous");
  return CausalFuser(plan, precision).fuse();
}

}  // namespace mpgcn
