// Puts fused blocks on the device in the form that the kernels read, once, at load.
#pragma once

#include "cuda/tiling.h"

namespace mpgcn::cuda {

struct DeviceTiling {
  const Tile* tiles;
  TileGrid grid;
};

// One block of the main stream, or the same block of every branch. The parameters lack only what
// changes from call to call.
struct Layer {
  int branches;
  BlockParams block;
  GateParams gate;
  std::vector<DeviceTiling> tilings;  // from the largest tiles to the smallest
};

Layer pack_layer(const Groups& groups, const std::vector<const FusedBlock*>& branches,
                 const SharedLimits& limits, Constants& constants);

// Refuses a value that fp16 cannot hold.
std::vector<Half> to_halves(const std::vector<float>& values);

}  // namespace mpgcn::cuda
