#include "core/engine.h"

#include <cfloat>

#include "core/error.h"

namespace mpgcn {
namespace {

bool all_within(const float* values, size_t count, float bound) {
  int outside = 0;
  for (size_t index = 0; index < count; ++index) outside |= !(std::fabs(values[index]) <= bound);
  return !outside;
}

}  // namespace

Precision parse_precision(const std::string& name) {
  if (name == "fp32") return Precision::kFp32;
  if (name == "bf16") return Precision::kBf16;
  if (name == "fp16") return Precision::kFp16;
  fail(ErrorKind::kUnsupported, "unknown precision '", name, "'; choose from fp32, bf16, fp16");
}

void Engine::run(const Batch& batch) const {
  if (!all_within(batch.poses, batch.clips * shape.clip.pose_values(), kMaxCoordinate) ||
      !all_within(batch.objects, batch.clips * shape.clip.object_values(), kMaxCoordinate)) {
    fail(ErrorKind::kBadInput, "a coordinate is NaN, infinite or beyond ", kMaxCoordinate,
         "; use 0 for a missing point");
  }
  if (batch.clips == 0) return;
  compute(batch);
  if (!all_within(batch.logits, batch.clips * shape.classes, FLT_MAX)) {
    fail(ErrorKind::kNonFinite,
         "the network overflowed; check that the coordinates are in the units of the training "
         "data, or run it on the CPU in fp32");
  }
}

Batch Engine::slice(const Batch& batch, size_t first, size_t count) const {
  return {count, batch.poses + first * shape.clip.pose_values(),
          batch.objects + first * shape.clip.object_values(), batch.logits + first * shape.classes,
          batch.features ? batch.features + first * shape.feature_values() : nullptr};
}

}  // namespace mpgcn
