#include "core/engine.h"

#include <algorithm>
#include <cfloat>

#include "core/finite.h"

namespace mpgcn {
namespace {

constexpr size_t kMostFeatureValues = 1 << 22;  // held at once for the person head

}  // namespace

Precision parse_precision(const std::string& name) {
  if (name == "fp32") return Precision::kFp32;
  if (name == "bf16") return Precision::kBf16;
  if (name == "fp16") return Precision::kFp16;
  fail(ErrorKind::kUnsupported, "unknown precision '", name, "'; choose from fp32, bf16, fp16");
}

Engine::Engine(const Plan& plan) : shape(plan.shape) {
  if (plan.continuous) {
    fail(ErrorKind::kUnsupported, "this model is continuous, so it takes a stream and not clips");
  }
  const Linear head = plan.classifier(kPersonLogits);
  person_weight_.assign(head.weight.begin(), head.weight.end());
  person_bias_.assign(head.bias.begin(), head.bias.end());
}

void Engine::run(const Batch& batch) const {
  require_coordinates(batch.poses, batch.clips * shape.clip.pose_values());
  require_coordinates(batch.objects, batch.clips * shape.clip.object_values());
  if (batch.person_logits && shape.person_classes == 0) {
    fail(ErrorKind::kUnsupported, "this model has no person head; train it on person labels");
  }
  if (batch.clips == 0) return;
  batch.person_logits ? compute_with_people(batch) : compute(batch);
  if (!all_within(batch.logits, batch.clips * shape.classes, FLT_MAX)) {
    fail(ErrorKind::kNonFinite,
         "the network overflowed; check that the coordinates are in the units of the training "
         "data, or run it on the CPU in fp32");
  }
}

void Engine::compute_with_people(const Batch& batch) const {
  const size_t most =
      std::clamp<size_t>(kMostFeatureValues / shape.feature_values(), 1, batch.clips);
  std::vector<float> features(batch.features ? 0 : most * shape.feature_values());
  for_each_chunk(batch, most, [&](Batch chunk) {
    if (!chunk.features) chunk.features = features.data();
    compute(chunk);
    for (size_t clip = 0; clip < chunk.clips; ++clip) classify_people(slice(chunk, clip, 1));
  });
}

void Engine::classify_people(const Batch& clip) const {
  const int people = shape.clip.people, points = shape.clip.points();
  const size_t width = shape.feature_width, classes = shape.person_classes;
  for (int person = 0; person < people; ++person) {
    float sums[kMaxWidth] = {};
    for (int frame = 0; frame < shape.feature_frames; ++frame) {
      const float* row = clip.features + (frame * people + person) * points * width;
      for (int point = 0; point < points; ++point, row += width) {
        for (size_t c = 0; c < width; ++c) sums[c] += row[c];
      }
    }
    float* const logits = clip.person_logits + person * classes;
    std::copy(person_bias_.begin(), person_bias_.end(), logits);
    for (size_t c = 0; c < width; ++c) {
      const float mean = sums[c] / (shape.feature_frames * points);
      for (size_t k = 0; k < classes; ++k) logits[k] += mean * person_weight_[c * classes + k];
    }
  }
}

Batch Engine::slice(const Batch& batch, size_t first, size_t count) const {
  const auto from = [&](float* values, size_t each) {
    return values ? values + first * each : nullptr;
  };
  return {count,
          batch.poses + first * shape.clip.pose_values(),
          batch.objects + first * shape.clip.object_values(),
          from(batch.logits, shape.classes),
          from(batch.features, shape.feature_values()),
          from(batch.person_logits, shape.person_logit_values())};
}

}  // namespace mpgcn
