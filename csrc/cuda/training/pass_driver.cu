// Runs the training passes of csrc/train. A thread keeps one octet of one node through a few
// frames, so what depends on no frame stays in the first-level cache, and its sums in registers.
// Neighbouring threads have neighbouring octets, and make up a *team*. A total takes two launches:
// each thread block leaves its part, and then a thread block for each octet adds those up.
#include <algorithm>

#include "cuda/kernels/row_sum.cuh"
#include "cuda/training/pass_driver.h"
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
MPGCN_DEVICE Octet operator+(const Octet& a, float b) { MPGCN_EACH_CHANNEL(a.value[c] + b); }
MPGCN_DEVICE Octet operator*(const Octet& a, float b) { MPGCN_EACH_CHANNEL(a.value[c] * b); }

namespace {

using train::PassCall;
using train::Row;
using train::Sums;

constexpr int kThreads = 128, kMostResidentBlocks = 8;
constexpr int kMostTeamOctets = kThreads / kOctet;  // what sum_in_teams can add up
constexpr int kMostFramesWithoutSums = 4, kPlentyOfThreads = 1 << 18;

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
  static MPGCN_DEVICE V sigmoid(const V& x) { MPGCN_EACH_CHANNEL(cuda::sigmoid(x.value[c])); }
  static MPGCN_DEVICE V inverse_root(const V& x, float epsilon) {
    MPGCN_EACH_CHANNEL(1 / sqrtf(x.value[c] + epsilon));
  }
  static MPGCN_DEVICE V where_greater(const V& a, const V& b, const V& then, const V& otherwise) {
    MPGCN_EACH_CHANNEL(a.value[c] > b.value[c] ? then.value[c] : otherwise.value[c]);
  }
};

// One fewer for rows of fp32, which take more registers as they are loaded.
template <class Pass, class M>
constexpr int kResidentBlocks = Pass::kResidentWarps * kWarp / kThreads -
                                (std::is_same_v<typename M::Value, float> && !Pass::kOnlyFloats);

// A *task* is a node in a run of the frames. The grid is (some tasks, some octets).
struct Sweep {
  PassCall call;
  int team_octets, runs;
  int run_frames;  // without sums. With them, a run is every so many frames
  int blocks;
};

template <class Pass, class M>
MPGCN_DEVICE void run_task(const Sweep& s, int task, int column, Octet* sums) {
  const train::Grid& grid = s.call.grid;
  const int run = task / grid.nodes, node = task % grid.nodes, frames = grid.all_frames();
  const int branch = column / grid.width;
  int c = column % grid.width;
  constexpr bool kSums = Pass::kSums != Sums::kNone;
  const int first = kSums ? run : run * s.run_frames, step = kSums ? s.runs : 1;
  const int end = kSums ? frames : smaller(first + s.run_frames, frames);
#pragma unroll Pass::kRowsAtOnce
  for (int index = first; index < end; index += step) {
    // Without this, every statistic and its address is held in registers, which spill.
    if (Pass::kRowsAtOnce == 1) asm volatile("" : "+r"(c)::"memory");
    // A total follows a product, the end of whose output is still in the second-level cache.
    const int frame = Pass::kSums == Sums::kTotal ? frames - 1 - index : index;
    Pass::template run<M>(s.call, Row(grid, frame, node, branch), c, sums);
  }
}

