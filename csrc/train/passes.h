// The list of passes, from which each driver and the Python module are generated.
#pragma once

#include "train/attention_passes.h"
#include "train/edge_passes.h"
#include "train/norm_passes.h"
#include "train/window_passes.h"

namespace mpgcn::train {

template <class... Passes>
struct PassList {
  // Calls visit(pass, its number) for each.
  template <class Visit>
  static void for_each(const Visit& visit) {
    int number = 0;
    (visit(Passes{}, number++), ...);
  }

  // Calls use(the pass that has this number).
  template <class Use>
  static void with(int wanted, const Use& use) {
    for_each([&](auto pass, int number) {
      if (number == wanted) use(pass);
    });
  }
};

using AllPasses =
    PassList<Moments, Normalise, NormTotals, NormGrads<Sums::kNone>, NormGrads<Sums::kByNode>,
             Gather, Scatter, NodeBias, BiasGrads, EdgeGrads, Unfold, Fold, CellSums, Means, Gates,
             GatedMoments, Attend, CellGrads, GateGrads, AttendGrads>;

}  // namespace mpgcn::train
