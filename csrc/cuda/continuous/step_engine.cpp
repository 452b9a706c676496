// A continuous model on a GPU. A call is one upload, the launches, one download and one wait.
#include "cuda/continuous/step_engine.h"

#include "continuous/trial.h"
#include "cpu/cpu_engine.h"
#include "cuda/continuous/step_network.h"
#include "cuda/cuda_engine.h"

namespace mpgcn::cuda::steps {
namespace {

constexpr int kMostRows = 1 << 15, kMostScenes = 1 << 11;
constexpr int kAlwaysAway = 1 << 20;  // more steps than any ring has
constexpr size_t kAlignment = 16;
constexpr double kTrialTolerance = 2e-2;  // fp16 rounding alone moves logits by about a thousandth

using Pinned = Owned<char*, cudaFreeHost>;

Pinned allocate_pinned(size_t bytes) {
  void* memory;
  MPGCN_CHECK(cudaMallocHost(&memory, bytes));
  return Pinned(static_cast<char*>(memory));
}

// It only ever grows, and then loses what it held.
template <class Held, Held (*Allocate)(size_t)>
class Buffer {
 public:
  char* hold(size_t bytes) {
    if (bytes > bytes_) {
      held_.reset();
      held_ = Allocate(bytes_ = bytes + bytes / 2);
    }
    return held_.get();
  }

 private:
  Held held_;
  size_t bytes_ = 0;
};

struct CallContext {
  Buffer<Pinned, allocate_pinned> on_host;
  Buffer<Memory, allocate> on_device, workspace;
  const Stream stream = make_stream();
};

// Where a call's arrays lie, in bytes, on the host and on the device alike. The inputs come first.
struct Places {
  size_t end = 0;
  size_t person_visits, scene_visits, member_starts, members, terms, logits, person_logits;

  Places(const Work& work, const NetworkShape& shape, size_t terms_each) {
    const size_t people = work.people.entries.size, scenes = work.scenes.entries.size;
    person_visits = add<Visit>(people);
    scene_visits = add<Visit>(scenes);
    member_starts = add<int32_t>(work.member_starts.size);
    members = add<int32_t>(work.members.size);
    terms = add<float>(people * terms_each);
    logits = add<float>(scenes * shape.classes);
    person_logits = add<float>(people * shape.person_classes);
  }

