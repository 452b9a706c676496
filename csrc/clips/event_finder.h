// From a continuous model's scores to events, a step at a time.
#pragma once

#include <deque>
#include <vector>

#include "clips/feed.h"

namespace mpgcn {

// How one class becomes events. mpgcn_fast/model/continuous.py has the same fields.
struct EventRule {
  bool instant;
  float threshold;
  double gap;                 // in frames; a shorter pause does not end an event
  int person_class;           // its column of the person scores, or -1
  std::vector<int> excludes;  // the classes that it never overlaps
};

struct FoundEvent {
  double start, end;  // in the model's frames; the same for an instant
  int label;
  double score;                 // a span's mean, or an instant's peak
  double announced;             // the frame that told of its start
  std::vector<int32_t> tracks;  // who took part, the surest first
};

struct FoundEvents {
  std::vector<FoundEvent> started, ended;
};

// An event starts when its class reaches its threshold, and lasts while it stays near that.
// Of two classes that exclude each other, the one with the higher score holds the time.
class EventFinder {
 public:
  EventFinder(const FeedFormat& format, std::vector<EventRule> rules, int person_classes);

  // One for every class, in place of their own.
  void set_threshold(double threshold);
  void set_class_threshold(int label, double threshold);

  // `ids` [frames, slots] and `numbers` [frames] are a SlotFrames', `logits` [steps, classes] and
  // `person_logits` [steps, slots, person classes]. The source has `covered` frames so far.
  struct Scores {
    int frames, slots;
    const int32_t* ids;
    const int64_t* numbers;
    const float *logits, *person_logits;
    int64_t covered;
  };
  void add(const Scores& scores, FoundEvents& out);

  // Ends the events that were still going on.
  void finish(FoundEvents& out);

  // Whether anybody was there around the frame of the latest step's scores.
  bool answered() const { return answered_; }

 private:
  struct Actor {
    int32_t id;
    float peak;
  };
  struct Run {
    bool open = false;
    double first, last, announced;  // frames
    double resumes = 0;             // a class that lost its place waits until this frame
    double total, peak;
    int steps;
    double weight, weighted_frames;  // of the hill that holds the peak
    double hill_weight, hill_frames;
    bool is_peak_hill;
    std::vector<Actor> actors;
  };

  void take_step(double frame, const Scores& scores, int step, FoundEvents& out);
  void extend(int label, double frame, const Scores& scores, int step);
  FoundEvent event_of(int label) const;
  void close(int label, FoundEvents& out);

  const FeedFormat format_;
  std::vector<EventRule> rules_;
  const int person_classes_;
  std::vector<Run> runs_;
  std::vector<float> shares_;
  std::vector<int> candidates_;
  std::deque<int64_t> occupied_;  // the recent frames with anybody in them
  int64_t covered_ = 0;
  bool answered_ = false;
};

}  // namespace mpgcn
