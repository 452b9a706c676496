// The gates of person attention, in two launches.
//
// The sums kernel reads a block's output once, and sums it in fp32 and in a fixed order. A thread
// block takes 32 channels of a bundle of groups, and a thread an octet of a frame. It leaves each
// group's mean, and the bundle's sum for each frame. The grid is (bundles × slices, graphs,
// branches).
//
// The gate kernel finishes the frames' means and runs the small MLP on tensor cores. A thread block
// takes 48 frames or 48 groups, of whichever graphs they belong to. The grid is (tiles of frames +
// tiles of groups, 1, branches).
#include "cuda/kernels/row_sum.cuh"
#include "cuda/kernels/warp_product.cuh"

namespace mpgcn::cuda {
namespace {

constexpr int kGateMatrices = 3, kGateRows = kGateMatrices * kMatrixRows;
constexpr int kGatePitch = conflict_free_pitch(kGateRows);
constexpr int kGateThreads = kMaxSlices * kWarp;
using GateProduct = WarpProduct<kGateMatrices>;

MPGCN_DEVICE float* sums_of(const GateParams& p, int graph) {
  return p.sums + (size_t(blockIdx.z) * p.graphs + graph) * p.sum_rows() * p.width;
}

__global__ void __launch_bounds__(kSumThreads) sums_kernel(const __grid_constant__ GateParams p) {
  wait_for_previous_launch();
  const Activation& x = p.activation;
  const int slices = p.width / kSliceColumns, bundle = blockIdx.x / slices;
  const int first_channel = blockIdx.x % slices * kSliceColumns;
  const Half* const values = x.values + x.values_at.at(blockIdx.y, blockIdx.z) + first_channel;
  float* const means = sums_of(p, blockIdx.y) + first_channel;
  float* const frame_sums = means + (p.groups + bundle * p.frames) * p.width;
  const int first_group = bundle * p.bundle_groups;
  const unsigned track = p.frames * x.width;
#pragma unroll 1
  for (int group = first_group; group < smaller(first_group + p.bundle_groups, p.groups); ++group) {
    const int first = p.group_starts[group], end = p.group_starts[group + 1];
    sum_in_teams<1>(
        p.frames, kSliceColumns,
        [&](Octet* group_sum, int frame, int step, int c) {
#pragma unroll 1
          for (; frame < p.frames; frame += step) {
            const Half* const row = values + frame * x.width + c;
            Octet sum = sum_terms(first, end, 1, [&](int member) {
              return load(row + p.group_members[member] * track);
            });
            add_scaled(*group_sum, 1.f, sum);
            float* const frame_sum = frame_sums + frame * p.width + c;
            if (group > first_group) add_scaled(sum, 1.f, load(frame_sum));
            store(frame_sum, sum);
          }
        },
        [&](int, int c, float total) {
          means[group * p.width + c] = total / ((end - first) * p.frames);
        });
  }
}

struct GateWork {
  const GateParams& p;
  const GateWeights& weights;
  const int frame_tiles;
  const bool of_frames;
  const int a_graph, first_row, rows;  // how many rows a graph has; the tile's
  const int slice, channel;

  MPGCN_DEVICE explicit GateWork(const GateParams& params)
      : p(params),
        weights(p.weights[blockIdx.z]),
        frame_tiles(ceil_div(p.graphs * p.frames, kGateRows)),
        of_frames(int(blockIdx.x) < frame_tiles),
        a_graph(of_frames ? p.frames : p.groups),
        first_row((blockIdx.x - (of_frames ? 0 : frame_tiles)) * kGateRows),
        rows(smaller(kGateRows, p.graphs * a_graph - first_row)),
        slice(warp_index()),
        channel(lane_octet(slice) * kOctet) {}

  MPGCN_DEVICE uint4* cell(int octet, int row) const {
    return shared_memory<uint4>() + octet * kGatePitch + row;
  }

