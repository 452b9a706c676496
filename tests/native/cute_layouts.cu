// Holds the emulator's fragment layouts to NVIDIA's own statement of them, in CuTe. It runs on the
// host and prints how many cells differ.
#include <cstdio>
#include <cute/tensor.hpp>

#include "emulator/fragments.h"

using namespace emulator;

int main() {
  using Product = cute::MMA_Traits<cute::SM80_16x8x16_F32F16F16F32_TN>;
  using Load = cute::Copy_Traits<cute::SM75_U32x4_LDSM_N>;
  int cells = 0, wrong = 0;
  const auto expect = [&](int found, int wanted) { ++cells, wrong += found != wanted; };
  for (int lane = 0; lane < 32; ++lane) {
    // CuTe counts a matrix's cells column by column, and B as its transpose.
    for (int value = 0; value < 8; ++value) {
      const Cell a = a_cell(lane, value), loaded = loaded_cell(lane, value);
      expect(a.row + 16 * a.column, Product::ALayout{}(lane, value));
      expect(Load::SrcLayout{}(loaded.row, 16 * loaded.column),
             Load::DstLayout{}(lane, 16 * value));
    }
    for (int value = 0; value < 4; ++value) {
      const Cell b = b_cell(lane, value), sum = sum_cell(lane, value);
      expect(b.column + 8 * b.row, Product::BLayout{}(lane, value));
      expect(sum.row + 16 * sum.column, Product::CLayout{}(lane, value));
    }
  }
  std::printf("%d of %d differ\n", wrong, cells);
}
