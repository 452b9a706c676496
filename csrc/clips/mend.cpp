#include "clips/mend.h"

#include <algorithm>

namespace mpgcn {
namespace {

constexpr int kJointsForAStray = 4;  // at most one joint in so many can be a stray
// A stray is so many times as far from the middle as the next joint in. With most of a body
// missing, what is left may be a face and one hand, so that takes more.
constexpr float kStrayRatio = 2.5f, kStrayRatioInAPart = 10;
constexpr int kFillingReach = 2;  // in the model's frames

}  // namespace

int clear_strays(float* pose, const ClipShape& clip) {
  thread_local std::vector<float*> joints;
  thread_local std::vector<float> squares, sorted;
  joints.clear();
  for (int index = 0; index < clip.joints; ++index, pose += clip.channels) {
    if (is_visible(pose, clip.axes)) joints.push_back(pose);
  }
  const int seen = int(joints.size());
  if (seen < kJointsForAStray) return 0;

  squares.assign(seen, 0);
  for (int axis = 0; axis < clip.axes; ++axis) {
    sorted.clear();
    for (const float* joint : joints) sorted.push_back(joint[axis]);
    const float middle = median(sorted);
    for (int at = 0; at < seen; ++at) {
      squares[at] += (joints[at][axis] - middle) * (joints[at][axis] - middle);
    }
  }
  sorted = squares;
  std::sort(sorted.begin(), sorted.end());
  const float ratio = 2 * seen > clip.joints ? kStrayRatio : kStrayRatioInAPart;
  for (int kept = seen - seen / kJointsForAStray; kept < seen; ++kept) {
    const float body = sorted[kept - 1];
    if (body == 0 || sorted[kept] <= ratio * ratio * body) continue;
    for (int at = 0; at < seen; ++at) {
      if (squares[at] > body) std::fill_n(joints[at], clip.channels, 0.f);
    }
    return seen - kept;
  }
  return 0;
}

FramesWithoutStrays::FramesWithoutStrays(Span<FrameView> frames, const ClipShape& clip)
    : views_(frames.begin(), frames.end()) {
  const size_t values = size_t(clip.joints) * clip.channels;
  for (const FrameView& view : frames) {
    poses_.insert(poses_.end(), view.poses, view.poses + view.people * values);
  }
  float* pose = poses_.data();
  for (FrameView& view : views_) {
    view.poses = pose;
    for (int row = 0; row < view.people; ++row, pose += values) clear_strays(pose, clip);
  }
}

void fill_lost_joints(const FittedClip& fitted, const ClipShape& clip) {
  const std::vector<float> given(fitted.poses, fitted.poses + clip.pose_values());
  const int cells = clip.frames * clip.people;
  const auto offset = [&](int cell, int joint) {
    return (size_t(cell) * clip.joints + joint) * clip.channels;
  };
  for (int cell = 0; cell < cells; ++cell) {
    if (fitted.identities[cell] < 0) continue;
    for (int joint = 0; joint < clip.joints; ++joint) {
      float* const point = fitted.poses + offset(cell, joint);
      for (int apart = 1; apart <= kFillingReach && !is_visible(point, clip.axes); ++apart) {
        for (int other : {cell - apart * clip.people, cell + apart * clip.people}) {
          if (other < 0 || other >= cells || is_visible(point, clip.axes)) continue;
          if (fitted.identities[other] != fitted.identities[cell]) continue;
          std::copy_n(&given[offset(other, joint)], clip.channels, point);
        }
      }
    }
  }
}

}  // namespace mpgcn
