#include "clips/events.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace mpgcn {
namespace {

constexpr int64_t kQuarters = 4;

}  // namespace

void require_threshold(double threshold) {
  if (!(threshold >= 0 && threshold <= 1)) {
    fail(ErrorKind::kBadInput, "the threshold must be from 0 to 1, got ", threshold);
  }
}

void EventMerger::set_threshold(double threshold) {
  require_threshold(threshold);
  threshold_ = threshold;
}

EventMerger::Vote EventMerger::vote(int64_t start, int64_t end, Span<float> logits,
                                    double trust) const {
  Vote vote{kQuarters * start, kQuarters * end, -1, 0};
  if (logits.size == 0) return vote;
  const float* const best = std::max_element(logits.begin(), logits.end());
  double odds = 0;
  for (double logit : logits) odds += std::exp(logit - *best);
  vote.score = trust / odds;
  const int label = int(best - logits.begin());
  if (label != background_ && vote.score >= threshold_) vote.label = label;
  return vote;
}

std::vector<Change> EventMerger::changes() const {
  if (!doubted_) return {};
  return {{"windows scored lower, since they are unlike the training clips", doubted_}};
}

void EventMerger::add(int64_t start, int64_t end, Span<float> logits, double trust,
                      std::vector<Event>& over) {
  const Vote next = vote(start, end, logits, trust);
  doubted_ += trust < 1;
  const bool follows_on = last_ && next.start - last_->end <= last_->end - last_->middle();
  if (follows_on) {
    settle(*last_, (last_->middle() + next.middle()) / 2, false, over);
  } else {
    finish(over);
    since_ = next.start;
  }
  last_ = next;
}

void EventMerger::finish(std::vector<Event>& over) {
  if (last_) settle(*last_, last_->end, true, over);
  last_.reset();
}

void EventMerger::settle(const Vote& vote, int64_t until, bool final, std::vector<Event>& over) {
  if (vote.label >= 0) {
    Run& run = going_.try_emplace(vote.label, Run{since_, until}).first->second;
    run.end = until;
    run.total += vote.score;
    ++run.windows;
  }
  since_ = until;

  const int64_t window = vote.end - vote.start;
  const auto is_over = [&](const Run& run) { return final || until - run.end >= window / 2; };
  const size_t first = over.size();
  for (const auto& [label, run] : going_) {
    if (!is_over(run) || !is_event(run, window)) continue;
    over.push_back({double(run.start) / kQuarters, double(run.end) / kQuarters, label,
                    run.total / run.windows});
  }
  std::sort(over.begin() + first, over.end(),
            [](const Event& a, const Event& b) { return a.start < b.start; });
  for (auto entry = going_.begin(); entry != going_.end();) {
    const bool ended = is_over(entry->second);
    if (ended) ended_[entry->first] = entry->second;
    entry = ended ? going_.erase(entry) : std::next(entry);
  }
}

bool EventMerger::is_event(const Run& run, int64_t window) const {
  const auto outweighs = [&](const auto& entry) {
    const Run& other = entry.second;
    const int64_t apart = larger(other.start - run.end, run.start - other.end);
    return apart <= window / 4 && other.total > run.total;
  };
  const int64_t length = run.end - run.start;
  return length > window / 2 ||
         (length >= window / 4 && std::none_of(going_.begin(), going_.end(), outweighs) &&
          std::none_of(ended_.begin(), ended_.end(), outweighs));
}

}  // namespace mpgcn
