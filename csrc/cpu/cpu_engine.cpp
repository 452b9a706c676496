// Walks a plan's fused blocks over one graph at a time, so that its activations stay in the cache.
#include "cpu/cpu_engine.h"

#include <sched.h>

#include <chrono>

#include "core/context_pool.h"
#include "core/error.h"
#include "core/fusing.h"
#include "cpu/instruction_sets.h"
#include "cpu/packing.h"
#include "cpu/per_process.h"
#include "cpu/thread_pool.h"

namespace mpgcn::cpu {
namespace {

constexpr int kMostDefaultThreads = 16;
constexpr int kChunkGraphs = 256;
constexpr int kHeadTasks = 16;
// Up to this size of activation, a thread does better with a graph to itself and no barriers.
constexpr size_t kSmallActivationBytes = 4 << 20;

struct Branch {
  StreamNorm norm;
  std::vector<PackedBlock> blocks;
};

// The most that any block needs, in values.
struct Extents {
  size_t activation = 0, branch_activation = 0, frame_sums = 0;
  size_t gathered = 0, tile = 0;
  int width = 0;
};

// The activations of one graph.
struct Arena {
  Activation branch[2], main[2];
  float *frame_sums, *node_sums, *head_sums;
};

struct Context {
  Storage storage;
  std::vector<Scratch> scratch;  // one a thread
  std::vector<Arena> arenas;     // one a thread if graphs are small, else one
  float* pooled;                 // [kChunkGraphs, feature width]
};

struct ProcessState {
  explicit ProcessState(int threads) : pool(threads) {}
  ThreadPool pool;
  ContextPool<Context> contexts;
};

class CpuEngine final : public Engine {
 public:
  CpuEngine(const Plan& plan, Precision precision, int threads)
      : Engine(plan), kernels_(choose_kernels(precision)), threads_(threads) {
    const FusedNetwork network = fuse_stages(plan, precision);
    const Groups& groups = network.groups;
    groups_ = {groups.nodes, groups.count, storage_.keep(groups.of_node),
               storage_.keep(groups.starts), storage_.keep(groups.members)};
    parents_ = storage_.keep(plan.parents);
    classifier_ = {network.classifier.rows, network.classifier.columns,
                   storage_.keep(network.classifier.weight),
                   storage_.keep(network.classifier.bias)};
    for (const FusedBranch& branch : network.branches) {
      branches_.push_back({branch.norm, pack(branch.blocks)});
    }
    extents_.branch_activation = extents_.activation;
    main_ = pack(network.main);
    small_graphs_ = extents_.activation * kernels_.value_bytes <= kSmallActivationBytes;
  }

  std::string describe() const override {
    return describe_threads(kernels_.instruction_set, threads_);
  }

 private:
  std::vector<PackedBlock> pack(const std::vector<FusedBlock>& blocks) {
    std::vector<PackedBlock> packed;
    for (const FusedBlock& fused : blocks) {
      const PackedBlock block = pack_block(fused, shape.nodes, threads_, kernels_, storage_);
      const BlockShape& s = block.shape;
      const auto grow = [](size_t& extent, size_t size) { extent = std::max(extent, size); };
      const size_t out_track = size_t(s.out_frames()) * s.width;
      grow(extents_.activation, shape.nodes * std::max(out_track, size_t(s.frames) * s.in_width));
      grow(extents_.frame_sums, block.tasks() * out_track);
      grow(extents_.gathered, std::max(s.partitions * s.in_width, 2 * s.width) + 2 * kWidthStep);
      grow(extents_.tile, size_t(block.tiles[0].count * s.frames + 2 * kRowStep) * s.width);
      extents_.width = std::max({extents_.width, s.in_width, s.width});
      packed.push_back(block);
    }
    return packed;
  }

