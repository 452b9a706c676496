#include "plan/stages.h"

#include <algorithm>
#include <map>
#include <set>

#include "plan/fields.h"

namespace mpgcn {
namespace {

constexpr int kMaxInputs = 16, kMaxEdgePartitions = 16, kMaxConvolutions = 8, kMaxTaps = 64;

// One stage's fields, with what it reads and what it gives.
struct StageReader : Fields {
  const NetworkShape& network;
  std::vector<ValueShape> inputs;
  ValueShape output;

  // Most stages give what they read, so this sets `output` too.
  ValueShape only_input(ValueShape::Type type) {
    if (inputs.size() != 1 || inputs[0].type != type) damaged("the inputs do not suit the stage");
    return output = inputs[0];
  }

  Pooling pooling() { return Pooling(choice("pools_over", {"nothing", "frame", "clip"})); }

  Offsets offsets(std::string_view name, const Shape& shape) {
    const Span<int32_t> all = integers(name, shape, -kMaxFrames, kMaxFrames);
    return {all.begin(), all.end()};
  }
};

Operation read_keypoints(StageReader& in) {
  if (!in.inputs.empty()) in.damaged("the inputs do not suit the stage");
  in.output = {ValueShape::kPoints, in.network.clip.frames, in.network.clip.channels,
               in.network.nodes};
  return Keypoints{in.pooling(), in.flag("masked")};
}

Operation read_input_stream(StageReader& in) {
  const ValueShape points = in.only_input(ValueShape::kPoints);
  in.output = {ValueShape::kActivation, points.frames, 2 * points.width, points.nodes};
  InputStream stage;
  stage.stream = StreamKind(in.choice("stream", {"joint", "joint-motion", "bone", "bone-motion"}));
  if (stage.stream == kJointMotion || stage.stream == kBoneMotion) {
    stage.tap_offsets = in.offsets("tap_offsets", {2});
  }
  stage.norm = in.affine("norm", in.output.width);
  return stage;
}

Edges read_edges(StageReader& in, int partitions) {
  const int nodes = in.output.nodes, cells = nodes * partitions;
  const Span<int32_t> starts = in.integers("edges.starts", {cells + 1}, 0, kMaxCount);
  if (starts[0] != 0 || !std::is_sorted(starts.begin(), starts.end())) {
    in.damaged("the edges are out of order");
  }
  return {starts, in.integers("edges.sources", {starts[cells]}, 0, nodes - 1),
          in.floats("edges.weights", {starts[cells]})};
}

Operation read_graph_conv(StageReader& in) {
  const int in_width = in.only_input(ValueShape::kActivation).width;
  const int width = in.output.width = in.extent("weight", 2, 1, kMaxWidth);
  GraphConv stage;
  stage.partitions = in.extent("weight", 0, 1, kMaxEdgePartitions);
  stage.edges = read_edges(in, stage.partitions);
  stage.weight = in.floats("weight", {stage.partitions, in_width, width});
  stage.node_bias = in.floats("node_bias", {in.output.nodes, width});
  stage.identity_skip = in.integer("identity_skip", 0, in_width == width);
  return stage;
}

Operation read_multi_scale_temporal(StageReader& in) {
  const int width = in.only_input(ValueShape::kActivation).width;
  const int convolutions = in.extent("tap_offsets", 0, 1, kMaxConvolutions);
  const int taps = in.extent("tap_offsets", 1, 1, kMaxTaps), share = width / (convolutions + 2);
  if (width % (convolutions + 2)) in.damaged("the branches cannot share a width of ", width);
  MultiScaleTemporal stage;
  stage.stride = in.integer("stride", 1, kMaxFrames);
  const Offsets offsets = in.offsets("tap_offsets", {convolutions, taps});
  for (int branch = 0; branch < convolutions; ++branch) {
    const auto first = offsets.begin() + branch * taps;
    stage.tap_offsets.emplace_back(first, first + taps);
    stage.taps.push_back(in.linear("taps." + std::to_string(branch), taps * share, share));
  }
  stage.pool_offsets = in.offsets("pool_offsets", {in.extent("pool_offsets", 0, 1, kMaxTaps)});
  stage.project = in.linear("project", width, stage.stride == 1 ? width : width - share);
  stage.pool = in.affine("pool", share);
  if (stage.stride > 1) stage.skip = in.linear("skip", width, width);
  in.output.frames = ceil_div(in.output.frames, stage.stride);
  return stage;
}

Operation read_attention_gate(StageReader& in) {
  const int width = in.only_input(ValueShape::kActivation).width, nodes = in.output.nodes;
  const int hidden = in.extent("squeeze.weight", 1, 1, width);
  AttentionGate stage;
  stage.pools_over = in.pooling();
  stage.group_of = in.integers("group_of", {nodes}, 0, nodes - 1);
  const std::set<int> groups(stage.group_of.begin(), stage.group_of.end());
  stage.groups = *groups.rbegin() + 1;
  if (int(groups.size()) != stage.groups) in.damaged("a group is empty");
  stage.squeeze = in.linear("squeeze", width, hidden);
  stage.frame_gate = in.linear("frame_gate", hidden, width);
  stage.group_gate = in.linear("group_gate", hidden, width);
  stage.norm = in.affine("norm", width);
  return stage;
}

Operation read_relu(StageReader& in) {
  in.only_input(ValueShape::kActivation);
  return Relu{};
}

Operation read_join(StageReader& in) {
  if (in.inputs.empty()) in.damaged("there is nothing to join");
  in.output = {ValueShape::kActivation, in.inputs[0].frames, 0, in.inputs[0].nodes};
  for (const ValueShape& input : in.inputs) {
    if (input.type != ValueShape::kActivation || input.frames != in.output.frames ||
        input.nodes != in.output.nodes) {
      in.damaged("the inputs are not activations of the same frames and nodes");
    }
    in.output.width += input.width;
  }
  if (in.output.width > kMaxWidth) in.damaged("the inputs are wider than ", kMaxWidth);
  return Join{};
}

Operation read_pooled_head(StageReader& in) {
  const ValueShape features = in.only_input(ValueShape::kActivation);
  PooledHead stage;
  stage.pools_over = in.pooling();
  stage.each_person = in.flag("each_person");
  const int classes = stage.each_person ? in.network.person_classes : in.network.classes;
  stage.classifier = in.linear("classifier", features.width, classes);
  const int frames = stage.pools_over == Pooling::kClip ? 1 : features.frames;
  in.output = {ValueShape::kScores, frames, classes, 1};
  return stage;
}

Term read_term(StageReader& in, const int32_t* fields) {
  const NetworkShape& network = in.network;
  const int points = Term::kFirstObject + network.clip.objects, axes = network.clip.axes;
  Term term{fields[0], fields[1], fields[2], axes + 2};
  const bool is_fact = term.form == Term::kFact;
  if (term.form >= Term::kForms || term.point >= (is_fact ? network.facts : points) ||
      term.anchor >= points) {
    in.damaged("a term is out of range");
  }
  const auto is_nearest = [](int point) {
    return point == Term::kNeighbour || point == Term::kRival;
  };
  const bool is_motion = term.form == Term::kVelocity || term.form == Term::kAcceleration;
  if (is_motion && (is_nearest(term.point) || is_nearest(term.anchor))) {
    in.unknown("a term with the motion of the nearest person");
  }
  if (is_fact) term.width = network.fact_values[term.point];
  if (term.form == Term::kPlace) term.width = axes * (1 + int(std::size(kPlaceWaves)));
  if (term.form == Term::kConfidence) term.width = 1;
  return term;
}

Operation read_input_terms(StageReader& in) {
  in.only_input(ValueShape::kPoints);
  const int count = in.extent("terms", 0, 1, kMaxWidth);
  const Span<int32_t> fields = in.integers("terms", {count, 3}, 0, kMaxCount);
  InputTerms stage;
  int width = 0;
  for (int index = 0; index < count; ++index) {
    width += stage.terms.emplace_back(read_term(in, &fields[3 * index])).width;
  }
  in.output.type = ValueShape::kActivation;
  in.output.width = in.extent("norm.scale", 0, width, kMaxWidth);
  stage.norm = in.affine("norm", in.output.width);
  return stage;
}

Operation read_meeting(StageReader& in) {
  const int width = in.only_input(ValueShape::kActivation).width;
  Meeting stage;
  stage.squeeze = in.linear("squeeze", width, width);
  stage.frame_gate = in.linear("frame_gate", width, width);
  stage.message = in.linear("message", width, width);
  if (in.has("person_gate")) {
    stage.person_gate = {width, width, in.floats("person_gate", {width, width}), {}};
  }
  return stage;
}

Operation read_pool_people(StageReader& in) {
  in.only_input(ValueShape::kActivation);
  in.output.nodes = 1;
  return PoolPeople{};
}

}  // namespace

Stage read_stage(const Record& record, const std::vector<Stage>& earlier,
                 const NetworkShape& network) {
  static const std::map<std::string_view, Operation (*)(StageReader&)> kReaders = {
      {"keypoints", read_keypoints},
      {"input_stream", read_input_stream},
      {"graph_conv", read_graph_conv},
      {"multi_scale_temporal", read_multi_scale_temporal},
      {"attention_gate", read_attention_gate},
      {"relu", read_relu},
      {"join", read_join},
      {"pooled_head", read_pooled_head},
      {"input_terms", read_input_terms},
      {"meeting", read_meeting},
      {"pool_people", read_pool_people},
  };
  StageReader in{Fields(record), network, {}, {}};
  const auto reader = kReaders.find(record.kind);
  if (reader == kReaders.end()) in.unknown("the kind '", record.kind, "'");
  if (find_stage(earlier, record.name)) in.damaged("the name is that of an earlier stage");

  Stage stage;
  stage.name = record.name;
  for (std::string_view name : in.texts("inputs", kMaxInputs)) {
    const Stage* const source = find_stage(earlier, name);
    if (!source) in.damaged("an input is not an earlier stage");
    stage.inputs.push_back(source - earlier.data());
    in.inputs.push_back(source->output);
  }
  stage.precision = LeastPrecision(in.choice("precision", {"fp32", "16-bit"}));
  stage.operation = reader->second(in);
  stage.output = in.output;
  in.require_all_read();
  return stage;
}

const Stage* find_stage(const std::vector<Stage>& stages, std::string_view name) {
  for (const Stage& stage : stages) {
    if (stage.name == name) return &stage;
  }
  return nullptr;
}

}  // namespace mpgcn
