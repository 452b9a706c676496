// Reassignment, fitting, windows and events in Python.
#include <algorithm>

#include "bindings/frames.h"
#include "clips/events.h"
#include "clips/familiarity.h"
#include "clips/mend.h"
#include "clips/window.h"
#include "plan/confidence_scale.h"

namespace mpgcn {
namespace {

// Returns the poses, objects and identities that fill(FittedClip) writes, and whether it saw
// anyone.
template <class Fill>
py::tuple fitted(const ClipShape& clip, const Fill& fill) {
  Array poses({clip.frames, clip.people, clip.joints, clip.channels});
  Array objects({clip.frames, clip.objects, clip.channels});
  Integers identities({clip.frames, clip.people});
  const bool occupied =
      fill(FittedClip{poses.mutable_data(), objects.mutable_data(), identities.mutable_data()});
  return py::make_tuple(poses, objects, identities, occupied);
}

py::tuple fit(const Fitting& fitting, const Array& poses, const Array& objects,
              const std::optional<Array>& scores, const std::optional<Integers>& tracks, int width,
              int height, double start, double length) {
  const int frames = int(poses.shape(0)), count = fitting.clip.frames;
  if (frames < 1 || !(length >= 0)) fail(ErrorKind::kBadInput, "there are no frames to fit");
  const std::vector<FrameView> views =
      frame_views(fitting.clip, frames, poses.shape(1), poses, objects, scores, tracks);
  std::vector<int32_t> chosen;
  for (int index = 0; index < count; ++index) {
    chosen.push_back(
        int(std::clamp(sample_position(index, count, start, length), 0., frames - 1.)));
  }
  return fitted(fitting.clip, [&](const FittedClip& out) {
    return fit_frames({views.data(), views.size()}, chosen.data(), fitting, {width, height}, out);
  });
}

Integers occupants(const Fitting& fitting, const Array& poses, const Array& objects,
                   const std::optional<Array>& scores, const std::optional<Integers>& tracks) {
  const std::vector<FrameView> views =
      frame_views(fitting.clip, poses.shape(0), poses.shape(1), poses, objects, scores, tracks);
  const Occupants rows = reassign({views.data(), views.size()}, fitting);
  return Integers({poses.shape(0), py::ssize_t(fitting.clip.people)}, rows.data());
}

// A batch of fitted clips, in place.
void centre_clips(const Fitting& fitting, Array poses, Array objects) {
  const ClipShape& clip = fitting.clip;
  const size_t clips = poses.shape(0);
  require_size("poses", poses, clips * clip.pose_values());
  require_size("objects", objects, clips * clip.object_values());
  for (size_t index = 0; fitting.centre && index < clips; ++index) {
    move_to(*fitting.centre, clip, poses.mutable_data() + index * clip.pose_values(),
            objects.mutable_data() + index * clip.object_values());
  }
}

// Where a fitted clip's centroid is, in spreads.
Centre centre_of(const Fitting& fitting, const Array& poses) {
  require_size("poses", poses, fitting.clip.pose_values());
  const SpreadSums sums = spread_sums(poses.data(), fitting.clip);
  Centre centre;
  for (int axis = 0; axis < kMaxChannels; ++axis) {
    centre[axis] = float(sums.totals[axis] / larger(sums.count, 1.) * sums.inverse_spread());
  }
  return centre;
}

// How many of some poses have a stray joint.
int poses_with_strays(const Fitting& fitting, const Array& poses) {
  const size_t values = size_t(fitting.clip.joints) * fitting.clip.channels;
  require_size("poses", poses, poses.shape(0) * values);
  std::vector<float> copy(poses.data(), poses.data() + poses.size());
  int count = 0;
  for (size_t at = 0; at < copy.size(); at += values) {
    count += clear_strays(&copy[at], fitting.clip) > 0;
  }
  return count;
}

Traits traits(const Fitting& fitting, const Array& poses) {
  require_size("poses", poses, fitting.clip.pose_values());
  return traits_of(poses.data(), fitting.clip);
}

bool push(Window& window, const Array& poses, const Array& objects,
          const std::optional<Array>& scores, const std::optional<Integers>& tracks, double time,
          bool settled) {
  return window.push(
      frame_views(window.fitting.clip, 1, poses.shape(0), poses, objects, scores, tracks)[0], time,
      settled);
}

std::vector<Event> add_window(EventMerger& merger, int64_t start, int64_t end,
                              const std::optional<Array>& logits, double trust) {
  std::vector<Event> over;
  merger.add(start, end,
             logits ? Span<float>{logits->data(), size_t(logits->size())} : Span<float>{}, trust,
             over);
  return over;
}

}  // namespace

void bind_fitting(py::module_& module) {
  py::class_<Fitting>(module, "Fitting", py::module_local())
      .def(py::init([](int frames, int people, int joints, int objects, int channels, int axes,
                       int reassignment, int left_to_right, int height, int window, float fps,
                       float confidence_scale, int mends, std::optional<Centre> centre) {
        const ClipShape clip{frames, people, joints, objects, channels, axes, 0, 0, 0};
        return Fitting{clip, reassignment,     left_to_right, height, window,
                       fps,  confidence_scale, mends,         centre};
      }))
      .def("fit", fit)
      .def("centre_of", centre_of)
      .def("centre_clips", centre_clips, py::arg("poses").noconvert(),
           py::arg("objects").noconvert())
      .def("poses_with_strays", poses_with_strays)
      .def("traits", traits)
      .def("occupants", occupants);
  py::class_<Window>(module, "Window", py::module_local())
      .def(py::init([](const Fitting& fitting, double fps, int width, int height, int length,
                       int hop) {
        return std::make_unique<Window>(fitting, WindowOptions{fps, {width, height}, length, hop});
      }))
      .def_readonly("length", &Window::length)
      .def_readonly("hop", &Window::hop)
      .def("push", push)
      .def("flush", &Window::flush)
      .def("frames", [](const Window& w) { return std::pair(w.start_frame(), w.end_frame()); })
      .def_property_readonly("gate", &Window::gate)
      .def("fit", [](const Window& window) {
        return fitted(window.fitting.clip, [&](const FittedClip& out) { return window.fit(out); });
      });
  py::class_<Event>(module, "Event", py::module_local())
      .def_readonly("start", &Event::start)
      .def_readonly("end", &Event::end)
      .def_readonly("label", &Event::label)
      .def_readonly("score", &Event::score);
  py::class_<EventMerger>(module, "EventMerger", py::module_local())
      .def(py::init<int>())
      .def_property("threshold", &EventMerger::threshold, &EventMerger::set_threshold)
      .def("changes", [](const EventMerger& merger) { return as_dict(merger.changes()); })
      .def("add", add_window, py::arg("start"), py::arg("end"), py::arg("logits"),
           py::arg("trust") = 1.)
      .def("finish", [](EventMerger& merger) {
        std::vector<Event> over;
        merger.finish(over);
        return over;
      });
  module.def("confidence_scale_of", confidence_scale_of);
  module.def("trusts", [](const Traits& low, const Traits& high, const Traits& traits) {
    return Familiar{low, high}.trusts(traits);
  });
  bind_feed(module);
  bind_gate(module);
}

}  // namespace mpgcn
