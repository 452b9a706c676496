#include "clips/event_finder.h"

#include <algorithm>

#include "clips/events.h"
#include "core/error.h"

namespace mpgcn {
namespace {

// Shares of the threshold. An instant is placed by its whole hill, and a span ends where it fades.
constexpr float kInstantHolds = 0.5f, kSpanHolds = 0.8f;
constexpr int kNearSteps = 3;  // a frame is answered if anybody was seen this near it
constexpr float kLeastActor = 0.1f, kActorShare = 0.5f;  // a score, and a share of the surest's
constexpr size_t kMostActors = 64;

float probability(float logit) { return 1 / (1 + std::exp(-logit)); }

}  // namespace

EventFinder::EventFinder(const FeedFormat& format, std::vector<EventRule> rules, int person_classes)
    : format_(format),
      rules_(std::move(rules)),
      person_classes_(person_classes),
      runs_(rules_.size()),
      shares_(rules_.size()) {}

void EventFinder::set_threshold(double threshold) {
  require_threshold(threshold);
  for (EventRule& rule : rules_) rule.threshold = float(threshold);
}

void EventFinder::set_class_threshold(int label, double threshold) {
  require_threshold(threshold);
  if (size_t(label) >= rules_.size()) fail(ErrorKind::kBadInput, "there is no class ", label);
  rules_[label].threshold = float(threshold);
}

void EventFinder::add(const Scores& scores, FoundEvents& out) {
  const int stride = format_.stride, near = kNearSteps * stride;
  covered_ = scores.covered;
  for (int at = 0; at < scores.frames; ++at) {
    const int32_t* const ids = scores.ids + size_t(at) * scores.slots;
    if (std::any_of(ids, ids + scores.slots, [](int32_t id) { return id >= 0; })) {
      occupied_.push_back(scores.numbers[at]);
    }
    if (at % stride != stride - 1) continue;
    const int64_t frame = scores.numbers[at] - format_.look_ahead;
    while (!occupied_.empty() && occupied_.front() < frame - near) occupied_.pop_front();
    const bool is_inside = frame >= 0 && frame - stride / 2 < covered_;
    answered_ = is_inside && !occupied_.empty() && occupied_.front() <= frame + near;
    take_step(double(frame), scores, at / stride, out);
  }
}

void EventFinder::take_step(double frame, const Scores& scores, int step, FoundEvents& out) {
  const int classes = int(rules_.size());
  candidates_.clear();
  for (int label = 0; label < classes; ++label) {
    const Run& run = runs_[label];
    if (run.open && frame - run.last > rules_[label].gap + format_.stride) close(label, out);
    shares_[label] = probability(scores.logits[size_t(step) * classes + label]);
    const float holding = rules_[label].instant ? kInstantHolds : kSpanHolds;
    const float least = rules_[label].threshold * (run.open ? holding : 1);
    if (answered_ && shares_[label] >= least && frame >= run.resumes) candidates_.push_back(label);
  }
  std::stable_sort(candidates_.begin(), candidates_.end(),
                   [&](int a, int b) { return shares_[a] > shares_[b]; });

  for (int label : candidates_) {
    const std::vector<int>& rivals = rules_[label].excludes;
    const auto holds_this_step = [&](int rival) {
      return runs_[rival].open && runs_[rival].last == frame;
    };
    if (std::any_of(rivals.begin(), rivals.end(), holds_this_step)) continue;
    for (int rival : rivals) {
      if (!runs_[rival].open) continue;
      runs_[rival].resumes = rules_[rival].instant ? runs_[rival].last + rules_[rival].gap : 0;
      close(rival, out);
    }
    Run& run = runs_[label];
    const bool starts = !run.open;
    if (starts) {
      run = {};
      run.open = true;
      run.first = frame;
      run.announced = smaller(frame + format_.look_ahead, covered_ - 1.);
    }
    extend(label, frame, scores, step);
    if (starts) out.started.push_back(event_of(label));
  }
}

void EventFinder::extend(int label, double frame, const Scores& scores, int step) {
  Run& run = runs_[label];
  const double share = shares_[label];
  if (run.steps == 0 || frame - run.last > format_.stride) {
    run.hill_weight = run.hill_frames = 0, run.is_peak_hill = false;
  }
  run.hill_weight += share * share;
  run.hill_frames += share * share * (frame - run.first);
  if (share >= run.peak) run.peak = share, run.is_peak_hill = true;
  if (run.is_peak_hill) run.weight = run.hill_weight, run.weighted_frames = run.hill_frames;
  run.last = frame;
  run.total += share;
  ++run.steps;

  const int column = rules_[label].person_class;
  if (column < 0 || !scores.person_logits) return;
  const int32_t* const ids = scores.ids + (size_t(step + 1) * format_.stride - 1) * scores.slots;
  const float* logits = scores.person_logits + size_t(step) * scores.slots * person_classes_;
  for (int slot = 0; slot < scores.slots; ++slot, logits += person_classes_) {
    const float own = probability(logits[column]);
    if (ids[slot] < 0 || own < kLeastActor) continue;
    const auto known = std::find_if(run.actors.begin(), run.actors.end(),
                                    [&](const Actor& actor) { return actor.id == ids[slot]; });
    if (known != run.actors.end()) {
      known->peak = larger(known->peak, own);
    } else if (run.actors.size() < kMostActors) {
      run.actors.push_back({ids[slot], own});
    }
  }
}

FoundEvent EventFinder::event_of(int label) const {
  const Run& run = runs_[label];
  const auto within = [&](double frame, double last) { return std::clamp(frame, 0., last); };
  FoundEvent event{0, 0, label, run.peak, run.announced, {}};
  if (rules_[label].instant) {
    const double middle = run.first + (run.weight > 0 ? run.weighted_frames / run.weight : 0);
    event.start = event.end = within(middle, covered_ - 1.);
  } else {
    // A step speaks for the frames that are nearest to its own.
    const int before = format_.stride / 2;
    event.start = within(run.first < format_.stride ? 0 : run.first - before, covered_ - 1.);
    event.end = within(run.last - before + format_.stride, double(covered_));
    event.score = run.total / run.steps;
  }
  std::vector<Actor> actors = run.actors;
  std::stable_sort(actors.begin(), actors.end(),
                   [](const Actor& a, const Actor& b) { return a.peak > b.peak; });
  for (const Actor& actor : actors) {
    if (actor.peak >= kActorShare * actors[0].peak) event.tracks.push_back(actor.id);
  }
  return event;
}

void EventFinder::close(int label, FoundEvents& out) {
  out.ended.push_back(event_of(label));
  runs_[label].open = false;
}

void EventFinder::finish(FoundEvents& out) {
  occupied_.clear();
  for (size_t label = 0; label < runs_.size(); ++label) {
    if (runs_[label].open) close(int(label), out);
  }
}

}  // namespace mpgcn