  template <class T>
  size_t add(size_t count) {
    const size_t start = end;
    end += round_up(count * sizeof(T), kAlignment);
    return start;
  }
};

template <class T>
T* array_at(char* base, size_t place) {
  return reinterpret_cast<T*>(base + place);
}

void list_visits(const Tracks& tracks, Visit* visits) {
  for (int track = 0; track < tracks.count(); ++track) {
    const int first = tracks.starts[track], last = tracks.starts[track + 1] - 1;
    for (int index = first; index <= last; ++index) {
      const Entry& entry = tracks.entries[index];
      const int skipped = entry.skipped == entry.step ? kAlwaysAway : entry.skipped;
      visits[index] = {static_cast<Half*>(entry.memory),
                       uint32_t(entry.step),
                       skipped,
                       first,
                       last,
                       entry.scene_row};
    }
  }
}

// Keeps the memory of tracks that have ended, since cudaFree would stall every camera.
class TrackPool {
 public:
  TrackMemory take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(2 * (all_.size() + 1));  // so that giving one back cannot throw
      idle_.push_back(all_.emplace_back(allocate(bytes)).get());
    }
    void* const memory = idle_.back();
    idle_.pop_back();
    return {memory, [this](void* ended) {
              const std::lock_guard lock(mutex_);
              idle_.push_back(ended);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<Memory> all_;
  std::vector<void*> idle_;
};

class CudaStepEngine final : public StepEngine {
 public:
  CudaStepEngine(const Plan& plan, const CausalNetwork& network, int device)
      : StepEngine(plan, network, kMostRows, kMostScenes),
        device_(device),
        terms_each_(size_t(shape.clip.joints) * network.term_width),
        name_(describe_device(device)) {
    const OnDevice current(device);
    state_ = std::make_unique<State>(network, shape.clip.joints);
  }

  ~CudaStepEngine() override {
    try {
      const OnDevice current(device_);
      state_.reset();
    } catch (const Error&) {  // the runtime is gone or broken, which each release then reports
    }
  }

  std::string describe() const override { return name_; }

 private:
  struct State {
    State(const CausalNetwork& fused, int joints) : network(fused, joints) {}
    const StepNetwork network;
    TrackPool people, scenes;
    ContextPool<CallContext> contexts;
  };

  // The kernels read nothing of it that they have not written, so it is as good as zeroed.
  TrackMemory make_memory(bool of_scene) const override {
    const OnDevice current(device_);
    return (of_scene ? state_->scenes : state_->people).take(state_->network.track_bytes(of_scene));
  }

  void compute(const Work& work) const override {
    const OnDevice current(device_);
    state_->contexts.with([] { return std::make_unique<CallContext>(); },
                          [&](CallContext& context) { compute_in(context, work); });
  }

  void compute_in(CallContext& context, const Work& work) const {
    const int people = int(work.people.entries.size), scenes = int(work.scenes.entries.size);
    const Places at(work, shape, terms_each_);
    char *const host = context.on_host.hold(at.end), *const device = context.on_device.hold(at.end);
    void* const workspace = context.workspace.hold(state_->network.workspace_bytes(people, scenes));
    list_visits(work.people, array_at<Visit>(host, at.person_visits));
    list_visits(work.scenes, array_at<Visit>(host, at.scene_visits));
    std::copy_n(work.member_starts.data, scenes + 1, array_at<int32_t>(host, at.member_starts));
    std::copy_n(work.members.data, people, array_at<int32_t>(host, at.members));
    std::copy_n(work.terms, people * terms_each_, array_at<float>(host, at.terms));

    const cudaStream_t stream = context.stream.get();
    copy(device, host, at.logits, stream);
    state_->network.launch(
        {people, scenes, scenes == work.scenes.count(), array_at<Visit>(device, at.person_visits),
         array_at<Visit>(device, at.scene_visits), array_at<int32_t>(device, at.member_starts),
         array_at<int32_t>(device, at.members), array_at<float>(device, at.terms),
         array_at<float>(device, at.logits), array_at<float>(device, at.person_logits)},
        workspace, stream);
    copy(host + at.logits, device + at.logits, at.end - at.logits, stream);
    MPGCN_CHECK(cudaStreamSynchronize(stream));

    std::copy_n(array_at<float>(host, at.logits), size_t(scenes) * shape.classes, work.logits);
    std::copy_n(array_at<float>(host, at.person_logits), size_t(people) * shape.person_classes,
                work.person_logits);
  }

  const int device_;
  const size_t terms_each_;  // person
  const std::string name_;
  std::unique_ptr<State> state_;
};

// Not a number if the engine overflows.
double trial_error(const Plan& plan, const StepEngine& engine) {
  const TrialScores wanted = run_trial(plan, *cpu::make_step_engine(plan, Precision::kFp32, 1));
  try {
    return relative_error(run_trial(plan, engine), wanted);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::kNonFinite) throw;
    return NAN;
  }
}

}  // namespace
}  // namespace mpgcn::cuda::steps

namespace mpgcn::cuda {

std::unique_ptr<StepEngine> make_step_engine(const Plan& plan, int device) {
  auto engine = std::make_unique<steps::CudaStepEngine>(
      plan, fuse_continuous(plan, Precision::kFp16), device);
  if (const double error = steps::trial_error(plan, *engine); !(error <= steps::kTrialTolerance)) {
    fail(ErrorKind::kDevice, "the CUDA engine failed its probe on ", engine->describe(),
         " (relative error ", error,
         "), so it will not serve; use the CPU, and report the output of tools/gpu_check.py");
  }
  return engine;
}

}  // namespace mpgcn::cuda
