// Checks with which stages are matched to kernels, or refused by name.
#pragma once

#include "core/engine.h"

namespace mpgcn {

template <class... Parts>
[[noreturn]] void refuse(const Stage& stage, const Parts&... reason) {
  fail(ErrorKind::kUnsupported, "the native engines have no kernel for stage '", stage.name,
       "': ", reason...);
}

template <class Kind>
bool is(const Stage& stage) {
  return std::holds_alternative<Kind>(stage.operation);
}

template <class Kind>
const Kind& expect(const Stage& stage, const char* wanted) {
  if (!is<Kind>(stage)) refuse(stage, "in its place they need ", wanted);
  return std::get<Kind>(stage.operation);
}

inline void require_offsets(const Stage& stage, const Offsets& found, const Offsets& wanted) {
  const auto show = [](const Offsets& offsets) {
    std::string shown;
    for (int offset : offsets) shown += " " + std::to_string(offset);
    return shown;
  };
  if (found != wanted) refuse(stage, "it reads the frames at", show(found), ", not", show(wanted));
}

inline void require_precision(const Stage& stage, Precision precision) {
  if (stage.precision == LeastPrecision::kFp32 && precision != Precision::kFp32) {
    refuse(stage, "it needs fp32, and its block would run in 16 bits; use the CPU in fp32");
  }
}

}  // namespace mpgcn
