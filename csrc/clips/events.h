// Merging a run of windows into events. It counts whole frames, so no rounding decides anything.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "clips/gate.h"
#include "core/basics.h"

namespace mpgcn {

constexpr double kDefaultThreshold = 0.5;

void require_threshold(double threshold);

struct Event {
  double start, end;  // in frames
  int label;
  double score;  // the mean over its windows
};

// Each window speaks for the time that is nearer its middle than any other window's.
//
// A gap of less than half a window does not end an event. A window that holds only part of an event
// often mistakes it, so a brief run is dropped: always if it is under a quarter of a window, and up
// to half a window if it touches a stronger one.
class EventMerger {
 public:
  // `background` is the class that is no event, or -1.
  explicit EventMerger(int background) : background_(background) {}

  // The least probability with which a window speaks for its class.
  void set_threshold(double threshold);
  double threshold() const { return threshold_; }

  // Takes the window of frames `start` up to `end`, with no logits if nobody was in it. Its
  // score is its probability times `trust`. Appends the events that are now over.
  void add(int64_t start, int64_t end, Span<float> logits, double trust, std::vector<Event>& over);

  // Appends the events that were still going on.
  void finish(std::vector<Event>& over);

  std::vector<Change> changes() const;

 private:
  // Times are in quarters of a frame, in which halfway between two middles is still whole.
  struct Vote {
    int64_t start, end;
    int label;  // or -1
    double score;

    int64_t middle() const { return (start + end) / 2; }
  };
  struct Run {
    int64_t start, end;
    double total = 0;
    int windows = 0;
  };

  Vote vote(int64_t start, int64_t end, Span<float> logits, double trust) const;
  void settle(const Vote& vote, int64_t until, bool final, std::vector<Event>& over);
  bool is_event(const Run& run, int64_t window) const;

  const int background_;
  double threshold_ = kDefaultThreshold;
  std::optional<Vote> last_;
  int64_t doubted_ = 0;
  int64_t since_ = 0;                 // where the last window's time starts
  std::map<int, Run> going_, ended_;  // by label; of those that have ended, the latest
};

}  // namespace mpgcn