  std::unique_ptr<Context> make_context() const {
    auto context = std::make_unique<Context>();
    const auto floats = [&](size_t count) { return context->storage.make<float>(count); };
    const auto values = [&](size_t count) {
      return context->storage.make<char>(count * kernels_.value_bytes);
    };
    const size_t width = extents_.width, pass_rows = kPassRows + 1;
    const auto activation = [&](size_t count) {
      return Activation{values(count),
                        floats(shape.clip.frames * width),
                        floats(groups_.count * width),
                        floats(width),
                        0,
                        0};
    };
    for (int thread = 0; thread < threads_; ++thread) {
      context->scratch.push_back({values(pass_rows * extents_.gathered), values(extents_.tile),
                                  values(pass_rows * width), floats(extents_.tile),
                                  floats(pass_rows * width), floats(pass_rows * width)});
      if (thread > 0 && !small_graphs_) continue;
      // The branches are done before the second main buffer is needed, so they borrow it.
      Arena arena;
      arena.branch[0] = activation(extents_.branch_activation);
      arena.main[0] = activation(extents_.activation);
      arena.main[1] = arena.branch[1] = activation(extents_.activation);
      arena.frame_sums = floats(extents_.frame_sums);
      arena.node_sums = floats(shape.nodes * width);
      arena.head_sums = floats(kHeadTasks * width);
      context->arenas.push_back(arena);
    }
    context->pooled = floats(kChunkGraphs * width);
    return context;
  }

  void compute(const Batch& batch) const override {
    ProcessState& state = state_.get(threads_);
    const auto run_chunks = [&](Context& context) {
      for_each_chunk(batch, kChunkGraphs / shape.graphs,
                     [&](const Batch& chunk) { run_chunk(chunk, context, state.pool); });
    };
    state.contexts.with([&] { return make_context(); }, run_chunks);
  }

  // Both ways of sharing the work run the same tasks, so a clip's bits do not depend on its batch.
  void run_chunk(const Batch& batch, Context& context, ThreadPool& pool) const {
    const int graphs = int(batch.clips) * shape.graphs;
    const int solo = small_graphs_ ? graphs - graphs % threads_ : 0;
    const auto run = [&](int graph, const Arena& arena, const auto& loop) {
      run_graph(slice(batch, graph / shape.graphs, 1), graph % shape.graphs, arena, loop,
                context.pooled + size_t(graph) * shape.feature_width);
    };
    pool.run(solo, [&](int graph, int worker) {
      run(graph, context.arenas[worker], [&](int tasks, const auto& body) {
        for (int task = 0; task < tasks; ++task) body(task, context.scratch[worker]);
      });
    });
    for (int graph = solo; graph < graphs; ++graph) {
      run(graph, context.arenas[0], [&](int tasks, const auto& body) {
        pool.run(tasks, [&](int task, int worker) { body(task, context.scratch[worker]); });
      });
    }
    for (size_t clip = 0; clip < batch.clips; ++clip) {
      classify(context.pooled + clip * shape.graphs * shape.feature_width,
               batch.logits + clip * shape.classes);
    }
  }

