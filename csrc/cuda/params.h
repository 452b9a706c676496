// What each kernel is given. A `graph` is a clip, or one person of it where graphs are separate.
// Activations are fp16 and node-major, so a node's track through the frames is one matrix.
#pragma once

#include "core/blocks.h"
#include "cuda/runtime.h"

namespace mpgcn::cuda {

using Half = uint16_t;

constexpr int kWarp = 32;
constexpr int kOctet = 8;          // channels in a 16-byte access, or cell
constexpr int kStepDepth = 16;     // channels in one step of a product
constexpr int kSliceColumns = 32;  // output channels that a warp owns
constexpr int kMatrixRows = 16;    // rows of one matrix instruction
constexpr int kStepOctets = kStepDepth / kOctet, kSliceOctets = kSliceColumns / kOctet;
constexpr int kStepValues = kStepDepth * kSliceColumns, kPairValues = 2 * kStepValues;
constexpr int kHalo = kTapBranches;  // frames that the widest taps reach to each side
constexpr int kMaxSlices = kMaxWidth / kSliceColumns;
constexpr int kHeadSlices = 64;

// The sizes of tile that the block kernel is compiled for, in matrices. Nine hold 8 × 18, 4 × 36
// or 2 × 72 rows exactly. Each is odd, so that half of it, rounded up, holds a strided output.
constexpr int kTileMatrices[] = {9, 5, 3};

// How many warps of the block kernel a multiprocessor's registers hold.
MPGCN_INLINE constexpr int most_warps(int matrices) {
  return matrices > 5 ? 8 : matrices > 3 ? 12 : kMaxSlices;
}

// Cells from one octet to the next, such that two rows of four octets fall in different banks.
MPGCN_INLINE constexpr int conflict_free_pitch(int rows) { return round_up(rows - 2, 8) + 2; }

// Where one branch of one graph starts in an array. Branches are either arrays of their own, or
// runs of channels side by side.
struct Placement {
  size_t graph_stride, branch_stride;

  MPGCN_INLINE size_t at(unsigned graph, unsigned branch) const {
    return graph * graph_stride + branch * branch_stride;
  }
};

// A block's output before its attention is applied, which whoever reads it does.
struct Activation {
  Half* values;  // [nodes, frames, width]
  Half* gates;   // [frames + groups, width], the groups' times the gate scale; null for a stream
  Placement values_at, gates_at;
  int width;
};

struct StreamParams {
  ClipShape clip;
  int graphs_per_clip, nodes;
  const float *poses, *objects;
  const int32_t* parents;
  float* inverse_spreads;  // [clips]
  StreamNorm norms[kStreamKinds];
  Activation out;  // kStreamWidth wide
};

struct alignas(16) Edge {
  int source, source_group;
  uint32_t weights;  // the same half twice
};

// A few nodes, `count` from `first` in the block's node order, over a chunk of the frames.
struct alignas(16) Tile {
  int first, count;
  int place_bits;  // a frame has 1, 2, 4 or 8 rows, at least `count`
  int gathered;    // partitions that have edges into these nodes
  int first_out, out_frames;
  int first_in, in_frames;  // with the halo
  int pitch;                // cells from one octet to the next in shared memory

  MPGCN_INLINE int places() const { return 1 << place_bits; }
  MPGCN_INLINE int rows() const { return in_frames << place_bits; }
  MPGCN_INLINE int frame_of(int row) const { return row >> place_bits; }
  MPGCN_INLINE int place_of(int row) const { return row & (places() - 1); }
  // The hidden octets are written while the spatial ones are read, to the end of their matrices.
  MPGCN_INLINE int hidden_at(int width, int matrices) const {
    return (width / kOctet - 1) * pitch + larger(pitch, matrices * kMatrixRows);
  }
};

// A slice's taps are three products. The first two are a branch each, with the tap before and the
// tap after as a pair of steps. The third is both branches' middle taps.
constexpr int kTapProducts = kTapBranches + 1;
struct TapProduct {
  int16_t first_octet, pairs;  // of the hidden channels that it reads
};

struct SliceLayout {
  // Tiles that gather fewer partitions have weights of their own, so that none skips any.
  int first_pair[kMaxPartitions + 1];
  TapProduct taps[kTapProducts];
};

// A block's graph convolution is `own_products` products with each node's own features, the first
// scaled by the node's self-loop, and then one for each of `gathered` partitions.
struct BlockLayout {
  BlockShape shape;  // in_width is at least kSliceColumns
  int nodes, own_products, gathered;
  SliceLayout slices[kMaxSlices];

  MPGCN_INLINE int warps() const { return shape.width / kSliceColumns; }
  MPGCN_INLINE bool projects(int slice) const {
    return shape.stride == 1 || slice * kSliceColumns < 3 * shape.quarter();
  }
};

struct BlockWeights {
  const Half* pairs;           // each slice's products in the order of use, as B fragments
  const Edge* edges;           // for each place: a unit self-loop, then the gathered partitions'
  const float* own_scale;      // [nodes]
  const float* node_bias;      // [nodes, width]
  const float* project_bias;   // [width]
  const float* temporal_bias;  // [width]
  const Half* pool_scale;      // [width], and one for the plain branch
  const Half* in_shift;        // [in_width], of the previous block's attention
};

struct BlockParams {
  BlockLayout layout;
  const Tile* tiles;
  const int32_t* node_order;   // [nodes]
  const int32_t* edge_starts;  // [nodes * (1 + gathered) + 1], in that order
  BlockWeights weights[kStreamKinds];
  Activation in, out;
};

// What a launch needs to know of one way to cut a graph into tiles.
struct TileGrid {
  int matrices, count, shared_bytes;
};

struct PackedLinear {
  const Half* pairs;  // slice after slice, as B fragments
  const float* bias;
};

struct GateWeights {
  PackedLinear squeeze, frame_gate, group_gate;
  const float* scale;
};

struct GateParams {
  int graphs, nodes, frames, width;
  int hidden;  // padded to whole slices
  int groups, bundles, bundle_groups;
  const int32_t *group_starts, *group_members;
  GateWeights weights[kStreamKinds];
  Activation activation;
  float* sums;  // [branches, graphs, sum_rows(), width]

  // The groups' means, and then each bundle's sum for each frame.
  MPGCN_INLINE int sum_rows() const { return groups + bundles * frames; }
};

struct HeadParams {
  NetworkShape shape;
  const int32_t* group_of;
  const Half* in_shift;
  const float *weight, *bias;  // [feature_width, classes rounded up to an octet], and that many
  Activation in;
  float* sums;      // [graphs, kHeadSlices, feature_width]
  float* features;  // or null
  float* logits;
};

Launch spread_launch(const StreamParams& params, int clips);
Launch stream_launch(const StreamParams& params, int graphs, int branches);
Launch block_launch(const BlockParams& params, const TileGrid& tiles, int graphs, int branches);
Launch sums_launch(const GateParams& params, int branches);
Launch gate_launch(const GateParams& params, int branches);
Launch pool_launch(const HeadParams& params, int graphs);
Launch classify_launch(const HeadParams& params, int clips);

// Let these kernels use this much shared memory on the current device.
void allow_block_kernels(int shared_bytes);
void allow_gate_kernel(int shared_bytes);

}  // namespace mpgcn::cuda
