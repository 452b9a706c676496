// One whole MP-GCN block in one launch:
//   previous gate → sums along edges → graph convolution → projections → taps, max-pool, skip.
//
// A thread block owns a tile: a few nodes over all frames, or over a chunk of them with a halo.
// The tile's rows stay in shared memory throughout, first as [own | gathered partitions] and then
// as [spatial output | hidden], so a block's only traffic is its input and its output. A warp owns
// 32 columns of every product. Taps, strides and zero padding are just the row addresses that it
// hands to ldmatrix. The grid is (tiles, graphs, branches).
#include "cuda/kernels/gather.cuh"
#include "cuda/kernels/warp_product.cuh"

namespace mpgcn::cuda {
namespace {

MPGCN_DEVICE float2 load_pair(const float* from) { return read<float2>(from); }

MPGCN_DEVICE float2 load_pair(const Half* from) { return unpack_halves(read<uint32_t>(from)); }

MPGCN_DEVICE void store_pair(Half* to, float low, float high) { write(to, pack_halves(low, high)); }

struct TileWork {
  const BlockParams& p;
  const BlockLayout& layout;
  const BlockShape& shape;
  const BlockWeights& weights;
  const Tile tile;
  const int pitch, slice, row_warp;

  MPGCN_DEVICE explicit TileWork(const BlockParams& params)
      : p(params),
        layout(p.layout),
        shape(layout.shape),
        weights(p.weights[blockIdx.z]),
        tile(p.tiles[blockIdx.x]),
        pitch(layout.pitch(tile.gathered)),
        slice(threadIdx.x / kWarp % layout.slices()),
        row_warp(threadIdx.x / kWarp / layout.slices()) {}

  MPGCN_DEVICE int offset_of(int row) const { return layout.rows_at() + row * pitch; }
  MPGCN_DEVICE Half* row_at(int row) const { return shared_memory<Half>() + offset_of(row); }
  MPGCN_DEVICE RowInfo& info(int row) const {
    return reinterpret_cast<RowInfo*>(shared_memory<Half>() + layout.table_at())[row];
  }

  MPGCN_DEVICE void fill_zeros_and_table() const {
    const int thread = threadIdx.x;
    for (int c = layout.zeros_at() + thread * kOctet; c < layout.table_at();
         c += blockDim.x * kOctet) {
      store(shared_memory<Half>() + c, Octet{});
    }
    for (int row = thread; row < tile.count * tile.in_frames; row += blockDim.x) {
      const int out_frame = tile.first_out + row % tile.out_frames,
                frame = out_frame * shape.stride;
      const int centre = row / tile.out_frames * tile.in_frames + frame - tile.first_in;
      info(row) = {uint16_t(p.node_order[tile.first + row / tile.in_frames]), uint16_t(centre),
                   uint16_t(frame), uint16_t(out_frame)};
    }
  }

  MPGCN_DEVICE WarpProduct product(int frames) const {
    return WarpProduct(tile.count * frames, row_warp, layout.row_warps, slice);
  }

  MPGCN_DEVICE WeightStream start_weights() const {
    const int first = layout.slice_starts[slice], depth = shape.in_width / kStepDepth;
    return WeightStream(
        shared_memory<Half>() + threadIdx.x / kWarp * kWeightStages * kStepValues,
        weights.steps + size_t(first) * kStepValues, layout.slice_starts[slice + 1] - first,
        (layout.own_products + tile.gathered) * depth, (layout.gathered - tile.gathered) * depth);
  }

  MPGCN_DEVICE void convolve_graph(WeightStream& stream) const {
    WarpProduct z = product(tile.in_frames);
    for (int term = 0; term < layout.own_products + tile.gathered; ++term) {
      const int channel = larger(0, term + 1 - layout.own_products) * shape.in_width;
      z.add(stream, shape.in_width / kStepDepth, layout.zeros_at(),
            [&](int row) { return offset_of(row) + channel; });
      if (term > 0 || layout.own_products == 0) continue;
      z.visit([&](int row) {
        const float scale = weights.own_scale[info(row).node];
        return [scale](int, float& low, float& high) { low *= scale, high *= scale; };
      });
    }
    __syncthreads();  // the output replaces what other warps are reading
    z.visit([&](int row) {
      const float* const bias = weights.node_bias + info(row).node * shape.width;
      return
          [bias, own = row_at(row), identity = shape.identity_skip](int c, float low, float high) {
            const float2 shift = load_pair(bias + c),
                         skip = identity ? load_pair(own + c) : float2{0, 0};
            store_pair(own + c, relu(low + shift.x + skip.x), relu(high + shift.y + skip.y));
          };
    });
  }

  MPGCN_DEVICE void project(WeightStream& stream) const {
    if (!layout.projects(slice)) return;
    WarpProduct hidden = product(tile.in_frames);
    hidden.add(stream, shape.width / kStepDepth, layout.zeros_at(),
               [&](int row) { return offset_of(row); });
    hidden.visit([&](int row) {
      return [&, out = row_at(row) + shape.width](int c, float low, float high) {
        const float2 bias = load_pair(weights.project_bias + c);
        low += bias.x, high += bias.y;
        const bool plain = c >= 3 * shape.quarter();
        store_pair(out + c, plain ? low : relu(low), plain ? high : relu(high));
      };
    });
  }

