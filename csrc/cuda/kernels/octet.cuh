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

MPGCN_DEVICE void store(Half* to, const Octet& x) {
  const float* v = x.value;
  write(to, uint4{pack_halves(v[0], v[1]), pack_halves(v[2], v[3]), pack_halves(v[4], v[5]),
                  pack_halves(v[6], v[7])});
}

MPGCN_DEVICE void store(float* to, const Octet& x) {
  const float* v = x.value;
  write(to, float4{v[0], v[1], v[2], v[3]});
  write(to + 4, float4{v[4], v[5], v[6], v[7]});
}

MPGCN_DEVICE void add_scaled(Octet& sum, float scale, const Octet& x) {
#pragma unroll
  for (int c = 0; c < kOctet; ++c) sum.value[c] = fmaf(scale, x.value[c], sum.value[c]);
}

// Turns either infinity into NaN and keeps NaN, so that an fp16 overflow always reaches the logits.
MPGCN_DEVICE float relu(float x) { return fmaf(x, 0.f, fmaxf(x, 0.f)); }

// Person attention, with its norm, skip and ReLU.
MPGCN_DEVICE Octet gated(Octet x, const Octet& frame_gate, const Octet& group_gate,
                         const Octet& shift) {
#pragma unroll
  for (int c = 0; c < kOctet; ++c) {
    const float gain = fmaf(frame_gate.value[c], group_gate.value[c], 1.f);
    x.value[c] = relu(fmaf(x.value[c], gain, shift.value[c]));
  }
  return x;
}

}  // namespace mpgcn::cuda
