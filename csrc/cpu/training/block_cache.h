// Memory for training's large tensors. malloc gives such blocks back to the system at once, and
// faulting them in again would take longer than the passes that fill them.
#pragma once

#include <cstddef>

namespace mpgcn::cpu {

// A block for one tensor, which goes back to the cache when this is destroyed. The cache holds at
// most an eighth more than has been in use at once.
class CachedBlock {
 public:
  explicit CachedBlock(size_t bytes);
  ~CachedBlock();
  CachedBlock(const CachedBlock&) = delete;

  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  size_t size_, mapped_;
  char *start_, *data_;
};

void release_cached_blocks();

}  // namespace mpgcn::cpu
