// The prologue of a block: the previous block's attention, applied to each row as it is read, and
// the weighted sums along the edges. A thread takes one octet of a few frames of one node, so the
// edge and its group gate are read once for all of them, and their loads are in flight together.
#pragma once

#include "cuda/kernels/octet.cuh"

namespace mpgcn::cuda {

constexpr int kGatherFrames = 2;

// Fills each row of the tile with [own features | sum of partition 0 | sum of partition 1 | …].
template <bool Gated>
MPGCN_DEVICE void gather(const BlockParams& p, const Tile& tile, Half* rows, int pitch) {
  const int width = p.layout.shape.in_width, frames = p.layout.shape.frames;
  const BlockWeights& weights = p.weights[blockIdx.z];
  const Half* const values = p.in.values + p.in.values_at.at(blockIdx.y, blockIdx.z);
  const float* const gates =
      Gated ? p.in.gates + p.in.gates_at.at(blockIdx.y, blockIdx.z) : nullptr;
  const int octets = width / kOctet, runs = ceil_div(tile.in_frames, kGatherFrames);

  for (int item = threadIdx.x; item < tile.count * runs * octets; item += blockDim.x) {
    const int channel = item % octets * kOctet, run = item / octets;
    const int place = run / runs, first = run % runs * kGatherFrames;
    const int node = p.node_order[tile.first + place];
    const int last = smaller(kGatherFrames, tile.in_frames - first) - 1;
    const int start = (tile.first_in + first) * width + channel;
    Half* out = rows + (place * tile.in_frames + first) * pitch + channel;

    const int32_t* starts = p.edge_starts + node * (1 + p.layout.gathered);
#pragma unroll 1
    for (int list = 0; list <= tile.gathered; ++list, ++starts, out += width) {
      Octet sums[kGatherFrames] = {};
#pragma unroll 1
      for (int index = starts[0]; index < starts[1]; ++index) {
        const Edge edge = weights.edges[index];
        const Half* const track = values + edge.source * frames * width + start;
        uint4 bits[kGatherFrames];
#pragma unroll
        for (int f = 0; f < kGatherFrames; ++f)
          bits[f] = load_bits(track + smaller(f, last) * width);
        Octet group_gate, shift;
        if constexpr (Gated) {
          group_gate = load(gates + (frames + edge.source_group) * width + channel);
          shift = load(weights.in_shift + channel);
        }
#pragma unroll
        for (int f = 0; f < kGatherFrames; ++f) {
          Octet x = unpack(bits[f]);
          if constexpr (Gated) {
            x = gated(x, load(gates + start + smaller(f, last) * width), group_gate, shift);
          }
          add_scaled(sums[f], edge.weight, x);
        }
      }
#pragma unroll
      for (int f = 0; f < kGatherFrames; ++f) {
        if (f <= last) store(out + f * pitch, sums[f]);
      }
    }
  }
}

}  // namespace mpgcn::cuda
