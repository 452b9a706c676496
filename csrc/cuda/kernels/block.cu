// One whole MP-GCN block in one launch:
//   previous gate → sums along edges → graph convolution → projections → taps, max-pool, skip.
//
// A thread block owns a tile: 1, 2, 4 or 8 nodes over all frames, or over a chunk of them with a
// halo. The tile stays in shared memory throughout, first as [own | gathered partitions] and then
// as [spatial output | hidden]. A warp owns 32 columns of every product, over all the rows.
//
// Rows go node by node within a frame, and a lane's rows are eight apart. So they are all of one
// node, whose bias it loads once, and a tap is a shift by a few rows. Zeros between the hidden
// octets pad the clip. The number of rows and the stride are fixed at compile time: a tile with
// fewer rows multiplies whatever follows them, and drops the results.
// The grid is (tiles, graphs, branches).
#include <iterator>

#include "cuda/kernels/gather.cuh"

namespace mpgcn::cuda {
namespace {

template <int Matrices, int Stride>
struct TileWork {
  using Product = WarpProduct<Matrices>;
  using OutProduct = WarpProduct<ceil_div(Matrices, Stride), Stride>;

  const BlockParams& p;
  const BlockLayout& layout;
  const BlockShape& shape;
  const BlockWeights& weights;
  const Tile tile;
  const int slice, channel;  // this warp's, and this lane's first
  const int place, node;     // places that the tile lacks repeat its last node
  uint4 *const spatial, *const hidden;

  MPGCN_DEVICE explicit TileWork(const BlockParams& params)
      : p(params),
        layout(p.layout),
        shape(layout.shape),
        weights(p.weights[blockIdx.z]),
        tile(p.tiles[blockIdx.x]),
        slice(warp_index()),
        channel(lane_octet(slice) * kOctet),
        place(tile.first + smaller(tile.place_of(first_lane_row()), tile.count - 1)),
        node(p.node_order[place]),
        spatial(shared_memory<uint4>()),
        hidden(spatial + tile.hidden_at(shape.width, Matrices)) {}

  MPGCN_DEVICE WeightStream start_weights() const {
    return WeightStream(weights.pairs +
                        layout.slices[slice].first_pair[tile.gathered] * kPairValues);
  }

  MPGCN_DEVICE uint4* lane_cells(uint4* plane) const {
    return plane + lane_octet(slice) * tile.pitch;
  }

  // Sets this lane's cells of a plane to value(which of its rows, cell).
  template <class Value>
  MPGCN_DEVICE void fill(uint4* plane, const Value& value) const {
    uint4* const cells = lane_cells(plane) + first_lane_row();
    const int rows_left = tile.rows() - first_lane_row();
#pragma unroll
    for (int row = 0; row < Product::kLaneRows; ++row) {
      uint4* const cell = cells + row * kLaneRowStep;
      if (row * kLaneRowStep < rows_left) write(cell, value(row, cell));
    }
  }

  MPGCN_DEVICE void convolve_graph(WeightStream& stream) const {
    const int pairs = shape.in_width / kSliceColumns, plane = shape.in_width / kOctet * tile.pitch;
    const float own_scale = weights.own_scale[node];
    const Octet bias = load(weights.node_bias + node * shape.width + channel);
    const uint4* const own = spatial + fragment_row();
    Product z(Octet{});
    if (layout.own_products > 0) z.add(stream, pairs, along_channels(own, tile.pitch));
    z.scale_and_shift(own_scale, bias);
#pragma unroll 1
    for (int term = smaller(1, layout.own_products); term < layout.own_products + tile.gathered;
         ++term) {
      const int partition = larger(0, term + 1 - layout.own_products);
      z.add(stream, pairs, along_channels(own + partition * plane, tile.pitch));
    }
    __syncthreads();  // the output replaces what other warps are reading
    fill(spatial, [&](int row, const uint4* cell) {
      const uint4 skip = shape.identity_skip ? read<uint4>(cell) : uint4{};
      return multiply_add_relu(skip, repeated(kOnes), pack(z.octet(row)));
    });
  }

  // Before and after each hidden octet that taps or the max-pool read. What they read is never
  // negative, so a zero changes no maximum.
  MPGCN_DEVICE void pad_with_zeros() const {
#pragma unroll 1
    for (int octet = int(threadIdx.x) - 1; octet < 3 * shape.quarter() / kOctet;
         octet += blockDim.x) {
#pragma unroll 1
      for (int row = tile.rows(); row < tile.pitch; ++row) {
        write(hidden + octet * tile.pitch + row, uint4{});
      }
    }
  }