  MPGCN_DEVICE void load_means() const {
    const int octets = p.width / kOctet;
#pragma unroll 1
    for (int item = threadIdx.x; item < rows * octets; item += blockDim.x) {
      const int row = first_row + item / octets, octet = item % octets;
      const float* const sums = sums_of(p, row / a_graph) + octet * kOctet +
                                ((of_frames ? p.groups : 0) + row % a_graph) * p.width;
      const Octet sum = sum_terms(0, of_frames ? p.bundles : 1, 1, [&](int bundle) {
        return load(sums + bundle * p.frames * p.width);
      });
      write(cell(octet, row - first_row), pack(scaled(sum, of_frames ? 1.f / p.nodes : 1.f)));
    }
  }

  MPGCN_DEVICE GateProduct product(const PackedLinear& linear, int depth) const {
    const int pairs = depth / kSliceColumns;
    WeightStream stream(linear.pairs + slice * pairs * kPairValues);
    GateProduct sums(load(linear.bias + channel));
    sums.add(stream, pairs, along_channels(cell(0, fragment_row()), kGatePitch));
    return sums;
  }

  MPGCN_DEVICE void store_hidden(GateProduct& sums) const {
#pragma unroll
    for (int n = 0; n < GateProduct::kLaneRows; ++n) {
      Octet x = sums.octet(n);
#pragma unroll
      for (float& value : x.value) value = relu(value);
      write(cell(lane_octet(slice), first_lane_row() + n * kLaneRowStep), pack(x));
    }
  }

  MPGCN_DEVICE void write_gates() const {
    const Activation& x = p.activation;
    GateProduct sums = product(of_frames ? weights.frame_gate : weights.group_gate, p.hidden);
    const Octet scale = load(weights.scale + channel);
#pragma unroll
    for (int n = 0; n < GateProduct::kLaneRows; ++n) {
      const int row = first_row + first_lane_row() + n * kLaneRowStep;
      if (row >= first_row + rows) break;
      Octet gate = sums.octet(n);
#pragma unroll
      for (int c = 0; c < kOctet; ++c) {
        gate.value[c] = (of_frames ? 1.f : scale.value[c]) * sigmoid(gate.value[c]);
      }
      const int place = (of_frames ? 0 : p.frames) + row % a_graph;
      store(x.gates + x.gates_at.at(row / a_graph, blockIdx.z) + place * x.width + channel, gate);
    }
  }
};

__global__ void __launch_bounds__(kGateThreads) gate_kernel(const __grid_constant__ GateParams p) {
  wait_for_previous_launch();
  const GateWork work(p);
  work.load_means();
  __syncthreads();
  GateProduct hidden(Octet{});
  const bool squeezes = work.slice * kSliceColumns < p.hidden;
  if (squeezes) hidden = work.product(work.weights.squeeze, p.width);
  __syncthreads();  // the hidden values replace what other warps are reading
  if (squeezes) work.store_hidden(hidden);
  __syncthreads();
  if (work.slice * kSliceColumns < p.width) work.write_gates();
}

}  // namespace

Launch sums_launch(const GateParams& params, int branches) {
  const int threads = smaller(kSumThreads, round_up(params.frames * kSliceOctets, kWarp));
  return {"sums",
          kernel_address(sums_kernel),
          dim3(params.bundles * params.width / kSliceColumns, params.graphs, branches),
          unsigned(threads),
          unsigned(threads * sizeof(Octet)),
          &params};
}

Launch gate_launch(const GateParams& params, int branches) {
  const int tiles = ceil_div(params.graphs * params.frames, kGateRows) +
                    ceil_div(params.graphs * params.groups, kGateRows);
  const int widest = larger(params.width, params.hidden);
  // Warps beyond the products' help to load the means, which is most of the wait.
  return {"gate",
          kernel_address(gate_kernel),
          dim3(tiles, 1, branches),
          unsigned(smaller(kGateThreads, 4 * widest)),
          unsigned(widest / kOctet * kGatePitch * sizeof(uint4)),
          &params};
}

void allow_gate_kernel(int shared_bytes) {
  allow_shared_memory(kernel_address(gate_kernel), shared_bytes);
}

}  // namespace mpgcn::cuda
