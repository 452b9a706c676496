// A plan's weights on one device, and the launches that run them.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "core/engine.h"
#include "cuda/packing.h"
#include "cuda/tile_memory.h"

namespace mpgcn::cuda {

// What a launch leaves behind, for checking and timing kernels one at a time.
struct Output {
  const void* data;
  size_t bytes;
};

class LaunchVisitor {
 public:
  virtual void visit(const Launch& launch, const Output& output) = 0;

 protected:
  ~LaunchVisitor() = default;
};

class Network {
 public:
  // Uploads to the current device.
  explicit Network(const Plan& plan);

  // The most clips that one call of `launch` takes.
  size_t max_clips() const { return max_clips_; }
  size_t workspace_bytes(size_t clips) const;

  // Only launches: no allocation, synchronisation or tuning, so it can be captured. The batch and
  // the workspace (aligned to 256) are in device memory. An overflow gives NaN logits.
  void launch(const Batch& batch, void* workspace, cudaStream_t stream) const;

  // The same launches, in order, handed to `visitor` and not run.
  void for_each_launch(const Batch& batch, void* workspace, LaunchVisitor& visitor) const;

  // Times each layer's tile shapes, once for each power of two of clips, and keeps the fastest for
  // later launches and later runs. It overwrites the workspace and waits. All shapes give the same
  // bits.
  void tune(size_t clips, void* workspace, cudaStream_t stream) const;
  bool wants_tuning(size_t clips) const;

  const NetworkShape shape;

 private:
  struct Workspace;
  Workspace carve(uintptr_t base, size_t clips) const;
  void recall_tilings();
  Choices choose_tilings(size_t clips) const;
  void visit_launches(const Batch& batch, void* workspace, const Choices& choices,
                      LaunchVisitor& visitor) const;

  Constants constants_;
  int multiprocessors_;
  bool overlaps_;
  StreamParams streams_{};
  std::vector<Layer> layers_;
  size_t branch_layers_;
  int groups_;
  HeadParams head_{};
  // The most that any layer needs for one graph.
  size_t values_ = 0, gates_ = 0, gate_sums_ = 0;
  size_t max_clips_;
  std::optional<TileMemory> memory_;  // none where tuning is off
  mutable std::mutex tuned_mutex_;
  mutable std::map<size_t, Choices> tuned_;
};

}  // namespace mpgcn::cuda
