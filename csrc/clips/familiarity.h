// Whether a fitted clip is like those that a model learnt.
#pragma once

#include <array>

#include "plan/streams.h"

namespace mpgcn {

// mpgcn_fast/model/familiar.py names these, in the same order.
enum Trait { kMotion, kBodySize, kHeadCount, kConfidence, kTraits };
using Traits = std::array<float, kTraits>;

// Means over a clip: a joint's step in body sizes, a body's size in spreads, the people in a frame,
// and a joint's confidence. None depends on the camera's position or scale.
Traits traits_of(const float* poses, const ClipShape& clip);

// The range of each trait in the training clips.
struct Familiar {
  Traits low, high;

  // For each trait: 1 in its range and a margin around it, and then falling to 0.
  Traits trusts(const Traits& traits) const;
  // The least of those.
  float trust(const float* poses, const ClipShape& clip) const;
};

}  // namespace mpgcn
