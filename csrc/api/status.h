// No exception leaves the C API. Each becomes a status, and this thread's last error.
#pragma once

#include "core/error.h"
#include "mpgcn/mpgcn.h"

namespace mpgcn::api {

inline thread_local char last_error[512];

template <class Action>
mpgcn_status guarded(const Action& action, const char* file = nullptr) noexcept {
  const auto report = [&](mpgcn_status status, const char* message) {
    std::snprintf(last_error, sizeof last_error, "%s%s%s", file ? file : "", file ? ": " : "",
                  message);
    return status;
  };
  try {
    action();
    last_error[0] = '\0';
    return MPGCN_OK;
  } catch (const Error& error) {
    static_assert(int(ErrorKind::kBadPlan) + 1 == MPGCN_BAD_PLAN &&
                  int(ErrorKind::kNonFinite) + 1 == MPGCN_NON_FINITE);
    return report(mpgcn_status(int(error.kind) + 1), error.what());
  } catch (const std::exception& error) {
    return report(MPGCN_SYSTEM, error.what());
  }
}

inline void require(const void* pointer, const char* name) {
  if (!pointer) fail(ErrorKind::kBadInput, name, " is null");
}

}  // namespace mpgcn::api
