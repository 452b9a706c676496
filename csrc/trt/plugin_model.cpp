#include "trt/plugin_model.h"

namespace mpgcn::trt {

PluginModel::PluginModel(const void* plan, size_t bytes)
    : bytes_(static_cast<const char*>(plan), static_cast<const char*>(plan) + bytes),
      plan_(parse_plan(bytes_.data(), bytes_.size())) {
  if (plan_.continuous) {
    fail(ErrorKind::kUnsupported,
         "the TensorRT plugin takes clips, and this model is continuous; export it with "
         "--route onnx, or run its plan with libmpgcn");
  }
}

void PluginModel::require_inputs(const std::vector<std::vector<int64_t>>& shapes) const {
  const ClipShape& clip = plan_.shape.clip;
  const int64_t batch = shapes.empty() || shapes[0].empty() ? 0 : shapes[0][0];
  std::vector<std::vector<int64_t>> wanted{
      {batch, clip.frames, clip.people, clip.joints, clip.channels}};
  if (clip.objects) wanted.push_back({batch, clip.frames, clip.objects, clip.channels});
  if (shapes == wanted) return;
  fail(ErrorKind::kBadInput, "poses must be [batch, ", clip.frames, ", ", clip.people, ", ",
       clip.joints, ", ", clip.channels, "], with ", clip.objects, " objects in the same batch");
}

const cuda::CudaEngine& PluginModel::prepare() {
  int device;
  MPGCN_CHECK(cudaGetDevice(&device));
  const std::lock_guard<std::mutex> lock(mutex_);
  return engines_.try_emplace(device, plan_, device).first->second;
}

void PluginModel::enqueue(size_t clips, const void* const* inputs, void* logits, void* workspace,
                          cudaStream_t stream) {
  const void* const objects = plan_.shape.clip.objects ? inputs[1] : nullptr;
  prepare().launch({clips, static_cast<const float*>(inputs[0]), static_cast<const float*>(objects),
                    static_cast<float*>(logits), nullptr},
                   workspace, stream);
}

}  // namespace mpgcn::trt
