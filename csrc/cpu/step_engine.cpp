// A continuous model on the CPU. Threads share out the tracks, and meet only where people do.
#include <cstdlib>

#include "cpu/cpu_engine.h"
#include "cpu/instruction_sets.h"
#include "cpu/packing.h"
#include "cpu/per_process.h"
#include "cpu/thread_pool.h"

namespace mpgcn::cpu {
namespace {

constexpr int kMostRows = 4096, kMostScenes = 192;
constexpr int kCausalPassRows = 108;        // six people of 17 or 18 joints fill whole tiles
constexpr int kLeastTaskRows = 32;          // with fewer, waking a thread takes longer than they do
constexpr size_t kStride = kMaxWidth + 16;  // of a pass's own rows; not a multiple of the page

struct PackedBranch {
  int first_channel, width;  // of its terms
  std::vector<PackedCausal> blocks;
};

struct PackedMeeting {
  PackedLinear squeeze, frame_gate, message;
  std::optional<PackedLinear> person_gate;
};

struct ThreadScratch {
  Scratch kernel;
  Rows<float> first, second;
};

struct Context {
  Storage storage;
  std::vector<ThreadScratch> threads;
  Rows<float> people;           // by entry and joint: the latest main block's output
  Rows<float> means;            // of that, by entry
  Rows<float> gates, messages;  // by scene row
};

struct ProcessState {
  explicit ProcessState(int threads) : pool(threads) {}
  ThreadPool pool;
  ContextPool<Context> contexts;
};

Rows<const float> reading(Rows<float> rows, size_t first = 0) { return {rows[first], rows.stride}; }

void classify(const Linear& head, const float* features, float* logits) {
  std::copy(head.bias.begin(), head.bias.end(), logits);
  for (int c = 0; c < head.rows; ++c) {
    const float feature = features[c], *const weights = &head.weight[size_t(c) * head.columns];
    for (int label = 0; label < head.columns; ++label) logits[label] += feature * weights[label];
  }
}

class CpuStepEngine final : public StepEngine {
 public:
  CpuStepEngine(const Plan& plan, const CausalNetwork& network, Precision precision, int threads)
      : StepEngine(plan, network, kMostRows, kMostScenes),
        kernels_(choose_kernels(precision)),
        threads_(threads),
        joints_(shape.clip.joints),
        term_width_(network.term_width),
        classifier_(keep(network.classifier)),
        person_classifier_(keep(network.person_classifier)) {
    for (const CausalBranch& branch : network.branches) {
      branches_.push_back({branch.first_channel, int(branch.input.norm.scale.size),
                           pack(branch.blocks, person_floats_)});
    }
    main_ = pack(network.main, person_floats_);
    scene_ = pack(network.scene, scene_floats_);
    const auto packed = [&](const Linear& linear) {
      return pack_linear(linear, kernels_, storage_);
    };
    for (const Meeting& meeting : network.meetings) {
      meetings_.push_back(
          {packed(meeting.squeeze), packed(meeting.frame_gate), packed(meeting.message), {}});
      if (meeting.person_gate.rows) meetings_.back().person_gate = packed(meeting.person_gate);
    }
  }

  std::string describe() const override {
    return describe_threads(kernels_.instruction_set, threads_);
  }

 private:
  Linear keep(const Linear& linear) {
    return {linear.rows, linear.columns, storage_.keep(linear.weight), storage_.keep(linear.bias)};
  }

  std::vector<PackedCausal> pack(const std::vector<CausalBlock>& blocks, size_t& memory_floats) {
    std::vector<PackedCausal> packed;
    for (const CausalBlock& block : blocks) {
      packed.push_back(pack_causal(block, memory_floats, kernels_, storage_));
    }
    return packed;
  }

  TrackMemory make_memory(bool of_scene) const override {
    void* const memory = std::calloc(of_scene ? scene_floats_ : person_floats_, sizeof(float));
    if (!memory) throw std::bad_alloc();
    return {memory, [](void* held) { std::free(held); }};
  }

