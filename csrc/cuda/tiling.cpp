#include "cuda/tiling.h"

#include <algorithm>

namespace mpgcn::cuda {
namespace {

constexpr int kReservedSharedBytes = 1 << 10;  // what the system takes for each thread block
constexpr int kWorthwhileRows = 2 * kMatrixRows;

int rows_that_fit(const BlockLayout& layout, int gathered, int shared_bytes) {
  const int room = (shared_bytes / int(sizeof(Half)) - layout.rows_at()) / layout.pitch(gathered);
  return std::min(room, layout.most_rows());
}

// Evenly sized chunks of the output frames, each of which reads at most `rows` frames.
std::vector<Tile> cut_frames(const BlockShape& shape, int rows) {
  const int frames = shape.out_frames();
  const int longest = shape.frames <= rows ? frames : (rows - 2 * kHalo - 1) / shape.stride + 1;
  std::vector<Tile> chunks(ceil_div(frames, longest));
  for (int index = 0, count = int(chunks.size()); index < count; ++index) {
    Tile& chunk = chunks[index];
    const int end = frames * (index + 1) / count;
    chunk.chunk = index;
    chunk.first_out = frames * index / count;
    chunk.out_frames = end - chunk.first_out;
    chunk.first_in = std::max(0, chunk.first_out * shape.stride - kHalo);
    chunk.in_frames = std::min(shape.frames, (end - 1) * shape.stride + kHalo + 1) - chunk.first_in;
  }
  return chunks;
}

}  // namespace

Tilings plan_tiles(BlockLayout& layout, const std::vector<int32_t>& gathered,
                   int multiprocessor_shared_bytes) {
  // With two thread blocks on a multiprocessor, one multiplies while the other gathers.
  int budget = std::min(kMaxSharedBytes, multiprocessor_shared_bytes / 2 - kReservedSharedBytes);
  if (rows_that_fit(layout, layout.gathered, budget) < kWorthwhileRows) budget = kMaxSharedBytes;
  const std::vector<Tile> chunks =
      cut_frames(layout.shape, rows_that_fit(layout, layout.gathered, budget));
  layout.chunks = int(chunks.size());

  Tilings result{order_by_need(gathered), {}};
  for (int most_rows = layout.most_rows(); most_rows >= kMatrixRows; most_rows /= 2) {
    Tiling tiling;
    for (Tile tile : chunks) {
      for (tile.first = 0; tile.first < layout.nodes; tile.first += tile.count) {
        tile.gathered = gathered[result.node_order[tile.first]];
        const int rows = std::min(most_rows, rows_that_fit(layout, tile.gathered, budget));
        tile.count = std::clamp(rows / tile.in_frames, 1, layout.nodes - tile.first);
        const int halves =
            layout.rows_at() + tile.count * tile.in_frames * layout.pitch(tile.gathered);
        tiling.shared_bytes = std::max(tiling.shared_bytes, halves * int(sizeof(Half)));
        tiling.tiles.push_back(tile);
      }
    }
    if (result.options.empty() || tiling.tiles.size() > result.options.back().tiles.size()) {
      result.options.push_back(std::move(tiling));
    }
  }
  return result;
}

}  // namespace mpgcn::cuda
