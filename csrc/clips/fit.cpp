#include "clips/fit.h"

#include <algorithm>
#include <numeric>

#include "clips/mend.h"
#include "core/error.h"

namespace mpgcn {
namespace {

constexpr double kMostBeyondFrame = 1.25;
constexpr int kReachesInAClip = 2;

void require_inside(double mean_x, double mean_y, FrameSize size) {
  if ((size.width && mean_x > kMostBeyondFrame * size.width) ||
      mean_y > kMostBeyondFrame * size.height) {
    fail(ErrorKind::kBadInput, "somebody stands at x = ", int(mean_x), ", y = ", int(mean_y),
         " in a frame said to be ", size.width, " wide and ", size.height,
         " high; give its true size (--frame-size WIDTHxHEIGHT)");
  }
}

bool has_anybody(const FrameView& frame, const ClipShape& clip) {
  return any_seen(frame.poses, size_t(frame.people) * clip.joints * clip.channels);
}

bool has_objects(const FrameView& frame, const ClipShape& clip) {
  return any_seen(frame.objects, clip.objects * clip.channels);
}

// When everybody vanishes for a moment, frames were lost or the detector blinked, and a network
// takes the jump to zero for motion. So the nearest frame with people stands in, if one is near.
std::vector<int32_t> bridged(Span<FrameView> frames, const int32_t* wanted, const ClipShape& clip) {
  std::vector<int32_t> chosen(wanted, wanted + clip.frames);
  const int reach = (chosen.back() - chosen.front() + 1) / kReachesInAClip;
  const auto is_usable = [&](int index) {
    return index >= 0 && index < int(frames.size) && has_anybody(frames[index], clip);
  };
  for (int32_t& index : chosen) {
    int apart = 0;
    while (apart <= reach && !is_usable(index - apart) && !is_usable(index + apart)) ++apart;
    if (apart <= reach) index += is_usable(index - apart) ? -apart : apart;
  }
  return chosen;
}

void copy_points(const float* from, int points, const Fitting& fitting, float scale, float* to) {
  const int channels = fitting.clip.channels, axes = fitting.clip.axes;
  std::copy_n(from, points * channels, to);
  if (scale == 1 && fitting.confidence_scale == 1) return;
  for (int point = 0; point < points; ++point, to += channels) {
    to[0] *= scale, to[1] *= scale;
    if (channels > axes) to[axes] *= fitting.confidence_scale;
  }
}

bool fill_slots(Span<FrameView> frames, const int32_t* wanted, const Fitting& fitting,
                FrameSize size, const FittedClip& out) {
  const ClipShape& clip = fitting.clip;
  const std::vector<int32_t> chosen = fitting.reassignment == kByTracks
                                          ? bridged(frames, wanted, clip)
                                          : std::vector<int32_t>(wanted, wanted + clip.frames);
  const int first = chosen[0], slots = clip.people, pose = clip.joints * clip.channels;
  Occupants occupants =
      reassign({frames.data + first, size_t(chosen[clip.frames - 1] - first + 1)}, fitting);
  const auto row_in = [&](int frame, int slot) -> int32_t& {
    return occupants[size_t(chosen[frame] - first) * slots + slot];
  };

  std::vector<double> mean_x(slots, INFINITY);
  for (int slot = 0; slot < slots; ++slot) {
    double total_x = 0, total_y = 0, seen = 0;
    for (int frame = 0; frame < clip.frames; ++frame) {
      int32_t& row = row_in(frame, slot);
      if (row < 0) continue;
      const float* joint = frames[chosen[frame]].poses + row * pose;
      int joints = 0;
      for (const float* end = joint + pose; joint != end; joint += clip.channels) {
        total_x += joint[0], total_y += joint[1], joints += is_visible(joint, clip.axes);
      }
      seen += joints;
      if (joints == 0) row = -1;
    }
    if (seen == 0) continue;
    mean_x[slot] = total_x / seen;
    if (fitting.frame_height) require_inside(mean_x[slot], total_y / seen, size);
  }
  std::vector<int> order(slots);
  std::iota(order.begin(), order.end(), 0);
  if (fitting.left_to_right) {
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return mean_x[a] < mean_x[b]; });
  }

  const float scale = fitting.frame_height ? float(fitting.frame_height) / size.height : 1;
  for (int frame = 0; frame < clip.frames; ++frame) {
    const FrameView& view = frames[chosen[frame]];
    for (int slot = 0; slot < slots; ++slot) {
      const int row = row_in(frame, order[slot]);
      out.identities[frame * slots + slot] = row >= 0 && view.tracks ? view.tracks[row] : row;
      float* const to = out.poses + size_t(frame * slots + slot) * pose;
      if (row < 0) {
        std::fill_n(to, pose, 0.f);
      } else {
        copy_points(view.poses + row * pose, clip.joints, fitting, scale, to);
      }
    }
    const FrameView& own = frames[wanted[frame]];
    copy_points(has_objects(own, clip) ? own.objects : view.objects, clip.objects, fitting, scale,
                out.objects + frame * clip.objects * clip.channels);
  }
  return std::any_of(mean_x.begin(), mean_x.end(), [](double x) { return x < INFINITY; });
}

}  // namespace

bool fit_frames(Span<FrameView> frames, const int32_t* wanted, const Fitting& fitting,
                FrameSize size, const FittedClip& out) {
  const ClipShape& clip = fitting.clip;
  std::optional<FramesWithoutStrays> mended;
  if (fitting.mends) frames = mended.emplace(frames, clip).frames();
  if (!fill_slots(frames, wanted, fitting, size, out)) return false;
  if (fitting.mends) fill_lost_joints(out, clip);
  if (fitting.centre) move_to(*fitting.centre, clip, out.poses, out.objects);
  return true;
}

SpreadSums spread_sums(const float* poses, const ClipShape& clip) {
  SpreadSums sums;
  for (size_t at = 0; at < clip.pose_values(); at += clip.channels) sums.add(poses + at, clip.axes);
  return sums;
}

void move_to(const Centre& centre, const ClipShape& clip, float* poses, float* objects) {
  const SpreadSums sums = spread_sums(poses, clip);
  if (sums.count == 0) return;
  double shift[kMaxChannels];
  for (int axis = 0; axis < clip.axes; ++axis) {
    shift[axis] = centre[axis] / sums.inverse_spread() - sums.totals[axis] / sums.count;
  }
  const auto move = [&](float* point, size_t values) {
    for (const float* end = point + values; point != end; point += clip.channels) {
      if (!is_visible(point, clip.axes)) continue;
      for (int axis = 0; axis < clip.axes; ++axis) point[axis] = float(point[axis] + shift[axis]);
      if (!is_visible(point, clip.axes)) point[0] = kBesideOrigin;
    }
  };
  move(poses, clip.pose_values());
  move(objects, clip.object_values());
}

}  // namespace mpgcn
