// The inside of the emulator. Variables in the environment steer it:
//   MPGCN_EMULATOR_ORDER      forward (default), backward or shuffled: how threads take turns
//   MPGCN_EMULATOR_SKIP       FILE:LINE of a barrier or wait to leave out, to plant a fault
//   MPGCN_EMULATOR_COUNTS     a file that gets a line of counts for each launch
//   MPGCN_EMULATOR_LAUNCHES   a file that gets a line for each launch, which then does not run
//   MPGCN_EMULATOR_BLOCK_MS   what events pretend that a thread block takes; by default NaN
//   MPGCN_EMULATOR_GPU        h100 (default), orin, small or turing
//   MPGCN_EMULATOR_FAIL_CALL  N makes the Nth runtime call fail
#pragma once

#include <cuda_runtime.h>

#include <functional>

namespace emulator {

constexpr int kLanes = 32;

using Body = std::function<void()>;
// `bind` copies a launch's parameter into a body for its threads.
void register_kernel(const void* address, size_t params_bytes,
                     std::function<Body(const void* params)> bind);
// With `early`, the launch before may still be running, until a thread waits for it.
void run_grid(const Body& body, dim3 grid, dim3 block, size_t shared_bytes, bool early);
void wait_for_previous_launch(const char* file, int line);

// Whether anything has made the primary context of this device.
bool has_context(int device);
// This thread's, or null. A test may set it to a context of the host's own.
struct Context {
  int device;
};
extern thread_local const Context* current_context;

[[noreturn]] void fault(const char* message);
const char* setting(const char* name, const char* otherwise);

// Counts of one launch. The nth access of each lane from one place in the code is one instruction.
extern bool counting;
void count_access(const void* address, size_t bytes);
void count_copy(const void* to);
void count_matrices(const void* const (&rows)[kLanes]);
void count_product();
void finish_warp_counts();
void start_counts();
void write_counts();

extern size_t blocks_run;
extern char* shared_base;
extern size_t shared_size;
void require_shared(const void* address, size_t bytes);

// Waits for the whole warp, then runs `operation` once on every lane's operands.
using WarpOperation = void (*)(void* const (&operands)[kLanes]);
void join_warp(WarpOperation operation, void* operands);

void copy_async(void* to, const void* from);
void commit_copies();
void wait_for_copies(int pending, const char* file, int line);
void load_matrices(uint32_t (&out)[4], const void* row);
void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1);

}  // namespace emulator
