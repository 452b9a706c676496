// The hardware's own operations, which sm_80 and all later GPUs have. The emulator replaces this
// file, and nothing else of the kernels.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>

namespace mpgcn::cuda {

template <class Params>
const void* kernel_address(void (*kernel)(Params)) {
  return reinterpret_cast<const void*>(kernel);
}

template <class T>
__device__ __forceinline__ T* shared_memory() {
  extern __shared__ __align__(16) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
}

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}

// Starts copying 16 bytes from global to shared memory.
__device__ __forceinline__ void copy_async(void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)),
               "l"(__cvta_generic_to_global(from))
               : "memory");
}

__device__ __forceinline__ void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits until at most `Pending` of this thread's committed groups are unfinished.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Loads four 8×8 matrices of 16-bit values. Lane l gives the address of row l % 8 of matrix l / 8,
// and receives from each matrix columns 2 (l % 4) and the next of row l / 4.
__device__ __forceinline__ void load_matrices(uint32_t (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(shared_address(row))
               : "memory");
}

// sums (16×8) += a (16×16) · b (16×8), across a warp.
__device__ __forceinline__ void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4],
                                                  uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

template <class To, class From>
__device__ __forceinline__ To same_bits(const From& from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// Rounds to nearest; what is too large becomes infinite.
__device__ __forceinline__ uint32_t pack_halves(float low, float high) {
  return same_bits<uint32_t>(__floats2half2_rn(low, high));
}

__device__ __forceinline__ uint32_t pack_bfloats(float low, float high) {
  return same_bits<uint32_t>(__floats2bfloat162_rn(low, high));
}

__device__ __forceinline__ float2 unpack_halves(uint32_t bits) {
  return __half22float2(same_bits<__half2>(bits));
}

// On both halves of each word, rounded once. All three keep NaN.
__device__ __forceinline__ uint32_t fma_halves(uint32_t a, uint32_t b, uint32_t c) {
  return same_bits<uint32_t>(
      __hfma2(same_bits<__half2>(a), same_bits<__half2>(b), same_bits<__half2>(c)));
}

__device__ __forceinline__ uint32_t fma_relu_halves(uint32_t a, uint32_t b, uint32_t c) {
  return same_bits<uint32_t>(
      __hfma2_relu(same_bits<__half2>(a), same_bits<__half2>(b), same_bits<__half2>(c)));
}

__device__ __forceinline__ uint32_t max_halves(uint32_t a, uint32_t b) {
  return same_bits<uint32_t>(__hmax2_nan(same_bits<__half2>(a), same_bits<__half2>(b)));
}

// From the approximate exponential and reciprocal, which are far finer than fp16.
__device__ __forceinline__ float sigmoid(float x) { return __fdividef(1.f, 1.f + __expf(-x)); }

// Through a shuffle, so that the compiler knows that a branch on it does not divide the warp.
__device__ __forceinline__ int warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// The assembler moves no load across this. It would otherwise sink those that only the next turn
// of a loop needs to the end of this turn, where nothing hides their latency.
__device__ __forceinline__ void keep_loads_in_place() { __syncwarp(); }

// A launch that overlaps the one before may start early, and must call this in every thread before
// it touches anything but constants. It then lets the next launch start early in its turn.
__device__ __forceinline__ void wait_for_previous_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// One access of a whole T, which the emulator can count.
template <class T>
__device__ __forceinline__ T read(const void* from) {
  return *static_cast<const T*>(from);
}

template <class T>
__device__ __forceinline__ void write(void* to, const T& value) {
  *static_cast<T*>(to) = value;
}

}  // namespace mpgcn::cuda
