// Runs a block's threads as fibers. A warp runs as far as it can before the next starts, and so
// does each lane within it, so that whatever lacks a barrier goes wrong in one order or another.
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "emulator.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

char* shared_base;
size_t shared_size, blocks_run;

namespace {

constexpr size_t kStackBytes = 64 << 10, kCopyBytes = 16;
constexpr int kPoison = 0xff;  // NaN in every float format

enum class State { kRunnable, kAtWarp, kAtBarrier, kDone };

struct Copy {
  void* to;
  const void* from;
  int group;
};

struct Fiber {
  void* jump[5];
  State state;
  WarpOperation operation;
  void* operands;
  int barrier_line, groups;
  bool must_wait;  // for the launch before
  std::deque<Copy> copies;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
};

std::deque<Fiber> fibers;
Fiber* current;
void* scheduler[5];
const Body* body;
std::string skipped_file;
int skipped_line;

// swapcontext makes a system call each time, and a clip needs a hundred million switches.
#define EMULATOR_SWITCH __attribute__((noipa, no_sanitize("address", "thread", "undefined")))

EMULATOR_SWITCH void jump_to(void** target) { __builtin_longjmp(target, 1); }

EMULATOR_SWITCH void switch_to(void** saved, void** target) {
  if (__builtin_setjmp(saved) == 0) jump_to(target);
}

void pause(State state) {
  current->state = state;
  switch_to(current->jump, scheduler);
}

void fiber_main() {
  for (;;) {
    pause(State::kDone);
    (*body)();
    if (current->must_wait) fault("a thread did not wait for the launch that it overlaps");
  }
}

EMULATOR_SWITCH void enter(const ucontext_t* context) {
  if (__builtin_setjmp(scheduler) == 0) setcontext(context);
}

void add_fiber() {
  current = &fibers.emplace_back();
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = current->stack.get();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, fiber_main, 0);
  enter(&context);
}

std::vector<int> turns(size_t count) {
  static std::mt19937 random;
  const std::string order = setting("MPGCN_EMULATOR_ORDER", "forward");
  std::vector<int> result(count);
  std::iota(result.begin(), result.end(), 0);
  if (order == "backward") std::reverse(result.begin(), result.end());
  if (order == "shuffled") std::shuffle(result.begin(), result.end(), random);
  return result;
}

// Until every lane is at a barrier or done.
void run_warp(int warp, const std::vector<int>& lane_order) {
  Fiber* lanes[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = &fibers[warp * kLanes + lane];
  for (;;) {
    int joined = 0;
    for (int lane : lane_order) {
      current = lanes[lane];
      threadIdx.x = warp * kLanes + lane;
      if (current->state == State::kRunnable) switch_to(scheduler, current->jump);
      joined += current->state == State::kAtWarp;
    }
    if (joined == 0) return;
    void* operands[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      if (joined < kLanes || lanes[lane]->operation != lanes[0]->operation) {
        fault("not every lane reached a warp-wide instruction");
      }
      operands[lane] = lanes[lane]->operands;
      lanes[lane]->state = State::kRunnable;
    }
    lanes[0]->operation(operands);
  }
}

void run_block(int threads, bool early) {
  std::memset(shared_base, kPoison, shared_size);
  const auto first = fibers.begin(), end = first + threads;
  for (auto fiber = first; fiber != end; ++fiber) {
    fiber->copies.clear();
    fiber->must_wait = early;
  }
  const std::vector<int> lane_order = turns(kLanes);
  do {
    for (auto fiber = first; fiber != end; ++fiber) fiber->state = State::kRunnable;
    for (int warp : turns(threads / kLanes)) {
      run_warp(warp, lane_order);
      if (counting) finish_warp_counts();
    }
    for (auto fiber = first; fiber != end; ++fiber) {
      const bool elsewhere =
          fiber->state == State::kAtBarrier && fiber->barrier_line != first->barrier_line;
      if (fiber->state != first->state || elsewhere) fault("not every thread reached a barrier");
    }
  } while (first->state != State::kDone);
}

// Without the folders, which a compiler cache may have made relative.
std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_skipped(const char* file, int line) {
  return line == skipped_line && file_name(skipped_file) == file_name(file);
}

}  // namespace

void fault(const char* message) {
  std::fprintf(stderr, "emulator: %s (block %u, %u, %u; thread %u)\n", message, blockIdx.x,
               blockIdx.y, blockIdx.z, threadIdx.x);
  std::_Exit(3);
}

const char* setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value ? value : otherwise;
}

void run_grid(const Body& kernel, dim3 grid, dim3 block, size_t shared_bytes, bool early) {
  if (block.x % kLanes || block.y * block.z != 1) fault("only rows of whole warps are emulated");
  const std::string skip = setting("MPGCN_EMULATOR_SKIP", ":0");
  skipped_file = skip.substr(0, skip.rfind(':'));
  skipped_line = std::stoi(skip.substr(skipped_file.size() + 1));
  while (fibers.size() < block.x) add_fiber();
  const std::unique_ptr<char[]> shared(new char[shared_bytes]);  // exact, for AddressSanitizer
  shared_base = shared.get();
  shared_size = shared_bytes;
  body = &kernel;
  gridDim = grid;
  blockDim = block;
  start_counts();
  for (unsigned index : turns(size_t(grid.x) * grid.y * grid.z)) {
    blockIdx = {index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y};
    run_block(block.x, early);
    ++blocks_run;
  }
  if (counting) write_counts();
}

void require_shared(const void* address, size_t bytes) {
  const size_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(shared_base);
  if (offset > shared_size || bytes > shared_size - offset)
    fault("an address is outside shared memory");
  if (offset % bytes) fault("a shared address is misaligned");
}

void join_warp(WarpOperation operation, void* operands) {
  current->operation = operation;
  current->operands = operands;
  pause(State::kAtWarp);
}

// The target is garbage from now until the wait.
void copy_async(void* to, const void* from) {
  require_shared(to, kCopyBytes);
  if (reinterpret_cast<uintptr_t>(from) % kCopyBytes) fault("a copy's source is misaligned");
  if (counting) count_copy(to);
  std::memset(to, kPoison, kCopyBytes);
  current->copies.push_back({to, from, current->groups});
}

void wait_for_previous_launch(const char* file, int line) {
  if (!is_skipped(file, line)) current->must_wait = false;
}

void commit_copies() { ++current->groups; }

void wait_for_copies(int pending, const char* file, int line) {
  if (is_skipped(file, line)) return;
  std::deque<Copy>& copies = current->copies;
  for (; !copies.empty() && copies.front().group < current->groups - pending; copies.pop_front()) {
    std::memcpy(copies.front().to, copies.front().from, kCopyBytes);
  }
}

}  // namespace emulator

void __syncthreads(const char* file, int line) {
  if (emulator::is_skipped(file, line)) return;
  emulator::current->barrier_line = line;
  emulator::pause(emulator::State::kAtBarrier);
}
