// A whole block sums the rows of a matrix, in an order that never varies.
#pragma once

#include "cuda/kernels/octet.cuh"

namespace mpgcn::cuda {

constexpr int kSumThreads = 512;
constexpr int kSumScratch = kSumThreads * kOctet;  // floats a sum, at the start of shared memory

// Each thread takes one octet of every few rows with add(sums, row, channel); then one thread for
// each channel adds those up and calls finish(which sum, channel, total). What `finish` writes to
// shared memory is visible on return. `width` is a multiple of an octet, up to kSumThreads.
template <int Count, int Unroll, class Add, class Finish>
MPGCN_DEVICE void sum_rows_of(int rows, int width, const Add& add, const Finish& finish) {
  float* const partial = shared_memory<float>();
  const int thread = threadIdx.x, octets = width / kOctet;
  const int teams = smaller(kSumThreads / octets, rows), team = thread / octets;
  if (team < teams) {
    const int channel = thread % octets * kOctet;
    Octet sums[Count] = {};
#pragma unroll Unroll
    for (int row = team; row < rows; row += teams) add(sums, row, channel);
    // The octets' first halves lie together, then their second halves, or banks would conflict.
#pragma unroll
    for (int n = 0; n < Count; ++n) {
      float* const to = partial + n * kSumScratch + team * width + channel / 2;
      const float* const v = sums[n].value;
      write(to, float4{v[0], v[1], v[2], v[3]});
      write(to + width / 2, float4{v[4], v[5], v[6], v[7]});
    }
  }
  __syncthreads();
  const int second = thread >= width / 2, place = thread - second * (width / 2);
  const int channel = place / 4 * kOctet + second * 4 + place % 4;
  for (int n = 0; n < Count && thread < width; ++n) {
    float total = 0;
    for (int other = 0; other < teams; ++other)
      total += partial[n * kSumScratch + other * width + thread];
    finish(n, channel, total);
  }
  __syncthreads();
}

// The same for one sum: add(sum, row, channel) and finish(channel, total).
template <class Add, class Finish>
MPGCN_DEVICE void sum_rows(int rows, int width, const Add& add, const Finish& finish) {
  sum_rows_of<1, 4>(
      rows, width, [&](Octet* sums, int row, int c) { add(*sums, row, c); },
      [&](int, int c, float total) { finish(c, total); });
}

}  // namespace mpgcn::cuda
