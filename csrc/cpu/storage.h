#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "core/basics.h"

namespace mpgcn::cpu {

// Only a hint, for the whole pages in a range.
inline void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(getpagesize(), 1, start, bytes))
    madvise(start, bytes - bytes % getpagesize(), MADV_HUGEPAGE);
#endif
}

// Owns zeroed arrays that start on a cache line. They are cut from huge pages where the system has
// them, which spares the TLB and lets the prefetcher run on.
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
  static constexpr size_t kLine = 64, kHugePage = 2 << 20, kLeastRegion = 32 << 20;

  struct Unmap {
    size_t bytes;
    void operator()(void* region) const { munmap(region, bytes); }
  };

  void map_region(size_t wanted) {
    const size_t usable = std::max(wanted, kLeastRegion), bytes = usable + kHugePage;
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    std::unique_ptr<void, Unmap> region(start, Unmap{bytes});
    regions_.push_back(std::move(region));
    prefer_huge_pages(start, bytes);
    left_ = bytes;
    next_ = static_cast<char*>(std::align(kHugePage, usable, start, left_));
  }

  std::vector<std::unique_ptr<void, Unmap>> regions_;
  char* next_ = nullptr;
  size_t left_ = 0;
};

}  // namespace mpgcn::cpu
