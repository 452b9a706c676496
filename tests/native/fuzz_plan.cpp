// Damages a plan in seeded ways, reseals it so that the damage gets past the checksum, and parses
// it. What the parser accepts is loaded and run. Built with the sanitizers, any crash is a finding.
//   fuzz_plan PLAN ROUNDS
#include <cstring>
#include <iostream>
#include <numeric>
#include <random>

#include "continuous/trial.h"
#include "core/error.h"
#include "cpu/cpu_engine.h"
#include "read_file.h"
#ifdef MPGCN_CUDA_BUILD
#include "cuda/continuous/step_engine.h"
#include "cuda/cuda_engine.h"
#endif

using namespace mpgcn;

namespace {

constexpr int kRunsBetweenCudaLoads = 50;

// A few frames with a gap in them, through all that a stream passes.
void run_stream(const Plan& plan) {
  const Continuous& model = *plan.continuous;
  const NetworkShape& shape = plan.shape;
  const std::unique_ptr<StepEngine> engine = cpu::make_step_engine(plan, Precision::kFp32, 1);
  run_trial(plan, *engine);
  Feed feed(model.feed, model.rate, {});
  std::vector<float> points(2 * shape.clip.points() * shape.clip.channels);
  std::iota(points.begin(), points.end(), 1.f);
  const int32_t tracks[] = {4, 7}, facts[2 * kMaxFacts] = {};
  for (int frame : {0, 1, 2, 30, 31}) {
    feed.push({2, points.data(), nullptr, tracks, points.data()}, facts, frame / model.rate);
  }
  feed.finish();
  const size_t steps = feed.steps();
  SlotFrames fed;
  feed.take(fed);
  std::vector<float> logits(steps * shape.classes);
  std::vector<float> of_people(steps * fed.slots * shape.person_classes);
  const std::unique_ptr<Past> past = engine->make_past();
  const Chunk chunk{past.get(),         fed.frames,       fed.slots,     fed.poses.data(),
                    fed.objects.data(), fed.facts.data(), logits.data(), of_people.data()};
  engine->run({&chunk, 1});
  EventFinder finder(model.feed, model.rules, shape.person_classes);
  finder.set_threshold(0);
  FoundEvents events;
  finder.add({fed.frames, fed.slots, fed.ids.data(), fed.numbers.data(), logits.data(),
              of_people.data(), feed.covered()},
             events);
  finder.finish(events);
}

void run(const Plan& plan, [[maybe_unused]] bool also_cuda) {
#ifdef MPGCN_CUDA_BUILD
  if (plan.continuous && also_cuda) cuda::make_step_engine(plan, 0);
#endif
  if (plan.continuous) return run_stream(plan);
  std::vector<float> logits(plan.shape.classes);
  const std::vector<float> poses(plan.shape.clip.pose_values(), 1),
      objects(plan.shape.clip.object_values(), 1);
  cpu::make_engine(plan, Precision::kFp32, 1)
      ->run({1, poses.data(), objects.data(), logits.data(), nullptr});
#ifdef MPGCN_CUDA_BUILD
  if (also_cuda) cuda::CudaEngine(plan, 0);  // which runs the probe
#endif
}

// Counts, indices and names steer the parser, and are few among the weights.
std::vector<size_t> steering_words(const std::vector<int32_t>& words) {
  std::vector<size_t> places;
  for (size_t at = 0; at < words.size(); ++at) {
    const bool small = words[at] > 0 ? words[at] < 1 << 16 : words[at] == 0 && at < 1000;
    const std::string_view letters(reinterpret_cast<const char*>(&words[at]), 4);
    const bool named = letters.find_first_not_of("abcdefghijklmnopqrstuvwxyz_.012") == letters.npos;
    if (small || named) places.push_back(at);
  }
  return places;
}

}  // namespace

int main(int, char** arguments) {
  const std::vector<int32_t> sound = read_file<int32_t>(arguments[1]);
  const std::vector<size_t> counts = steering_words(sound);
  std::mt19937 random(0);
  const auto below = [&](size_t bound) { return random() % bound; };
  const int32_t edges[] = {0,   1,   2,    3,     4,       8,  32,        64,
                           256, 512, 2048, 10000, 1 << 28, -1, INT32_MAX, INT32_MIN};
  int accepted = 0, refused = 0;
  for (int round = std::atoi(arguments[2]); round > 0; --round) {
    std::vector<int32_t> words = sound;
    for (int changes = 1 + below(3); changes > 0 && words.size() > 8; --changes) {
      const size_t at =
          (below(8) ? counts[below(counts.size())] : below(words.size())) % words.size();
      const size_t span = std::min<size_t>(below(300), words.size() - at);
      switch (below(9)) {
        case 0:
          words.erase(words.begin() + at, words.begin() + at + span);
          break;
        case 1:
          words.insert(words.begin() + at, span, words[at] + 0);
          break;
        case 2:
          words.resize(std::max<size_t>(at, 5));
          break;
        case 3:
          words[at] ^= 1u << below(32);
          break;
        case 4:  // which turns the name of one stage into its neighbour's
          words[at] ^= 1u << 8 * below(4);
          break;
        case 5:
        case 6:
          words[at] = edges[below(std::size(edges))];
          break;
        default:
          words[at] = int32_t(uint32_t(words[at]) + below(5) - 2);
      }
    }
    words.shrink_to_fit();  // so that reading past the end is caught
    try {
      seal_plan(words.data(), words.size() * 4);
      const Plan plan = parse_plan(words.data(), words.size() * 4 - (below(50) ? 0 : below(4)));
      run(plan, ++accepted % kRunsBetweenCudaLoads == 0);
    } catch (const Error&) {
      ++refused;
    }
  }
  std::cout << accepted << " accepted, " << refused << " refused\n";
}
