#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "core/basics.h"

namespace mpgcn::cpu {

constexpr size_t kHugePage = 2 << 20, kLargestPage = 64 << 10;

// Zeroed memory, in huge pages where the system has them: they spare the TLB and let the prefetcher
// run on. `bytes` is a multiple of kLargestPage. Release it with munmap.
inline char* map_huge_pages(size_t bytes) {
  void* const mapped =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* const start = static_cast<char*>(mapped) + before;
  if (before) munmap(mapped, before);
  munmap(start + bytes, kHugePage - before);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);  // only a hint
#endif
  return start;
}

// Owns zeroed arrays that start on a cache line.
class Storage {
 public:
  template <class T>
  T* make(size_t count) {
    const size_t bytes = round_up(count * sizeof(T) + 1, kLine);
    if (bytes > left_) map_region(bytes);
    left_ -= bytes;
    return reinterpret_cast<T*>(std::exchange(next_, next_ + bytes));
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
  static constexpr size_t kLine = 64, kLeastRegion = 32 << 20;

  struct Unmap {
    size_t bytes;
    void operator()(void* region) const { munmap(region, bytes); }
  };

  void map_region(size_t wanted) {
    const size_t bytes = round_up(std::max(wanted, kLeastRegion), kHugePage);
    std::unique_ptr<void, Unmap> region(map_huge_pages(bytes), Unmap{bytes});
    next_ = static_cast<char*>(regions_.emplace_back(std::move(region)).get());
    left_ = bytes;
  }

  std::vector<std::unique_ptr<void, Unmap>> regions_;
  char* next_ = nullptr;
  size_t left_ = 0;
};

}  // namespace mpgcn::cpu
