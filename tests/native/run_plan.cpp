// Runs a plan with no Python, for qemu and the sanitizers.
//   run_plan MODE PLAN POSES OBJECTS OUTPUT
// MODE is fp32 or bf16 for the CPU, cuda, cuda-streams, cuda-contexts or plugin. The arrays are raw
// float32, and the output is the logits and then the features.
#include <fstream>
#include <iostream>
#include <thread>

#include "core/error.h"
#include "cpu/cpu_engine.h"
#include "read_file.h"
#ifdef MPGCN_CUDA_BUILD
#include "emulator.h"
#include "trt/plugin_model.h"
#endif

using namespace mpgcn;

namespace {

#ifdef MPGCN_CUDA_BUILD
// From device memory on the second device. Each clip has a stream of its own, and the streams are
// waited for last to first, so the engine has to order them itself.
void run_on_streams(const Plan& plan, const Batch& host) {
  const cuda::CudaEngine engine(plan, 1);
  int current;
  MPGCN_CHECK(cudaGetDevice(&current));
  if (current != 0) fail(ErrorKind::kDevice, "the engine changed the current device");
  const cuda::OnDevice second(1);
  const NetworkShape& shape = plan.shape;
  cuda::Constants inputs;
  const size_t logits = host.clips * shape.classes, features = host.clips * shape.feature_values();
  const cuda::Memory output = cuda::allocate((features + logits) * sizeof(float));
  float* const out = reinterpret_cast<float*>(output.get());
  const Batch batch{
      host.clips, inputs.upload(Span<float>{host.poses, host.clips * shape.clip.pose_values()}),
      inputs.upload(Span<float>{host.objects, host.clips * shape.clip.object_values()}),
      out + features, out};
  const cuda::Memory workspace = cuda::allocate(engine.workspace_bytes(1));
  std::vector<cuda::Stream> streams;
  engine.for_each_chunk(batch, 1, [&](const Batch& clip) {
    cudaStream_t stream = streams.emplace_back(cuda::make_stream()).get();
    streams.size() == 1 ? engine.launch(clip, workspace.get(), stream)
                        : engine.enqueue(clip, stream);
  });
  for (size_t clip = host.clips; clip-- > 0;)
    MPGCN_CHECK(cudaStreamSynchronize(streams[clip].get()));
  cuda::copy(host.logits, batch.logits, logits, streams[0].get());
  cuda::copy(host.features, batch.features, features, streams[0].get());
  MPGCN_CHECK(cudaStreamSynchronize(streams[0].get()));
}

// On the second device, from threads with no context and with a host's own on either device.
void run_in_contexts(const Plan& plan, const Batch& batch) {
  auto engine = std::make_unique<cuda::CudaEngine>(plan, 1);
  const emulator::Context on_first{0}, on_second{1};
  bool kept = !emulator::current_context;
  const auto in_thread = [&](const emulator::Context* context, const auto& work) {
    std::thread([&] {
      emulator::current_context = context;
      work();
      kept = kept && emulator::current_context == context;
    }).join();
  };
  for (const emulator::Context* context : {&on_first, &on_second, {}}) {
    in_thread(context, [&] { engine->run(batch); });
  }
  in_thread(nullptr, [&] { engine.reset(); });
  if (!kept) fail(ErrorKind::kDevice, "the engine changed a thread's context");
  if (emulator::has_context(0)) fail(ErrorKind::kDevice, "the engine made a context on GPU 0");
}

// The plugin's logic, in the order in which TensorRT calls it, with no TensorRT. It gives no
// features.
void run_as_plugin(const std::vector<char>& bytes, const ClipShape& clip, const Batch& host) {
  const trt::PluginModel built(bytes.data(), bytes.size());
  trt::PluginModel loaded(built.plan_bytes().data(), built.plan_bytes().size());
  const int64_t clips = host.clips;
  std::vector<std::vector<int64_t>> shapes{
      {clips, clip.frames, clip.people, clip.joints, clip.channels}};
  if (clip.objects) shapes.push_back({clips, clip.frames, clip.objects, clip.channels});
  loaded.require_inputs(shapes);
  const cuda::Memory workspace = cuda::allocate(loaded.workspace_bytes(host.clips + 1));
  const void* const inputs[] = {host.poses, host.objects};
  const cuda::Stream stream = cuda::make_stream();
  loaded.enqueue(host.clips, inputs, host.logits, workspace.get(), stream.get());
  MPGCN_CHECK(cudaStreamSynchronize(stream.get()));
  ++shapes.back()[1];
  try {
    loaded.require_inputs(shapes);
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}
#endif

void run(const std::string& mode, const std::vector<char>& bytes, const Batch& batch) {
  const Plan plan = parse_plan(bytes.data(), bytes.size());
#ifdef MPGCN_CUDA_BUILD
  if (mode == "plugin") return run_as_plugin(bytes, plan.shape.clip, batch);
  if (mode == "cuda") return cuda::CudaEngine(plan, 0).run(batch);
  if (mode == "cuda-contexts") return run_in_contexts(plan, batch);
  if (mode == "cuda-streams") return run_on_streams(plan, batch);
#endif
  const std::unique_ptr<Engine> engine = cpu::make_engine(plan, parse_precision(mode), 2);
  std::cout << engine->describe() << '\n';
  engine->run(batch);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 6) fail(ErrorKind::kBadInput, "usage: run_plan MODE PLAN POSES OBJECTS OUTPUT");
  const std::vector<char> bytes = read_file<char>(arguments[2]);
  const Plan plan = parse_plan(bytes.data(), bytes.size());
  const std::vector<float> poses = read_file<float>(arguments[3]),
                           objects = read_file<float>(arguments[4]);
  const size_t clips = poses.size() / plan.shape.clip.pose_values();
  const size_t logits = clips * plan.shape.classes;
  std::vector<float> output(logits + clips * plan.shape.feature_values());
  run(arguments[1], bytes,
      {clips, poses.data(), objects.data(), output.data(), output.data() + logits});
  std::ofstream(arguments[5], std::ios::binary)
      .write(reinterpret_cast<const char*>(output.data()), output.size() * sizeof(float));
} catch (const Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
