// From raw keypoints to what a continuous model reads, in fp32 and on the host, for every engine.
// mpgcn_fast/nn/terms.py is the differentiable version.
#pragma once

#include <array>

#include "continuous/network.h"

namespace mpgcn {

// One frame, in slots. An empty slot is all zeros.
struct SlotFrame {
  int slots;
  const float *poses, *objects;
  const int32_t* facts;
};

// A picture's unit of length: the joints' mean distance from their person's middle, of late.
struct BodySizes {
  static constexpr int kSteps = 16;
  std::array<float, kSteps> lengths{}, counts{};
};

class TermReader {
 public:
  TermReader(const Plan& plan, const CausalNetwork& network);

  struct Position {
    float at[kMaxChannels];
    bool seen;
  };
  // One caller's working memory.
  struct Scratch {
    Position middles[3][kMaxPeople], crowds[3];
  };

  // `frames` are the step's last frame and the two before it. Writes [joints, width] to out[slot]
  // for each slot that has somebody in it.
  void read(const SlotFrame (&frames)[3], int64_t step, BodySizes& sizes, float* const* out,
            Scratch& scratch) const;

  bool is_present(const SlotFrame& frame, int slot) const;

 private:
  struct Person;
  struct PlacedTerm : Term {
    int channel;
  };

  Position joint_of(const SlotFrame& frame, int slot, int joint) const;
  void find_middles(const SlotFrame& frame, Position* middles, Position& crowd) const;
  float unit_of(const SlotFrame& frame, const Position* middles, int64_t step,
                BodySizes& sizes) const;
  void find_nearest(Person& person) const;
  Position point_of(const Person& person, int point, int joint, int ago) const;
  void write(const Person& person, const Term& term, int joint, float* out) const;

  ClipShape clip_;
  int facts_, width_;
  float rate_;
  std::optional<Court> court_;
  std::vector<int32_t> parents_;
  std::vector<PlacedTerm> terms_;
  std::vector<float> scale_, shift_;
};

}  // namespace mpgcn
