// The plan's container: records of named, typed tensors. It knows no kind of record and no field.
// mpgcn_fast/lowering/records.py writes it, and docs/plan.md has the format.
#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "core/error.h"
#include "plan/keeper.h"

namespace mpgcn {

constexpr int kPlanVersion = 3;
constexpr int kMaxCount = 1 << 28;

using Shape = std::vector<int>;
using Texts = std::vector<std::string_view>;

struct Field {
  std::string_view name;
  Shape shape;
  std::variant<Span<int32_t>, Span<float>, Texts> values;
};

struct Record {
  std::string_view kind, name;
  std::vector<Field> fields;
};

template <class... Parts>
[[noreturn]] void damaged(const Parts&... parts) {
  fail(ErrorKind::kBadPlan, "the plan is damaged (", parts..., "); export it again");
}

// Takes whole words from the front of some bytes, and never reads past their end.
class Cursor {
 public:
  Cursor(const char* bytes, size_t size) : next_(bytes), left_(size) {}

  bool finished() const { return left_ == 0; }

  template <class T>
  Span<T> take(std::string_view what, size_t count) {
    const size_t bytes = round_up<size_t>(count * sizeof(T), 4);
    if (bytes > left_) damaged("it ends inside ", what);
    const Span<T> span{reinterpret_cast<const T*>(next_), count};
    next_ += bytes;
    left_ -= bytes;
    return span;
  }

  int integer(std::string_view what, int low, int high);
  std::string_view text(std::string_view what);
  Texts texts(std::string_view what, size_t count);

 private:
  const char* next_;
  size_t left_;
};

// Whether a text is short and plain enough to be a name, and so to be shown in a message.
bool is_name(std::string_view text);

// How many values a shape holds.
size_t count_of(const Shape& shape);

// Checks the magic, the version and the checksum. `bytes` must be aligned to 4.
std::vector<Record> read_records(const void* bytes, size_t size, Keeper& keeper);

// Refuses a size that no plan has, before anything is allocated for it.
void require_plan_size(uintmax_t size);

// Writes the checksum into a finished plan.
void seal_plan(void* bytes, size_t size);

}  // namespace mpgcn
