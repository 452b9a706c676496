// The vectors that a training pass computes with on a CPU.
#pragma once

#include "cpu/kernel_table.h"
#include "cpu/kernels/simd.h"

namespace mpgcn::cpu {
namespace {

constexpr size_t kAheadBytes = 2048;

#define MPGCN_EACH_PART(Type, expression)                                   \
  Type result;                                                              \
  MPGCN_UNROLL for (int n = 0; n < Count; ++n) result.part[n] = expression; \
  return result

// Neighbouring channels in `Count` registers, which then share the work of finding their row.
template <int Lanes, int Count>
struct Channels {
  Floats<Lanes> part[Count];

  MPGCN_INLINE Channels operator+(const Channels& b) const {
    MPGCN_EACH_PART(Channels, part[n] + b.part[n]);
  }
  MPGCN_INLINE Channels operator-(const Channels& b) const {
    MPGCN_EACH_PART(Channels, part[n] - b.part[n]);
  }
  MPGCN_INLINE Channels operator*(const Channels& b) const {
    MPGCN_EACH_PART(Channels, part[n] * b.part[n]);
  }
  MPGCN_INLINE Channels operator+(float b) const { MPGCN_EACH_PART(Channels, part[n] + b); }
  MPGCN_INLINE Channels operator*(float b) const { MPGCN_EACH_PART(Channels, part[n] * b); }
};

template <int Lanes, int Count = 1>
struct PassMath {
  using V = Channels<Lanes, Count>;
  using Value = cpu::Value;
  static constexpr int kChannels = Lanes * Count;

  template <class T>
  static MPGCN_INLINE V load(const T* from) {
    MPGCN_EACH_PART(V, cpu::load<Lanes>(from + n * Lanes));
  }
  // A pass does too much for each load for the processor to run far enough ahead by itself.
  static MPGCN_INLINE V stream(const Value* from) {
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(from) + kAheadBytes;
    MPGCN_UNROLL
    for (size_t byte = 0; byte < kChannels * sizeof(Value); byte += kChunkWords * sizeof(float)) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + byte));
    }
    return load(from);
  }
  template <class T>
  static MPGCN_INLINE void store(T* to, const V& x) {
    MPGCN_UNROLL
    for (int n = 0; n < Count; ++n) cpu::store(to + n * Lanes, x.part[n]);
  }
  static MPGCN_INLINE V relu(const V& x) { MPGCN_EACH_PART(V, cpu::relu(x.part[n])); }
  static MPGCN_INLINE V sigmoid(const V& x) { MPGCN_EACH_PART(V, cpu::sigmoid(x.part[n])); }
  static MPGCN_INLINE V where_greater(const V& a, const V& b, const V& then, const V& otherwise) {
    MPGCN_EACH_PART(V, a.part[n] > b.part[n] ? then.part[n] : otherwise.part[n]);
  }
  static MPGCN_INLINE V inverse_root(V x, float epsilon) {
    for (auto& part : x.part) {
      for (int lane = 0; lane < Lanes; ++lane)
        part[lane] = 1 / __builtin_sqrtf(part[lane] + epsilon);
    }
    return x;
  }
};

}  // namespace
}  // namespace mpgcn::cpu
