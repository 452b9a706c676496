// Training's fp32 matrix products, on the inference micro-kernel. Libraries tuned for other
// processors reach a third of its rate on these tall, narrow matrices.
#pragma once

#include "cpu/kernels/product.h"

#if !defined(__AVX512BF16__)

namespace mpgcn::cpu {
namespace {

// A left side that is read down its columns.
struct TransposedOperand {
  static constexpr size_t kRowValues = 1;
  const float* values;
  size_t word_values, chunk_stride;

  MPGCN_INLINE const float* at(size_t row, size_t) const { return values + row; }
};

inline void copy_run(float* to, const float* from, int count) {
  int c = 0;
  for (; c + kLanes <= count; c += kLanes) store(to + c, load(from + c));
  for (; c < count; c += kNarrowLanes) store(to + c, load<kNarrowLanes>(from + c));
}

// `room` takes (rows + 1) × the padded columns.
inline PackedLinear pack_right(const Matrix& right, int first_row, int rows, float* room) {
  const int columns = round_up(right.columns, kLanes);
  std::memset(room, 0, (columns == right.columns ? 1 : rows + 1) * sizeof(float) * columns);
  float* const panels = room + columns;
  for (int first = 0, width; first < columns; first += width) {
    width = kLanes * panel_vectors((columns - first) / kLanes, kWidestPanel);
    for (int row = 0; row < rows; ++row) {
      copy_run(panels + size_t(first) * rows + row * width, right.row(first_row + row) + first,
               smaller(width, right.columns - first));
    }
  }
  return {reinterpret_cast<const uint32_t*>(panels), room, rows, columns};
}

// Finishes a product into rows of `out` from `first`, plus those of `add` if it has values.
struct StoreWithin {
  Matrix out, add;
  size_t first, rows;

  MPGCN_INLINE void operator()(size_t row, size_t column, Vec sum) const {
    if (row >= rows) return;
    if (column + kLanes <= size_t(out.columns)) return put(first + row, column, sum);
    Floats<kNarrowLanes> half;
    std::memcpy(&half, &sum, sizeof half);
    put(first + row, column, half);
  }

  template <class V>
  MPGCN_INLINE void put(size_t row, size_t column, V sum) const {
    if (add.values) sum += load<sizeof(V) / sizeof(float)>(add.row(row) + column);
    store(out.row(row) + column, sum);
  }
};

inline void multiply_rows(const Product& p, const PackedLinear& right, int first_row, int end_row,
                          float* room) {
  for (int first = first_row; first < end_row; first += kProductRows) {
    const int rows = smaller(kProductRows, end_row - first), depth = p.left.columns;
    const Operand left(room, rows);
    for (int row = 0; row < round_up(rows, kRowStep); ++row) {
      const float* const from = p.left.row(first + smaller(row, rows - 1));
      for (int c = 0; c < depth; c += kChunkValues) {
        copy_run(left.at(row, c), from + c, smaller(kChunkValues, depth - c));
      }
    }
    multiply(left, rows, depth, right, StoreWithin{p.out, p.add, size_t(first), size_t(rows)});
  }
}

inline void multiply_columns(const Product& p, int first_row, int end_row, float* room) {
  const size_t pitch = p.left.columns + kChunkValues;
  const TransposedOperand left{room, pitch, kChunkWords * pitch};
  for (int first = first_row; first < end_row; first += kProductRows) {
    const int rows = smaller(kProductRows, end_row - first);
    for (int row = 0; row < rows; ++row) {
      copy_run(room + row * pitch, p.left.row(first + row), p.left.columns);
      std::memset(room + row * pitch + p.left.columns, 0, kChunkValues * sizeof(float));
    }
    float* const panels = room + round_up(rows * pitch, size_t(kChunkValues));
    multiply(left, p.left.columns, rows, pack_right(p.right, first, rows, panels),
             StoreWithin{p.out, first == first_row ? Matrix{} : p.out, 0, size_t(p.left.columns)});
  }
}

constexpr ProductKernels kProducts = {pack_right, multiply_rows, multiply_columns};

}  // namespace
}  // namespace mpgcn::cpu

#else

namespace mpgcn::cpu {
namespace {
constexpr ProductKernels kProducts = {};  // torch's bf16 products are already near the peak
}
}  // namespace mpgcn::cpu

#endif
