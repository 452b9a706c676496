#include "plan/continuous.h"

namespace mpgcn {
namespace {

constexpr int kMaxStride = 8, kMaxContext = 1 << 16;

Court read_court(Fields& in, int axes) {
  Court court{{}, {}, in.real("court.unit")};
  std::copy_n(in.floats("court.centre", {axes}).data, axes, court.centre);
  std::copy_n(in.floats("court.reach", {axes}).data, axes, court.reach);
  if (!(court.unit > 0 && *std::min_element(court.reach, court.reach + axes) > 0)) {
    in.damaged("the court has no size");
  }
  return court;
}

std::vector<EventRule> read_rules(Fields& in, const NetworkShape& shape) {
  const int classes = shape.classes;
  const Span<int32_t> instant = in.integers("instant", {classes}, 0, 1);
  const Span<int32_t> person = in.integers("person_class", {classes}, -1, shape.person_classes - 1);
  const Span<float> threshold = in.floats("threshold", {classes}),
                    gap = in.floats("gap", {classes});
  std::vector<EventRule> rules;
  for (int label = 0; label < classes; ++label) {
    if (threshold[label] < 0 || threshold[label] > 1 || gap[label] < 0) {
      in.damaged("a threshold or a gap is out of range");
    }
    rules.push_back({bool(instant[label]), threshold[label], gap[label], person[label], {}});
  }
  const int count = in.extent("excludes", 0, 0, kMaxCount);
  const Span<int32_t> pairs = in.integers("excludes", {count, 2}, 0, classes - 1);
  for (int pair = 0; pair < count; ++pair) {
    rules[pairs[2 * pair]].excludes.push_back(pairs[2 * pair + 1]);
  }
  return rules;
}

}  // namespace

Continuous read_continuous(Fields in, const Fitting& fitting, NetworkShape& shape) {
  const float fps = fitting.fps;
  Continuous model{};
  model.fact_names = in.texts("facts", kMaxFacts);
  shape.facts = int(model.fact_names.size());
  for (int fact = 0; fact < shape.facts; ++fact) {
    const std::string name = "values." + std::to_string(fact);
    shape.fact_values[fact] = in.extent(name, 0, 1, kMaxFactValues);
    model.fact_values.push_back(in.texts(name, kMaxFactValues));
  }
  shape.nodes = shape.clip.joints;  // a graph is one person
  model.feed = {shape.clip,
                shape.facts,
                in.integer("stride", 1, kMaxStride),
                in.integer("look_ahead", 0, kMaxContext),
                in.integer("absence", 1, kMaxContext),
                in.integer("context", 1, kMaxContext),
                fps,
                fitting.mends};
  if (model.feed.look_ahead >= model.feed.context) in.damaged("the look-ahead is past the context");
  model.rate = in.real("rate");
  if (!(model.rate > 0 && model.rate <= 1e5 && (fps == 0 || fps == model.rate))) {
    in.damaged("the rate is out of range");
  }
  if (in.has("court.unit")) model.court = read_court(in, shape.clip.axes);
  model.rules = read_rules(in, shape);
  in.require_all_read();
  return model;
}

}  // namespace mpgcn