  // `loop(tasks, body)` calls body(task, scratch) for each task, and returns when all are done.
  template <class Loop>
  void run_graph(const Batch& clip, int graph, const Arena& arena, const Loop& loop,
                 float* pooled) const {
    const auto run_block = [&](const PackedBlock& block, const Activation& in, Activation out) {
      if (out.width == 0) out.width = block.shape.width;
      const BlockCall call{&block, &groups_, in, out, arena.frame_sums, arena.node_sums};
      loop(block.tasks(), [&](int task, const Scratch& own) { kernels_.block(call, task, own); });
      loop(ceil_div(block.shape.out_frames(), kGateRows) + ceil_div(groups_.count, kGateRows),
           [&](int task, const Scratch& own) { kernels_.gate(call, task, own); });
      return out;
    };

    const ClipView view{shape.clip, clip.poses, clip.objects, inverse_spread(clip.poses)};
    Activation joined = arena.main[0];
    joined.width = main_[0].shape.in_width;
    for (const Branch& branch : branches_) {
      const StreamCall call{view, branch.norm, parents_.data, arena.branch[0].values};
      loop(shape.clip.people / shape.graphs, [&](int slot, const Scratch&) {
        kernels_.stream(call, graph + slot, slot * shape.clip.points());
      });
      Activation x{call.out, nullptr, nullptr, nullptr, kStreamWidth, 0};
      for (size_t index = 1; index <= branch.blocks.size(); ++index) {
        const bool last = index == branch.blocks.size();
        x = run_block(branch.blocks[index - 1], x, last ? joined : arena.branch[index % 2]);
      }
      joined.first_channel += branch.blocks.back().shape.width;
    }
    Activation x = joined;
    for (size_t index = 1; index <= main_.size(); ++index) {
      x = run_block(main_[index - 1], x, arena.main[index % 2]);
    }

    const int width = shape.feature_width, nodes = shape.nodes;
    float* features = clip.features ? clip.features + size_t(graph) * nodes * width : nullptr;
    const HeadCall call{&groups_, x, shape.feature_frames, features, shape.graphs * nodes};
    loop(kHeadTasks, [&](int task, const Scratch&) {
      kernels_.head(call, nodes * task / kHeadTasks, nodes * (task + 1) / kHeadTasks,
                    arena.head_sums + task * width);
    });
    std::fill_n(pooled, width, 0.f);
    for (int task = 0; task < kHeadTasks; ++task) {
      for (int c = 0; c < width; ++c) pooled[c] += arena.head_sums[task * width + c];
    }
  }

  float inverse_spread(const float* poses) const {
    if (!shape.clip.scaled) return 1;
    SpreadSums sums;
    for (size_t at = 0; at < shape.clip.pose_values(); at += shape.clip.channels) {
      sums.add(poses + at, shape.clip.axes);
    }
    return sums.inverse_spread();
  }

  void classify(const float* pooled, float* logits) const {
    const float count = float(shape.feature_frames) * shape.graphs * shape.nodes;
    std::copy(classifier_.bias.begin(), classifier_.bias.end(), logits);
    for (int c = 0; c < shape.feature_width; ++c) {
      float sum = 0;
      for (int graph = 0; graph < shape.graphs; ++graph) {
        sum += pooled[graph * shape.feature_width + c];
      }
      const float mean = sum / count, *weights = &classifier_.weight[size_t(c) * shape.classes];
      for (int label = 0; label < shape.classes; ++label) logits[label] += mean * weights[label];
    }
  }

  const KernelTable& kernels_;
  const int threads_;
  Storage storage_;
  Groups groups_;
  Span<int32_t> parents_;
  Linear classifier_;
  std::vector<Branch> branches_;
  std::vector<PackedBlock> main_;
  Extents extents_;
  bool small_graphs_;
  mutable PerProcess<ProcessState> state_;
};

}  // namespace

int resolve_threads(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail(ErrorKind::kUnsupported, "threads must be from 1 to ", kMaxThreads, ", got ", threads);
  }
  if (threads > 0) return threads;
  int cores = int(std::thread::hardware_concurrency());
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = CPU_COUNT(&allowed);
  }
#endif
  return std::clamp(cores, 1, kMostDefaultThreads);
}

std::string describe_threads(const char* instruction_set, int threads) {
  return std::string(instruction_set) + ", " + std::to_string(threads) +
         (threads == 1 ? " thread" : " threads");
}

std::unique_ptr<Engine> make_engine(const Plan& plan, Precision precision, int threads) {
  return std::make_unique<CpuEngine>(plan, precision, resolve_threads(threads));
}

double measure_peak(Precision precision, int threads) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTrials = 100, kRounds = 1 << 20;
  const KernelTable& kernels = choose_kernels(precision);
  ThreadPool pool(threads = resolve_threads(threads));
  std::vector<double> done(threads);
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Clock::time_point start = Clock::now();
    pool.run(threads, [&](int task, int) { done[task] = kernels.peak(kRounds); });
    const std::chrono::duration<double> time = Clock::now() - start;
    best = std::max(best, done[0] * threads / time.count());
  }
  return best;
}

}  // namespace mpgcn::cpu
