// Training's passes and products on the CPU, on the host's own threads.
#pragma once

#include "cpu/training/table.h"

namespace mpgcn::cpu {

// Two spinning thread pools on the same cores ruin both, so this borrows torch's OpenMP team.
struct HostThreads {
  void (*parallel)(void (*)(void*), void*, unsigned threads, unsigned flags);  // GOMP_parallel
  int count;
};

void run_pass(const train::PassCall& call, const HostThreads& threads);

// A product for each branch: the first one's, and how many values on each matrix of the next is.
struct Products {
  Product first;
  int branches;
  size_t left_step, right_step, out_step;
};

// out = left · right + add, where `add` is `out` or empty.
void multiply(const Products& products, const HostThreads& threads);

// leftᵀ · right, as `parts` to be added up. `out` is [parts, branches, rows, columns].
void multiply_transposed(const Products& products, int parts, const HostThreads& threads);

}  // namespace mpgcn::cpu
