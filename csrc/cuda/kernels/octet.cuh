// Eight neighbouring channels in a thread's registers: the unit of all elementwise work.
#pragma once

#include "cuda/kernels/primitives.cuh"
#include "cuda/params.h"

#define MPGCN_DEVICE __device__ __forceinline__

namespace mpgcn::cuda {

struct Octet {
  float value[kOctet];
};

MPGCN_DEVICE Octet unpack(const uint4& bits) {
  const float2 a = unpack_halves(bits.x), b = unpack_halves(bits.y);
  const float2 c = unpack_halves(bits.z), d = unpack_halves(bits.w);
  return {{a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
}

MPGCN_DEVICE uint4 load_bits(const Half* from) { return read<uint4>(from); }

MPGCN_DEVICE Octet load(const Half* from) { return unpack(load_bits(from)); }

MPGCN_DEVICE Octet load(const float* from) {
  const float4 a = read<float4>(from);
  const float4 b = read<float4>(from + 4);
  return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

MPGCN_DEVICE uint4 pack(const Octet& x) {
  const float* v = x.value;
  return {pack_halves(v[0], v[1]), pack_halves(v[2], v[3]), pack_halves(v[4], v[5]),
          pack_halves(v[6], v[7])};
}

MPGCN_DEVICE void store(Half* to, const Octet& x) { write(to, pack(x)); }

MPGCN_DEVICE void store(float* to, const Octet& x) {
  const float* v = x.value;
  write(to, float4{v[0], v[1], v[2], v[3]});
  write(to + 4, float4{v[4], v[5], v[6], v[7]});
}

MPGCN_DEVICE void add_scaled(Octet& sum, float scale, const Octet& x) {
#pragma unroll
  for (int c = 0; c < kOctet; ++c) sum.value[c] = fmaf(scale, x.value[c], sum.value[c]);
}

MPGCN_DEVICE Octet scaled(Octet x, float scale) {
#pragma unroll
  for (float& value : x.value) value *= scale;
  return x;
}

// Turns either infinity into NaN and keeps NaN, so that an fp16 overflow always reaches the logits.
MPGCN_DEVICE float relu(float x) { return fmaf(x, 0.f, fmaxf(x, 0.f)); }

// An octet that stays packed costs one instruction for two channels. These all keep NaN. Their
// ReLU hides minus infinity, so a block's output is also summed for its gates, which then are NaN.

constexpr uint32_t kOnes = 0x3c003c00, kMinusInfinities = 0xfc00fc00;

MPGCN_DEVICE uint4 repeated(uint32_t halves) { return {halves, halves, halves, halves}; }

MPGCN_DEVICE uint4 multiply_add(const uint4& a, const uint4& b, const uint4& c) {
  return {fma_halves(a.x, b.x, c.x), fma_halves(a.y, b.y, c.y), fma_halves(a.z, b.z, c.z),
          fma_halves(a.w, b.w, c.w)};
}

MPGCN_DEVICE uint4 multiply_add_relu(const uint4& a, const uint4& b, const uint4& c) {
  return {fma_relu_halves(a.x, b.x, c.x), fma_relu_halves(a.y, b.y, c.y),
          fma_relu_halves(a.z, b.z, c.z), fma_relu_halves(a.w, b.w, c.w)};
}

MPGCN_DEVICE uint4 greater(const uint4& a, const uint4& b) {
  return {max_halves(a.x, b.x), max_halves(a.y, b.y), max_halves(a.z, b.z), max_halves(a.w, b.w)};
}

// Person attention, with its norm, skip and ReLU.
MPGCN_DEVICE uint4 gated(const uint4& x, const uint4& frame_gate, const uint4& group_gate,
                         const uint4& shift) {
  return multiply_add_relu(x, multiply_add(frame_gate, group_gate, repeated(kOnes)), shift);
}

}  // namespace mpgcn::cuda
