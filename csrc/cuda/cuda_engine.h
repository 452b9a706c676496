#pragma once

#include "core/context_pool.h"
#include "cuda/context.h"

namespace mpgcn::cuda {

// The GPU's name. Throws, with the cause, if the kernels cannot run on it.
std::string describe_device(int device);

struct TracedLaunch {
  std::string kernel;
  unsigned blocks, threads, shared_bytes;
  float milliseconds;
  std::vector<char> output;
};

class CudaEngine final : public Engine {
 public:
  // Runs the plan's probe, and throws if the answer is wrong.
  CudaEngine(const Plan& plan, int device);
  ~CudaEngine() override;

  std::string describe() const override { return name_; }

  // Queues a batch in device memory on the caller's stream, as CUDA graphs, and does not wait
  // except to time the tile shapes for a new size of batch.
  // Bad input and overflow give NaN logits, which the caller must check for.
  void enqueue(const Batch& batch, cudaStream_t stream) const;

  // The same with plain launches on the caller's workspace, for a stream that is being captured.
  void launch(const Batch& batch, void* workspace, cudaStream_t stream) const;
  size_t workspace_bytes(size_t clips) const;
  size_t max_clips() const { return state_->network.max_clips(); }

  // Runs up to max_clips one launch at a time, each `repeats` times, for tests and benchmarks.
  std::vector<TracedLaunch> trace(const Batch& batch, int repeats, bool keep_outputs) const;

  const int device;

 private:
  struct State {
    explicit State(const Plan& plan) : network(plan) {}
    const Network network;
    ContextPool<Context> contexts;
  };

  void compute(const Batch& batch) const override;
  void check_probe(const Probe& probe) const;
  template <class Use>
  void with_context(const Use& use) const;

  std::string name_;
  std::unique_ptr<State> state_;
};

}  // namespace mpgcn::cuda
