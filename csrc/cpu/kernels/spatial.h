// The first half of a tile: previous gate → sums along edges → graph convolution → projections.
// Row r of a tile is frame r % frames of its node r / frames.
#pragma once

#include "cpu/kernels/gate.h"

namespace mpgcn::cpu {
namespace {

// Fills `gathered` with each partition's weighted sum of neighbours, and `skipped` with what is
// added to the product. Takes Count vectors of Lanes channels at a time.
template <bool Gated, int Lanes, int Count>
void gather(const BlockCall& call, const Tile& tile, int first_row, int rows,
            const Operand gathered, float* skipped) {
  using V = Floats<Lanes>;
  const PackedBlock& block = *call.block;
  const BlockShape shape = block.shape;
  const Edges edges = block.edges;
  const Activation in = call.in;
  const int32_t* const group_of = call.groups->of_node.data;
  const size_t in_width = shape.in_width, width = shape.width, track = shape.frames * in_width;
  const int partitions = tile.partitions;

  int place = first_row / shape.frames, frame = first_row % shape.frames;
  for (int row = 0; row < rows; ++row) {
    const int node = block.node_order[tile.first + place];
    const int32_t* const starts = &edges.starts[size_t(node) * shape.partitions];
    const float* const bias = &block.node_bias[node * width];
    if (!shape.identity_skip) {
      for (size_t c = 0; c < width; c += kLanes) store(skipped + row * width + c, load(bias + c));
    }
    for (size_t c = 0; c < in_width; c += Count * Lanes) {
      const Value* const values = static_cast<const Value*>(in.values) + frame * in_width + c;
      V frame_gate[Count], shift[Count], own[Count];
      const auto read = [&](int source, int v) MPGCN_INLINE_LAMBDA {
        const V x = load<Lanes>(values + source * track + v * Lanes);
        if constexpr (Gated) {
          const V group_gate = load(in.group_gates + group_of[source] * in_width + c + v * Lanes);
          return gated(x, frame_gate[v], group_gate, shift[v]);
        } else {
          return x;
        }
      };
      MPGCN_UNROLL
      for (int v = 0; v < Count; ++v) {
        const size_t channel = c + v * Lanes;
        if constexpr (Gated) {
          frame_gate[v] = load(in.frame_gates + frame * in_width + channel);
          shift[v] = load(in.shift + channel);
        }
        own[v] = read(node, v);
        if (shape.identity_skip) {
          store(skipped + row * width + channel, own[v] + load<Lanes>(bias + channel));
        }
      }
      for (int partition = 0; partition < partitions; ++partition) {
        V sums[Count] = {};
        for (int edge = starts[partition]; edge < starts[partition + 1]; ++edge) {
          const int source = edges.sources[edge];
          const float weight = edges.weights[edge];
          if (source == node) {
            MPGCN_UNROLL
            for (int v = 0; v < Count; ++v) sums[v] += weight * own[v];
          } else {
            MPGCN_UNROLL
            for (int v = 0; v < Count; ++v) sums[v] += weight * read(source, v);
          }
        }
        MPGCN_UNROLL
        for (int v = 0; v < Count; ++v) {
          store(gathered.at(row, partition * in_width + c + v * Lanes), sums[v]);
        }
      }
    }
    if (++frame == shape.frames) frame = 0, ++place;
  }
}

// Leaves the graph convolution's output in `spatial`, and its projections in `scratch.hidden`.
inline void run_spatial(const BlockCall& call, const Tile& tile, const Operand& spatial,
                        const Scratch& scratch) {
  const PackedBlock& block = *call.block;
  const BlockShape& shape = block.shape;
  const size_t width = shape.width, hidden_width = block.project.columns;
  const int tile_rows = tile.count * shape.frames;
  for (int first = 0; first < tile_rows; first += kPassRows) {
    const int rows = smaller(kPassRows, tile_rows - first);
    const Operand gathered(scratch.gathered, rows), out = spatial.from_row(first);
    float* const skipped = scratch.skipped;
    if (!call.in.frame_gates) {
      gather<false, kNarrowLanes, kStreamWidth / kNarrowLanes>(call, tile, first, rows, gathered,
                                                               skipped);
    } else if (kRegisters > 16 && shape.in_width % (4 * kLanes) == 0) {
      gather<true, kLanes, 4>(call, tile, first, rows, gathered, skipped);
    } else {
      gather<true, kLanes, 2>(call, tile, first, rows, gathered, skipped);
    }
    multiply(gathered, rows, tile.partitions * shape.in_width, block.graph,
             [=](size_t row, size_t c, Vec sum) MPGCN_INLINE_LAMBDA {
               store(out.at(row, c), relu(sum + load(skipped + row * width + c)));
             });
    multiply(out, rows, shape.width, block.project,
             StoreRows{scratch.hidden + first * hidden_width, hidden_width});
  }
}

}  // namespace
}  // namespace mpgcn::cpu
