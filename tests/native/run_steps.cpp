// Runs a continuous plan with no Python, in chunks of several lengths, for qemu and the sanitizers.
//   run_steps MODE PLAN SLOTS POSES OBJECTS FACTS OUTPUT
// MODE is fp32 for the CPU, or cuda for the emulator's second device. The arrays are raw, and the
// output is the logits and then the people's.
#include <iostream>

#include "core/error.h"
#include "cpu/cpu_engine.h"
#include "read_file.h"
#ifdef MPGCN_CUDA_BUILD
#include "cuda/continuous/step_engine.h"
#endif

using namespace mpgcn;

namespace {

constexpr int kChunkSteps[] = {1, 9, 1, 1, 40};

std::unique_ptr<StepEngine> make_engine(const Plan& plan, const std::string& mode) {
#ifdef MPGCN_CUDA_BUILD
  if (mode == "cuda") return cuda::make_step_engine(plan, 1);
#endif
  return cpu::make_step_engine(plan, parse_precision(mode), 2);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 8) fail(ErrorKind::kBadInput, "the top of run_steps.cpp gives its arguments");
  const std::vector<char> bytes = read_file<char>(arguments[2]);
  const std::unique_ptr<StepEngine> engine =
      make_engine(parse_plan(bytes.data(), bytes.size()), arguments[1]);
  std::cout << engine->describe() << '\n';
  const NetworkShape& shape = engine->shape;
  const int slots = std::stoi(arguments[3]), stride = engine->stride;
  const std::vector<float> poses = read_file<float>(arguments[4]);
  const std::vector<float> objects = read_file<float>(arguments[5]);
  const std::vector<int32_t> facts = read_file<int32_t>(arguments[6]);
  const int steps = int(poses.size()) / (stride * slots * shape.clip.joints * shape.clip.channels);
  std::vector<float> logits(steps * shape.classes), of_people(steps * slots * shape.person_classes);

  const std::unique_ptr<Past> past = engine->make_past();
  for (int step = 0, turn = 0; step < steps; ++turn) {
    const int length = smaller(kChunkSteps[turn % std::size(kChunkSteps)], steps - step);
    const auto rest = [&](auto& values) { return values.data() + values.size() / steps * step; };
    const Chunk chunk{past.get(),    length * stride, slots,        rest(poses),
                      rest(objects), rest(facts),     rest(logits), rest(of_people)};
    engine->run({&chunk, 1});
    step += length;
  }
  logits.insert(logits.end(), of_people.begin(), of_people.end());
  std::ofstream(arguments[7], std::ios::binary)
      .write(reinterpret_cast<const char*>(logits.data()), logits.size() * sizeof(float));
} catch (const Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
