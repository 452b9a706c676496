// What a detector gives for each frame, and how a model wants it fitted to its slots.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "plan/streams.h"

namespace mpgcn {

constexpr int kMaxDetections = 1000;    // in a frame
constexpr float kBesideOrigin = 1e-9f;  // for a point that is at the origin, and not missing

// A row of zeros is nobody. With no tracks, row p is the same person in every frame.
struct FrameView {
  int people;
  const float* poses;     // [people, joints, channels]
  const float* scores;    // [people], or null
  const int32_t* tracks;  // [people], negative where the tracker gave no id; or null
  const float* objects;   // [objects, channels]
};

// In pixels; 0 where it is not known.
struct FrameSize {
  int width, height;
};

// Of one person's visible joints.
struct Extent {
  int seen;
  float centre[kMaxChannels];
  float size;        // the longer side of their bounding box
  float confidence;  // their sum
};

Extent extent_of(const float* pose, const ClipShape& clip);

inline bool any_seen(const float* points, size_t values) {
  return std::any_of(points, points + values, [](float value) { return value != 0; });
}

// Reorders `values`, of which there must be some.
float median(std::vector<float>& values);

enum Reassignment { kByTracks, kAsInPaper, kByConfidence, kReassignments };

using Centre = std::array<float, kMaxChannels>;

struct Fitting {
  ClipShape clip;
  int reassignment;
  int left_to_right;
  int frame_height;              // if not 0, pixels are scaled to it
  int window;                    // frames of the training data that one clip spans
  float fps;                     // of the training data, or 0
  float confidence_scale;        // what the model knows a confidence of 1 as
  int mends;                     // strays, lost joints, and bystanders among too many rows
  std::optional<Centre> centre;  // where the people's centroid is moved to, in spreads
};

// What reassignment knows of one visible person in one frame.
struct Detection {
  int frame, row;
  int track;   // numbered from 0 within the clip; one with no id has a track to itself
  int id;      // the tracker's, or -1
  float x, y;  // the mean of the visible joints
  float size;  // the longer side of their bounding box
  float score;
};

struct Detections {
  Detections(Span<FrameView> frames, const ClipShape& clip);

  int frames() const { return int(starts.size()) - 1; }

  std::vector<Detection> all;  // by frame
  std::vector<size_t> starts;  // of each frame in `all`
  int tracks = 0;
};

// σx + σy of some points.
class Scatter {
 public:
  void add(double x, double y) { ++count_, x_ += x, y_ += y, xx_ += x * x, yy_ += y * y; }
  double size() const { return deviation(x_, xx_) + deviation(y_, yy_); }

 private:
  double deviation(double sum, double squares) const {
    return count_ == 0 ? 0
                       : std::sqrt(larger(0., squares / count_ - sum * sum / (count_ * count_)));
  }
  double count_ = 0, x_ = 0, y_ = 0, xx_ = 0, yy_ = 0;
};

}  // namespace mpgcn
