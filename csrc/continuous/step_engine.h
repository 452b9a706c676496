// Runs a continuous model on any number of steps of any number of cameras at once. Each step is
// computed once, whether it comes alone or in a long chunk, and only for the people who are there.
#pragma once

#include <functional>
#include <memory>

#include "continuous/terms.h"
#include "continuous/work.h"
#include "core/context_pool.h"

namespace mpgcn {

class StepEngine;
using TrackMemory = std::unique_ptr<void, std::function<void(void*)>>;

// What an engine remembers of one camera. One thread may use it at a time.
class Past {
  friend class StepEngine;
  struct Track {
    TrackMemory memory;
    int64_t last_step = -1;
  };
  struct Frame {
    int slots = 0;
    std::vector<float> poses, objects;
  };

  const StepEngine* engine_;
  int64_t step_ = 0;
  Track scene_, people_[kMaxPeople];
  Frame last_frames_[2];  // the latest first
  BodySizes sizes_;
};

// The next whole steps of one camera. An empty slot is all zeros.
struct Chunk {
  Past* past;
  int frames, slots;
  const float* poses;    // [frames, slots, joints, channels]
  const float* objects;  // [frames, objects, channels]
  const int32_t* facts;  // [frames, slots, facts]
  float* logits;         // [steps, classes]
  float* person_logits;  // [steps, slots, person classes], zero for an empty slot; or null
};

// Several threads may call one engine at once. It must outlive its pasts.
class StepEngine {
 public:
  virtual ~StepEngine() = default;

  // That of a camera that has so far seen nobody.
  std::unique_ptr<Past> make_past() const;

  // Throws rather than take or return a value that is not finite.
  void run(Span<Chunk> chunks) const;

  virtual std::string describe() const = 0;

  const NetworkShape shape;
  const int stride;

 protected:
  // The most entries that one Work may hold.
  struct Capacity {
    int people, scenes;
  };
  // `most_rows` counts the people's joints. It is raised to hold one step of everybody.
  StepEngine(const Plan& plan, const CausalNetwork& network, int most_rows, int most_scenes);

  const Capacity capacity;

 private:
  // Zeroed memory for one person's track, or for a scene's.
  virtual TrackMemory make_memory(bool of_scene) const = 0;
  // Fills the logits, and returns when it is done.
  virtual void compute(const Work& work) const = 0;

  struct Piece {  // of a chunk
    const Chunk* chunk;
    int first_step, steps;
  };
  struct Lists {
    std::vector<Piece> pieces;
    std::vector<Entry> people, scenes;
    std::vector<int32_t> person_starts, scene_starts, member_starts, members;
    std::vector<int32_t> entry_of;  // by step of a piece and slot, or -1
    std::vector<float> terms, logits, person_logits;
    std::vector<const Past*> pasts;
    TermReader::Scratch scratch;
  };

  void require_sound(Span<Chunk> chunks, Lists& lists) const;
  SlotFrame frame_of(const Chunk& chunk, int frame) const;
  void list_entries(const Piece& piece, Lists& lists) const;
  void read_terms(const Piece& piece, const int32_t* entry_of, Lists& lists) const;
  bool run_pieces(Lists& lists) const;
  void keep_last_frames(const Chunk& chunk) const;

  const TermReader reader_;
  const int term_width_;
  int scene_reach_ = 0;
  mutable ContextPool<Lists> lists_;
};

}  // namespace mpgcn
