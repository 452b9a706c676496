// The gate in Python. Each call takes a run of frames, [frames, people, …], or a single one.
#include "clips/gate.h"

#include "bindings/frames.h"
#include "clips/window.h"

namespace mpgcn {
namespace {

std::vector<FrameView> views_of(const Gate& gate, const Array& poses, const Array& objects,
                                const std::optional<Array>& scores,
                                const std::optional<Integers>& tracks) {
  const bool single = poses.ndim() == 3;
  return frame_views(gate.clip, single ? 1 : poses.shape(0), poses.shape(single ? 0 : 1), poses,
                     objects, scores, tracks);
}

void settle_points(Gate& gate, Array& poses, Array& objects, std::optional<Array>& scores,
                   const std::optional<Integers>& tracks) {
  if (!poses.writeable() || !objects.writeable() || (scores && !scores->writeable())) {
    fail(ErrorKind::kBadInput, "the gate changes its arrays, so give it copies");
  }
  for (const FrameView& view : views_of(gate, poses, objects, scores, tracks)) {
    gate.settle_points({view.people, const_cast<float*>(view.poses),
                        const_cast<float*>(view.scores), view.tracks,
                        const_cast<float*>(view.objects)});
  }
}

// The frames' new ids, or none if their own stand.
std::optional<Integers> identify(Gate& gate, const Array& poses, const Array& objects,
                                 const std::optional<Array>& scores,
                                 const std::optional<Integers>& tracks, double position,
                                 std::pair<float, float> shift, bool cut) {
  Integers ids(std::vector<py::ssize_t>(poses.shape(), poses.shape() + poses.ndim() - 2));
  int32_t* next = ids.mutable_data();
  bool changed = false;
  for (const FrameView& view : views_of(gate, poses, objects, scores, tracks)) {
    if (gate.identify(view, position++, {shift.first, shift.second, cut}, next)) {
      changed = true;
    } else {
      for (int row = 0; row < view.people; ++row) next[row] = view.tracks ? view.tracks[row] : row;
    }
    next += view.people;
  }
  return changed ? std::optional(ids) : std::nullopt;
}

}  // namespace

void bind_gate(py::module_& module) {
  module.attr("SHORTEST_HOLE_SECONDS") = kShortestHoleSeconds;
  module.attr("SHORTEST_HOLE_STEPS") = kShortestHoleSteps;
  py::class_<Gate>(module, "Gate", py::module_local())
      .def(py::init([](int joints, int objects, int channels, int axes, int width, int height,
                       bool rows_are_slots) {
        ClipShape clip{};
        clip.joints = joints, clip.objects = objects, clip.channels = channels, clip.axes = axes;
        return std::make_unique<Gate>(clip, FrameSize{width, height}, rows_are_slots);
      }))
      .def("settle_points", settle_points, py::arg("poses").noconvert(),
           py::arg("objects").noconvert(), py::arg("scores").noconvert(), py::arg("tracks"))
      .def("identify", identify)
      .def("changes", [](const Gate& gate) { return as_dict(gate.changes()); })
      .def_property_readonly("scaled_to_pixels", &Gate::scaled_to_pixels);
}

}  // namespace mpgcn
