// Training's kernels, which are compiled once for each instruction set.
#pragma once

#include "cpu/kernel_table.h"
#include "train/pass_call.h"

namespace mpgcn::cpu {

struct PassRange {
  int first_frame, end_frame, first_node, end_node;
  float* sums;  // of these frames: [nodes, columns], or for a total [count, columns]
};

// Row-major, with a multiple of 8 columns.
struct Matrix {
  void* values;
  int rows, columns;
  size_t stride;
};

struct Product {
  Matrix left, right, out, add;
  bool bf16;  // the type of all four, but for a transposed product's fp32 output
};

constexpr int kProductRows = 96;

// Each works on a range of the left side's rows, with `room` as its scratch.
struct ProductKernels {
  PackedLinear (*pack)(const Matrix& right, int first_row, int rows, float* room);
  void (*rows)(const Product&, const PackedLinear& right, int first_row, int end_row, float* room);
  void (*columns)(const Product&, int first_row, int end_row, float* room);
};

struct TrainingTable {
  void (*pass)(const train::PassCall&, const PassRange&);
  void (*finish_pass)(const train::PassCall&, const float* totals);
  ProductKernels products;
};

// For the instruction set of these inference kernels.
template <const KernelTable& Kernels>
const TrainingTable& training_table();

}  // namespace mpgcn::cpu
