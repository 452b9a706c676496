#include "cpu/training.h"

#include <atomic>
#include <vector>

#include "cpu/instruction_sets.h"
#include "train/passes.h"

namespace mpgcn::cpu {
namespace {

constexpr int kTasksPerThread = 8;
constexpr int kLeastTaskValues = 1 << 12;

const KernelTable& kernels_for(bool bf16) {
  return choose_kernels(bf16 ? Precision::kBf16 : Precision::kFp32);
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

}  // namespace

void run_pass(const train::PassCall& call, const HostThreads& threads) {
  const KernelTable& kernels = kernels_for(call.bf16);
  train::Sums sums{};
  train::AllPasses::for_each([&](auto pass, int number) {
    if (number == call.pass) sums = pass.kSums;
  });
  // No sum is ever split between tasks, so the result does not depend on the threads.
  const int frames = call.grid.all_frames(), nodes = call.grid.nodes;
  const size_t values = size_t(frames) * nodes * call.grid.width;
  const int wanted =
      int(smaller<size_t>(kTasksPerThread * threads.count, values / kLeastTaskValues + 1));
  const int run = sums == train::Sums::kByNode ? call.run_frames : ceil_div(frames, wanted);
  const int runs = ceil_div(frames, run);
  const int slices = sums == train::Sums::kByFrame ? 1 : ceil_div(wanted, 2 * runs);
  run_tasks(threads, runs * slices, [&](int task) {
    const int first = task / slices * run, slice = task % slices;
    kernels.pass(call, {first, smaller(first + run, frames), nodes * slice / slices,
                        nodes * (slice + 1) / slices});
  });
}

void multiply(const Product& product, const HostThreads& threads) {
  const ProductKernels& kernels = kernels_for(product.bf16).products;
  thread_local std::vector<float> packed;
  const Matrix& right = product.right;
  const size_t size = size_t(right.rows + 1) * (right.columns + kChunkWords);
  const PackedLinear panels = kernels.pack(right, 0, right.rows, floats_in(packed, size));
  const int rows = product.left.rows;
  const int step = round_up(ceil_div(rows, kTasksPerThread * threads.count), kProductRows);
  run_tasks(threads, ceil_div(rows, step), [&](int task) {
    kernels.rows(product, panels, task * step, smaller(rows, (task + 1) * step), room_for(product));
  });
}

void multiply_transposed(const Product& product, int parts, const HostThreads& threads) {
  const ProductKernels& kernels = kernels_for(product.bf16).products;
  const int64_t rows = product.left.rows;
  run_tasks(threads, parts, [&](int part) {
    Product own = product;
    own.out.values =
        static_cast<float*>(product.out.values) + part * product.out.rows * product.out.stride;
    kernels.columns(own, int(rows * part / parts), int(rows * (part + 1) / parts),
                    room_for(product));
  });
}

}  // namespace mpgcn::cpu
