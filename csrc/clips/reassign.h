// Which detection goes in which of a model's slots.
#pragma once

#include "clips/detections.h"

namespace mpgcn {

// [frames, slots]: the row of that frame's detections in each slot, or -1.
using Occupants = std::vector<int32_t>;

// From 0 to 1: how much more somebody moves than the stillest person. Both are in body sizes.
inline double stirring(double scatter, double stillness) {
  constexpr double kMovingRatio = 4;  // times the scatter of those who stand still
  return scatter / (scatter + kMovingRatio * stillness + 1e-4);
}

Occupants reassign(Span<FrameView> frames, const Fitting& fitting);

// Ours: broken tracks are joined, and a track keeps one slot for the whole clip.
Occupants keep_tracks(Detections detections, int slots);

}  // namespace mpgcn
