// Cuts a block's nodes and frames into the tiles that thread blocks own.
#pragma once

#include <vector>

#include "cuda/params.h"

namespace mpgcn::cuda {

struct Tiling {
  std::vector<Tile> tiles;
  int shared_bytes = 0;
};

struct Tilings {
  std::vector<int32_t> node_order;
  // From the largest tiles to the smallest. All cut the frames alike, so all give the same bits.
  std::vector<Tiling> options;
};

// `gathered` has, for each node, how many partitions it needs. Sets the layout's chunks.
Tilings plan_tiles(BlockLayout& layout, const std::vector<int32_t>& gathered,
                   int multiprocessor_shared_bytes);

}  // namespace mpgcn::cuda
