// The register-tiled matrix product. A tile of sums stays in registers for the whole depth, while
// words of the left side are broadcast against a panel of the right side.
#pragma once

#include "cpu/kernel_table.h"
#include "cpu/kernels/simd.h"

namespace mpgcn::cpu {
namespace {

constexpr int kChunkValues = kChunkWords * kWordValues;
constexpr int kWidestPanel = kRegisters / 8;

// The left side of a product, as [chunk, row, kChunkValues]. Rows are a constant distance apart,
// so a tile of twelve needs one address register.
struct Operand {
  static constexpr size_t kRowValues = kChunkValues, word_values = kWordValues;
  Value* values;
  size_t chunk_stride;

  // An odd number of lines between chunks spreads them over the cache's sets.
  Operand(void* memory, int rows)
      : values(static_cast<Value*>(memory)),
        chunk_stride(size_t(round_up(rows, kRowStep) + 1) * kChunkValues) {}

  MPGCN_INLINE Value* at(size_t row, size_t channel) const {
    return values + channel / kChunkValues * chunk_stride + row * kChunkValues +
           channel % kChunkValues;
  }

  Operand from_row(int row) const {
    Operand rest = *this;
    rest.values = at(row, 0);
    return rest;
  }
};

// A Finish with look_ahead() has it called between chunks, to prefetch behind the arithmetic.
template <class Finish, class = void>
constexpr bool kLooksAhead = false;
template <class Finish>
constexpr bool kLooksAhead<Finish, decltype(void(&Finish::look_ahead))> = true;

template <int Vectors, class Left, class Finish>
__attribute__((noinline)) void multiply_panel(const Left left, int rows, int words,
                                              const PackedLinear& right, size_t column,
                                              const Finish finish) {
  constexpr int kRows = Vectors == kWidestPanel ? kRowStep / 2 : kRowStep;
  const float* const panel = reinterpret_cast<const float*>(right.panels) + column * right.words;
  const float* const bias = right.bias + column;
  for (size_t row = 0; row < size_t(rows); row += kRows) {
    Vec sums[kRows][Vectors];
    MPGCN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec start = load(bias + v * kLanes);
      MPGCN_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = start;
    }
    const float* weights = panel;
    const Value* chunk = left.at(row, 0);
    int remaining = words;
    do {
      const Value* word = chunk;
      const Value* const end = chunk + smaller(remaining, kChunkWords) * left.word_values;
      do {
        Vec columns[Vectors];
        MPGCN_UNROLL
        for (int v = 0; v < Vectors; ++v) columns[v] = load(weights + v * kLanes);
        MPGCN_UNROLL
        for (int r = 0; r < kRows; ++r) {
          MPGCN_UNROLL
          for (int v = 0; v < Vectors; ++v) {
            sums[r][v] = multiply_add(sums[r][v], word + r * Left::kRowValues, columns[v]);
          }
        }
        weights += Vectors * kLanes;
        word += left.word_values;
      } while (word != end);
      if constexpr (kLooksAhead<Finish>) finish.look_ahead();
      chunk += left.chunk_stride;
      remaining -= kChunkWords;
    } while (remaining > 0);
    MPGCN_UNROLL
    for (int r = 0; r < kRows; ++r) {
      MPGCN_UNROLL
      for (int v = 0; v < Vectors; ++v) finish(row + r, column + v * kLanes, sums[r][v]);
    }
  }
}

// Calls finish(row, column, vector) with left · right + bias over the first `depth` channels.
// Rows may be padded up to a multiple of kRowStep; what the extra ones hold means nothing.
template <class Left, class Finish>
void multiply(const Left& left, int rows, int depth, const PackedLinear& right,
              const Finish& finish) {
  const int words = depth / kWordValues;
  for (int column = 0, vectors; column < right.columns; column += vectors * kLanes) {
    vectors = panel_vectors((right.columns - column) / kLanes, kWidestPanel);
    if (vectors == kWidestPanel) {
      multiply_panel<kWidestPanel>(left, rows, words, right, column, finish);
    } else if (vectors == 2) {
      multiply_panel<2>(left, rows, words, right, column, finish);
    } else {
      multiply_panel<1>(left, rows, words, right, column, finish);
    }
  }
}

// Finishes a product by storing it in a row-major matrix.
struct StoreRows {
  float* out;
  size_t stride;

  MPGCN_INLINE void operator()(size_t row, size_t column, Vec sum) const {
    store(out + row * stride + column, sum);
  }
};

inline double multiply_add_in_registers(int rounds) {
  constexpr int kSums = kRegisters - 4;
  const Value left[kWordValues] = {};
  Vec right = {}, sums[kSums] = {};
  for (int round = 0; round < rounds; ++round) {
    MPGCN_UNROLL
    for (Vec& sum : sums) {
      Vec held = sum;
#if defined(__x86_64__)
      asm volatile("" : "+v"(held), "+v"(right));  // hides the values from the optimiser
#else
      asm volatile("" : "+w"(held), "+w"(right));
#endif
      sum = multiply_add(held, left, right);
    }
  }
  return double(rounds) * kSums * kLanes * kWordValues;
}

}  // namespace
}  // namespace mpgcn::cpu
