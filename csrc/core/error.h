#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace mpgcn {

enum class ErrorKind { kBadPlan, kBadInput, kUnsupported, kDevice, kNonFinite };

// Something that the caller can mend. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind(kind) {}
  const ErrorKind kind;
};

template <class... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(kind, message.str());
}

}  // namespace mpgcn
