#pragma once

#include <string>
#include <vector>

#include "core/engine.h"
#include "cpu/kernel_table.h"

namespace mpgcn::cpu {

// Each is kernels/table.cpp, compiled with other flags.
extern const KernelTable avx512_bf16_kernels, avx512_kernels, avx2_kernels, baseline_kernels;

struct InstructionSet {
  const KernelTable* kernels;
  Precision precision;
  bool usable;  // on this processor
};

// Everything that was compiled, fastest first.
std::vector<InstructionSet> instruction_sets();

// The fastest usable kernels, or those that the variable MPGCN_ISA names.
const KernelTable& choose_kernels(Precision precision);

}  // namespace mpgcn::cpu
