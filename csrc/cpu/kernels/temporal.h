// The second half of a tile: taps, max-pool and skip, written out with the attention's sums.
// Lanes divides the quarter width.
#pragma once

#include "cpu/kernels/product.h"

namespace mpgcn::cpu {
namespace {

// Calls visit(row in the pass, node's place in the tile, output frame).
template <class Visit>
MPGCN_INLINE void for_each_row(int first_row, int rows, int out_frames, const Visit& visit) {
  int place = first_row / out_frames, frame = first_row % out_frames;
  for (int row = 0; row < rows; ++row) {
    visit(size_t(row), size_t(place), frame);
    if (++frame == out_frames) frame = 0, ++place;
  }
}

// Sets the three frames that a branch reads side by side, so that its taps are one product.
template <int Lanes>
void unfold(const PackedBlock& block, int branch, int first_row, int rows, const float* hidden,
            const Operand windows) {
  const BlockShape shape = block.shape;
  const size_t quarter = shape.quarter(), hidden_width = block.project.columns;
  for_each_row(first_row, rows, shape.out_frames(), [&](size_t row, size_t place, int frame) {
    MPGCN_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const int source = frame * shape.stride + (tap - 1) * (branch + 1);
      if (source < 0 || source >= shape.frames) {
        for (size_t c = 0; c < quarter; c += Lanes) {
          store(windows.at(row, tap * quarter + c), Floats<Lanes>{});
        }
        continue;
      }
      const float* in = hidden + (place * shape.frames + source) * hidden_width + branch * quarter;
      for (size_t c = 0; c < quarter; c += Lanes) {
        store(windows.at(row, tap * quarter + c), relu(load<Lanes>(in + c)));
      }
    }
  });
}

inline void convolve_skip(const PackedBlock& block, int first_row, int rows, const Operand spatial,
                          const Scratch& scratch) {
  const BlockShape shape = block.shape;
  const Operand strided(scratch.strided, rows);
  for_each_row(first_row, rows, shape.out_frames(), [&](size_t row, size_t place, int frame) {
    for (int c = 0; c < shape.width; c += kChunkValues) {
      std::memcpy(strided.at(row, c), spatial.at(place * shape.frames + frame * shape.stride, c),
                  kChunkValues * sizeof(Value));
    }
  });
  multiply(strided, rows, shape.width, block.skip, StoreRows{scratch.skipped, size_t(shape.width)});
}

template <int Lanes, bool Strided>
void join_branches(const BlockCall& call, const Tile& tile, int first_row, int rows,
                   const Operand spatial, const Scratch scratch, float* frame_sums) {
  using V = Floats<Lanes>;
  const PackedBlock& block = *call.block;
  const BlockShape shape = block.shape;
  const size_t width = shape.width, quarter = shape.quarter(), out_frames = shape.out_frames();
  const size_t hidden_width = block.project.columns, taps_width = block.taps[0].columns;
  const size_t out_width = call.out.width;
  const float *const pool_scale = block.pool_scale.data, *const pool_shift = block.pool_shift.data;
  Value* const values = static_cast<Value*>(call.out.values) + call.out.first_channel;

  for_each_row(first_row, rows, int(out_frames), [&](size_t row, size_t place, int frame) {
    const size_t node = block.node_order[tile.first + place];
    const int centre = frame * shape.stride;
    const size_t tile_row = place * shape.frames + centre;
    Value* const out = values + (node * out_frames + frame) * out_width;
    float* const frame_sum = frame_sums + frame * width;
    float* const node_sum = call.node_sums + node * width;
    const auto emit = [&](size_t c, V branch) MPGCN_INLINE_LAMBDA {
      const V x = branch + (Strided ? load<Lanes>(scratch.skipped + row * width + c)
                                    : load<Lanes>(spatial.at(tile_row, c)));
      store(out + c, x);
      store(frame_sum + c, load<Lanes>(frame_sum + c) + x);
      store(node_sum + c, frame == 0 ? x : load<Lanes>(node_sum + c) + x);
    };
    const float* const now = scratch.hidden + tile_row * hidden_width + 2 * quarter;
    const float* const before = centre > 0 ? now - hidden_width : now;
    const float* const after = centre + 1 < shape.frames ? now + hidden_width : now;
    const float* const convolved = scratch.convolved + row * taps_width;
    for (size_t c = 0; c < quarter; c += Lanes) {
      emit(c, load<Lanes>(convolved + c));
      emit(quarter + c, load<Lanes>(convolved + kPassRows * taps_width + c));
      const V sides = maximum(load<Lanes>(before + c), load<Lanes>(after + c));
      const V peak = relu(maximum(sides, load<Lanes>(now + c)));
      emit(2 * quarter + c, peak * load<Lanes>(pool_scale + c) + load<Lanes>(pool_shift + c));
      emit(3 * quarter + c, Strided ? V{} : load<Lanes>(now + quarter + c));
    }
  });
}

template <int Lanes>
void run_temporal(const BlockCall& call, const Tile& tile, const Operand& spatial,
                  const Scratch& scratch, float* frame_sums) {
  const PackedBlock& block = *call.block;
  const int tile_rows = tile.count * block.shape.out_frames();
  for (int first = 0; first < tile_rows; first += kPassRows) {
    const int rows = smaller(kPassRows, tile_rows - first);
    for (int branch = 0; branch < kTapBranches; ++branch) {
      const Operand windows(scratch.gathered, rows);
      const size_t columns = block.taps[branch].columns;
      unfold<Lanes>(block, branch, first, rows, scratch.hidden, windows);
      multiply(windows, rows, kTaps * block.shape.quarter(), block.taps[branch],
               StoreRows{scratch.convolved + branch * kPassRows * columns, columns});
    }
    if (block.shape.stride > 1) {
      convolve_skip(block, first, rows, spatial, scratch);
      join_branches<Lanes, true>(call, tile, first, rows, spatial, scratch, frame_sums);
    } else {
      join_branches<Lanes, false>(call, tile, first, rows, spatial, scratch, frame_sums);
    }
  }
}

}  // namespace
}  // namespace mpgcn::cpu
