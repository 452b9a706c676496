// A window that slides over a stream of detections, in constant memory.
#pragma once

#include <deque>

#include "clips/fit.h"
#include "clips/gate.h"

namespace mpgcn {

// Zero means unknown, or the default.
struct WindowOptions {
  double fps;  // of the stream; with none, times count frames
  FrameSize size;
  int length;  // in its frames; by default, as long as a training clip lasts
  int hop;     // in its frames; by default an eighth of the length
};

// A shorter gap between time stamps is a slow camera or detector, and the nearest frame fills it.
constexpr double kShortestHoleSeconds = 0.25, kShortestHoleSteps = 3;

// Throws unless a source of that rate can feed a model of that rate. Zero is unknown.
void require_stream_rate(double fps, double model_fps);
void require_later_frame(double position, bool is_in_order);

class Window {
 public:
  Window(const Fitting& fitting, const WindowOptions& options);

  // Copies a frame in, and says whether a window is due. A negative time is one frame after the
  // last. The frame passes the gate, unless it is `settled` already.
  bool push(const FrameView& frame, double time, bool settled = false);

  // At the end of the stream: whether frames have come that no window has covered.
  bool flush();

  // The window that ends with the latest frame. Each sample takes the nearest frame that came,
  // and in a hole nobody. Returns whether there are people to answer for: anyone at all, or with
  // slots by tracks, anyone in each half.
  bool fit(const FittedClip& out) const;

  int64_t start_frame() const { return std::llround(start()); }
  int64_t end_frame() const { return std::llround(frames_.back().position + 1); }
  const Gate& gate() const { return gate_; }

  const Fitting fitting;
  const int length, hop;
  const double rate;  // frames a second, or 1

 private:
  struct Frame {
    double position;  // in frames
    int people;
    std::vector<float> poses, scores, objects;
    std::vector<int32_t> tracks;
  };

  double start() const { return larger(origin_, frames_.back().position + 1 - length); }
  static FrameView view_of(const Frame& frame);
  void pass_gate(Frame& frame);
  double longest_bridged_gap() const;

  const FrameSize size_;
  Gate gate_;
  std::deque<Frame> frames_;
  Frame spare_;  // one that has left, whose memory is used again
  std::vector<int32_t> ids_;
  double origin_ = 0;  // where the stream started, or started again after a stall
  double due_ = 0;
  bool covered_ = true;
};

}  // namespace mpgcn
