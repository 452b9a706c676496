// Runs the training passes of csrc/train. A thread always handles an octet of channels, and
// neighbouring threads neighbouring octets. A pass that sums over nodes has one thread block for
// each frame. Any other has one thread for each node and run of frames, with its sums in registers.
#include "cuda/kernels/row_sum.cuh"
#include "cuda/training.h"
#include "train/passes.h"

namespace mpgcn::cuda {

#define MPGCN_EACH_CHANNEL(expression)                                        \
  Octet result;                                                               \
  MPGCN_UNROLL for (int c = 0; c < kOctet; ++c) result.value[c] = expression; \
  return result

MPGCN_DEVICE Octet operator+(const Octet& a, const Octet& b) {
  MPGCN_EACH_CHANNEL(a.value[c] + b.value[c]);
}
MPGCN_DEVICE Octet operator-(const Octet& a, const Octet& b) {
  MPGCN_EACH_CHANNEL(a.value[c] - b.value[c]);
}
MPGCN_DEVICE Octet operator*(const Octet& a, const Octet& b) {
  MPGCN_EACH_CHANNEL(a.value[c] * b.value[c]);
}
MPGCN_DEVICE Octet operator*(const Octet& a, float b) { MPGCN_EACH_CHANNEL(a.value[c] * b); }

namespace {

using train::PassCall;
using train::Row;

constexpr int kRunThreads = 256;
constexpr int kFramesWithoutSums = 2;

struct Bfloat {
  uint16_t bits;
};

template <class Stored>
struct PassMath {
  using V = Octet;
  using Value = Stored;

  static MPGCN_DEVICE V load(const float* from) { return cuda::load(from); }
  static MPGCN_DEVICE void store(float* to, const V& x) { cuda::store(to, x); }

  static MPGCN_DEVICE V load(const Bfloat* from) {
    const uint4 bits = *reinterpret_cast<const uint4*>(from);
    const uint32_t words[] = {bits.x, bits.y, bits.z, bits.w};
    MPGCN_EACH_CHANNEL(__uint_as_float(c % 2 ? words[c / 2] & 0xffff0000 : words[c / 2] << 16));
  }

  static MPGCN_DEVICE V stream(const Value* from) { return load(from); }

  static MPGCN_DEVICE void store(Bfloat* to, const V& x) {
    const float* v = x.value;
    *reinterpret_cast<uint4*>(to) = {pack_bfloats(v[0], v[1]), pack_bfloats(v[2], v[3]),
                                     pack_bfloats(v[4], v[5]), pack_bfloats(v[6], v[7])};
  }

  static MPGCN_DEVICE V relu(const V& x) { MPGCN_EACH_CHANNEL(cuda::relu(x.value[c])); }
  static MPGCN_DEVICE V inverse_root(const V& x, float epsilon) {
    MPGCN_EACH_CHANNEL(1 / sqrtf(x.value[c] + epsilon));
  }
  static MPGCN_DEVICE V where_greater(const V& a, const V& b, const V& then, const V& otherwise) {
    MPGCN_EACH_CHANNEL(a.value[c] > b.value[c] ? then.value[c] : otherwise.value[c]);
  }
};

template <class Pass, class M>
__global__ void __launch_bounds__(kSumThreads, 1)
    frame_pass_kernel(const __grid_constant__ PassCall p) {
  const int width = p.grid.width;
  sum_in_teams<Pass::kCount>(
      p.grid.nodes, width,
      [&](Octet* sums, int node, int step, int c) {
#pragma unroll 1
        for (; node < p.grid.nodes; node += step) {
          asm volatile("" ::: "memory");  // or the statistics are held in registers, which spill
          Pass::template run<M>(p, Row(p.grid, blockIdx.x, node), c, sums);
        }
      },
      [&](int n, int c, float total) {
        p.sums[(size_t(blockIdx.x) * Pass::kCount + n) * width + c] = total;
      });
}

template <class Pass, class M>
__global__ void __launch_bounds__(kRunThreads, 1)
    run_pass_kernel(const __grid_constant__ PassCall p) {
  const int octets = p.grid.width / kOctet, items = p.grid.nodes * octets;
  const int blocks_a_run = ceil_div(items, kRunThreads), run = blockIdx.x / blocks_a_run;
  const int item = blockIdx.x % blocks_a_run * kRunThreads + threadIdx.x;
  if (item >= items) return;
  const int node = item / octets, c = item % octets * kOctet;
  const int end = smaller((run + 1) * p.run_frames, p.grid.all_frames());
  Octet sum = {};
#pragma unroll 1
  for (int frame = run * p.run_frames; frame < end; ++frame) {
    Pass::template run<M>(p, Row(p.grid, frame, node), c, &sum);
  }
  static_assert(Pass::kCount <= 1);
  if (Pass::kCount) store(p.sums + (size_t(run) * items + item) * kOctet, sum);
}

template <class Pass, class M>
void launch(PassCall call, cudaStream_t stream) {
  const train::Grid& grid = call.grid;
  if constexpr (Pass::kSums == train::Sums::kByFrame) {
    Launch{Pass::kName, kernel_address(frame_pass_kernel<Pass, M>), dim3(grid.all_frames()),
           kSumThreads, Pass::kCount * kSumScratch * sizeof(float), &call}
        .run(stream);
  } else {
    if (Pass::kSums == train::Sums::kNone) call.run_frames = kFramesWithoutSums;
    const int blocks = ceil_div(grid.all_frames(), call.run_frames) *
                       ceil_div(grid.nodes * grid.width / kOctet, kRunThreads);
    Launch{Pass::kName, kernel_address(run_pass_kernel<Pass, M>), dim3(blocks), kRunThreads, 0,
           &call}
        .run(stream);
  }
}

}  // namespace

void launch_pass(const PassCall& call, cudaStream_t stream) {
  train::AllPasses::for_each([&](auto pass, int number) {
    if (number != call.pass) return;
    if (call.bf16) return launch<decltype(pass), PassMath<Bfloat>>(call, stream);
    launch<decltype(pass), PassMath<float>>(call, stream);
  });
}

}  // namespace mpgcn::cuda
