// The build compiles this file once for each instruction set, as it does kernels/table.cpp.
#include "cpu/training/pass_driver.h"
#include "cpu/training/products.h"

namespace mpgcn::cpu {

extern const KernelTable MPGCN_KERNEL_TABLE;

template <>
const TrainingTable& training_table<MPGCN_KERNEL_TABLE>() {
  static constexpr TrainingTable table = {run_pass, finish_pass, kProducts};
  return table;
}

}  // namespace mpgcn::cpu
