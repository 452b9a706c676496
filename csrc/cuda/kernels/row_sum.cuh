// Sums of rows, by a thread or a whole block, in an order that never varies.
#pragma once

#include "cuda/kernels/octet.cuh"

namespace mpgcn::cuda {

constexpr int kSumThreads = 512;
constexpr int kSumScratch = kSumThreads * kOctet;  // floats a sum, at the start of shared memory
constexpr int kRowsInFlight = 4;

// The sum of term(row) for every `step`th row from `first` up to `end`. The last row is repeated
// with a weight of zero, so that no branch comes between the loads.
template <class Term>
MPGCN_DEVICE Octet sum_terms(int first, int end, int step, const Term& term) {
  Octet sum = {};
#pragma unroll 1
  for (; first < end; first += kRowsInFlight * step) {
    Octet terms[kRowsInFlight];
#pragma unroll
    for (int n = 0; n < kRowsInFlight; ++n) terms[n] = term(smaller(first + n * step, end - 1));
#pragma unroll
    for (int n = 0; n < kRowsInFlight; ++n) {
      add_scaled(sum, first + n * step < end ? 1.f : 0.f, terms[n]);
    }
  }
  return sum;
}

// Each thread takes one octet of every few rows with add(sums, first row, step, channel); then one
// thread for each channel adds those up and calls finish(which sum, channel, total). What `finish`
// writes to shared memory is visible on return. `width` is a multiple of an octet, up to the
// number of threads, and each sum needs an octet of floats for each thread.
template <int Count, class Add, class Finish>
MPGCN_DEVICE void sum_in_teams(int rows, int width, const Add& add, const Finish& finish) {
  float* const partial = shared_memory<float>();
  const int thread = threadIdx.x, octets = width / kOctet, scratch = blockDim.x * kOctet;
  const int teams = smaller(int(blockDim.x) / octets, rows), team = thread / octets;
  if (team < teams) {
    const int channel = thread % octets * kOctet;
    Octet sums[Count] = {};
    add(sums, team, teams, channel);
    // The octets' first halves lie together, then their second halves, or banks would conflict.
#pragma unroll
    for (int n = 0; n < Count; ++n) {
      float* const to = partial + n * scratch + team * width + channel / 2;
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
      total += partial[n * scratch + other * width + thread];
    finish(n, channel, total);
  }
  __syncthreads();
}

// One sum, of term(row, channel), which only loads. It ends in finish(channel, total).
template <class Term, class Finish>
MPGCN_DEVICE void sum_rows(int rows, int width, const Term& term, const Finish& finish) {
  sum_in_teams<1>(
      rows, width,
      [&](Octet* sum, int first, int step, int c) {
        *sum = sum_terms(first, rows, step, [&](int row) { return term(row, c); });
      },
      [&](int, int c, float total) { finish(c, total); });
}

}  // namespace mpgcn::cuda