  MPGCN_DEVICE void convolve_frames(WeightStream& stream) const {
    WarpProduct x = product(tile.out_frames);
#pragma unroll 1
    for (int tap = 0; tap < kTapBranches * kTaps; ++tap) {
      const int branch = tap / kTaps, shift = (tap % kTaps - 1) * (branch + 1);
      const int steps = layout.tap_steps(slice, branch);
      if (steps == 0) continue;
      x.add(stream, steps, layout.zeros_at(), [&](int row) {
        const RowInfo own = info(row);
        if (own.frame + shift < 0 || own.frame + shift >= shape.frames) return layout.zeros_at();
        return offset_of(own.centre + shift) + shape.width + layout.first_tap_channel(branch);
      });
    }
    if (shape.stride > 1) {
      x.add(stream, shape.width / kStepDepth, layout.zeros_at(),
            [&](int row) { return offset_of(info(row).centre); });
      __syncthreads();  // the output replaces what other warps are reading
    }
    x.visit([&](int row) {
      return [&, own = row_at(info(row).centre)](int c, float low, float high) {
        const float2 bias = load_pair(weights.temporal_bias + c);
        const float2 skip = shape.stride == 1 ? load_pair(own + c) : float2{0, 0};
        store_pair(own + c, low + bias.x + skip.x, high + bias.y + skip.y);
      };
    });
  }

  // The max-pool branch, and the plain one where it is not part of the skip's product.
  MPGCN_DEVICE void add_unconvolved() const {
    const int quarter = shape.quarter(), octets = (shape.stride == 1 ? 2 : 1) * quarter / kOctet;
    for (int item = threadIdx.x; item < tile.count * tile.out_frames * octets; item += blockDim.x) {
      const RowInfo row = info(item / octets);
      const int c = item % octets * kOctet;
      Half* const out = row_at(row.centre) + 2 * quarter + c;
      const Half* const hidden = out + shape.width;
      Octet branch = load(hidden), sum = load(out);
      if (c < quarter) {
        const Octet before = load(row.frame > 0 ? hidden - pitch : hidden);
        const Octet after = load(row.frame + 1 < shape.frames ? hidden + pitch : hidden);
        const Octet scale = load(weights.pool_scale + c);
#pragma unroll
        for (int i = 0; i < kOctet; ++i) {
          branch.value[i] =
              scale.value[i] * fmaxf(branch.value[i], fmaxf(before.value[i], after.value[i]));
        }
      }
      add_scaled(sum, 1.f, branch);
      store(out, sum);
    }
  }

  MPGCN_DEVICE void write_out() const {
    const int octets = shape.width / kOctet, pairs = shape.width / 2;
    Half* const values = p.out.values + p.out.values_at.at(blockIdx.y, blockIdx.z);
    for (int item = threadIdx.x; item < tile.count * tile.out_frames * octets; item += blockDim.x) {
      const RowInfo row = info(item / octets);
      const int c = item % octets * kOctet;
      const int track_row = info(row.centre).node * shape.out_frames() + row.out_frame;
      write(values + track_row * p.out.width + c, load_bits(row_at(row.centre) + c));
    }
    const size_t graph = size_t(blockIdx.z) * gridDim.y + blockIdx.y;
    for (int item = threadIdx.x; item < tile.count * pairs; item += blockDim.x) {
      const int first = info(item / pairs * tile.out_frames).centre, c = item % pairs * 2;
      const Half* track = row_at(first) + c;
      float2 sum = {0, 0};
      for (int frame = 0; frame < tile.out_frames; ++frame, track += shape.stride * pitch) {
        const float2 x = load_pair(track);
        sum.x += x.x, sum.y += x.y;
      }
      const size_t row = (graph * layout.nodes + info(first).node) * layout.chunks + tile.chunk;
      write(p.node_sums + row * shape.width + c, sum);
    }
  }
};

__global__ void __launch_bounds__(kMaxSlices* kWarp)
    block_kernel(const __grid_constant__ BlockParams params) {
  const TileWork work(params);
  WeightStream stream = work.start_weights();
  work.fill_zeros_and_table();
  if (params.in.gates) {
    gather<true>(params, work.tile, work.row_at(0), work.pitch);
  } else {
    gather<false>(params, work.tile, work.row_at(0), work.pitch);
  }
  __syncthreads();
  work.convolve_graph(stream);
  __syncthreads();
  work.project(stream);
  __syncthreads();
  work.convolve_frames(stream);
  __syncthreads();
  work.add_unconvolved();
  __syncthreads();
  work.write_out();
}

}  // namespace

Launch block_launch(const BlockParams& params, int tiles, int shared_bytes, int graphs,
                    int branches) {
  return {"block",
          kernel_address(block_kernel),
          dim3(tiles, graphs, branches),
          unsigned(params.layout.warps() * kWarp),
          unsigned(shared_bytes),
          &params};
}

void prepare_block_kernel() {
  MPGCN_CHECK(cudaFuncSetAttribute(kernel_address(block_kernel),
                                   cudaFuncAttributeMaxDynamicSharedMemorySize, kMaxSharedBytes));
}

}  // namespace mpgcn::cuda
