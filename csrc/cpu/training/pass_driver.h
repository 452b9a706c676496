// Runs a training pass over some frames and nodes, in memory order.
#pragma once

#include "cpu/kernels/simd.h"
#include "cpu/training/table.h"
#include "train/passes.h"

namespace mpgcn::cpu {
namespace {

constexpr size_t kAheadBytes = 2048;

template <int Lanes>
struct PassMath {
  using V = Floats<Lanes>;
  using Value = cpu::Value;

  template <class T>
  static MPGCN_INLINE V load(const T* from) {
    return cpu::load<Lanes>(from);
  }
  // A pass does too much for each load for the processor to run far enough ahead by itself.
  static MPGCN_INLINE V stream(const Value* from) {
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + kAheadBytes));
    return load(from);
  }
  template <class T>
  static MPGCN_INLINE void store(T* to, V x) {
    cpu::store(to, x);
  }
  static MPGCN_INLINE V relu(V x) { return cpu::relu(x); }
  static MPGCN_INLINE V sigmoid(V x) { return cpu::sigmoid(x); }
  static MPGCN_INLINE V where_greater(V a, V b, V then, V otherwise) {
    return a > b ? then : otherwise;
  }
  static MPGCN_INLINE V inverse_root(V x, float epsilon) {
    for (int lane = 0; lane < Lanes; ++lane) x[lane] = 1 / __builtin_sqrtf(x[lane] + epsilon);
    return x;
  }
};

template <class Pass, int Lanes>
__attribute__((flatten, noinline)) void sweep(const train::PassCall p, const PassRange range) {
  using M = PassMath<Lanes>;
  constexpr int kCount = Pass::kCount;
  constexpr bool kByNode = Pass::kSums == train::Sums::kByNode;
  const size_t width = p.grid.width, columns = p.grid.columns();
  for (int frame = range.first_frame; frame < range.end_frame; ++frame) {
    for (train::Row row(p.grid, frame, range.first_node, 0); row.node < range.end_node;
         row.next_in_frame(p.grid)) {
      const size_t at = (kByNode ? row.node * columns : 0) + row.branch * width;
      const bool started = frame > range.first_frame || (!kByNode && row.node > 0);
      for (size_t c = 0; c < width; c += Lanes) {
        typename M::V sums[kCount + 1] = {};
        MPGCN_UNROLL
        for (int n = 0; n < kCount; ++n) {
          if (started) sums[n] = M::load(range.sums + at + n * columns + c);
        }
        Pass::template run<M>(p, row, int(c), sums);
        MPGCN_UNROLL
        for (int n = 0; n < kCount; ++n) store(range.sums + at + n * columns + c, sums[n]);
      }
    }
  }
}

inline void run_pass(const train::PassCall& call, const PassRange& range) {
  train::AllPasses::with(call.pass, [&](auto pass) {
    if (call.grid.width % kLanes == 0) return sweep<decltype(pass), kLanes>(call, range);
    sweep<decltype(pass), kNarrowLanes>(call, range);
  });
}

inline void finish_pass(const train::PassCall& call, const float* totals) {
  using M = PassMath<kNarrowLanes>;
  train::AllPasses::with(call.pass, [&](auto pass) {
    if constexpr (pass.kSums == train::Sums::kTotal) {
      const int width = call.grid.width, columns = call.grid.columns();
      for (int column = 0; column < columns; column += kNarrowLanes) {
        M::V vectors[pass.kCount];
        for (int n = 0; n < pass.kCount; ++n) vectors[n] = M::load(totals + n * columns + column);
        pass.template finish<M>(call, column / width, column % width, vectors);
      }
    }
  });
}

}  // namespace
}  // namespace mpgcn::cpu
