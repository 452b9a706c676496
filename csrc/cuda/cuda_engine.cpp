#include "cuda/cuda_engine.h"

namespace mpgcn::cuda {
namespace {

// fp16 rounding alone moves logits by about a thousandth.
constexpr double kProbeTolerance = 2e-2;

struct Tracer final : LaunchVisitor {
  cudaStream_t stream;
  int repeats;
  bool keep_outputs;
  const Event start = make_event(cudaEventDefault), stop = make_event(cudaEventDefault);
  std::vector<TracedLaunch> launches;

  // No kernel overwrites its own input, so repeating one changes nothing.
  void visit(const Launch& launch, const Output& output) override {
    TracedLaunch traced{launch.name,
                        launch.grid.x * launch.grid.y * launch.grid.z,
                        launch.threads,
                        launch.shared_bytes,
                        0,
                        std::vector<char>(keep_outputs ? output.bytes : 0)};
    MPGCN_CHECK(cudaEventRecord(start.get(), stream));
    for (int repeat = 0; repeat < repeats; ++repeat) launch.alone().run(stream);
    MPGCN_CHECK(cudaEventRecord(stop.get(), stream));
    copy(traced.output.data(), static_cast<const char*>(output.data), traced.output.size(), stream);
    MPGCN_CHECK(cudaStreamSynchronize(stream));
    MPGCN_CHECK(cudaEventElapsedTime(&traced.milliseconds, start.get(), stop.get()));
    traced.milliseconds /= repeats;
    launches.push_back(std::move(traced));
  }
};

}  // namespace

std::string describe_device(int device) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    fail(ErrorKind::kDevice, "no NVIDIA GPU with a working driver was found (",
         cudaGetErrorString(status), ")");
  }
  if (device < 0 || device >= count) {
    fail(ErrorKind::kDevice, "there is no GPU ", device, "; CUDA sees ", count);
  }
  cudaDeviceProp properties;
  MPGCN_CHECK(cudaGetDeviceProperties(&properties, device));
  if (properties.major < 8) {
    fail(ErrorKind::kDevice, properties.name, " is sm_", properties.major, properties.minor,
         ", and the kernels need sm_80 (Ampere) or later");
  }
  return properties.name;
}

CudaEngine::CudaEngine(const Plan& plan, int device)
    : Engine(plan), device(device), name_(describe_device(device)) {
  const OnDevice current(device);
  state_ = std::make_unique<State>(plan);
  try {
    check_probe(plan.probe);
  } catch (...) {
    state_.reset();  // while the device is current
    throw;
  }
}

// Releasing things from a thread with no context would make one on GPU 0.
CudaEngine::~CudaEngine() {
  try {
    const OnDevice current(device);
    state_.reset();
  } catch (const Error&) {  // the runtime is gone or broken, which each release then reports
  }
}

void CudaEngine::check_probe(const Probe& probe) const {
  if (probe.logits.size == 0) fail(ErrorKind::kBadPlan, "the plan has no probe; export it again");
  std::vector<float> logits(shape.classes);
  compute({1, probe.poses.data, probe.objects.data, logits.data(), nullptr});
  double error = 0, size = 0;
  for (int label = 0; label < shape.classes; ++label) {
    error += std::pow(logits[label] - probe.logits[label], 2);
    size += std::pow(probe.logits[label], 2);
  }
  // Logits that happen to be near zero are held to an absolute bound.
  const double relative = std::sqrt(error / larger(size, 1.));
  if (!(relative <= kProbeTolerance)) {
    fail(ErrorKind::kDevice, "the CUDA engine failed its probe on ", name_, " (relative error ",
         relative,
         "), so it will not serve; use the CPU, and report the output of tools/gpu_check.py");
  }
}

template <class Use>
void CudaEngine::with_context(const Use& use) const {
  const OnDevice current(device);
  state_->contexts.with([&] { return std::make_unique<Context>(state_->network); }, use);
}

void CudaEngine::compute(const Batch& batch) const {
  with_context([&](Context& context) {
    for_each_chunk(batch, max_clips(),
                   [&](const Batch& chunk) { context.enqueue(chunk, context.own_stream()); });
    MPGCN_CHECK(cudaStreamSynchronize(context.own_stream()));
  });
}

void CudaEngine::enqueue(const Batch& batch, cudaStream_t stream) const {
  with_context([&](Context& context) {
    for_each_chunk(batch, max_clips(), [&](const Batch& chunk) { context.enqueue(chunk, stream); });
  });
}

size_t CudaEngine::workspace_bytes(size_t clips) const {
  return state_->network.workspace_bytes(smaller(clips, max_clips()));
}

void CudaEngine::launch(const Batch& batch, void* workspace, cudaStream_t stream) const {
  const OnDevice current(device);
  for_each_chunk(batch, max_clips(),
                 [&](const Batch& chunk) { state_->network.launch(chunk, workspace, stream); });
}

std::vector<TracedLaunch> CudaEngine::trace(const Batch& batch, int repeats,
                                            bool keep_outputs) const {
  std::vector<TracedLaunch> launches;
  with_context([&](Context& context) {
    Tracer tracer;
    tracer.stream = context.own_stream();
    tracer.repeats = repeats;
    tracer.keep_outputs = keep_outputs;
    const Batch staged = context.stage(batch, tracer.stream);
    state_->network.for_each_launch(staged, context.workspace(), tracer);
    launches = std::move(tracer.launches);
  });
  return launches;
}

}  // namespace mpgcn::cuda
