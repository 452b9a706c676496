#pragma once

#include <string>
#include <vector>

#include "core/engine.h"
#include "cpu/kernel_table.h"

namespace mpgcn::cpu {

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
