// Training's matrix products, on the inference micro-kernel. Its matrices are so tall and narrow
// that memory is the limit, so the next rows are fetched behind the arithmetic.
#pragma once

#include <type_traits>

#include "cpu/kernels/product.h"
#include "cpu/training/table.h"

namespace mpgcn::cpu {
namespace {

template <class T = Value>
MPGCN_INLINE T* row_of(const Matrix& matrix, size_t row) {
  return static_cast<T*>(matrix.values) + row * matrix.stride;
}

// A left side that is read down its columns.
struct TransposedOperand {
  static constexpr size_t kRowValues = kWordValues;
  const Value* values;
  size_t word_values, chunk_stride;

  MPGCN_INLINE const Value* at(size_t row, size_t) const { return values + row * kRowValues; }
};

// Calls use(column, lanes as a type) over a run of columns.
template <class Use>
MPGCN_INLINE void for_each_vector(int columns, const Use& use) {
  int c = 0;
  for (; c + kLanes <= columns; c += kLanes) use(c, std::integral_constant<int, kLanes>{});
  for (; c < columns; c += kNarrowLanes) use(c, std::integral_constant<int, kNarrowLanes>{});
}

// One word for each column: its value in `row`, and in bf16 also that in the next row before `end`.
MPGCN_INLINE void copy_words(float* to, const Matrix& matrix, int row, int end, int first,
                             int count) {
  const Value* const from = row_of(matrix, row) + first;
  for_each_vector(count, [&](int c, auto lanes) MPGCN_INLINE_LAMBDA {
    using Bits = typename VectorOf<uint32_t, lanes>::type;
    Bits words = bit_cast<Bits>(load<lanes>(from + c));
    if constexpr (kWordValues == 2) {
      words >>= 16;
      if (row + 1 < end) words |= bit_cast<Bits>(load<lanes>(from + matrix.stride + c));
    }
    store(to + c, bit_cast<Floats<lanes>>(words));
  });
}

// `room` takes (rows + 1) × the padded columns.
inline PackedLinear pack_right(const Matrix& right, int first_row, int rows, float* room) {
  const int columns = round_up(right.columns, kLanes), words = ceil_div(rows, kWordValues);
  std::memset(room, 0, (columns == right.columns ? 1 : words + 1) * sizeof(float) * columns);
  float* const panels = room + columns;
  for (int first = 0, width; first < columns; first += width) {
    width = kLanes * panel_vectors((columns - first) / kLanes, kWidestPanel);
    for (int word = 0; word < words; ++word) {
      copy_words(panels + size_t(first) * words + word * width, right,
                 first_row + word * kWordValues, first_row + rows, first,
                 smaller(width, right.columns - first));
    }
  }
  return {reinterpret_cast<const uint32_t*>(panels), room, words, columns};
}

// Brings the next pass's rows of a matrix into the second-level cache, over so many steps.
class Prefetch {
 public:
  Prefetch(const Matrix& matrix, int first_row, int end_row, int steps) {
    if (!matrix.values || first_row >= end_row) return;
    const int rows = smaller(kProductRows, end_row - first_row);
    row_ = row_of(matrix, first_row);
    stride_ = matrix.stride;
    columns_ = matrix.columns;
    lines_ = rows * ceil_div(columns_, kChunkValues);
    lines_a_step_ = ceil_div(lines_, steps);
  }

  MPGCN_INLINE void step() {
    for (int count = smaller(lines_a_step_, lines_); count > 0; --count, --lines_) {
      __builtin_prefetch(row_ + column_, 0, 2);
      if ((column_ += kChunkValues) >= columns_) column_ = 0, row_ += stride_;
    }
  }

 private:
  const Value* row_ = nullptr;
  size_t stride_ = 0;
  int column_ = 0, columns_ = 0, lines_ = 0, lines_a_step_ = 0;
};

// About how often `multiply` calls look_ahead.
inline int steps_of(int rows, const PackedLinear& right) {
  const int tiles = rows * (right.columns / kLanes) / (kWidestPanel * kRowStep / 2);
  return larger(1, tiles * ceil_div(right.words, kChunkWords));
}

// Finishes a product into rows of `out` from `first`, plus those of `add` if it has values.
template <class Out>
struct StoreWithin {
  Matrix out, add;
  size_t first, rows;
  Prefetch (&coming)[3];

  MPGCN_INLINE void look_ahead() const {
    for (Prefetch& matrix : coming) matrix.step();
  }

  MPGCN_INLINE void operator()(size_t row, size_t column, Vec sum) const {
    if (row >= rows) return;
    if (column + kLanes <= size_t(out.columns)) return put(first + row, column, sum);
    Floats<kNarrowLanes> half;
    std::memcpy(&half, &sum, sizeof half);
    put(first + row, column, half);
  }

  template <class V>
  MPGCN_INLINE void put(size_t row, size_t column, V sum) const {
    if (add.values) sum += load<sizeof(V) / sizeof(float)>(row_of<Out>(add, row) + column);
    store(row_of<Out>(out, row) + column, sum);
  }
};

inline void multiply_rows(const Product& p, const PackedLinear& right, int first_row, int end_row,
                          float* room) {
  for (int first = first_row; first < end_row; first += kProductRows) {
    const int rows = smaller(kProductRows, end_row - first), depth = p.left.columns;
    const Operand left(room, rows);
    for (int row = 0; row < round_up(rows, kRowStep); ++row) {
      const Value* const from = row_of(p.left, first + smaller(row, rows - 1));
      int c = 0;
      for (; c + kChunkValues <= depth; c += kChunkValues) {
        std::memcpy(left.at(row, c), from + c, kChunkValues * sizeof(Value));
      }
      for (; c < depth; c += 8) std::memcpy(left.at(row, c), from + c, 8 * sizeof(Value));
    }
    const int next = first + rows, steps = steps_of(rows, right);
    Prefetch coming[] = {{p.left, next, end_row, steps},
                         {p.out, next, end_row, steps},
                         {p.add, next, end_row, steps}};
    multiply(left, rows, depth, right,
             StoreWithin<Value>{p.out, p.add, size_t(first), size_t(rows), coming});
  }
}

inline void multiply_columns(const Product& p, int first_row, int end_row, float* room) {
  const int columns = p.left.columns;
  const size_t pitch = round_up(columns, kChunkWords) + kChunkWords;
  const TransposedOperand left{reinterpret_cast<Value*>(room), pitch * kWordValues,
                               pitch * kChunkValues};
  for (int first = first_row; first < end_row; first += kProductRows) {
    const int rows = smaller(kProductRows, end_row - first), words = ceil_div(rows, kWordValues);
    for (int word = 0; word < words; ++word) {
      copy_words(room + word * pitch, p.left, first + word * kWordValues, first + rows, 0, columns);
      std::memset(room + word * pitch + columns, 0, kChunkWords * sizeof(float));
    }
    const PackedLinear right = pack_right(p.right, first, rows, room + words * pitch);
    const int next = first + rows, steps = steps_of(columns, right);
    Prefetch coming[] = {
        {p.left, next, end_row, steps}, {p.right, next, end_row, steps}, {{}, 0, 0, 1}};
    multiply(left, columns, words * kWordValues, right,
             StoreWithin<float>{p.out, first == first_row ? Matrix{} : p.out, 0, size_t(columns),
                                coming});
  }
}

constexpr ProductKernels kProducts = {pack_right, multiply_rows, multiply_columns};

}  // namespace
}  // namespace mpgcn::cpu
