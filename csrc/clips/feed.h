// From a source's frames to a continuous model's: on its clock, and with each track in a slot.
#pragma once

#include "clips/gate.h"

namespace mpgcn {

// Times count the model's frames.
struct FeedFormat {
  ClipShape clip;  // `people` is the number of slots
  int facts;       // about each person
  int stride;      // frames in a step
  int look_ahead;
  int absence;  // after this long away, nothing of a person is left in their slot
  int context;  // how far back a score can depend on a frame
  double fps;   // 0 if frames are taken as they come
  int mends;    // whether stray joints are taken as missing
};

// Whole steps of frames. An empty slot is all zeros.
struct SlotFrames {
  int frames = 0, slots = 0;
  std::vector<float> poses;      // [frames, slots, joints, channels]
  std::vector<float> objects;    // [frames, objects, channels]
  std::vector<int32_t> facts;    // [frames, slots, facts]: the index of a value, or -1
  std::vector<int32_t> ids;      // [frames, slots], or -1
  std::vector<int64_t> numbers;  // [frames], from the first; they skip most of a long gap
};

// Its memory is constant, so long as the steps are taken.
class Feed {
 public:
  // `fps` is the source's. With none, times count its frames.
  Feed(const FeedFormat& format, double fps, FrameSize size);

  // A negative time is one frame after the last. The frame passes the gate, unless it is `settled`
  // already. `facts` is [people, facts], or null if none is known.
  void push(const FrameView& frame, const int32_t* facts, double time, bool settled = false);

  // Adds the empty frames that the last ones' scores wait for. A later frame starts afresh.
  void finish();

  int steps() const { return int(waiting_.size()) / format.stride; }
  void take(SlotFrames& out);

  // The source's time at one of the model's frames.
  double time_of(double number) const { return origin_ + number / model_rate_; }
  // Of the model's frames, how many the source has covered.
  int64_t covered() const { return covered_; }
  std::vector<Change> changes() const;

  const FeedFormat format;

 private:
  struct Source {
    double time = -1;
    int people = 0;
    std::vector<float> poses, scores, objects;
    std::vector<int32_t> ids, facts;
  };
  struct Slot {
    int32_t id;
    int64_t last_seen;
  };
  struct Waiting {
    int64_t number;
    size_t people;
  };
  struct Seat {
    int slot;
    int32_t id;
  };

  void copy_in(const FrameView& frame, const int32_t* facts, double time, bool settled);
  void add_empty_frames(int64_t end);
  void add_frame(const Source& nearest, const Source& other, float other_share);
  void seat_people(const Source& source);
  void append_points(std::vector<float>& to, const float* nearest, const float* other, int points,
                     float other_share) const;
  const float* pose_of(const Source& source, int row) const;

  const double source_rate_, model_rate_;
  Gate gate_;
  Source last_, next_;
  double origin_ = 0, usual_gap_;
  int64_t number_ = 0, covered_ = 0;
  bool finished_ = true;
  int64_t without_id_ = 0, without_slot_ = 0, strays_ = 0;
  std::vector<Slot> slots_;

  // The frames that wait, with only their people.
  std::vector<Waiting> waiting_;
  std::vector<Seat> seats_;
  std::vector<float> poses_, objects_;
  std::vector<int32_t> facts_;

  std::vector<int> order_, slot_of_;  // scratch, by row
  std::vector<int32_t> new_ids_;
};

}  // namespace mpgcn
