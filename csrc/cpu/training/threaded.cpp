#include "cpu/training/threaded.h"

#include <atomic>
#include <vector>

#include "cpu/instruction_sets.h"
#include "train/passes.h"

namespace mpgcn::cpu {
namespace {

constexpr int kTasksPerThread = 8;
constexpr int kLeastTaskValues = 1 << 12;
// A total is made in parts of about this many rows, since fp32 adds up a long run coarsely.
constexpr int kPartRows = 256, kMostParts = 512;

const TrainingTable& kernels_for(bool bf16) {
  [[maybe_unused]] const KernelTable* const chosen =
      &choose_kernels(bf16 ? Precision::kBf16 : Precision::kFp32);
#if defined(__x86_64__)
  if (chosen == &avx512_bf16_kernels) return training_table<avx512_bf16_kernels>();
  if (chosen == &avx512_kernels) return training_table<avx512_kernels>();
  if (chosen == &avx2_kernels) return training_table<avx2_kernels>();
#endif
  return training_table<baseline_kernels>();
}

template <class Body>
void run_tasks(const HostThreads& threads, int tasks, const Body& body) {
  // Each loop starts where the last one ended, on what is still in the cache.
  thread_local bool turn = false;
  const bool backwards = turn = turn != (tasks > 1);
  std::atomic<int> next{0};
  auto work = [&] {
    for (int task; (task = next++) < tasks;) body(backwards ? tasks - 1 - task : task);
  };
  if (tasks < 2) return work();
  threads.parallel([](void* erased) { (*static_cast<decltype(work)*>(erased))(); }, &work,
                   threads.count, 0);
}

// Which start on a cache line, and are kept for the thread's next product.
float* floats_in(std::vector<float>& room, size_t count) {
  if (room.size() < count + kChunkWords) room.resize(count + kChunkWords);
  return reinterpret_cast<float*>(
      round_up<uintptr_t>(reinterpret_cast<uintptr_t>(room.data()), 64));
}

float* room_for(const Product& product) {
  thread_local std::vector<float> room;
  const size_t columns = product.left.columns + product.right.columns + 4 * kChunkWords;
  return floats_in(room, (kProductRows + 1) * columns);
}

Product product_of(const Products& products, int branch) {
  Product product = products.first;
  const size_t value_bytes = product.bf16 ? sizeof(uint16_t) : sizeof(float);
  const auto advance = [&](Matrix& matrix, size_t step) {
    matrix.values = static_cast<char*>(matrix.values) + branch * step * value_bytes;
  };
  advance(product.left, products.left_step);
  advance(product.right, products.right_step);
  advance(product.out, products.out_step);
  if (product.add.values) product.add = product.out;
  return product;
}

int share_of(int total, int part, int parts) { return int(int64_t(total) * part / parts); }

int tasks_for(const train::Grid& grid, const HostThreads& threads) {
  const size_t values = size_t(grid.all_frames()) * grid.nodes * grid.columns();
  return int(smaller<size_t>(kTasksPerThread * threads.count, values / kLeastTaskValues + 1));
}

// The parts depend on the grid alone, so the result does not depend on the threads.
void run_total(const train::PassCall& call, int count, const HostThreads& threads) {
  const TrainingTable& kernels = kernels_for(call.bf16);
  const int frames = call.grid.all_frames(), nodes = call.grid.nodes;
  const int parts =
      ceil_div(frames, larger(ceil_div(kPartRows, nodes), ceil_div(frames, kMostParts)));
  const int tasks = smaller(parts, tasks_for(call.grid, threads));
  const size_t size = size_t(count) * call.grid.columns();
  thread_local std::vector<float> room;
  float* const sums = floats_in(room, parts * size);
  run_tasks(threads, tasks, [&](int task) {
    for (int part = share_of(parts, task, tasks); part < share_of(parts, task + 1, tasks); ++part) {
      kernels.pass(call, {share_of(frames, part, parts), share_of(frames, part + 1, parts), 0,
                          nodes, sums + part * size});
    }
  });
  for (int apart = 1; apart < parts; apart *= 2) {
    for (int part = 0; part + apart < parts; part += 2 * apart) {
      float* const into = sums + part * size;
      for (size_t at = 0; at < size; ++at) into[at] += into[apart * size + at];
    }
  }
  kernels.finish_pass(call, sums);
}

void run_in_slices(const train::PassCall& call, bool by_node, const HostThreads& threads) {
  const TrainingTable& kernels = kernels_for(call.bf16);
  const int frames = call.grid.all_frames(), nodes = call.grid.nodes;
  const int wanted = tasks_for(call.grid, threads);
  const int runs = by_node ? call.parts : smaller(frames, wanted);
  const int slices = ceil_div(wanted, 2 * runs);
  const size_t size = by_node ? size_t(nodes) * call.grid.columns() : 0;
  run_tasks(threads, runs * slices, [&](int task) {
    const int run = task / slices, slice = task % slices;
    kernels.pass(call, {share_of(frames, run, runs), share_of(frames, run + 1, runs),
                        share_of(nodes, slice, slices), share_of(nodes, slice + 1, slices),
                        call.sums + run * size});
  });
}

}  // namespace

void run_pass(const train::PassCall& call, const HostThreads& threads) {
  train::AllPasses::with(call.pass, [&](auto pass) {
    if (pass.kSums == train::Sums::kTotal) return run_total(call, pass.kCount, threads);
    run_in_slices(call, pass.kSums == train::Sums::kByNode, threads);
  });
}

void multiply(const Products& products, const HostThreads& threads) {
  const ProductKernels& kernels = kernels_for(products.first.bf16).products;
  thread_local std::vector<float> packed;
  const Matrix& right = products.first.right;
  const int branches = products.branches, rows = products.first.left.rows;
  const size_t size = round_up((right.rows + 1) * (right.columns + kChunkWords), kChunkWords);
  float* const room = floats_in(packed, branches * size);
  std::vector<PackedLinear> panels;
  for (int branch = 0; branch < branches; ++branch) {
    const Matrix own = product_of(products, branch).right;
    panels.push_back(kernels.pack(own, 0, own.rows, room + branch * size));
  }
  const int step = round_up(ceil_div(rows, kTasksPerThread * threads.count), kProductRows);
  run_tasks(threads, ceil_div(rows, step), [&](int task) {
    for (int branch = 0; branch < branches; ++branch) {
      const Product product = product_of(products, branch);
      kernels.rows(product, panels[branch], task * step, smaller(rows, (task + 1) * step),
                   room_for(product));
    }
  });
}

void multiply_transposed(const Products& products, int parts, const HostThreads& threads) {
  const ProductKernels& kernels = kernels_for(products.first.bf16).products;
  const Matrix& out = products.first.out;
  const int rows = products.first.left.rows;
  run_tasks(threads, parts * products.branches, [&](int task) {
    const int part = task / products.branches;
    Product own = product_of(products, task % products.branches);
    own.out.values = static_cast<float*>(out.values) + task * out.rows * out.stride;
    kernels.columns(own, share_of(rows, part, parts), share_of(rows, part + 1, parts),
                    room_for(own));
  });
}

}  // namespace mpgcn::cpu