  std::unique_ptr<Context> make_context() const {
    auto context = std::make_unique<Context>();
    const auto floats = [&](size_t count) { return context->storage.make<float>(count); };
    const size_t pass = round_up(larger(kCausalPassRows, joints_), kRowStep) + 1,
                 all = pass * kStride;
    for (int thread = 0; thread < threads_; ++thread) {
      const Scratch kernel{floats(kMaxPartitions * all),
                           floats(all),
                           floats(all),
                           floats(all),
                           floats(all),
                           floats(all)};
      context->threads.push_back({kernel, {floats(all), kStride}, {floats(all), kStride}});
    }
    size_t width = 0;
    for (const PackedCausal& block : main_) width = larger<size_t>(width, block.width);
    const auto rows = [&](size_t count) { return Rows<float>{floats(count * width), width}; };
    context->people = rows(size_t(capacity.people) * joints_);
    context->means = rows(capacity.people);
    context->gates = rows(capacity.scenes + kRowStep);
    context->messages = rows(capacity.scenes + kRowStep);
    return context;
  }

  void compute(const Work& work) const override {
    ProcessState& state = state_.get(threads_);
    const auto run_all = [&](Context& context) {
      for (size_t block = 0; block < main_.size(); ++block) {
        if (block > 0) make_messages(work, block - 1, context, state.pool);
        share_out(work.people, joints_, context, state.pool,
                  [&](int first, Span<Entry> entries, const ThreadScratch& own) {
                    run_people(work, block, first, entries, context, own);
                  });
      }
      share_out(work.scenes, 1, context, state.pool,
                [&](int first, Span<Entry> entries, const ThreadScratch& own) {
                  run_scenes(work, first, entries, context, own);
                });
    };
    state.contexts.with([&] { return make_context(); }, run_all);
  }

  // Calls run(first entry, entries, scratch) for each pass. A track's passes run in order.
  template <class Run>
  void share_out(const Tracks& tracks, int nodes, Context& context, ThreadPool& pool,
                 const Run& run) const {
    const int entries = int(tracks.entries.size), in_a_pass = larger(1, kCausalPassRows / nodes);
    const int worthwhile =
        larger(entries / (2 * in_a_pass), smaller(threads_, entries * nodes / kLeastTaskRows + 1));
    const int tasks = std::min({tracks.count(), 3 * threads_, worthwhile});
    const auto start_of = [&](int task) {
      return *std::lower_bound(tracks.starts.begin(), tracks.starts.end(), entries * task / tasks);
    };
    pool.run(tasks, [&](int task, int worker) {
      for (int first = start_of(task), end = start_of(task + 1); first < end; first += in_a_pass) {
        const size_t count = smaller(in_a_pass, end - first);
        run(first, Span<Entry>{&tracks.entries[first], count}, context.threads[worker]);
      }
    });
  }

  void run_branches(const Work& work, int first, Span<Entry> entries,
                    const ThreadScratch& own) const {
    const float* const terms = work.terms + size_t(first) * joints_ * term_width_;
    Rows<float> joined = own.second;
    for (const PackedBranch& branch : branches_) {
      Rows<const float> x{terms + branch.first_channel, size_t(term_width_)};
      if (branch.blocks.empty()) {
        for (size_t row = 0; row < entries.size * joints_; ++row) {
          std::copy_n(x[row], branch.width, joined[row]);
        }
      }
      for (const PackedCausal& block : branch.blocks) {
        const Rows<float> out = &block == &branch.blocks.back() ? joined : own.first;
        kernels_.causal.block(block, entries, x, out, own.kernel);
        x = reading(out);
      }
      joined.values += branch.blocks.empty() ? branch.width : branch.blocks.back().width;
    }
  }

  void meet(size_t index, int first, Span<Entry> entries, const Context& context,
            const ThreadScratch& own) const {
    const int width = main_[index].width;
    const std::optional<PackedLinear>& person_gate = meetings_[index].person_gate;
    if (person_gate) {
      kernels_.causal.linear(*person_gate, int(entries.size), width, reading(context.means, first),
                             own.first, own.kernel);
    }
    for (size_t at = 0; at < entries.size; ++at) {
      const int row = entries[at].scene_row;
      kernels_.causal.meet({context.people[(first + at) * joints_], context.people.stride}, joints_,
                           width, context.gates[row], person_gate ? own.first[at] : nullptr,
                           context.messages[row]);
    }
  }

