#pragma once

#include "bindings/common.h"
#include "clips/gate.h"

namespace mpgcn {

using Integers = py::array_t<int32_t, py::array::c_style>;

// Frames that are padded to the same number of people.
inline std::vector<FrameView> frame_views(const ClipShape& clip, size_t frames, size_t people,
                                          const Array& poses, const Array& objects,
                                          const std::optional<Array>& scores,
                                          const std::optional<Integers>& tracks) {
  const size_t pose = size_t(clip.joints) * clip.channels, things = clip.objects * clip.channels;
  require_size("poses", poses, frames * people * pose);
  require_size("objects", objects, frames * things);
  if (scores) require_size("scores", *scores, frames * people);
  if (tracks) require_size("tracks", *tracks, frames * people);
  std::vector<FrameView> views;
  for (size_t frame = 0, row = 0; frame < frames; ++frame, row += people) {
    views.push_back({int(people), poses.data() + row * pose,
                     scores ? scores->data() + row : nullptr,
                     tracks ? tracks->data() + row : nullptr, objects.data() + frame * things});
  }
  return views;
}

inline py::dict as_dict(const std::vector<Change>& changes) {
  py::dict counts;
  for (const auto& [what, count] : changes) counts[what] = count;
  return counts;
}

void bind_feed(py::module_& module);
void bind_gate(py::module_& module);

}  // namespace mpgcn
