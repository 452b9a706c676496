// What a continuous engine's kernels are given: the steps of some tracks, side by side.
#pragma once

#include "core/blocks.h"

namespace mpgcn {

// One track at one step. A track is a person, or a camera's scene.
struct Entry {
  void* memory;  // the track's own, which only the engine reads; zeros at first
  int64_t step;
  int skipped;    // steps just before this one in which the track was away
  int scene_row;  // the scene's entry at this step
};

// A track's entries are together and in order: track t has those from starts[t] up to the next.
struct Tracks {
  Span<Entry> entries;
  Span<int32_t> starts;

  int count() const { return int(starts.size) - 1; }
};

struct Work {
  Tracks people, scenes;
  const float* terms;  // [people's entries, joints, term width], after their norm
  // The people's entries in scene row r are members[member_starts[r]] up to the next start.
  Span<int32_t> member_starts, members;
  float* logits;         // [scene's entries, classes]
  float* person_logits;  // [people's entries, person classes]
};

// How many steps a block must remember, with the one that it is computing.
MPGCN_INLINE constexpr int remembered_steps(int dilation) {
  return (kTaps - 1) * kTapBranches * dilation + 1;
}

}  // namespace mpgcn
