// Undoing a detector's commonest faults: a joint that is thrown far away, or lost for a moment.
#pragma once

#include "clips/fit.h"

namespace mpgcn {

// Makes missing the joints that lie far beyond all the rest of one pose, and counts them.
int clear_strays(float* pose, const ClipShape& clip);

// Copies of some frames, without their stray joints.
class FramesWithoutStrays {
 public:
  FramesWithoutStrays(Span<FrameView> frames, const ClipShape& clip);

  Span<FrameView> frames() const { return {views_.data(), views_.size()}; }

 private:
  std::vector<float> poses_;
  std::vector<FrameView> views_;
};

// A joint that somebody lacks is taken from a nearby frame of theirs, if one has it.
void fill_lost_joints(const FittedClip& fitted, const ClipShape& clip);

}  // namespace mpgcn
