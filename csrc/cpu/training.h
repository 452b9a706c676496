// Training's passes and products on the CPU, on the host's own threads.
#pragma once

#include "cpu/kernel_table.h"

namespace mpgcn::cpu {

// Two spinning thread pools on the same cores ruin both, so this borrows torch's OpenMP team.
struct HostThreads {
  void (*parallel)(void (*)(void*), void*, unsigned threads, unsigned flags);  // GOMP_parallel
  int count;
};

void run_pass(const train::PassCall& call, const HostThreads& threads);

// out = left · right + add, where `add` may be `out` or empty.
void multiply(const Product& product, const HostThreads& threads);

// leftᵀ · right, as `parts` matrices to be added up, one after another in `out`.
void multiply_transposed(const Product& product, int parts, const HostThreads& threads);

}  // namespace mpgcn::cpu
