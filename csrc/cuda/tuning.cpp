// Choosing each layer's tiles for this GPU and batch.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "cuda/network.h"

namespace mpgcn::cuda {
namespace {

constexpr int kTimedRuns = 3;
constexpr int kTileOverhead = 2;  // a guess at a tile's fixed work, in matrices

size_t power_of_two_from(size_t clips) {
  size_t power = 1;
  while (power < clips) power *= 2;
  return power;
}

// No branch in the block kernel depends on a value, so whatever is in the workspace will do.
struct BlockTimer final : LaunchVisitor {
  cudaStream_t stream;
  std::vector<bool> wanted;  // for each layer
  std::vector<float> milliseconds;
  const Event start = make_event(cudaEventDefault), stop = make_event(cudaEventDefault);

  void visit(const Launch& given, const Output&) override {
    if (std::strcmp(given.name, "block") != 0) return;
    const Launch launch = given.alone();
    float& least = milliseconds.emplace_back(INFINITY);
    for (int run = 0; run < kTimedRuns && wanted[milliseconds.size() - 1]; ++run) {
      float taken;
      launch.run(stream);  // so that the timed one is queued already when its turn comes
      MPGCN_CHECK(cudaEventRecord(start.get(), stream));
      launch.run(stream);
      MPGCN_CHECK(cudaEventRecord(stop.get(), stream));
      MPGCN_CHECK(cudaEventSynchronize(stop.get()));
      MPGCN_CHECK(cudaEventElapsedTime(&taken, start.get(), stop.get()));
      least = smaller(least, taken);
    }
  }
};

}  // namespace

void Network::recall_tilings() {
  const char* const setting = std::getenv("MPGCN_CUDA_TUNE");
  if (setting && std::strcmp(setting, "0") == 0) return;
  cudaDeviceProp gpu;
  MPGCN_CHECK(cudaGetDeviceProperties(&gpu, current_device()));
  std::ostringstream subject;
  subject << gpu.name << ' ' << multiprocessors_ << ' ' << CUDART_VERSION << ' ' << shape.graphs;
  std::vector<size_t> options;
  for (const Layer& layer : layers_) {
    const BlockShape& block = layer.block.layout.shape;
    subject << ';' << layer.branches << ' ' << block.in_width << ' ' << block.width << ' '
            << block.stride << ' ' << block.frames;
    for (const DeviceTiling& tiling : layer.tilings) {
      subject << ',' << tiling.grid.matrices << ' ' << tiling.grid.count << ' '
              << tiling.grid.shared_bytes;
    }
    options.push_back(layer.tilings.size());
  }
  tuned_ = memory_.emplace(subject.str()).recall(options);
}

// Untimed, each layer takes the tiles that leave the least work to the busiest multiprocessor. That
// is the fullest for a large batch, and those that spread over one wave for a small one.
Choices Network::choose_tilings(size_t clips) const {
  const std::lock_guard<std::mutex> lock(tuned_mutex_);
  if (const auto found = tuned_.find(power_of_two_from(clips)); found != tuned_.end()) {
    return found->second;
  }
  Choices choices;
  for (const Layer& layer : layers_) {
    const auto work = [&](const DeviceTiling& tiling) {
      const size_t tiles = clips * shape.graphs * layer.branches * tiling.grid.count;
      return ceil_div<size_t>(tiles, multiprocessors_) * (tiling.grid.matrices + kTileOverhead);
    };
    const auto least = std::min_element(layer.tilings.begin(), layer.tilings.end(),
                                        [&](auto& a, auto& b) { return work(a) < work(b); });
    choices.push_back(least - layer.tilings.begin());
  }
  return choices;
}

bool Network::wants_tuning(size_t clips) const {
  const std::lock_guard<std::mutex> lock(tuned_mutex_);
  return memory_ && !tuned_.count(power_of_two_from(clips));
}

void Network::tune(size_t clips, void* workspace, cudaStream_t stream) const {
  Choices best = choose_tilings(clips), tried(layers_.size());
  std::vector<float> least(layers_.size(), INFINITY);
  size_t options = 0;
  for (const Layer& layer : layers_) options = larger(options, layer.tilings.size());
  for (size_t option = 0; option < options; ++option) {
    BlockTimer timer;
    timer.stream = stream;
    for (size_t index = 0; index < layers_.size(); ++index) {
      const size_t own = layers_[index].tilings.size();
      tried[index] = smaller(option, own - 1);
      timer.wanted.push_back(own > 1 && option < own);
    }
    visit_launches({clips, nullptr, nullptr, nullptr, nullptr}, workspace, tried, timer);
    for (size_t index = 0; index < layers_.size(); ++index) {
      if (timer.milliseconds[index] < least[index]) {
        least[index] = timer.milliseconds[index];
        best[index] = option;
      }
    }
  }
  memory_->remember(power_of_two_from(clips), best);
  const std::lock_guard<std::mutex> lock(tuned_mutex_);
  tuned_[power_of_two_from(clips)] = best;
}

}  // namespace mpgcn::cuda
