#include "clips/window.h"

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace mpgcn {
namespace {

constexpr int kMaxLength = 100'000, kHopsInAWindow = 8;
constexpr double kLastPosition = 1e15;  // whole numbers of frames are exact up to here
constexpr int kMostFramesForOne = 8;    // should times come closer together than the rate says

int window_length(const Fitting& fitting, const WindowOptions& options) {
  require_stream_rate(options.fps, options.length ? 0 : fitting.fps);
  if (options.hop < 0 || options.size.height < 0) {
    fail(ErrorKind::kBadInput, "a stream's hop and frame height must be positive");
  }
  if (fitting.frame_height && !options.size.height) {
    fail(ErrorKind::kBadInput, "this model reads pixels of a ", fitting.frame_height,
         "-high frame and the input states no frame size; give it (--frame-size WIDTHxHEIGHT)");
  }
  double length = options.length ? options.length : fitting.window;
  if (!options.length && fitting.fps > 0) {
    length = larger(1., std::round(length * options.fps / fitting.fps));
  }
  if (length < 1 || length > kMaxLength) {
    fail(ErrorKind::kBadInput, "a window must have 1 to ", kMaxLength, " frames, got ", length);
  }
  return int(length);
}

}  // namespace

void require_stream_rate(double fps, double model_fps) {
  if (!(fps >= 0 && fps <= 1e5)) fail(ErrorKind::kBadInput, "a stream's rate must be positive");
  if (model_fps > 0 && fps == 0) {
    fail(ErrorKind::kBadInput, "this model was trained at ", model_fps,
         " frames a second and the input states no frame rate; give it (--fps)");
  }
}

void require_later_frame(double position, bool is_in_order) {
  if (!(position < kLastPosition) || !is_in_order) {
    fail(ErrorKind::kBadInput,
         "a frame's time must be in seconds, and not before the last frame's");
  }
}

Window::Window(const Fitting& fitting, const WindowOptions& options)
    : fitting(fitting),
      length(window_length(fitting, options)),
      hop(options.hop ? options.hop : ceil_div(length, kHopsInAWindow)),
      rate(options.fps > 0 ? options.fps : 1),
      size_(options.size),
      gate_(fitting.clip, options.size, !fitting.left_to_right) {}

FrameView Window::view_of(const Frame& frame) {
  const auto or_null = [](const auto& values) { return values.empty() ? nullptr : values.data(); };
  return {frame.people, frame.poses.data(), or_null(frame.scores), or_null(frame.tracks),
          frame.objects.data()};
}

void Window::pass_gate(Frame& frame) {
  const FrameView view = view_of(frame);
  gate_.settle_points({frame.people, frame.poses.data(),
                       view.scores ? frame.scores.data() : nullptr, view.tracks,
                       frame.objects.data()});
  ids_.resize(frame.people);
  if (gate_.identify(view, frame.position, {}, ids_.data())) frame.tracks = ids_;
}

bool Window::push(const FrameView& view, double time, bool settled) {
  const double next = frames_.empty() ? 0 : frames_.back().position + 1;
  const double position = time < 0 ? next : time * rate;
  require_head_count(view.people);
  require_later_frame(position, frames_.empty() || position >= frames_.back().position);
  const ClipShape& clip = fitting.clip;
  Frame frame = std::move(spare_);
  frame.position = position;
  frame.people = view.people;
  frame.poses.assign(view.poses, view.poses + view.people * clip.joints * clip.channels);
  frame.objects.assign(view.objects, view.objects + clip.objects * clip.channels);
  frame.scores.assign(view.scores, view.scores + (view.scores ? view.people : 0));
  frame.tracks.assign(view.tracks, view.tracks + (view.tracks ? view.people : 0));
  if (!settled) pass_gate(frame);

  if (frames_.empty() || position - next > length) origin_ = position, due_ = position + length - 1;
  while (!frames_.empty() && (frames_.front().position < position + 0.5 - length ||
                              frames_.size() >= size_t(kMostFramesForOne) * length)) {
    spare_ = std::move(frames_.front());
    frames_.pop_front();
  }
  frames_.push_back(std::move(frame));

  covered_ = position > due_ - 0.5;
  if (covered_) due_ += hop * (std::floor((position + 0.5 - due_) / hop) + 1);  // also after a gap
  return covered_;
}

bool Window::flush() { return !std::exchange(covered_, true); }

double Window::longest_bridged_gap() const {
  std::vector<float> steps;
  for (size_t at = 1; at < frames_.size(); ++at) {
    steps.push_back(float(frames_[at].position - frames_[at - 1].position));
  }
  if (steps.empty()) return INFINITY;
  return larger(kShortestHoleSeconds * rate, kShortestHoleSteps * median(steps)) + 0.5;
}

bool Window::fit(const FittedClip& out) const {
  const std::vector<float> no_objects(frames_.back().objects.size());
  const double longest_gap = longest_bridged_gap();
  std::vector<FrameView> views;
  std::vector<double> positions;
  double last = start() - 1;
  for (const Frame& frame : frames_) {
    if (frame.position - last > longest_gap) {
      for (++last; last < frame.position - 0.5; ++last) {
        views.push_back({0, nullptr, nullptr, nullptr, no_objects.data()});
        positions.push_back(last);
      }
    }
    views.push_back(view_of(frame));
    positions.push_back(last = frame.position);
  }
  const double span = std::round(last + 1 - start());
  std::vector<int32_t> chosen(fitting.clip.frames);
  for (int index = 0, at = 0; index < fitting.clip.frames; ++index) {
    const double wanted =
        start() + std::floor(sample_position(index, fitting.clip.frames, 0, span));
    while (at + 1 < int(views.size()) && positions[at] + positions[at + 1] < 2 * wanted) ++at;
    chosen[index] = at;
  }
  if (!fit_frames({views.data(), views.size()}, chosen.data(), fitting, size_, out)) return false;
  if (fitting.reassignment != kByTracks) return true;
  // Short gaps are bridged, so an end that is still empty has been so up to the window's middle.
  const size_t values = fitting.clip.pose_values() / fitting.clip.frames;
  return any_seen(out.poses, values) &&
         any_seen(out.poses + (fitting.clip.frames - 1) * values, values);
}

}  // namespace mpgcn
