#include "clips/tracker.h"

#include <algorithm>
#include <cfloat>

namespace mpgcn {
namespace {

constexpr double kMemoryFrames = 30;       // for which a lost track is kept
constexpr double kMostCoastingFrames = 4;  // for which its velocity is trusted
constexpr size_t kMostTracks = 2 * kMaxDetections;
constexpr float kReach = 1.0f, kReachPerLostFrame = 0.03f;
// Between equals, a track that was just seen wins, as does a sure detection in the track's old row.
constexpr float kCostPerLostFrame = 0.02f, kCostOfDoubt = 0.1f, kCostOfAnotherRow = 0.01f;
constexpr float kSizeMemory = 0.9f;

// Somebody is in the wrong row if they are this near where another row was heading, and this many
// times as far from their own. It takes two such people, or one who is beyond doubt.
struct Evidence {
  float near, ratio;
};
constexpr Evidence kLikely{0.35f, 2.5f}, kBeyondDoubt{0.12f, 5.f};
constexpr float kLeastJump = 0.15f;  // two detections of one person differ by less

bool is_row_numbering(const FrameView& frame, int row, int first_id) {
  return !frame.tracks || frame.tracks[row] == row + first_id;
}

}  // namespace

const float* Tracker::pose_of(const FrameView& frame, const Body& body) const {
  return frame.poses + size_t(body.row) * clip_.joints * clip_.channels;
}

void Tracker::find_bodies(const FrameView& frame) {
  bodies_.clear();
  for (int row = 0; row < frame.people; ++row) {
    Body body{row, {}, 0};
    const Extent extent = extent_of(pose_of(frame, body), clip_);
    if (extent.seen == 0) continue;
    std::copy_n(extent.centre, kMaxChannels, body.centre);
    body.size = extent.size;
    bodies_.push_back(body);
  }
  if (clip_.joints > 1) return;

  // A point has no size, so the usual distance to a neighbour stands in for one.
  spacings_.clear();
  for (const Body& body : bodies_) {
    float& nearest = spacings_.emplace_back(FLT_MAX);
    for (const Body& other : bodies_) {
      const float apart =
          std::hypot(body.centre[0] - other.centre[0], body.centre[1] - other.centre[1]);
      if (apart > 0) nearest = smaller(nearest, apart);
    }
  }
  const float usual = spacings_.empty() ? 0 : median(spacings_);
  for (Body& body : bodies_) body.size = usual;
}

void Tracker::follow_camera(const CameraMove& camera) {
  for (Track& track : tracks_) {
    for (size_t at = 0; at < track.pose.size(); at += clip_.channels) {
      if (!is_visible(&track.pose[at], clip_.axes)) continue;
      track.pose[at] += camera.x, track.pose[at + 1] += camera.y;
    }
  }
}

// The mean distance of the joints from where the track was heading, or with none in common that of
// the centres.
float Tracker::distance(const FrameView& frame, const Body& body, const Track& track) const {
  const float coast = float(smaller(position_ - track.seen_at, kMostCoastingFrames));
  const auto apart = [&](const float* now, const float* before) {
    float squares = 0;
    for (int axis = 0; axis < clip_.axes; ++axis) {
      const float offset = now[axis] - before[axis] - track.velocity[axis] * coast;
      squares += offset * offset;
    }
    return std::sqrt(squares);
  };
  const float* const pose = pose_of(frame, body);
  float total = 0;
  int shared = 0;
  for (size_t at = 0; at < track.pose.size(); at += clip_.channels) {
    if (!is_visible(pose + at, clip_.axes) || !is_visible(&track.pose[at], clip_.axes)) continue;
    total += apart(pose + at, &track.pose[at]);
    ++shared;
  }
  const float mean =
      shared ? total / shared : apart(body.centre, extent_of(track.pose.data(), clip_).centre);
  return mean / larger(body.size, track.size);
}

void Tracker::match_by_row() {
  // While rows are people, the tracks are kept in the order of their rows.
  const auto by_row = [](const Track& a, const Track& b) { return a.row < b.row; };
  if (!std::is_sorted(tracks_.begin(), tracks_.end(), by_row)) {
    std::sort(tracks_.begin(), tracks_.end(), by_row);
  }
  size_t track = 0;
  for (size_t body = 0; body < bodies_.size(); ++body) {
    while (track < tracks_.size() && tracks_[track].row < bodies_[body].row) ++track;
    if (track < tracks_.size() && tracks_[track].row == bodies_[body].row) track_of_[body] = track;
  }
}

bool Tracker::motion_contradicts_rows(const FrameView& frame) const {
  int likely = 0;
  for (size_t index = 0; index < bodies_.size(); ++index) {
    const Body& body = bodies_[index];
    const int own = track_of_[index];
    const float jump = own < 0 ? FLT_MAX : distance(frame, body, tracks_[own]);
    if (jump < kLeastJump) continue;
    bool is_likely = false;
    for (int other = 0; other < int(tracks_.size()); ++other) {
      if (other == own || tracks_[other].seen_at != last_position_) continue;
      const float apart = distance(frame, body, tracks_[other]);
      const auto shows = [&](const Evidence& evidence) {
        return apart < evidence.near && jump > evidence.ratio * apart;
      };
      if (!shows(kLikely)) continue;
      const size_t heir = std::find(track_of_.begin(), track_of_.end(), other) - track_of_.begin();
      if (heir < bodies_.size() &&
          distance(frame, bodies_[heir], tracks_[other]) < larger(kLeastJump, 2 * apart)) {
        continue;  // that row goes on well enough, so this is somebody who passes close by
      }
      if (shows(kBeyondDoubt)) return true;
      is_likely = true;
    }
    likely += is_likely;
  }
  return likely >= 2;
}

void Tracker::match_by_motion(const FrameView& frame) {
  pairs_.clear();
  for (int track = 0; track < int(tracks_.size()); ++track) {
    const float lost = float(position_ - tracks_[track].seen_at - 1);
    for (int index = 0; index < int(bodies_.size()); ++index) {
      const Body& body = bodies_[index];
      const float apart = distance(frame, body, tracks_[track]);
      if (!(apart < kReach + kReachPerLostFrame * lost)) continue;
      const float doubt = frame.scores ? 1 - frame.scores[body.row] : 0;
      const float cost = apart + kCostPerLostFrame * lost + kCostOfDoubt * doubt +
                         kCostOfAnotherRow * (body.row != tracks_[track].row);
      pairs_.push_back({cost, index, track});
    }
  }
  std::stable_sort(pairs_.begin(), pairs_.end(),
                   [](const Pair& a, const Pair& b) { return a.cost < b.cost; });
  std::fill(track_of_.begin(), track_of_.end(), -1);
  std::vector<bool> taken(tracks_.size());
  for (const Pair& pair : pairs_) {
    if (track_of_[pair.body] >= 0 || taken[pair.track]) continue;
    track_of_[pair.body] = pair.track;
    taken[pair.track] = true;
  }
}

void Tracker::update(Track& track, const FrameView& frame, const Body& body) const {
  const float* const pose = pose_of(frame, body);
  float moved[kMaxChannels] = {};
  int shared = 0;
  for (size_t at = 0; at < track.pose.size(); at += clip_.channels) {
    if (!is_visible(pose + at, clip_.axes) || !is_visible(&track.pose[at], clip_.axes)) continue;
    for (int axis = 0; axis < clip_.axes; ++axis) {
      moved[axis] += pose[at + axis] - track.pose[at + axis];
    }
    ++shared;
  }
  const float frames = float(larger(position_ - track.seen_at, 1.));
  for (int axis = 0; shared && axis < clip_.axes; ++axis) {
    track.velocity[axis] = (track.velocity[axis] + moved[axis] / shared / frames) / 2;
  }
  track.pose.assign(pose, pose + clip_.joints * clip_.channels);
  track.size = larger(body.size, kSizeMemory * track.size);
  track.row = body.row;
  track.seen_at = position_;
}

bool Tracker::follow(const FrameView& frame, double position, const CameraMove& camera,
                     int32_t* ids) {
  if (has_real_ids_) return false;
  position_ = position;
  find_bodies(frame);
  bool has_ids = !frame.tracks, rows_are_ids = true;
  for (const Body& body : bodies_) {
    if (!frame.tracks || frame.tracks[body.row] < 0) continue;
    if (first_row_id_ < 0) first_row_id_ = frame.tracks[body.row] == body.row + 1;
    has_ids = true;
  }
  for (const Body& body : bodies_) rows_are_ids &= is_row_numbering(frame, body.row, first_row_id_);
  // Players on a court pass too close for the motion of one point to overrule their ids.
  const bool is_tracking_data = clip_.joints == 1 && frame.tracks;
  if (has_ids && (!rows_are_ids || is_tracking_data) && !rows_are_wrong_) {
    has_real_ids_ = true;
    return false;
  }

  const auto is_forgotten = [&](const Track& track) {
    const double memory = tracks_.size() > kMostTracks ? 1 : kMemoryFrames;
    return camera.cut || position - track.seen_at > memory;
  };
  tracks_.erase(std::remove_if(tracks_.begin(), tracks_.end(), is_forgotten), tracks_.end());
  if (camera.x != 0 || camera.y != 0) follow_camera(camera);

  track_of_.assign(bodies_.size(), -1);
  if (has_ids && !rows_are_wrong_) {
    match_by_row();
    rows_are_wrong_ = motion_contradicts_rows(frame);
  }
  const bool gives_ids = !has_ids || rows_are_wrong_;
  if (gives_ids) match_by_motion(frame);

  std::fill_n(ids, frame.people, -1);
  for (size_t index = 0; index < bodies_.size(); ++index) {
    const Body& body = bodies_[index];
    if (track_of_[index] < 0) {
      track_of_[index] = int(tracks_.size());
      tracks_.push_back({next_id_, body.row, position, 0, {}, {}});
      if (gives_ids) next_id_ = next_id_ < INT32_MAX ? next_id_ + 1 : kMaxDetections + 1;
    }
    Track& track = tracks_[track_of_[index]];
    if (!gives_ids) track.id = frame.tracks ? frame.tracks[body.row] : body.row;
    update(track, frame, body);
    ids[body.row] = track.id;
  }
  if (!bodies_.empty()) last_position_ = position;
  gave_ids_ |= gives_ids && !bodies_.empty();
  return gives_ids;
}

}  // namespace mpgcn
