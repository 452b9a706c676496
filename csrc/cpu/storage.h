#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "core/basics.h"

namespace mpgcn::cpu {

// Owns zeroed arrays that start on a cache line. Pages are touched only when they are used.
class Storage {
 public:
  template <class T>
  T* make(size_t count) {
    size_t room = count * sizeof(T) + kLine;
    std::unique_ptr<void, Free> block(std::calloc(room, 1));
    if (!block) throw std::bad_alloc();
    void* start = block.get();
    blocks_.push_back(std::move(block));
    return static_cast<T*>(std::align(kLine, count * sizeof(T), start, room));
  }

  template <class T>
  Span<T> keep(Span<T> values) {
    T* copy = make<T>(values.size);
    std::copy(values.begin(), values.end(), copy);
    return {copy, values.size};
  }

  template <class T>
  Span<T> keep(const std::vector<T>& values) {
    return keep(Span<T>{values.data(), values.size()});
  }

 private:
  static constexpr size_t kLine = 64;
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  std::vector<std::unique_ptr<void, Free>> blocks_;
};

}  // namespace mpgcn::cpu
