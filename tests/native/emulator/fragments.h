// Which matrix element each lane holds, from the PTX manual's sections on mma.m16n8k16 and
// ldmatrix. ../cute_layouts.cu checks these against CuTe.
#pragma once

namespace emulator {

struct Cell {
  int row, column;
};

// `value` counts a lane's 16-bit values through its registers, or its fp32 sums.
constexpr Cell a_cell(int lane, int value) {
  return {lane / 4 + value / 2 % 2 * 8, lane % 4 * 2 + value % 2 + value / 4 * 8};
}
constexpr Cell b_cell(int lane, int value) {
  return {lane % 4 * 2 + value % 2 + value / 2 * 8, lane / 4};
}
constexpr Cell sum_cell(int lane, int value) {
  return {lane / 4 + value / 2 * 8, lane % 4 * 2 + value % 2};
}

// Of the 32 rows of 8 values whose addresses the lanes give.
constexpr Cell loaded_cell(int lane, int value) {
  return {value / 2 * 8 + lane / 4, lane % 4 * 2 + value % 2};
}

}  // namespace emulator
