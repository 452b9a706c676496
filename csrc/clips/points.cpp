#include "clips/points.h"

#include <algorithm>

#include "core/error.h"
#include "plan/confidence_scale.h"

namespace mpgcn {
namespace {

// What programs write in place of a point, on both axes.
constexpr float kMarkers[] = {-1,    -9,    -10,    -99,   -100,  -999,    -1000,
                              -9999, -1e4f, -99999, -1e5f, -1e6f, -999999, -32768,
                              9999,  32767, 65535,  99999, 999999};
constexpr int kLeastRepeats = 3;  // joints of one person, at the same x = y, that make it a marker
constexpr float kLeastPositiveMarker = 999;

constexpr double kLevelQuantile = 0.9;

constexpr float kShareMargin = 0.5f;  // joints may lie outside the picture
constexpr int kLeastPixels = 16;

constexpr float kStepsToOrigin = 3, kSceneShareToOrigin = 0.02f;

template <class Use>
void for_each_point(const FrameArrays& frame, const ClipShape& clip, const Use& use) {
  const size_t joints = size_t(frame.people) * clip.joints;
  for (size_t index = 0; index < joints; ++index) use(frame.poses + index * clip.channels);
  for (int index = 0; index < clip.objects; ++index) use(frame.objects + index * clip.channels);
}

}  // namespace

void ConfidenceScale::apply(float* values, size_t count, size_t stride) {
  present_.clear();
  for (size_t index = 0; index < count; ++index) {
    if (values[index * stride] > 0) present_.push_back(values[index * stride]);
  }
  if (present_.empty()) return;
  // A high quantile and its mean over the frames, so that one wild value changes only itself.
  const auto quantile = present_.begin() + size_t(kLevelQuantile * (present_.size() - 1) + 0.5);
  std::nth_element(present_.begin(), quantile, present_.end());
  per_cent_ = *quantile > (per_cent_ ? 1 : kLeastPerCent);
  float scale = larger(100.f, *quantile);
  if (!per_cent_) {
    level_sum_ += *quantile, ++frames_;
    scale = float(larger(1., level_sum_ / frames_));
  }
  for (size_t index = 0; index < count; ++index) {
    float& value = values[index * stride];
    rescaled_ |= value > 1;
    value = smaller(value / scale, 1.f);
  }
}

bool PointReader::rescaled_confidences() const {
  return of_joints_.rescaled() || of_objects_.rescaled() || of_people_.rescaled();
}

bool PointReader::is_absent(const float* point) const {
  if (std::any_of(point, point + clip_.channels, [](float value) { return std::isnan(value); })) {
    return true;
  }
  return clip_.channels > clip_.axes && point[clip_.axes] <= 0;
}

bool PointReader::is_marked(const float* point) const {
  if (is_absent(point)) return true;
  return point[0] == point[1] && std::count(std::begin(kMarkers), std::end(kMarkers), point[0]);
}

void PointReader::clear(float* point) {
  marked_missing_ += is_visible(point, clip_.axes);
  std::fill_n(point, clip_.channels, 0.f);
}

void PointReader::clear_repeated_marker(float* pose) {
  float* const end = pose + clip_.joints * clip_.channels;
  for (float* first = pose; first != end; first += clip_.channels) {
    const float marker = first[0];
    if (first[1] != marker || (marker >= 0 && marker < kLeastPositiveMarker)) continue;
    const auto is_at_marker = [&](const float* joint) {
      return joint[0] == marker && joint[1] == marker;
    };
    int repeats = 0;
    for (float* joint = first; joint != end; joint += clip_.channels)
      repeats += is_at_marker(joint);
    if (repeats < kLeastRepeats) continue;
    for (float* joint = first; joint != end; joint += clip_.channels) {
      if (is_at_marker(joint)) clear(joint);
    }
  }
}

// Zeros are also the commonest marker, so a point is at the origin only if it could have got there.
// So too at (-1, -1) and the other markers, which lie on a court that is centred on the origin.
void PointReader::keep_real_origins(const FrameArrays& frame) {
  float low = INFINITY, high = -INFINITY;
  for_each_point(frame, clip_, [&](const float* point) {
    if (is_marked(point) || !is_visible(point, clip_.axes)) return;
    low = smaller(low, point[0]), high = larger(high, point[0]);
  });
  const bool starts_around_origin = places_.empty() && low < 0 && high > 0;
  const float near = kSceneShareToOrigin * larger(high - low, 0.f);

  next_places_.clear();
  const auto look_at = [&](float* point, int32_t key, bool is_surely_there) {
    if (is_absent(point)) return;
    const auto last = places_.find(key);
    const bool was_seen = last != places_.end();
    const float step =
        was_seen ? std::hypot(point[0] - last->second.x, point[1] - last->second.y) : 0;
    const bool is_in_reach = was_seen && step <= larger(kStepsToOrigin * last->second.step, near);
    if (is_marked(point)) {
      if (!is_in_reach) return;
      point[0] = std::nextafter(point[0], 0.f);
    } else if (!is_visible(point, clip_.axes)) {
      const bool is_real = was_seen ? is_in_reach : starts_around_origin && is_surely_there;
      if (!is_real && clip_.channels == clip_.axes) return;  // a confidence vouches for it
      point[0] = kBesideOrigin;
    }
    next_places_[key] = {point[0], point[1], step};
  };
  for (int row = 0; row < frame.people; ++row) {
    const int32_t id = frame.tracks ? frame.tracks[row] : row;
    if (id >= 0) look_at(frame.poses + row * clip_.channels, id, frame.tracks);
  }
  for (int index = 0; index < clip_.objects; ++index) {
    look_at(frame.objects + index * clip_.channels, -1 - index, true);
  }
  std::swap(places_, next_places_);
}

// The first frame with somebody in it says whether coordinates are shares of the picture.
void PointReader::scale_shares(const FrameArrays& frame) {
  if (units_ == kUndecided) {
    bool seen = false, all_shares = clip_.axes == 2 && size_.height >= kLeastPixels;
    const float* joint = frame.poses;
    for (int index = 0; index < frame.people * clip_.joints; ++index, joint += clip_.channels) {
      seen |= is_visible(joint, clip_.axes);
      all_shares &=
          larger(std::fabs(joint[0] - 0.5f), std::fabs(joint[1] - 0.5f)) <= 0.5f + kShareMargin;
    }
    if (seen && all_shares && size_.width == 0) {
      fail(ErrorKind::kBadInput,
           "the coordinates are shares of the picture, and only its height "
           "is known; multiply them by its width and height");
    }
    if (seen) units_ = all_shares ? kShares : kAsGiven;
  }
  if (units_ != kShares) return;
  for_each_point(frame, clip_, [&](float* point) {
    // Objects may come from another detector, in pixels.
    if (larger(point[0], point[1]) < kLeastPixels)
      point[0] *= size_.width, point[1] *= size_.height;
  });
}

void PointReader::settle(const FrameArrays& frame) {
  const int channels = clip_.channels;
  if (clip_.joints == 1) keep_real_origins(frame);
  for (int row = 0; row < frame.people; ++row) {
    clear_repeated_marker(frame.poses + size_t(row) * clip_.joints * channels);
  }
  for_each_point(frame, clip_, [&](float* point) {
    if (is_marked(point) || !is_visible(point, clip_.axes)) clear(point);
    for (int channel = 0; channel < channels; ++channel) {
      if (std::fabs(point[channel]) <= kMaxCoordinate) continue;
      fail(ErrorKind::kBadInput, "a coordinate is ", point[channel],
           "; coordinates must lie within ", kMaxCoordinate, ", with 0 or NaN for a missing point");
    }
  });
  scale_shares(frame);

  if (channels > clip_.axes) {
    if (frame.people) {
      of_joints_.apply(frame.poses + clip_.axes, size_t(frame.people) * clip_.joints, channels);
    }
    if (clip_.objects) of_objects_.apply(frame.objects + clip_.axes, clip_.objects, channels);
  }
  if (!frame.scores) return;
  for (int row = 0; row < frame.people; ++row) {
    float& score = frame.scores[row];
    if (std::isinf(score)) fail(ErrorKind::kBadInput, "a detection's score is infinite");
    score = score > 0 || std::isnan(score) ? score : 0;
  }
  of_people_.apply(frame.scores, frame.people, 1);
  for (int row = 0; row < frame.people; ++row) {
    if (!std::isnan(frame.scores[row])) continue;
    const Extent extent = extent_of(frame.poses + size_t(row) * clip_.joints * channels, clip_);
    frame.scores[row] = extent.confidence / larger(extent.seen, 1);
  }
}

}  // namespace mpgcn
