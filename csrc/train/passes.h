// The list of passes, from which each driver and the Python module are generated.
#pragma once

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
};

using AllPasses =
    PassList<Moments, FinishStatistics, Normalise, NormTotals, NormGrads, FrameGateGrads,
             Pool<Sums::kByFrame>, Pool<Sums::kByNode>, Unpool, Gather, EdgeGrads, Unfold, Fold>;

}  // namespace mpgcn::train
