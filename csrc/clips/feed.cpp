#include "clips/feed.h"

#include <algorithm>
#include <utility>

#include "clips/mend.h"
#include "clips/window.h"
#include "core/error.h"

namespace mpgcn {
namespace {

constexpr double kOnTime = 0.02;           // frames; nearer than this, a frame is taken as it is
constexpr double kLongestBridged = 2;      // seconds
constexpr double kUsualGapMomentum = 0.1;  // so that a slow detector's gaps are soon bridged
constexpr double kRateWithoutClock = 30;

double checked_rate(const FeedFormat& format, double fps) {
  require_stream_rate(fps, format.fps);
  return fps > 0 ? fps : 1;
}

template <class T>
void drop_front(std::vector<T>& values, size_t count) {
  values.erase(values.begin(), values.begin() + count);
}

}  // namespace

Feed::Feed(const FeedFormat& format, double fps, FrameSize size)
    : format(format),
      source_rate_(checked_rate(format, fps)),
      model_rate_(format.fps > 0 ? format.fps : source_rate_),
      gate_(format.clip, size, false),
      usual_gap_(model_rate_ / source_rate_) {}

const float* Feed::pose_of(const Source& source, int row) const {
  return source.poses.data() + size_t(row) * format.clip.joints * format.clip.channels;
}

void Feed::copy_in(const FrameView& frame, const int32_t* facts, double time, bool settled) {
  const ClipShape& clip = format.clip;
  const int people = next_.people = frame.people;
  next_.time = time;
  next_.poses.assign(frame.poses, frame.poses + people * clip.joints * clip.channels);
  next_.objects.assign(frame.objects, frame.objects + clip.objects * clip.channels);
  next_.scores.assign(frame.scores, frame.scores + (frame.scores ? people : 0));
  next_.facts.assign(people * format.facts, -1);
  if (facts) std::copy_n(facts, next_.facts.size(), next_.facts.begin());
  next_.ids.resize(people);
  for (int row = 0; row < people; ++row) next_.ids[row] = frame.tracks ? frame.tracks[row] : row;
  if (settled) return;

  float* const scores = frame.scores ? next_.scores.data() : nullptr;
  gate_.settle_points({people, next_.poses.data(), scores, frame.tracks, next_.objects.data()});
  const FrameView view{people, next_.poses.data(), scores, frame.tracks, next_.objects.data()};
  new_ids_.resize(people);
  if (gate_.identify(view, time * source_rate_, {}, new_ids_.data())) next_.ids = new_ids_;
}

void Feed::push(const FrameView& frame, const int32_t* facts, double time, bool settled) {
  const bool is_first = last_.time < 0;
  // Counted in whole frames, so that no rounding adds up over a day.
  if (time < 0 && is_first) time = 0;
  if (time < 0) {
    const double frames = last_.time * source_rate_, whole = std::round(frames);
    time = ((std::abs(frames - whole) < 1e-4 ? whole : frames) + 1) / source_rate_;
  }
  require_head_count(frame.people);
  require_later_frame(time * larger(source_rate_, model_rate_), time >= last_.time);
  copy_in(frame, facts, time, settled);
  const size_t pose = size_t(format.clip.joints) * format.clip.channels;
  for (int row = 0; format.mends && row < frame.people; ++row) {
    strays_ += clear_strays(&next_.poses[row * pose], format.clip);
  }
  const bool starts = std::exchange(finished_, false);
  if (starts && !is_first) add_empty_frames(number_ + format.context);
  if (starts) origin_ = time - number_ / model_rate_;

  const double from = (last_.time - origin_) * model_rate_, to = (time - origin_) * model_rate_;
  if (!starts) {
    const double second = format.fps > 0 || source_rate_ != 1 ? model_rate_ : kRateWithoutClock;
    const double longest = kLongestBridged * second;
    const double bridged = larger(kShortestHoleSeconds * second, kShortestHoleSteps * usual_gap_);
    if (to - from > smaller(bridged, longest) + 0.5) add_empty_frames(std::llround(to));
    usual_gap_ += kUsualGapMomentum * (smaller(to - from, longest) - usual_gap_);
  }
  while (number_ <= to + kOnTime) {
    const double share = number_ >= to - kOnTime ? 1 : (number_ - from) / (to - from);
    share >= 0.5 ? add_frame(next_, last_, float(1 - share))
                 : add_frame(last_, next_, float(share));
  }
  covered_ = number_;
  std::swap(last_, next_);
}

void Feed::finish() {
  if (!finished_) {
    // A step is scored at its last frame, and the last score must not fall short of the end.
    add_empty_frames(round_up<int64_t>(number_ + format.look_ahead, format.stride));
  }
  finished_ = true;
}

void Feed::add_empty_frames(int64_t end) {
  const int64_t all_alike_from = number_ + format.context + format.look_ahead;
  while (number_ < end) {
    if (number_ == all_alike_from) number_ += (end - 1 - number_) / format.stride * format.stride;
    waiting_.push_back({number_++, 0});
    objects_.resize(objects_.size() + format.clip.objects * format.clip.channels);
  }
}

// Fills slot_of_. Newcomers are seated by what they are, so neither rows nor ids matter.
void Feed::seat_people(const Source& source) {
  const size_t values = size_t(format.clip.joints) * format.clip.channels;
  slot_of_.assign(source.people, -1);
  order_.clear();
  for (int row = 0; row < source.people; ++row) {
    if (any_seen(pose_of(source, row), values)) order_.push_back(row);
  }
  std::sort(order_.begin(), order_.end(), [&](int a, int b) {
    const std::vector<float>& scores = source.scores;
    if (!scores.empty() && scores[a] != scores[b]) return scores[a] > scores[b];
    const float *const first = pose_of(source, a), *const second = pose_of(source, b);
    return std::lexicographical_compare(first, first + values, second, second + values);
  });

  const auto is_free = [&](const Slot& slot) { return number_ - slot.last_seen > format.absence; };
  for (int row : order_) {
    const int32_t id = source.ids[row];
    const auto own = std::find_if(slots_.begin(), slots_.end(), [&](const Slot& slot) {
      return slot.id == id && !is_free(slot);
    });
    if (own == slots_.end() || own->last_seen == number_) continue;
    own->last_seen = number_;
    slot_of_[row] = int(own - slots_.begin());
  }
  for (int row : order_) {
    if (slot_of_[row] >= 0) continue;
    const Slot wanted{source.ids[row], number_};
    const bool is_twin = std::any_of(slots_.begin(), slots_.end(), [&](const Slot& slot) {
      return slot.id == wanted.id && slot.last_seen == number_;
    });
    const int slot = int(std::find_if(slots_.begin(), slots_.end(), is_free) - slots_.begin());
    if (wanted.id < 0 || is_twin) {
      ++without_id_;
    } else if (slot == format.clip.people) {
      ++without_slot_;
    } else {
      slots_.resize(larger<size_t>(slots_.size(), slot + 1));
      slots_[slot_of_[row] = slot] = wanted;
    }
  }
}

// A point that both frames have lies between them, and any other is as the nearest has it.
void Feed::append_points(std::vector<float>& to, const float* nearest, const float* other,
                         int points, float other_share) const {
  const int channels = format.clip.channels, axes = format.clip.axes;
  to.insert(to.end(), nearest, nearest + points * channels);
  if (!other || other_share == 0) return;
  float* point = to.data() + to.size() - points * channels;
  for (int index = 0; index < points; ++index, point += channels, other += channels) {
    if (!is_visible(point, axes) || !is_visible(other, axes)) continue;
    for (int c = 0; c < channels; ++c) point[c] += other_share * (other[c] - point[c]);
  }
}

void Feed::add_frame(const Source& nearest, const Source& other, float other_share) {
  seat_people(nearest);
  const size_t before = seats_.size();
  for (int row : order_) {
    if (slot_of_[row] < 0) continue;
    const int32_t id = nearest.ids[row];
    const float* same = nullptr;
    if (other_share > 0) {
      const auto found = std::find(other.ids.begin(), other.ids.end(), id);
      if (found != other.ids.end()) same = pose_of(other, int(found - other.ids.begin()));
    }
    seats_.push_back({slot_of_[row], id});
    append_points(poses_, pose_of(nearest, row), same, format.clip.joints, other_share);
    const auto facts = nearest.facts.begin() + row * format.facts;
    facts_.insert(facts_.end(), facts, facts + format.facts);
  }
  append_points(objects_, nearest.objects.data(), other.objects.data(), format.clip.objects,
                other_share);
  waiting_.push_back({number_++, seats_.size() - before});
}

void Feed::take(SlotFrames& out) {
  const ClipShape& clip = format.clip;
  const size_t pose = size_t(clip.joints) * clip.channels, things = clip.objects * clip.channels;
  const size_t frames = out.frames = steps() * format.stride, facts = format.facts;
  size_t people = 0;
  for (size_t frame = 0; frame < frames; ++frame) people += waiting_[frame].people;
  out.slots = 1;
  for (size_t at = 0; at < people; ++at) out.slots = larger(out.slots, seats_[at].slot + 1);

  out.poses.assign(frames * out.slots * pose, 0);
  out.facts.assign(frames * out.slots * facts, -1);
  out.ids.assign(frames * out.slots, -1);
  out.objects.assign(objects_.begin(), objects_.begin() + frames * things);
  out.numbers.resize(frames);
  for (size_t frame = 0, at = 0; frame < frames; ++frame) {
    out.numbers[frame] = waiting_[frame].number;
    for (const size_t end = at + waiting_[frame].people; at < end; ++at) {
      const size_t cell = frame * out.slots + seats_[at].slot;
      out.ids[cell] = seats_[at].id;
      std::copy_n(poses_.data() + at * pose, pose, out.poses.data() + cell * pose);
      std::copy_n(facts_.data() + at * facts, facts, out.facts.data() + cell * facts);
    }
  }
  drop_front(waiting_, frames);
  drop_front(seats_, people);
  drop_front(poses_, people * pose);
  drop_front(facts_, people * facts);
  drop_front(objects_, frames * things);
}

std::vector<Change> Feed::changes() const {
  std::vector<Change> changes = gate_.changes();
  if (strays_) changes.push_back({"stray joints taken as missing", strays_});
  if (without_id_) changes.push_back({"poses left out, with no id of their own", without_id_});
  if (without_slot_) changes.push_back({"poses left out, past the limit on people", without_slot_});
  return changes;
}

}  // namespace mpgcn
