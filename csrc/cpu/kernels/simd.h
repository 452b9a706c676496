// A thin layer over compiler vector extensions: all that differs between instruction sets.
// Everything in this folder has internal linkage, since it is compiled once for each set.
#pragma once

#include <cstring>

#include "core/basics.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define MPGCN_INLINE_LAMBDA __attribute__((always_inline))

namespace mpgcn::cpu {
namespace {

#if defined(__AVX512F__)
constexpr char kInstructionSet[] = "avx512";
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
constexpr char kInstructionSet[] = "avx2";
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr char kInstructionSet[] = "neon";
constexpr int kLanes = 4, kRegisters = 32;
#else
constexpr char kInstructionSet[] = "portable";
constexpr int kLanes = 4, kRegisters = 16;
#endif

// Every run of channels is a multiple of 8, so this many lanes always fit.
constexpr int kNarrowLanes = smaller(kLanes, 8);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};
template <int Lanes>
using Floats = typename VectorOf<float, Lanes>::type;
using Vec = Floats<kLanes>;

template <class To, class From>
MPGCN_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// Typed, unlike memcpy, so the compiler knows that a store leaves pointers and counts alone.
template <class V>
struct __attribute__((packed)) Unaligned {
  V value;
};

template <int Lanes = kLanes>
MPGCN_INLINE Floats<Lanes> load(const float* from) {
  return reinterpret_cast<const Unaligned<Floats<Lanes>>*>(from)->value;
}

template <class V>
MPGCN_INLINE void store(float* to, V value) {
  reinterpret_cast<Unaligned<V>*>(to)->value = value;
}

// Gives `b` if either is NaN. One instruction on x86.
template <class V>
MPGCN_INLINE V maximum(V a, V b) {
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64) return _mm512_maskz_max_ps(0xffff, a, b);
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 32) return _mm256_max_ps(a, b);
#endif
  return a > b ? a : b;
}

// Keeps NaN, so that an overflow reaches the logits and is reported.
template <class V>
MPGCN_INLINE V relu(V x) {
  return maximum(V{}, x);
}

template <class V>
MPGCN_INLINE V sigmoid(V x) {
  // Past 30 a gate is shut or open to within 1e-13; further out, products turn subnormal.
  const V limit = V{} - 30.f;
  const V power = maximum(limit, -maximum(limit, x));
  // e^power = 2^whole · e^rest. Adding 1.5 · 2^23 rounds to a whole number, in the low bits.
  constexpr float kRounder = 12582912.f, kLog2E = 1.44269504f;
  constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;
  const V shifted = power * kLog2E + kRounder, whole = shifted - kRounder;
  const V rest = power - whole * kLn2High - whole * kLn2Low;
  V series = V{} + 1.f;
  MPGCN_UNROLL
  for (int term = 7; term > 0; --term) series = 1.f + series * rest * (1.f / term);
  using Bits = typename VectorOf<uint32_t, sizeof(V) / sizeof(float)>::type;
  return 1.f / (1.f + series * bit_cast<V>((bit_cast<Bits>(shifted) + 127) << 23));
}

#if defined(__AVX512BF16__)

using Value = uint16_t;  // how activations are stored

template <int Lanes = kLanes>
MPGCN_INLINE Floats<Lanes> load(const uint16_t* from) {
  const auto halves =
      reinterpret_cast<const Unaligned<typename VectorOf<uint16_t, Lanes>::type>*>(from)->value;
  if constexpr (Lanes == 16) {
    const __m512i words = _mm512_maskz_cvtepu16_epi32(0xffff, __m256i(halves));
    return Floats<16>(VectorOf<uint32_t, 16>::type(words) << 16);
  } else {
    return Floats<8>(_mm256_slli_epi32(_mm256_cvtepu16_epi32(__m128i(halves)), 16));
  }
}

template <class V>
MPGCN_INLINE void store(uint16_t* to, V value) {
  using Halves = typename VectorOf<uint16_t, sizeof(V) / 4>::type;
  auto& target = *reinterpret_cast<Unaligned<Halves>*>(to);
  if constexpr (sizeof(V) == 64) {
    target.value = Halves(_mm512_cvtneps_pbh(value));
  } else {
    target.value = Halves(_mm256_cvtneps_pbh(value));
  }
}

// sum + the products of the word at `left` with each word of `right`.
MPGCN_INLINE Vec multiply_add(Vec sum, const Value* left, Vec right) {
  int word;
  std::memcpy(&word, left, sizeof word);
  return _mm512_dpbf16_ps(sum, __m512bh(_mm512_set1_epi32(word)), __m512bh(right));
}

#else

using Value = float;

MPGCN_INLINE Vec multiply_add(Vec sum, const Value* left, Vec right) { return sum + *left * right; }

#endif

constexpr int kWordValues = 4 / sizeof(Value);

}  // namespace
}  // namespace mpgcn::cpu
