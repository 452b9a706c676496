// A whole block sums the rows of a matrix, in an order that never varies.
#pragma once

#include "cuda/kernels/octet.cuh"

namespace mpgcn::cuda {

constexpr int kSumThreads = 512;
constexpr int kSumScratch = kSumThreads * kOctet;  // floats at the start of shared memory

// Each thread takes one octet of every few rows with add(sum, row, channel); then one thread for
// each channel adds those up and calls finish(channel, total). What `finish` writes to shared
// memory is visible on return. `width` is a multiple of an octet, up to kSumThreads.
template <class Add, class Finish>
MPGCN_DEVICE void sum_rows(int rows, int width, const Add& add, const Finish& finish) {
  float* const partial = shared_memory<float>();
  const int thread = threadIdx.x, octets = width / kOctet;
  const int teams = smaller(kSumThreads / octets, rows), team = thread / octets;
  if (team < teams) {
    const int channel = thread % octets * kOctet;
    Octet sum = {};
#pragma unroll 4
    for (int row = team; row < rows; row += teams) add(sum, row, channel);
    store(partial + team * width + channel, sum);
  }
  __syncthreads();
  if (thread < width) {
    float total = 0;
    for (int other = 0; other < teams; ++other) total += partial[other * width + thread];
    finish(thread, total);
  }
  __syncthreads();
}

}  // namespace mpgcn::cuda
