// A warp's share of a matrix product on tensor cores: 32 columns of up to 64 rows. The left side
// is in shared memory, and the right side streams in behind the arithmetic.
#pragma once

#include "cuda/kernels/octet.cuh"

namespace mpgcn::cuda {

// A ring of asynchronous copies. The weights are packed as fragments, so each lane copies just what
// it will itself read, and no barrier is needed. It runs on from one product into the next.
class WeightStream {
 public:
  // Of the `count` steps at `steps`, `gap` are left out from step `gap_at`.
  MPGCN_DEVICE WeightStream(Half* ring, const Half* steps, int count, int gap_at, int gap)
      : ring_(ring + threadIdx.x % kWarp * kOctet),
        steps_(steps + threadIdx.x % kWarp * kOctet),
        count_(count),
        gap_at_(gap_at),
        gap_(gap) {
#pragma unroll
    for (int stage = 0; stage < kWeightStages; ++stage) refill();
  }

  MPGCN_DEVICE void read(uint4 (&fragments)[2]) const {
    wait_for_copies<kWeightStages - 1>();
    fragments[0] = load_bits(ring_ + stage_);
    fragments[1] = load_bits(ring_ + stage_ + kStepValues / 2);
  }

  // Gives the stage that was just used to the next step.
  MPGCN_DEVICE void refill() {
    if (next_ == gap_at_) next_ += gap_;
    if (next_ < count_) {
      const Half* from = steps_ + next_ * kStepValues;
      copy_async(ring_ + stage_, from);
      copy_async(ring_ + stage_ + kStepValues / 2, from + kStepValues / 2);
    }
    commit_copies();
    ++next_;
    stage_ = stage_ == (kWeightStages - 1) * kStepValues ? 0 : stage_ + kStepValues;
  }

 private:
  Half* const ring_;
  const Half* const steps_;
  const int count_, gap_at_, gap_;
  int next_ = 0, stage_ = 0;
};

// The warps that share a slice of columns take turns at the matrices of 16 rows.
class WarpProduct {
 public:
  static constexpr int kColumnOctets = kSliceColumns / kOctet;

  MPGCN_DEVICE WarpProduct(int rows, int row_warp, int row_warps, int slice)
      : rows_(rows),
        first_row_(row_warp * kMatrixRows),
        row_step_(row_warps * kMatrixRows),
        first_column_(slice * kSliceColumns) {}

  // Adds `steps` steps. locate(row) is where that row's first channel is in shared memory, and
  // `zeros` serves for the rows past the end.
  template <class Locate>
  MPGCN_DEVICE void add(WeightStream& weights, int steps, int zeros, const Locate& locate) {
    const int lane = threadIdx.x % kWarp;
    int offsets[kWarpMatrices], matrices = 0;
#pragma unroll
    for (int m = 0; m < kWarpMatrices; ++m) {
      const int row = first_row_ + m * row_step_ + lane % kMatrixRows;
      matrices += first_row_ + m * row_step_ < rows_;
      offsets[m] = (row < rows_ ? locate(row) : zeros) + lane / kMatrixRows * kOctet;
    }
    const Half* left = shared_memory<Half>();
#pragma unroll 1
    for (int step = 0; step < steps; ++step, left += kStepDepth) {
      uint4 right[2];
      weights.read(right);
      uint32_t a[2][4];  // one is multiplied while the next loads
      load_matrices(a[0], left + offsets[0]);
#pragma unroll
      for (int m = 0; m < kWarpMatrices; ++m) {
        if (m >= matrices) break;
        if (m + 1 < kWarpMatrices) load_matrices(a[(m + 1) % 2], left + offsets[m + 1]);
        multiply_matrices(sums_[m][0], a[m % 2], right[0].x, right[0].y);
        multiply_matrices(sums_[m][1], a[m % 2], right[0].z, right[0].w);
        multiply_matrices(sums_[m][2], a[m % 2], right[1].x, right[1].y);
        multiply_matrices(sums_[m][3], a[m % 2], right[1].z, right[1].w);
      }
      weights.refill();
    }
  }

  // For each row that this lane holds part of, start_row(row) gives a function, which is called
  // with (column, sum, the next column's sum) and may change the sums.
  template <class StartRow>
  MPGCN_DEVICE void visit(const StartRow& start_row) {
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int m = 0; m < kWarpMatrices; ++m) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int row = first_row_ + m * row_step_ + half * (kMatrixRows / 2) + lane / 4;
        if (row >= rows_) continue;
        const auto visit_pair = start_row(row);
#pragma unroll
        for (int n = 0; n < kColumnOctets; ++n) {
          float* const pair = sums_[m][n] + 2 * half;
          visit_pair(first_column_ + n * kOctet + lane % 4 * 2, pair[0], pair[1]);
        }
      }
    }
  }

 private:
  const int rows_, first_row_, row_step_, first_column_;
  float sums_[kWarpMatrices][kColumnOctets][4] = {};
};

}  // namespace mpgcn::cuda
