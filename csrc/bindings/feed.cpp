// A continuous model's feed and its events in Python.
#include "bindings/frames.h"
#include "clips/event_finder.h"

namespace mpgcn {
namespace {

using Numbers = py::array_t<int64_t, py::array::c_style>;

// One frame, or a run of them [frames, people, …] from `time` on.
int push(Feed& feed, const Array& poses, const Array& objects, const std::optional<Array>& scores,
         const std::optional<Integers>& tracks, const std::optional<Integers>& facts, double time,
         bool settled) {
  const bool single = poses.ndim() == 3;
  const size_t frames = single ? 1 : poses.shape(0), people = poses.shape(single ? 0 : 1);
  if (facts) require_size("facts", *facts, frames * people * feed.format.facts);
  const int32_t* known = facts ? facts->data() : nullptr;
  for (const FrameView& view :
       frame_views(feed.format.clip, frames, people, poses, objects, scores, tracks)) {
    feed.push(view, known, std::exchange(time, -1), settled);
    if (known) known += people * feed.format.facts;
  }
  return feed.steps();
}

py::tuple take(Feed& feed) {
  thread_local SlotFrames out;
  feed.take(out);
  const ClipShape& clip = feed.format.clip;
  return py::make_tuple(
      Array({out.frames, out.slots, clip.joints, clip.channels}, out.poses.data()),
      Array({out.frames, clip.objects, clip.channels}, out.objects.data()),
      Integers({out.frames, out.slots, feed.format.facts}, out.facts.data()),
      Integers({out.frames, out.slots}, out.ids.data()), Numbers(out.frames, out.numbers.data()));
}

struct Finder : EventFinder {
  Finder(const FeedFormat& format, const std::vector<EventRule>& rules, int person_classes)
      : EventFinder(format, rules, person_classes),
        stride(format.stride),
        classes(rules.size()),
        person_classes(person_classes) {}
  const size_t stride, classes, person_classes;
};

FoundEvents add(Finder& finder, const Integers& ids, const Numbers& numbers, const Array& logits,
                const std::optional<Array>& person_logits, int64_t covered) {
  const size_t frames = numbers.size(), slots = ids.shape(1), steps = frames / finder.stride;
  require_size("ids", ids, frames * slots);
  require_size("logits", logits, steps * finder.classes);
  if (person_logits) {
    require_size("person_logits", *person_logits, steps * slots * finder.person_classes);
  }
  FoundEvents out;
  finder.add({int(frames), int(slots), ids.data(), numbers.data(), logits.data(),
              person_logits ? person_logits->data() : nullptr, covered},
             out);
  return out;
}

}  // namespace

void bind_feed(py::module_& module) {
  using namespace py::literals;
  py::class_<FeedFormat>(module, "FeedFormat", py::module_local())
      .def(
          py::init([](int people, int joints, int objects, int channels, int axes, int facts,
                      int stride, int look_ahead, int absence, int context, double fps, int mends) {
            const ClipShape clip{0, people, joints, objects, channels, axes, 0, 0, 0};
            return FeedFormat{clip, facts, stride, look_ahead, absence, context, fps, mends};
          }),
          "people"_a, "joints"_a, "objects"_a, "channels"_a, "axes"_a, "facts"_a, "stride"_a,
          "look_ahead"_a, "absence"_a, "context"_a, "fps"_a, "mends"_a);

  py::class_<Feed>(module, "Feed", py::module_local())
      .def(py::init([](const FeedFormat& format, double fps, int width, int height) {
        return std::make_unique<Feed>(format, fps, FrameSize{width, height});
      }))
      .def("push", push)
      .def("finish", &Feed::finish)
      .def("take", take)
      .def("time_of", &Feed::time_of)
      .def("changes", [](const Feed& feed) { return as_dict(feed.changes()); })
      .def_property_readonly("steps", &Feed::steps)
      .def_property_readonly("covered", &Feed::covered);

  py::class_<EventRule>(module, "EventRule", py::module_local())
      .def(py::init<bool, float, double, int, std::vector<int>>(), "instant"_a, "threshold"_a,
           "gap"_a, "person_class"_a, "excludes"_a);

  py::class_<FoundEvent>(module, "FoundEvent", py::module_local())
      .def_readonly("start", &FoundEvent::start)
      .def_readonly("end", &FoundEvent::end)
      .def_readonly("label", &FoundEvent::label)
      .def_readonly("score", &FoundEvent::score)
      .def_readonly("announced", &FoundEvent::announced)
      .def_readonly("tracks", &FoundEvent::tracks);

  py::class_<FoundEvents>(module, "FoundEvents", py::module_local())
      .def_readonly("started", &FoundEvents::started)
      .def_readonly("ended", &FoundEvents::ended);

  py::class_<Finder>(module, "EventFinder", py::module_local())
      .def(py::init<const FeedFormat&, const std::vector<EventRule>&, int>())
      .def("set_threshold", [](Finder& finder, double value) { finder.set_threshold(value); })
      .def_property_readonly("answered", [](const Finder& finder) { return finder.answered(); })
      .def("add", add)
      .def("finish", [](Finder& finder) {
        FoundEvents out;
        finder.finish(out);
        return out;
      });
}

}  // namespace mpgcn
