#include "cpu/training/block_cache.h"

#include <map>
#include <mutex>

#include "cpu/per_process.h"
#include "cpu/storage.h"

namespace mpgcn::cpu {
namespace {

// A pass reads several tensors at the same index, so each starts in another cache set.
constexpr size_t kStagger = 17 * 64, kStaggers = 32;

// With no slack, the forward and backward halves of a step would keep evicting each other.
constexpr size_t kSlackShare = 8;

struct Cache {
  std::mutex mutex;
  std::multimap<size_t, char*> idle;
  size_t held = 0, used = 0, most_used = 0, turn = 0;

  void shrink_to(size_t bytes) {
    while (!idle.empty() && held > bytes) {
      const auto block = idle.extract(idle.begin());
      munmap(block.mapped(), block.key());
      held -= std::min(held, block.key());
    }
  }
};

Cache& cache() {
  static auto* const caches = new PerProcess<Cache>;  // tensors may outlive static destructors
  return caches->get();
}

}  // namespace

CachedBlock::CachedBlock(size_t bytes)
    : size_(bytes), mapped_(round_up(bytes + kStagger * kStaggers, kLargestPage)) {
  Cache& own = cache();
  const std::lock_guard<std::mutex> lock(own.mutex);
  if (const auto end = own.idle.upper_bound(mapped_);
      end != own.idle.begin() && std::prev(end)->first == mapped_) {
    start_ =
        own.idle.extract(std::prev(end)).mapped();  // the latest, which may still be in the cache
  } else {
    own.most_used = std::max(own.most_used, own.used + mapped_);
    own.shrink_to(own.most_used + own.most_used / kSlackShare - mapped_);
    start_ = map_huge_pages(mapped_);
    own.held += mapped_;
  }
  own.used += mapped_;
  data_ = start_ + own.turn++ % kStaggers * kStagger;
}

CachedBlock::~CachedBlock() {
  Cache& own = cache();
  const std::lock_guard<std::mutex> lock(own.mutex);
  own.idle.emplace(mapped_, start_);
  own.used -= std::min(own.used, mapped_);  // a forked child inherits blocks that it never counted
}

void release_cached_blocks() {
  Cache& own = cache();
  const std::lock_guard<std::mutex> lock(own.mutex);
  own.shrink_to(0);
  own.most_used = own.used;
}

}  // namespace mpgcn::cpu
