// The instructions that a whole warp executes together.
#include <cuda_fp16.h>

#include <cstring>

#include "emulator.h"
#include "fragments.h"

namespace emulator {
namespace {

struct Load {
  uint16_t values[8];
  const uint16_t* row;
};

struct Product {
  float sums[4];
  uint16_t a[8], b[4];
};

// These touch only the emulator's own operands, and are most of its time.
#define EMULATOR_UNCHECKED __attribute__((no_sanitize("address", "undefined")))

EMULATOR_UNCHECKED void run_load(void* const (&operands)[kLanes]) {
  if (counting) {
    const void* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) rows[lane] = static_cast<Load*>(operands[lane])->row;
    count_matrices(rows);
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int value = 0; value < 8; ++value) {
      const Cell cell = loaded_cell(lane, value);
      static_cast<Load*>(operands[lane])->values[value] =
          static_cast<Load*>(operands[cell.row])->row[cell.column];
    }
  }
}

EMULATOR_UNCHECKED void run_product(void* const (&operands)[kLanes]) {
  if (counting) count_product();
  float a[16][16], b[16][8], sums[16][8] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    const Product& own = *static_cast<Product*>(operands[lane]);
    for (int v = 0; v < 8; ++v)
      a[a_cell(lane, v).row][a_cell(lane, v).column] = __half2float({own.a[v]});
    for (int v = 0; v < 4; ++v)
      b[b_cell(lane, v).row][b_cell(lane, v).column] = __half2float({own.b[v]});
  }
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) sums[row][column] += a[row][k] * b[k][column];
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    Product& own = *static_cast<Product*>(operands[lane]);
    for (int v = 0; v < 4; ++v)
      own.sums[v] += sums[sum_cell(lane, v).row][sum_cell(lane, v).column];
  }
}

}  // namespace

void load_matrices(uint32_t (&out)[4], const void* row) {
  require_shared(row, 16);
  Load load{{}, static_cast<const uint16_t*>(row)};
  join_warp(run_load, &load);
  std::memcpy(out, load.values, sizeof out);
}

void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  const uint32_t b[] = {b0, b1};
  Product product;
  std::memcpy(product.sums, sums, sizeof sums);
  std::memcpy(product.a, a, sizeof a);
  std::memcpy(product.b, b, sizeof b);
  join_warp(run_product, &product);
  std::memcpy(sums, product.sums, sizeof sums);
}

}  // namespace emulator
