// A model of clips on a stream, as in mpgcn_fast/recognition/sliding.py.
#include "api/stream.h"
#include "clips/events.h"
#include "clips/window.h"

namespace mpgcn::api {
namespace {

class SlidingStream final : public mpgcn_stream {
 public:
  SlidingStream(const mpgcn_model& model, const mpgcn_stream_options& options)
      : mpgcn_stream(model),
        window_(model.fitting,
                {options.fps, {0, options.frame_height}, options.window, options.hop}),
        poses_(model.fitting.clip.pose_values()),
        objects_(model.fitting.clip.object_values()),
        logits_(model.shape.classes),
        identities_(model.shape.frames * model.shape.people),
        merger_(model.background) {}

  void add(const FrameView& frame, const int32_t*, double time) override {
    if (window_.push(frame, time)) recognise();
  }

  void finish() override {
    if (window_.flush()) recognise();
    std::vector<Event> ended;
    merger_.finish(ended);
    keep(ended);
  }

  void set_threshold(double threshold) override { merger_.set_threshold(threshold); }

  void set_class_threshold(int, double) override {
    fail(ErrorKind::kUnsupported,
         "a model of clips has one threshold for all its classes; use mpgcn_stream_set_threshold");
  }

  std::vector<Change> changes() const override {
    std::vector<Change> changes = window_.gate().changes();
    for (const Change& change : merger_.changes()) changes.push_back(change);
    return changes;
  }

 private:
  void recognise() {
    const bool occupied = window_.fit({poses_.data(), objects_.data(), identities_.data()});
    if (occupied) model.engine->run({1, poses_.data(), objects_.data(), logits_.data(), nullptr});
    const Span<float> logits{logits_.data(), occupied ? logits_.size() : 0};
    const int64_t start = window_.start_frame(), end = window_.end_frame();
    const bool is_judged = occupied && model.familiar;
    const double trust = is_judged ? model.familiar->trust(poses_.data(), model.fitting.clip) : 1;
    coming.windows.add(start / window_.rate, end / window_.rate, logits, trust);
    std::vector<Event> ended;
    merger_.add(start, end, logits, trust, ended);
    keep(ended);
  }

  void keep(const std::vector<Event>& ended) {
    const double rate = window_.rate;
    for (const Event& event : ended) {
      for (Events* list : {&coming.started, &coming.ended}) {
        list->add({event.start / rate, event.end / rate, event.label, event.score},
                  (window_.end_frame() - 1) / rate, {});
      }
    }
  }

  Window window_;
  std::vector<float> poses_, objects_, logits_;
  std::vector<int32_t> identities_;
  EventMerger merger_;
};

}  // namespace

std::unique_ptr<mpgcn_stream> open_sliding(const mpgcn_model& model,
                                           const mpgcn_stream_options& options) {
  return std::make_unique<SlidingStream>(model, options);
}

}  // namespace mpgcn::api
