// Stands in for csrc/cuda/kernels/primitives.cuh, which says what each of these does.
#pragma once

#include <cuda_fp16.h>

#include "emulator.h"

namespace mpgcn::cuda {

template <class Params>
const void* kernel_address(void (*kernel)(Params)) {
  static_assert(sizeof(Params) <= 4096, "the limit on a kernel's parameters");
  const void* address = reinterpret_cast<const void*>(kernel);
  emulator::register_kernel(
      address, sizeof(Params), [kernel](const void* params) -> emulator::Body {
        return [kernel, copy = *static_cast<const Params*>(params)] { kernel(copy); };
      });
  return address;
}

template <class T>
T* shared_memory() {
  return reinterpret_cast<T*>(emulator::shared_base);
}

template <class T>
__forceinline__ T read(const void* from) {
  if (emulator::counting) emulator::count_access(from, sizeof(T));
  return *static_cast<const T*>(from);
}

template <class T>
__forceinline__ void write(void* to, const T& value) {
  if (emulator::counting) emulator::count_access(to, sizeof(T));
  *static_cast<T*>(to) = value;
}

inline void wait_for_previous_launch(const char* file = __builtin_FILE(),
                                     int line = __builtin_LINE()) {
  emulator::wait_for_previous_launch(file, line);
}

using emulator::commit_copies;
using emulator::copy_async;
using emulator::load_matrices;
using emulator::multiply_matrices;

template <int Pending>
void wait_for_copies(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  emulator::wait_for_copies(Pending, file, line);
}

inline uint32_t pack_halves(float low, float high) {
  return __float2half_rn(low).x | uint32_t(__float2half_rn(high).x) << 16;
}

inline uint32_t pack_bfloats(float low, float high) {
  const auto nearest = [](float value) -> uint32_t {
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return nearest(low) | nearest(high) << 16;
}

inline float2 unpack_halves(uint32_t bits) {
  return {__half2float({uint16_t(bits)}), __half2float({uint16_t(bits >> 16)})};
}

// Rounding to fp32 first differs from the hardware only in a rare tie.
inline uint32_t fma_halves(uint32_t a, uint32_t b, uint32_t c) {
  const float2 x = unpack_halves(a), y = unpack_halves(b), z = unpack_halves(c);
  return pack_halves(fmaf(x.x, y.x, z.x), fmaf(x.y, y.y, z.y));
}

inline uint32_t max_halves(uint32_t a, uint32_t b) {
  const auto larger_or_nan = [](float x, float y) { return x > y || x != x ? x : y; };
  const float2 x = unpack_halves(a), y = unpack_halves(b);
  return pack_halves(larger_or_nan(x.x, y.x), larger_or_nan(x.y, y.y));
}

inline uint32_t fma_relu_halves(uint32_t a, uint32_t b, uint32_t c) {
  return max_halves(fma_halves(a, b, c), 0);
}

inline int warp_index() { return threadIdx.x / emulator::kLanes; }

inline void keep_loads_in_place() {}

inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }

}  // namespace mpgcn::cuda
