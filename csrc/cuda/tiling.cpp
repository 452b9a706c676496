#include "cuda/tiling.h"

#include <algorithm>

namespace mpgcn::cuda {
namespace {

constexpr int kReservedSharedBytes = 1 << 10;  // what the system takes for each thread block
constexpr int kMostPlaceBits = 3;
constexpr int kCellBytes = kOctet * sizeof(Half);

class Cutter {
 public:
  Cutter(const BlockShape& shape, int matrices) : shape_(shape), matrices_(matrices) {}

  // A tile with few rows is read past its end, as far as a full one's taps would reach.
  int shared_bytes(const Tile& tile) const {
    const int gathered = (1 + tile.gathered) * shape_.in_width / kOctet;
    const int last_octet =
        std::max((gathered - 1) * tile.pitch, tile.hidden_at(shape_.width, matrices_) +
                                                  (shape_.width / kOctet - 1) * tile.pitch);
    const int reach = (matrices_ + 1) * kMatrixRows + 2 * kHalo * tile.places();
    return (last_octet + std::max(tile.pitch, reach)) * kCellBytes;
  }

  // The chunks of the shape that covers `nodes` nodes in the fewest tiles. None if nothing fits.
  std::vector<Tile> best_chunks(int nodes, int gathered, int budget) const {
    std::vector<Tile> best;
    const auto tiles = [&](const std::vector<Tile>& chunks) {
      return chunks.size() * ceil_div(nodes, chunks[0].places());
    };
    for (int place_bits = 0; place_bits <= kMostPlaceBits; ++place_bits) {
      Tile longest{};
      longest.place_bits = place_bits;
      longest.gathered = gathered;
      int frames = std::min(shape_.frames, matrices_ * kMatrixRows >> place_bits);
      while (frames > 0 && shared_bytes(with_frames(longest, frames)) > budget) --frames;
      if (frames < std::min(shape_.frames, 2 * kHalo + 1)) continue;
      std::vector<Tile> chunks = cut_frames(with_frames(longest, frames));
      if (best.empty() || tiles(chunks) < tiles(best)) best = std::move(chunks);
    }
    return best;
  }

 private:
  static Tile with_frames(Tile tile, int frames) {
    tile.in_frames = frames;
    tile.pitch = conflict_free_pitch(tile.rows() + kHalo * tile.places());
    return tile;
  }

  // Evenly sized chunks of the output frames, none of which reads more frames than `longest`.
  std::vector<Tile> cut_frames(const Tile& longest) const {
    const int frames = shape_.out_frames(), stride = shape_.stride;
    const bool whole = longest.in_frames == shape_.frames;
    const int count =
        whole ? 1 : ceil_div(frames, (longest.in_frames - 2 * kHalo - 1) / stride + 1);
    std::vector<Tile> chunks;
    for (int index = 0; index < count; ++index) {
      Tile chunk = longest;
      const int end = frames * (index + 1) / count;
      chunk.first_out = frames * index / count;
      chunk.out_frames = end - chunk.first_out;
      chunk.first_in = std::max(0, chunk.first_out * stride - kHalo);
      const int end_in = std::min(shape_.frames, (end - 1) * stride + kHalo + 1);
      chunks.push_back(with_frames(chunk, end_in - chunk.first_in));
    }
    return chunks;
  }

  const BlockShape& shape_;
  const int matrices_;
};

// A thread block's share of a multiprocessor that holds as many of the usual tile as it can. The
// few nodes that need more partitions then get fewer rows, and cost the others no room.
int usual_budget(const BlockLayout& layout, int matrices, int gathered,
                 const SharedLimits& limits) {
  const Cutter cutter(layout.shape, matrices);
  int usual = 0;
  for (const Tile& tile : cutter.best_chunks(layout.nodes, gathered, limits.block)) {
    usual = std::max(usual, cutter.shared_bytes(tile));
  }
  const int resident = std::min(most_warps(matrices) / layout.warps(),
                                limits.multiprocessor / (usual + kReservedSharedBytes));
  return std::min(limits.block, limits.multiprocessor / resident - kReservedSharedBytes);
}

}  // namespace

std::vector<Tiling> plan_tiles(const BlockLayout& layout, const std::vector<int32_t>& gathered,
                               const SharedLimits& limits) {
  std::vector<Tiling> tilings;
  for (int matrices : kTileMatrices) {
    if (layout.warps() > most_warps(matrices)) continue;
    const Cutter cutter(layout.shape, matrices);
    const int budget = usual_budget(layout, matrices, gathered[layout.nodes / 2], limits);
    Tiling& tiling = tilings.emplace_back(Tiling{{}, {matrices, 0, 0}});
    for (int first = 0; first < layout.nodes;) {
      const int alike = int(std::count(gathered.begin() + first, gathered.end(), gathered[first]));
      std::vector<Tile> chunks = cutter.best_chunks(alike, gathered[first], budget);
      if (chunks.empty()) chunks = cutter.best_chunks(alike, gathered[first], limits.block);
      if (chunks.empty()) {
        fail(ErrorKind::kUnsupported, "a block of width ", layout.shape.width,
             " does not fit in this GPU's shared memory; run this model on the CPU");
      }
      for (const int end = first + alike; first < end; first += chunks[0].places()) {
        for (Tile tile : chunks) {
          tile.first = first;
          tile.count = std::min(tile.places(), layout.nodes - first);
          tiling.tiles.push_back(tile);
          tiling.grid.shared_bytes = std::max(tiling.grid.shared_bytes, cutter.shared_bytes(tile));
        }
      }
    }
    tiling.grid.count = int(tiling.tiles.size());
  }
  return tilings;
}

}  // namespace mpgcn::cuda
