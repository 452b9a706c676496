// Runs a plan with no Python, for qemu and the sanitizers.
//   run_plan MODE PLAN POSES OBJECTS OUTPUT
// MODE is fp32 or bf16 for the CPU, cuda, or cuda-streams. The arrays are raw float32, and the
// output is the logits and then the features.
#include <fstream>
#include <iostream>

#include "core/error.h"
#include "cpu/cpu_engine.h"
#ifdef MPGCN_CUDA_BUILD
#include "cuda/cuda_engine.h"
#endif

using namespace mpgcn;

namespace {

template <class T>
std::vector<T> read_file(const char* path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  std::vector<T> content(size_t(file.tellg()) / sizeof(T));
  file.seekg(0).read(reinterpret_cast<char*>(content.data()), content.size() * sizeof(T));
  return content;
}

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
#endif

void run(const std::string& mode, const Plan& plan, const Batch& batch) {
#ifdef MPGCN_CUDA_BUILD
  if (mode == "cuda") return cuda::CudaEngine(plan, 0).run(batch);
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
  run(arguments[1], plan,
      {clips, poses.data(), objects.data(), output.data(), output.data() + logits});
  std::ofstream(arguments[5], std::ios::binary)
      .write(reinterpret_cast<const char*>(output.data()), output.size() * sizeof(float));
} catch (const Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
