#include "cpu/instruction_sets.h"

#include <cstdlib>

#include "core/error.h"

namespace mpgcn::cpu {

std::vector<InstructionSet> instruction_sets() {
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq");
  return {{&avx512_bf16_kernels, Precision::kBf16, avx512 && __builtin_cpu_supports("avx512bf16")},
          {&avx512_kernels, Precision::kFp32, avx512},
          {&avx2_kernels, Precision::kFp32, avx2},
          {&baseline_kernels, Precision::kFp32, true}};
#else
  return {{&baseline_kernels, Precision::kFp32, true}};
#endif
}

const KernelTable& choose_kernels(Precision precision) {
  if (precision == Precision::kFp16) {
    fail(ErrorKind::kUnsupported, "fp16 is for a GPU; on the CPU choose fp32 or bf16");
  }
  const char* variable = std::getenv("MPGCN_ISA");
  const std::string wanted = variable ? variable : "";
  std::string usable;
  bool wanted_is_usable = wanted.empty();
  for (const InstructionSet& set : instruction_sets()) {
    if (!set.usable) continue;
    const std::string name = set.kernels->instruction_set;
    if (set.precision == precision && (wanted.empty() || wanted == name)) return *set.kernels;
    if (set.precision == Precision::kFp32) usable += " " + name;
    wanted_is_usable |= wanted == name;
  }
  if (!wanted_is_usable) {
    fail(ErrorKind::kUnsupported, "MPGCN_ISA is '", wanted, "', but this processor runs:", usable);
  }
  fail(ErrorKind::kUnsupported, "bf16 needs AVX-512 BF16, which ",
       wanted.empty() ? "this processor lacks" : "this processor lacks or MPGCN_ISA rules out",
       "; use fp32");
}

}  // namespace mpgcn::cpu
