// One caller's buffers on the device, and the CUDA graphs that run the network on them.
#pragma once

#include <map>

#include "cuda/network.h"

namespace mpgcn::cuda {

class Context {
 public:
  explicit Context(const Network& network) : network_(network) {}
  ~Context() { report(cudaEventSynchronize(last_use_.get())); }

  // Queues a batch of up to max_clips, in host or device memory, on any stream of the device.
  void enqueue(const Batch& batch, cudaStream_t stream);

  // Copies a batch's input into this context's buffers, and returns those.
  Batch stage(const Batch& batch, cudaStream_t stream);

  void* workspace() const { return workspace_.get(); }
  cudaStream_t own_stream() const { return stream_.get(); }

 private:
  void reserve(size_t clips, bool with_features);
  GraphExec build_graph(const Batch& staged) const;

  const Network& network_;
  const Stream stream_ = make_stream();
  const Event last_use_ = make_event(cudaEventDisableTiming);
  size_t clips_ = 0;
  Memory poses_, objects_, logits_, features_, workspace_;
  std::map<std::pair<size_t, bool>, GraphExec> graphs_;  // by clips, and whether with features
};

}  // namespace mpgcn::cuda
