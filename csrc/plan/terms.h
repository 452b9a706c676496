// What a continuous model reads of each joint. mpgcn_fast/model/terms.py has the same names.
#pragma once

namespace mpgcn {

constexpr int kMaxFacts = 4, kMaxFactValues = 16;
constexpr int kPlaceWaves[] = {1, 2, 4};

struct Term {
  enum Form { kOffset, kVelocity, kAcceleration, kPlace, kConfidence, kFact, kForms };
  enum Point { kJoint, kParent, kMiddle, kCrowd, kNeighbour, kRival, kOrigin, kFirstObject };

  int form;
  int point;  // or which fact
  int anchor;
  int width;
};

}  // namespace mpgcn
