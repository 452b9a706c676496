// Cuts a block's nodes and frames into the tiles that thread blocks own.
#pragma once

#include <vector>

#include "cuda/params.h"

namespace mpgcn::cuda {

// In bytes: what a multiprocessor has, and the most that one thread block may take of it.
struct SharedLimits {
  int multiprocessor, block;
};

struct Tiling {
  std::vector<Tile> tiles;
  TileGrid grid;
};

// One for each size of tile, from the largest. All give the same bits. `gathered` has how many
// partitions each node needs, in the block's node order, so from the most to the fewest.
std::vector<Tiling> plan_tiles(const BlockLayout& layout, const std::vector<int32_t>& gathered,
                               const SharedLimits& limits);

}  // namespace mpgcn::cuda
