// The prologue of a block: the previous block's attention, applied to each row as it is read, and
// the weighted sums along the edges, both on pairs of halves. A lane takes one octet of `Rows`
// frames of one node. So it reads their gates once for all edges, each edge once for all frames,
// and has all those frames' loads in flight together.
#pragma once

#include "cuda/kernels/warp_product.cuh"

namespace mpgcn::cuda {

// Fills the tile's octets with [own features | sum of partition 0 | sum of partition 1 | …].
// `place` is that of this lane's node, in the block's node order.
template <int Rows, bool Gated>
MPGCN_DEVICE void gather(const BlockParams& p, const Tile& tile, int place) {
  const int width = p.in.width, frames = p.layout.shape.frames;
  const int octets = p.layout.shape.in_width / kOctet;
  const BlockWeights& weights = p.weights[blockIdx.z];
  const int32_t* const starts = p.edge_starts + place * (1 + p.layout.gathered);

  // An item is a slice of the channels, in the first or the second half of the rows.
#pragma unroll 1
  for (int item = warp_index(); item < 2 * octets / kSliceOctets; item += blockDim.x / kWarp) {
    const int half = item % 2 * Rows * kLaneRowStep;
    if (half >= tile.rows()) continue;
    const int first_row = half + first_lane_row(), octet = lane_octet(item / 2);
    // A stream has one octet. Its copies meet weights of zero, which make NaN of an overflow.
    const int channel = Gated ? octet * kOctet : 0;
    const Half* const values = p.in.values + p.in.values_at.at(blockIdx.y, blockIdx.z) + channel;
    const Half* const gates =
        Gated ? p.in.gates + p.in.gates_at.at(blockIdx.y, blockIdx.z) + channel : nullptr;
    unsigned offsets[Rows];
    uint4 frame_gates[Rows], shift;
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const int frame = tile.frame_of(first_row + row * kLaneRowStep);
      offsets[row] = (tile.first_in + smaller(frame, tile.in_frames - 1)) * width;
      if constexpr (Gated) frame_gates[row] = load_bits(gates + offsets[row]);
    }
    if constexpr (Gated) shift = load_bits(weights.in_shift + channel);

    uint4* out = shared_memory<uint4>() + octet * tile.pitch + first_row;
    int index = starts[0];
    Edge next = weights.edges[index];
#pragma unroll 1
    for (int list = 0; list <= tile.gathered; ++list, out += octets * tile.pitch) {
      uint4 sums[Rows] = {};
#pragma unroll 1
      for (const int end = starts[list + 1]; index < end;) {
        const Edge edge = next;
        next = weights.edges[++index];
        const unsigned track = edge.source * frames * width;
        uint4 x[Rows], group_gate;
#pragma unroll
        for (int row = 0; row < Rows; ++row) x[row] = load_bits(values + (track + offsets[row]));
        if constexpr (Gated) group_gate = load_bits(gates + (frames + edge.source_group) * width);
#pragma unroll
        for (int row = 0; row < Rows; ++row) {
          if constexpr (Gated) x[row] = gated(x[row], frame_gates[row], group_gate, shift);
          sums[row] = multiply_add(repeated(edge.weights), x[row], sums[row]);
        }
      }
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
        if (first_row + row * kLaneRowStep < tile.rows())
          write(out + row * kLaneRowStep, sums[row]);
      }
    }
  }
}

}  // namespace mpgcn::cuda
