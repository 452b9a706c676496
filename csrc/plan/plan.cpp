#include "plan/plan.h"

#include "plan/confidence_scale.h"
#include "plan/fields.h"

namespace mpgcn {
namespace {

ClipShape read_clip_shape(Fields& in) {
  ClipShape clip{};
  clip.frames = in.integer("frames", 1, kMaxFrames);
  clip.people = in.integer("people", 1, kMaxPeople);
  clip.joints = in.integer("joints", 1, kMaxPoints);
  clip.objects = in.integer("objects", 0, kMaxPoints - clip.joints);
  clip.channels = in.integer("channels", 2, kMaxChannels);
  clip.axes = in.integer("axes", 2, clip.channels);
  clip.centre = in.integer("centre", 0, clip.joints - 1);
  if (clip.frames * clip.people * clip.points() > kMaxClipNodes) {
    in.damaged("the clip is too large");
  }
  return clip;
}

Fitting read_fitting(Fields& in, int axes) {
  Fitting fitting{};
  fitting.reassignment = in.integer("reassignment", 0, kReassignments - 1);
  fitting.left_to_right = in.flag("left_to_right");
  fitting.frame_height = in.integer("frame_height", 0, kMaxCount);
  fitting.window = in.integer("window", 1, kMaxCount);
  fitting.fps = in.real("fps");
  fitting.confidence_scale = in.real("confidence_scale");
  if (!(fitting.confidence_scale > 0 && fitting.confidence_scale <= kMostConfidenceScale)) {
    in.damaged("confidence_scale is out of range");
  }
  fitting.mends = in.has("mends") && in.flag("mends");
  if (in.has("scene_centre")) {
    std::copy_n(in.floats("scene_centre", {axes}).data, axes, fitting.centre.emplace().begin());
  }
  return fitting;
}

Familiar read_familiar(Fields& in) {
  Familiar familiar;
  std::copy_n(in.floats("familiar.low", {kTraits}).data, kTraits, familiar.low.begin());
  std::copy_n(in.floats("familiar.high", {kTraits}).data, kTraits, familiar.high.begin());
  for (int trait = 0; trait < kTraits; ++trait) {
    if (familiar.low[trait] < 0 || familiar.low[trait] > familiar.high[trait]) {
      in.damaged("a familiar range is empty");
    }
  }
  return familiar;
}

void read_header(Fields in, Plan& plan) {
  NetworkShape& shape = plan.shape;
  plan.metadata = in.text("metadata");
  const ClipShape clip = shape.clip = read_clip_shape(in);
  shape.graphs = in.flag("separate_graphs") ? clip.people : 1;
  shape.nodes = clip.people / shape.graphs * clip.points();
  plan.parents = in.integers("parents", {clip.points()}, 0, clip.points() - 1);
  plan.fitting = read_fitting(in, clip.axes);
  if (in.has("familiar.low")) plan.familiar = read_familiar(in);
  shape.classes = in.extent("classes", 0, 1, kMaxClasses);
  plan.class_names = in.texts("classes", kMaxClasses);
  plan.person_class_names = in.texts("person_classes", kMaxClasses);
  shape.person_classes = int(plan.person_class_names.size());
  plan.background = in.integer("background", -1, shape.classes - 1);
  in.require_all_read();
}

Probe read_probe(Fields in, const NetworkShape& shape) {
  const ClipShape& clip = shape.clip;
  const Probe probe{in.floats("poses", {clip.frames, clip.people, clip.joints, clip.channels}),
                    in.floats("objects", {clip.frames, clip.objects, clip.channels}),
                    in.floats("logits", {shape.classes})};
  in.require_all_read();
  return probe;
}

const Stage& require_head(const Plan& plan, std::string_view name, bool each_person) {
  const Stage* const stage = find_stage(plan.stages, name);
  const PooledHead* const head = stage ? std::get_if<PooledHead>(&stage->operation) : nullptr;
  if (!head || head->each_person != each_person) damaged("it has no head that gives the ", name);
  return *stage;
}

// Each stage has checked its own inputs. This checks the two ends, and that nothing dangles.
void check_dataflow(const Plan& plan) {
  std::vector<bool> used(plan.stages.size());
  used[&require_head(plan, kLogits, false) - plan.stages.data()] = true;
  if (plan.shape.person_classes > 0) {
    used[&require_head(plan, kPersonLogits, true) - plan.stages.data()] = true;
  }
  for (size_t index = plan.stages.size(); index-- > 0;) {
    const Stage& stage = plan.stages[index];
    if (!used[index]) damaged("nothing reads '", stage.name, "'");
    if (std::holds_alternative<Keypoints>(stage.operation) != (index == 0)) {
      damaged("the keypoints must be the first stage and no other, but '", stage.name, "' differs");
    }
    for (size_t input : stage.inputs) used[input] = true;
  }
}

}  // namespace

Linear Plan::classifier(std::string_view head) const {
  const Stage* const stage = find_stage(stages, head);
  const PooledHead* const pooled = stage ? std::get_if<PooledHead>(&stage->operation) : nullptr;
  return pooled ? pooled->classifier : Linear{};
}

Plan parse_plan(const void* bytes, size_t size) {
  Plan plan{};
  NetworkShape& shape = plan.shape;
  const std::vector<Record> records = read_records(bytes, size, plan.keeper);
  if (records.empty() || records[0].kind != "header") damaged("it has no header");
  read_header(Fields(records[0]), plan);
  const bool has_probe = records.back().kind == "probe";
  const bool is_continuous = records.size() > 1 && records[1].kind == "continuous";
  if (is_continuous) plan.continuous = read_continuous(Fields(records[1]), plan.fitting, shape);
  for (size_t index = 1 + is_continuous; index < records.size() - has_probe; ++index) {
    plan.stages.push_back(read_stage(records[index], plan.stages, shape));
  }
  if (has_probe) plan.probe = read_probe(Fields(records.back()), shape);
  check_dataflow(plan);

  const Keypoints& keypoints = std::get<Keypoints>(plan.stages[0].operation);
  shape.clip.scaled = keypoints.pools_over != Pooling::kNothing;
  shape.clip.masked = keypoints.masked;
  plan.fitting.clip = shape.clip;
  const ValueShape features = plan.input_of(*find_stage(plan.stages, kLogits)).output;
  shape.feature_frames = features.frames;
  shape.feature_width = features.width;
  return plan;
}

}  // namespace mpgcn
