// All of the TensorRT plugin's logic, with no TensorRT in it. A plugin and its clones share one.
#pragma once

#include <map>
#include <mutex>

#include "cuda/cuda_engine.h"

namespace mpgcn::trt {

class PluginModel {
 public:
  // Copies and validates the plan, and touches no GPU.
  PluginModel(const void* plan, size_t bytes);

  const std::vector<char>& plan_bytes() const { return bytes_; }
  int classes() const { return plan_.shape.classes; }

  // The inputs are poses and, if the model has any, objects. The first axis is the batch.
  void require_inputs(const std::vector<std::vector<int64_t>>& shapes) const;

  // Uploads the weights to the current device and runs the probe, unless that has been done.
  const cuda::CudaEngine& prepare();

  size_t workspace_bytes(size_t most_clips) { return prepare().workspace_bytes(most_clips); }

  // Only launches, once `prepare` has run.
  void enqueue(size_t clips, const void* const* inputs, void* logits, void* workspace,
               cudaStream_t stream);

 private:
  const std::vector<char> bytes_;
  const Plan plan_;
  std::mutex mutex_;
  std::map<int, cuda::CudaEngine> engines_;  // by device
};

}  // namespace mpgcn::trt
