#pragma once

#include <cstddef>
#include <cstdint>

// Always inlined, so that the linker cannot pick a copy compiled for another instruction set.
#ifdef __CUDACC__
#define MPGCN_INLINE __host__ __device__ __forceinline__
#define MPGCN_PASS __device__ __forceinline__
#define MPGCN_UNROLL _Pragma("unroll")
#define MPGCN_PRAGMA(text) _Pragma(#text)
#define MPGCN_UNROLL_BY(count) MPGCN_PRAGMA(unroll count)
#else
#define MPGCN_INLINE inline __attribute__((always_inline))
#define MPGCN_PASS MPGCN_INLINE
#define MPGCN_UNROLL _Pragma("GCC unroll 32")
#define MPGCN_UNROLL_BY(count)  // a CPU runs ahead by itself
#endif
#define MPGCN_NO_UNROLL MPGCN_UNROLL_BY(1)

namespace mpgcn {

template <class T>
struct Span {
  const T* data = nullptr;
  size_t size = 0;

  MPGCN_INLINE const T& operator[](size_t index) const { return data[index]; }
  MPGCN_INLINE const T* begin() const { return data; }
  MPGCN_INLINE const T* end() const { return data + size; }
};

template <class T>
MPGCN_INLINE constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
MPGCN_INLINE constexpr T round_up(T value, T step) {
  return ceil_div(value, step) * step;
}

template <class T>
MPGCN_INLINE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
MPGCN_INLINE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

}  // namespace mpgcn
