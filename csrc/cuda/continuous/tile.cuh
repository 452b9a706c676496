// A thread block's work on a tile of rows: eight channels a thread, and products on tensor cores.
#pragma once

#include "cuda/continuous/params.h"
#include "cuda/kernels/primitives.cuh"

namespace mpgcn::cuda::steps {

constexpr int kEight = 8, kLanes = 32, kWarps = kThreads / kLanes;

// Both keep NaN, and the first makes NaN of an infinity, so that an overflow reaches the logits.
MPGCN_PASS float rectified(float x) { return fmaf(x, 0.f, fmaxf(x, 0.f)); }
MPGCN_PASS float peak_of(float a, float b) { return a > b || a != a ? a : b; }

struct Eight {
  float at[kEight];
};

template <class Value>
MPGCN_PASS Eight eight_of(const Value& value) {
  Eight made;
#pragma unroll
  for (int c = 0; c < kEight; ++c) made.at[c] = value(c);
  return made;
}

MPGCN_PASS float2 load_two(const Half* from) { return unpack_halves(read<uint32_t>(from)); }
MPGCN_PASS void store_two(Half* to, float2 x) { write(to, pack_halves(x.x, x.y)); }

// Zeros for null.
MPGCN_PASS uint4 bits_at(const Half* from) { return from ? read<uint4>(from) : uint4{0, 0, 0, 0}; }

MPGCN_PASS Eight load_eight(const Half* from) {
  const uint4 bits = bits_at(from);
  const uint32_t words[] = {bits.x, bits.y, bits.z, bits.w};
  return eight_of([&](int c) {
    const float2 pair = unpack_halves(words[c / 2]);
    return c % 2 ? pair.y : pair.x;
  });
}

MPGCN_PASS void store_eight(Half* to, const Eight& x) {
  const auto word = [&](int c) { return pack_halves(x.at[c], x.at[c + 1]); };
  write(to, uint4{word(0), word(2), word(4), word(6)});
}

// Shares out visit(row, first of eight channels) among the threads.
template <class Visitor>
MPGCN_PASS void for_each_eight(int rows, int width, const Visitor& visit) {
  const unsigned in_a_row = width / kEight;
  for (unsigned item = threadIdx.x; item < rows * in_a_row; item += kThreads) {
    visit(int(item / in_a_row), int(item % in_a_row * kEight));
  }
}

struct SharedRows {
  Half* values;
  int stride;

  MPGCN_PASS Half* at(int row, int column) const { return values + row * stride + column; }
  MPGCN_PASS SharedRows from(int column) const { return {values + column, stride}; }
};

// Calls finish(row, column, two sums with their bias) for the first `rows` of left · weights. The
// other rows may hold anything, since no row's sums touch another's. For the same reason a row has
// the same bits in a tile of any height. Each warp takes 16 columns at a time, from `first_warp`
// on, and reads its weights straight into registers.
template <int TileRows, class Finish>
MPGCN_PASS void multiply(SharedRows left, int rows, const Weights weights, const Finish& finish,
                         int first_warp = 0) {
  constexpr int kRowTiles = TileRows / kTile;
  const int lane = threadIdx.x % kLanes, depth_tiles = weights.depth / kTile;
  const int turn = (threadIdx.x / kLanes + kWarps - first_warp) % kWarps;
  for (int first = turn * kTile; first < weights.columns; first += kWarps * kTile) {
    float sums[kRowTiles][2][4] = {};
    const uint4* const fragments = weights.fragments + first / kTile * depth_tiles * kLanes + lane;
    const Half* const own_row = left.at(lane % kTile, lane / kTile * kEight);
#pragma unroll 4
    for (int k = 0; k < depth_tiles; ++k) {
      const uint4 right = read<uint4>(fragments + k * kLanes);
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m) {
        uint32_t a[4];
        load_matrices(a, own_row + (m * left.stride + k) * kTile);
        multiply_matrices(sums[m][0], a, right.x, right.y);
        multiply_matrices(sums[m][1], a, right.z, right.w);
      }
    }
#pragma unroll
    for (int n = 0; n < 2; ++n) {
      const int column = first + n * kEight + lane % 4 * 2;
      const float2 bias = read<float2>(weights.bias + column);
#pragma unroll
      for (int eighth = 0; eighth < 2 * kRowTiles; ++eighth) {
        const int row = eighth * kEight + lane / 4, pair = eighth % 2 * 2;
        const float (&own)[4] = sums[eighth / 2][n];
        if (row < rows) finish(row, column, float2{own[pair] + bias.x, own[pair + 1] + bias.y});
      }
    }
  }
}

}  // namespace mpgcn::cuda::steps
