// A warp's share of a matrix product on tensor cores: 32 columns of `Matrices` × 16 rows.
//
// The left side is in shared memory as cells of one octet, with the rows of an octet next to one
// another. So a row's address is a constant away from the first row's, whatever the widths. The
// right side goes from global memory straight into registers. packing.cpp orders its columns so
// that lane l ends with one whole octet, number l % 4, of rows l / 4, l / 4 + 8, and so on.
#pragma once

#include "cuda/kernels/octet.cuh"

namespace mpgcn::cuda {

constexpr int kLaneRowStep = kWarp / kSliceOctets;

MPGCN_DEVICE int first_lane_row() { return threadIdx.x % kWarp / kSliceOctets; }
MPGCN_DEVICE int lane_octet(int slice) { return slice * kSliceOctets + threadIdx.x % kSliceOctets; }

// Which row, and which of a step's two octets, this lane names to ldmatrix.
MPGCN_DEVICE int fragment_row() { return threadIdx.x % kMatrixRows; }
MPGCN_DEVICE int fragment_octet() { return threadIdx.x % kWarp / kMatrixRows; }

// Holds a pair of steps, and loads each again as soon as it is used. It runs on from one product
// into the next, and at last one pair past the end.
class WeightStream {
 public:
  MPGCN_DEVICE explicit WeightStream(const Half* pair)
      : pair_(pair + threadIdx.x % kWarp * kOctet) {
    load_step(0);
    load_step(1);
  }

  MPGCN_DEVICE void load_step(int step) {
    fragments[step][0] = load_bits(pair_ + step * kStepValues);
    fragments[step][1] = load_bits(pair_ + step * kStepValues + kStepValues / 2);
    if (step == 1) pair_ += kPairValues;
  }

  uint4 fragments[2][2];

 private:
  const Half* pair_;
};

// Where a product's left side lies, in cells: this lane's part of the first step, then how far on
// the second step of a pair is, and the next pair.
struct LeftSide {
  const uint4* first;
  int second_step, next_pair;
};

// The usual one: channel after channel from `rows`, in octets that are `pitch` apart.
MPGCN_DEVICE LeftSide along_channels(const uint4* rows, int pitch) {
  return {rows + fragment_octet() * pitch, kStepOctets * pitch, kSliceOctets * pitch};
}

// Each matrix starts `Stride` × 16 rows after the one before.
template <int Matrices, int Stride = 1>
class WarpProduct {
 public:
  static constexpr int kLaneRows = 2 * Matrices;

  MPGCN_DEVICE explicit WarpProduct(const Octet& bias) {
#pragma unroll
    for (int row = 0; row < kLaneRows; ++row) {
#pragma unroll
      for (int c = 0; c < kOctet; ++c) sum(row, c) = bias.value[c];
    }
  }

  // At least one pair.
  MPGCN_DEVICE void add(WeightStream& weights, int pairs, LeftSide left) {
#pragma unroll 1
    do {
#pragma unroll
      for (int step = 0; step < 2; ++step) {
        const uint4* const right = weights.fragments[step];
#pragma unroll
        for (int m = 0; m < Matrices; ++m) {
          uint32_t a[4];
          load_matrices(a, left.first + step * left.second_step + m * Stride * kMatrixRows);
          multiply_matrices(sums_[m][0], a, right[0].x, right[0].y);
          multiply_matrices(sums_[m][1], a, right[0].z, right[0].w);
          multiply_matrices(sums_[m][2], a, right[1].x, right[1].y);
          multiply_matrices(sums_[m][3], a, right[1].z, right[1].w);
        }
        weights.load_step(step);
        if (step == 0) keep_loads_in_place();
      }
      left.first += left.next_pair;
    } while (--pairs);
  }

  MPGCN_DEVICE void scale_and_shift(float scale, const Octet& shift) {
#pragma unroll
    for (int row = 0; row < kLaneRows; ++row) {
#pragma unroll
      for (int c = 0; c < kOctet; ++c) sum(row, c) = fmaf(sum(row, c), scale, shift.value[c]);
    }
  }

  // Of row first_lane_row() + row × kLaneRowStep.
  MPGCN_DEVICE Octet octet(int row) {
    Octet x;
#pragma unroll
    for (int c = 0; c < kOctet; ++c) x.value[c] = sum(row, c);
    return x;
  }

 private:
  MPGCN_DEVICE float& sum(int row, int c) { return sums_[row / 2][c / 2][row % 2 * 2 + c % 2]; }

  float sums_[Matrices][kSliceOctets][4];
};

}  // namespace mpgcn::cuda