template <class Pass, class M>
__global__ void __launch_bounds__(kThreads, (kResidentBlocks<Pass, M>))
    pass_kernel(const __grid_constant__ Sweep s) {
  const PassCall& p = s.call;
  const int teams = kThreads / s.team_octets, tasks = s.runs * p.grid.nodes;
  const int columns = p.grid.columns(), first_column = blockIdx.y * s.team_octets * kOctet;
  if constexpr (Pass::kSums == Sums::kTotal) {
    sum_in_teams<Pass::kCount>(
        teams, s.team_octets * kOctet,
        [&](Octet* sums, int team, int, int c) {
#pragma unroll 1
          for (int task = blockIdx.x * teams + team; task < tasks; task += s.blocks * teams) {
            run_task<Pass, M>(s, task, first_column + c, sums);
          }
        },
        [&](int n, int c, float total) {
          p.sums[(blockIdx.x * Pass::kCount + n) * columns + first_column + c] = total;
        });
  } else {
    const int team = threadIdx.x / s.team_octets, task = blockIdx.x * teams + team;
    if (team >= teams || task >= tasks) return;
    const int column = first_column + threadIdx.x % s.team_octets * kOctet;
    Octet sum = {};
    run_task<Pass, M>(s, task, column, &sum);
    if (Pass::kSums == Sums::kByNode) store(p.sums + size_t(task) * columns + column, sum);
  }
}

template <class Pass, class M>
__global__ void __launch_bounds__(kThreads) finish_kernel(const __grid_constant__ Sweep s) {
  const PassCall& p = s.call;
  const int column = blockIdx.x * kOctet, columns = p.grid.columns();
  Octet* const totals = shared_memory<Octet>() + Pass::kCount * kThreads;
  sum_in_teams<Pass::kCount>(
      s.blocks, kOctet,
      [&](Octet* sums, int first, int step, int) {
#pragma unroll
        for (int n = 0; n < Pass::kCount; ++n) {
          sums[n] = sum_terms(first, s.blocks, step, [&](int part) {
            return load(p.sums + (part * Pass::kCount + n) * columns + column);
          });
        }
      },
      [&](int n, int c, float total) { totals[n].value[c] = total; });
  if (threadIdx.x > 0) return;
  Pass::template finish<M>(p, column / p.grid.width, column % p.grid.width, totals);
}

template <class Pass, class M>
void launch(const PassCall& call, cudaStream_t stream) {
  const int octets = call.grid.columns() / kOctet;
  const int frames = call.grid.all_frames(), nodes = call.grid.nodes;
  Sweep s{call, smaller(octets, kMostTeamOctets), call.parts, 0, 0};
  while (octets % s.team_octets) --s.team_octets;
  const int teams = kThreads / s.team_octets, across = octets / s.team_octets;
  const int most_blocks =
      larger(1, call.parts * kResidentBlocks<Pass, M> / kMostResidentBlocks / across);
  if (Pass::kSums == Sums::kNone) {
    const size_t plenties = size_t(frames) * nodes * octets / kPlentyOfThreads;
    s.run_frames = int(std::clamp<size_t>(plenties, 1, kMostFramesWithoutSums));
    s.runs = ceil_div(frames, s.run_frames);
  } else if (Pass::kSums == Sums::kTotal) {
    s.runs = std::clamp(most_blocks * teams / nodes, 1, frames);
  }
  s.blocks = ceil_div(s.runs * nodes, teams);
  constexpr unsigned kSumBytes = Pass::kSums == Sums::kTotal ? Pass::kCount * sizeof(Octet) : 0;
  if (Pass::kSums == Sums::kTotal) s.blocks = smaller(s.blocks, most_blocks);
  Launch{Pass::kName,
         kernel_address(pass_kernel<Pass, M>),
         dim3(s.blocks, across),
         kThreads,
         kThreads * kSumBytes,
         &s}
      .run(stream);
  if constexpr (Pass::kSums == Sums::kTotal) {
    Launch{"finish",
           kernel_address(finish_kernel<Pass, M>),
           dim3(octets),
           kThreads,
           (kThreads + 1) * kSumBytes,
           &s}
        .run(stream);
  }
}

}  // namespace

void launch_pass(const PassCall& call, cudaStream_t stream) {
  train::AllPasses::with(call.pass, [&](auto pass) {
    using Pass = decltype(pass);
    if constexpr (!Pass::kOnlyFloats) {
      if (call.bf16) return launch<Pass, PassMath<Bfloat>>(call, stream);
    }
    launch<Pass, PassMath<float>>(call, stream);
  });
}

}  // namespace mpgcn::cuda
