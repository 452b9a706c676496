// Runs a training pass over some frames and nodes, in memory order.
#pragma once

#include "cpu/training/pass_math.h"
#include "cpu/training/table.h"
#include "train/passes.h"

namespace mpgcn::cpu {
namespace {

template <class Pass, class M>
__attribute__((flatten, noinline)) void sweep(const train::PassCall p, const PassRange range) {
  constexpr int kCount = Pass::kCount;
  constexpr bool kByNode = Pass::kSums == train::Sums::kByNode;
  const size_t width = p.grid.width, columns = p.grid.columns();
  for (int frame = range.first_frame; frame < range.end_frame; ++frame) {
    for (train::Row row(p.grid, frame, range.first_node, 0); row.node < range.end_node;
         row.next_in_frame(p.grid)) {
      const size_t at = (kByNode ? row.node * columns : 0) + row.branch * width;
      const bool started = frame > range.first_frame || (!kByNode && row.node > 0);
      for (size_t c = 0; c < width; c += M::kChannels) {
        typename M::V sums[kCount + 1] = {};
        MPGCN_UNROLL
        for (int n = 0; n < kCount; ++n) {
          if (started) sums[n] = M::load(range.sums + at + n * columns + c);
        }
        Pass::template run<M>(p, row, int(c), sums);
        MPGCN_UNROLL
        for (int n = 0; n < kCount; ++n) M::store(range.sums + at + n * columns + c, sums[n]);
      }
    }
  }
}

inline void run_pass(const train::PassCall& call, const PassRange& range) {
  train::AllPasses::with(call.pass, [&](auto pass) {
    using Pass = decltype(pass);
    using Wide = PassMath<kLanes, Pass::kCpuChannels / kLanes>;
    if (call.grid.width % Wide::kChannels == 0) return sweep<Pass, Wide>(call, range);
    sweep<Pass, PassMath<kNarrowLanes>>(call, range);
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
