// The hardware's own operations, which sm_80 and all later GPUs have. The emulator replaces this
// file, and nothing else of the kernels.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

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

// Rounds to nearest; what is too large becomes infinite.
__device__ __forceinline__ uint32_t pack_halves(float low, float high) {
  const __half2_raw pair = __floats2half2_rn(low, high);
  return pair.x | uint32_t(pair.y) << 16;
}

__device__ __forceinline__ uint32_t pack_bfloats(float low, float high) {
  const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
  return pair.x | uint32_t(pair.y) << 16;
}

__device__ __forceinline__ float2 unpack_halves(uint32_t bits) {
  __half2_raw pair;
  pair.x = uint16_t(bits);
  pair.y = uint16_t(bits >> 16);
  return __half22float2(pair);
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
