// The one rule that fits frames of detections to a model, in training and prediction alike.
#pragma once

#include "clips/reassign.h"

namespace mpgcn {

// Where sample `index` of `count` falls in a stretch of frames. Frame f covers f up to f + 1.
inline double sample_position(int index, int count, double start, double length) {
  return start + (index + 0.5) / count * length;
}

struct FittedClip {
  float* poses;         // [frames, people, joints, channels]
  float* objects;       // [frames, objects, channels]
  int32_t* identities;  // [frames, people]: each slot's track id, or with no tracks its row; or -1
};

// `wanted` has the rising index of each of the model's frames. Slots are assigned over all the
// frames between those too, since tracks are easier to follow there. Returns whether anyone is
// seen.
bool fit_frames(Span<FrameView> frames, const int32_t* wanted, const Fitting& fitting,
                FrameSize size, const FittedClip& out);

// Of a fitted clip's visible joints.
SpreadSums spread_sums(const float* poses, const ClipShape& clip);

// Moves a fitted clip as a whole, so that its people's centroid is `centre` times their spread.
// Engines divide by the spread, so neither the camera's position nor its scale is left.
void move_to(const Centre& centre, const ClipShape& clip, float* poses, float* objects);

}  // namespace mpgcn
