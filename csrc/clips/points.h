// What a source's numbers mean: which points are missing, and the scale of pixels and confidences.
#pragma once

#include <unordered_map>

#include "clips/detections.h"

namespace mpgcn {

// A frame's arrays, to be changed in place.
struct FrameArrays {
  int people;
  float *poses, *scores;
  const int32_t* tracks;
  float* objects;
};

// Brings confidences to 0 to 1, from per cent or from a heat map's scores, which pass 1.
class ConfidenceScale {
 public:
  // `values` has `count` confidences, `stride` apart; 0 is none.
  void apply(float* values, size_t count, size_t stride);
  bool rescaled() const { return rescaled_; }

 private:
  bool per_cent_ = false, rescaled_ = false;
  double level_sum_ = 0, frames_ = 0;
  std::vector<float> present_;
};

// Afterwards a missing point is all zeros, and a point that is all zeros is missing. It looks only
// at frames that have come, so a file and a live stream of the same frames get the same result.
class PointReader {
 public:
  PointReader(const ClipShape& clip, FrameSize size) : clip_(clip), size_(size) {}

  void settle(const FrameArrays& frame);

  int64_t marked_missing() const { return marked_missing_; }
  bool rescaled_confidences() const;
  bool scaled_to_pixels() const { return units_ == kShares; }

 private:
  enum Units { kUndecided, kAsGiven, kShares };
  struct Place {
    float x, y, step;
  };

  bool is_absent(const float* point) const;
  bool is_marked(const float* point) const;
  void clear(float* point);
  void clear_repeated_marker(float* pose);
  void keep_real_origins(const FrameArrays& frame);
  void scale_shares(const FrameArrays& frame);

  const ClipShape clip_;
  const FrameSize size_;
  Units units_ = kUndecided;
  ConfidenceScale of_joints_, of_objects_, of_people_;
  int64_t marked_missing_ = 0;
  // On a court: each person's place in the last frame, by id, and each object's, by -1 - index.
  std::unordered_map<int32_t, Place> places_, next_places_;
};

}  // namespace mpgcn
