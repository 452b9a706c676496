// Puts a plan's blocks on the device in the form that the kernels read, once, at load.
#pragma once

#include "cuda/params.h"

namespace mpgcn::cuda {

struct DeviceTiling {
  const Tile* tiles;
  int count, shared_bytes;
};

// One block of the main stream, or the same block of every branch. The parameters lack only what
// changes from call to call.
struct Stage {
  int branches;
  BlockParams block;
  GateParams gate;
  std::vector<DeviceTiling> tilings;  // from the largest tiles to the smallest
};

Stage pack_stage(const Plan& plan, const std::vector<const BlockPlan*>& branches,
                 int multiprocessor_shared_bytes, Constants& constants);

}  // namespace mpgcn::cuda