  void run_people(const Work& work, size_t index, int first, Span<Entry> entries,
                  const Context& context, const ThreadScratch& own) const {
    const PackedCausal& block = main_[index];
    const Rows<float> out{context.people[size_t(first) * joints_], context.people.stride};
    index == 0 ? run_branches(work, first, entries, own)
               : meet(index - 1, first, entries, context, own);
    kernels_.causal.block(block, entries, reading(index == 0 ? own.second : out), out, own.kernel);
    for (size_t at = 0; at < entries.size; ++at) {
      float* const mean = context.means[first + at];
      kernels_.causal.mean(reading(out, at * joints_), joints_, block.width, mean);
      if (index + 1 < main_.size() || !shape.person_classes) continue;
      classify(person_classifier_, mean, work.person_logits + (first + at) * shape.person_classes);
    }
  }

  // The maximum over each scene row's people. It keeps NaN, so that an overflow is reported.
  static void pool_people(const Work& work, int first, int rows, int width, const Context& context,
                          Rows<float> out) {
    for (int row = 0; row < rows; ++row) {
      float* const peak = out[row];
      std::fill_n(peak, width, 0.f);
      for (int at = work.member_starts[first + row]; at < work.member_starts[first + row + 1];
           ++at) {
        const float* const mean = context.means[work.members[at]];
        for (int c = 0; c < width; ++c) {
          peak[c] = mean[c] > peak[c] || mean[c] != mean[c] ? mean[c] : peak[c];
        }
      }
    }
  }

  void make_messages(const Work& work, size_t index, Context& context, ThreadPool& pool) const {
    constexpr int kRows = 2 * kRowStep;
    const PackedMeeting& meeting = meetings_[index];
    const int width = main_[index].width, all = int(work.scenes.entries.size);
    pool.run(ceil_div(all, kRows), [&](int task, int worker) {
      const ThreadScratch& own = context.threads[worker];
      const int first = task * kRows, rows = smaller(kRows, all - first);
      const auto product = [&](const PackedLinear& weights, Rows<float> in, Rows<float> out) {
        kernels_.causal.linear(weights, rows, width, reading(in), out, own.kernel);
      };
      pool_people(work, first, rows, width, context, own.first);
      product(meeting.squeeze, own.first, own.second);
      for (int row = 0; row < rows; ++row) {
        for (int c = 0; c < width; ++c) own.second[row][c] = larger(own.second[row][c], 0.f);
      }
      product(meeting.frame_gate, own.second, {context.gates[first], context.gates.stride});
      product(meeting.message, own.second, {context.messages[first], context.messages.stride});
    });
  }

  void run_scenes(const Work& work, int first, Span<Entry> entries, const Context& context,
                  const ThreadScratch& own) const {
    pool_people(work, first, int(entries.size), main_.back().width, context, own.first);
    for (const PackedCausal& block : scene_) {
      kernels_.causal.block(block, entries, reading(own.first), own.first, own.kernel);
    }
    for (size_t at = 0; at < entries.size; ++at) {
      classify(classifier_, own.first[at], work.logits + (first + at) * shape.classes);
    }
  }

  const KernelTable& kernels_;
  const int threads_, joints_, term_width_;
  Storage storage_;
  const Linear classifier_, person_classifier_;
  std::vector<PackedBranch> branches_;
  std::vector<PackedCausal> main_, scene_;
  std::vector<PackedMeeting> meetings_;
  size_t person_floats_ = 0, scene_floats_ = 0;
  mutable PerProcess<ProcessState> state_;
};

}  // namespace

std::unique_ptr<StepEngine> make_step_engine(const Plan& plan, Precision precision, int threads) {
  return std::make_unique<CpuStepEngine>(plan, fuse_continuous(plan, precision), precision,
                                         resolve_threads(threads));
}

}  // namespace mpgcn::cpu
