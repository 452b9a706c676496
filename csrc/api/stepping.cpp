// A continuous model on a stream, as in mpgcn_fast/recognition/stepping.py.
#include <map>

#include "api/stream.h"

namespace mpgcn::api {
namespace {

constexpr int kMostWaitingSteps = 256;  // past these a stream computes by itself
constexpr int kUnknown = -1;
constexpr int kLeastWitnesses = 2;  // one person of whom a fact is unknown may be the referee

FeedFormat format_for(const ContinuousModel& model, const mpgcn_stream_options& options) {
  if (options.window) {
    fail(ErrorKind::kBadInput, "this model is continuous, so it has no window; leave that at 0");
  }
  if (options.hop < 0 || options.frame_height < 0) {
    fail(ErrorKind::kBadInput, "a stream's hop and frame height must be positive");
  }
  FeedFormat format = model.feed;
  // A plan holds its rate in fp32. A source at that very rate must not slowly drift from it.
  if (std::abs(options.fps - format.fps) <= 1e-7 * format.fps) format.fps = options.fps;
  return format;
}

int steps_in_a_hop(const FeedFormat& format, const mpgcn_stream_options& options) {
  const double pace = options.fps > 0 && format.fps > 0 ? options.fps / format.fps : 1;
  return int(std::clamp<double>(options.hop / (format.stride * pace), 1, kMostWaitingSteps));
}

class SteppingStream final : public mpgcn_stream {
 public:
  SteppingStream(const mpgcn_model& model, const mpgcn_stream_options& options)
      : mpgcn_stream(model),
        continuous_(*model.continuous),
        feed_(format_for(continuous_, options), options.fps, {0, options.frame_height}),
        finder_(feed_.format, continuous_.rules, model.shape.person_classes),
        past_(continuous_.engine->make_past()),
        due_steps_(steps_in_a_hop(feed_.format, options)) {}

  void add(const FrameView& frame, const int32_t* facts, double time) override {
    require_head_count(frame.people);
    for (int fact = 0; fact < feed_.format.facts; ++fact) check_fact(frame, facts, fact);
    feed_.push(frame, facts, time);
    if (feed_.steps() >= kMostWaitingSteps) advance({this});
  }

  void finish() override {
    feed_.finish();
    advance({this});
    FoundEvents found;
    finder_.finish(found);
    keep(found);
  }

  void set_threshold(double threshold) override { finder_.set_threshold(threshold); }

  void set_class_threshold(int label, double threshold) override {
    finder_.set_class_threshold(label, threshold);
  }

  std::vector<Change> changes() const override {
    std::vector<Change> changes = feed_.changes();
    for (int fact = 0; fact < feed_.format.facts; ++fact) {
      if (was_unknown_[fact]) changes.push_back({continuous_.facts[fact].unknown.c_str(), 0});
    }
    return changes;
  }

  bool is_due() const { return feed_.steps() >= due_steps_; }

  // They are all of one model.
  static void advance(const std::vector<SteppingStream*>& streams) {
    std::vector<Chunk> chunks;
    for (SteppingStream* stream : streams) chunks.push_back(stream->take_chunk());
    streams[0]->continuous_.engine->run({chunks.data(), chunks.size()});
    for (SteppingStream* stream : streams) stream->read_scores();
  }

 private:
  // A model that reads a fact gives wrong answers with none, so a stream must have it of somebody.
  void check_fact(const FrameView& frame, const int32_t* facts, int fact) {
    const Fact& known = continuous_.facts[fact];
    const size_t pose = size_t(model.shape.joints) * model.shape.channels;
    int unknown = 0;
    for (int row = 0; row < frame.people; ++row) {
      const int value = facts ? facts[row * feed_.format.facts + fact] : kUnknown;
      if (value < kUnknown || value >= int(known.values.size())) {
        fail(ErrorKind::kBadInput, "a person's ", known.name, " must be from -1 to ",
             known.values.size() - 1, ", got ", value);
      }
      was_given_[fact] |= value != kUnknown;
      unknown += value == kUnknown && any_seen(frame.poses + row * pose, pose);
    }
    if (!was_given_[fact] && unknown >= kLeastWitnesses) {
      fail(ErrorKind::kBadInput, "the model needs each person's ", known.name,
           ", and none is given; give it to mpgcn_stream_add");
    }
    was_unknown_[fact] |= unknown > 0;
  }

  Chunk take_chunk() {
    const size_t steps = feed_.steps();
    feed_.take(frames_);
    logits_.resize(steps * model.shape.classes);
    person_logits_.resize(steps * frames_.slots * model.shape.person_classes);
    return {past_.get(),          frames_.frames,         frames_.slots,
            frames_.poses.data(), frames_.objects.data(), frames_.facts.data(),
            logits_.data(),       person_logits_.data()};
  }

  void read_scores() {
    const int stride = feed_.format.stride, slots = frames_.slots;
    const size_t classes = model.shape.classes, of_people = slots * model.shape.person_classes;
    FoundEvents found;
    for (size_t step = 0; step < size_t(frames_.frames / stride); ++step) {
      const float* const logits = &logits_[step * classes];
      const int64_t* const numbers = &frames_.numbers[step * stride];
      finder_.add({stride, slots, &frames_.ids[step * stride * slots], numbers, logits,
                   person_logits_.data() + step * of_people, feed_.covered()},
                  found);
      const int64_t frame = numbers[stride - 1] - feed_.format.look_ahead;
      if (frame < 0) continue;
      const double first = double(frame - stride / 2);
      coming.windows.add(feed_.time_of(larger(first, 0.)), feed_.time_of(first + stride),
                         {logits, finder_.answered() ? classes : 0});
    }
    keep(found);
  }

  void keep(const FoundEvents& found) {
    const auto add_to = [&](Events& list, const FoundEvent& event) {
      list.add({feed_.time_of(event.start), feed_.time_of(event.end), event.label, event.score},
               feed_.time_of(event.announced), event.tracks);
    };
    for (const FoundEvent& event : found.started) add_to(coming.started, event);
    for (const FoundEvent& event : found.ended) add_to(coming.ended, event);
  }

  const ContinuousModel& continuous_;
  Feed feed_;
  EventFinder finder_;
  const std::unique_ptr<Past> past_;
  const int due_steps_;
  bool was_given_[kMaxFacts] = {}, was_unknown_[kMaxFacts] = {};
  SlotFrames frames_;
  std::vector<float> logits_, person_logits_;
};

}  // namespace

std::unique_ptr<mpgcn_stream> open_stepping(const mpgcn_model& model,
                                            const mpgcn_stream_options& options) {
  return std::make_unique<SteppingStream>(model, options);
}

void advance_due(Span<mpgcn_stream*> streams) {
  std::map<const mpgcn_model*, std::vector<SteppingStream*>> by_model;
  for (mpgcn_stream* stream : streams) {
    auto* const stepping = dynamic_cast<SteppingStream*>(stream);
    if (stepping && stepping->is_due()) by_model[&stream->model].push_back(stepping);
  }
  for (const auto& [model, due] : by_model) SteppingStream::advance(due);
}

}  // namespace mpgcn::api