  MPGCN_DEVICE void project(WeightStream& stream) const {
    if (!layout.projects(slice)) return;
    Product h(load(weights.project_bias + channel));
    h.add(stream, layout.warps(), along_channels(spatial + fragment_row(), tile.pitch));
    const bool plain = channel >= 3 * shape.quarter();
    const uint4 least = repeated(plain ? kMinusInfinities : 0);
    fill(hidden, [&](int row, const uint4*) { return greater(pack(h.octet(row)), least); });
  }

  // The input row at the centre of an output row.
  MPGCN_DEVICE int centre_of(int row) const {
    const int frame = (tile.first_out + tile.frame_of(row)) * Stride - tile.first_in;
    return frame * tile.places() + tile.place_of(row);
  }

  MPGCN_DEVICE OutProduct convolve_frames(WeightStream& stream) const {
    OutProduct x(load(weights.temporal_bias + channel));
    const int centre = centre_of(fragment_row());
#pragma unroll 1
    for (int index = 0; index < kTapProducts; ++index) {
      const TapProduct taps = layout.slices[slice].taps[index];
      LeftSide left = along_channels(hidden + taps.first_octet * tile.pitch + centre, tile.pitch);
      if (index < kTapBranches) {
        const int reach = (index + 1) * tile.places();
        left = {left.first - reach, 2 * reach, kStepOctets * tile.pitch};
      }
      if (taps.pairs > 0) x.add(stream, taps.pairs, left);
    }
    if (Stride > 1) x.add(stream, layout.warps(), along_channels(spatial + centre, tile.pitch));
    return x;
  }

  // Adds the max-pool branch, and the plain one and the skip where they were not a product.
  MPGCN_DEVICE void write_out(OutProduct& x) const {
    constexpr int kRows = OutProduct::kLaneRows, kStep = Stride * kLaneRowStep;
    const int centre = centre_of(first_lane_row());
    uint4 out[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row) out[row] = pack(x.octet(row));
    const bool plain = channel >= 3 * shape.quarter();
    if (channel >= 2 * shape.quarter() && (Stride == 1 || !plain)) {
      const int reach = plain ? 0 : tile.places();  // the plain branch is a pool of one frame
      const uint4 scale = load_bits(weights.pool_scale + channel);
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const uint4* const cell = lane_cells(hidden) + centre + row * kStep;
        const uint4 sides = greater(read<uint4>(cell - reach), read<uint4>(cell + reach));
        out[row] = multiply_add(scale, greater(read<uint4>(cell), sides), out[row]);
      }
    }
    const int frame = tile.first_out + tile.frame_of(first_lane_row());
    Half* const track = p.out.values + p.out.values_at.at(blockIdx.y, blockIdx.z) +
                        (node * ceil_div(shape.frames, Stride) + frame) * p.out.width + channel;
    const unsigned step = tile.frame_of(kLaneRowStep) * p.out.width;
    const int rows_left = tile.out_frames * tile.places() - first_lane_row();
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (Stride == 1) {
        const uint4 skip = read<uint4>(lane_cells(spatial) + centre + row * kStep);
        out[row] = multiply_add(skip, repeated(kOnes), out[row]);
      }
      if (row * kLaneRowStep < rows_left) write(track + row * step, out[row]);
    }
  }
};

template <int Matrices, int Stride>
__global__ void __launch_bounds__(most_warps(Matrices) * kWarp, 1)
    block_kernel(const __grid_constant__ BlockParams params) {
  const TileWork<Matrices, Stride> work(params);
  wait_for_previous_launch();
  if (params.in.gates) {
    gather<Matrices, true>(params, work.tile, work.place);
  } else {
    gather<Matrices, false>(params, work.tile, work.place);
  }
  WeightStream stream = work.start_weights();
  __syncthreads();
  work.convolve_graph(stream);
  work.pad_with_zeros();
  __syncthreads();
  work.project(stream);
  __syncthreads();
  auto sums = work.convolve_frames(stream);
  work.write_out(sums);
}

template <size_t Size = 0>
const void* block_kernel_for(int matrices, int stride) {
  constexpr int kMatrices = kTileMatrices[Size];
  if constexpr (Size + 1 < std::size(kTileMatrices)) {
    if (matrices != kMatrices) return block_kernel_for<Size + 1>(matrices, stride);
  }
  return kernel_address(stride == 1 ? block_kernel<kMatrices, 1> : block_kernel<kMatrices, 2>);
}

}  // namespace

Launch block_launch(const BlockParams& params, const TileGrid& tiles, int graphs, int branches) {
  return {"block",
          block_kernel_for(tiles.matrices, params.layout.shape.stride),
          dim3(tiles.count, graphs, branches),
          unsigned(params.layout.warps() * kWarp),
          unsigned(tiles.shared_bytes),
          &params};
}

void allow_block_kernels(int shared_bytes) {
  for (int matrices : kTileMatrices) {
    for (int stride : {1, 2}) allow_shared_memory(block_kernel_for(matrices, stride), shared_bytes);
  }
}

}  // namespace mpgcn::cuda
