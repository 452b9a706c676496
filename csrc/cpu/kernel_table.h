// What passes between the engine and the kernels, which are compiled once for each instruction set.
// Activations are node-major, so a node's track through the frames is one contiguous matrix.
#pragma once

#include "continuous/work.h"

namespace mpgcn::cpu {

// A word is four bytes: one fp32 value, or the bf16 values of two neighbouring channels.
constexpr int kChunkWords = 16;  // a cache line
constexpr int kRowStep = 12;     // products run on a multiple of this many rows
constexpr int kPassRows = 96;    // rows that go through a tile's products together
constexpr int kGateRows = 12;

// The right side of a product, as panels of [depth in words, panel's columns].
struct PackedLinear {
  const uint32_t* panels;
  const float* bias;
  int words;    // the depth
  int columns;  // padded to whole vectors
};

// How many vectors wide the panel is that starts where `left` vectors remain.
MPGCN_INLINE constexpr int panel_vectors(int left, int widest) {
  return left >= widest ? widest : left >= 2 ? 2 : 1;
}

// A few nodes with all their frames: `count` of them from `first` in the block's node order.
struct Tile {
  int first, count;
  int partitions;  // the later ones have no edge into these nodes
};

struct PackedBlock {
  BlockShape shape;
  Edges edges;
  PackedLinear graph, project, taps[kTapBranches], skip, squeeze, frame_gate, group_gate;
  Span<float> node_bias, pool_scale, pool_shift, gate_scale, gate_shift;
  Span<int32_t> node_order;
  Span<Tile> tiles;
  Span<int32_t> task_starts;  // a task is a run of tiles

  MPGCN_INLINE int tasks() const { return int(task_starts.size) - 1; }
};

// A block's output before its attention is applied, which whoever reads it does. With no gates it
// is an input stream. `width` is the row length, of which a block may write only a slice.
struct Activation {
  void* values;        // [nodes, frames, width]
  float* frame_gates;  // [frames, width]
  float* group_gates;  // [groups, width], times the gate scale
  float* shift;        // [width]
  int width;
  int first_channel;
};

struct BlockCall {
  const PackedBlock* block;
  const Groups* groups;
  Activation in, out;
  float* frame_sums;  // [tasks, out frames, width]
  float* node_sums;   // [nodes, width]
};

// One thread's working memory, small enough to stay in its cache.
struct Scratch {
  void* gathered;    // operand: a pass's sums along edges, and later its tap windows
  void* spatial;     // operand: the tile after the graph convolution
  void* strided;     // operand: a pass's even frames of `spatial`
  float* hidden;     // [tile rows, projected width]
  float* skipped;    // [pass rows, width]
  float* convolved;  // [kTapBranches, pass rows, padded quarter]
};

struct HeadCall {
  const Groups* groups;
  Activation in;
  int frames;
  float* features;  // this graph's first node in [frames, feature_nodes, width], or null
  int feature_nodes;
};

struct StreamCall {
  ClipView clip;
  StreamNorm norm;
  const int32_t* parents;
  void* out;  // [nodes, frames, kStreamWidth]
};

// A CausalBlock. Its ring [remembered steps, nodes, three quarters] is `ring_at` floats into each
// track's memory.
struct PackedCausal {
  int nodes, in_width, width, dilation, partitions;
  bool identity_skip;
  Edges edges;
  PackedLinear graph, project, taps[kTapBranches];
  Span<float> node_bias, pool_scale, pool_shift;
  size_t ring_at;
};

template <class T>
struct Rows {
  T* values;
  size_t stride;

  MPGCN_INLINE T* operator[](size_t row) const { return values + row * stride; }
};

// A continuous model's kernels, each on as many rows as the scratch holds.
struct CausalKernels {
  void (*block)(const PackedCausal&, Span<Entry>, Rows<const float> in, Rows<float> out,
                const Scratch&);
  // out = in · weights. It writes whole tiles of rows.
  void (*linear)(const PackedLinear&, int rows, int depth, Rows<const float> in, Rows<float> out,
                 const Scratch&);
  // One person's x · sigmoid(gate + own_gate) + message, in place. `own_gate` may be null.
  void (*meet)(Rows<float> x, int nodes, int width, const float* gate, const float* own_gate,
               const float* message);
  void (*mean)(Rows<const float> x, int nodes, int width, float* out);
};

struct KernelTable {
  const char* instruction_set;
  int lanes;
  int widest_panel;  // in vectors
  int value_bytes;
  void (*stream)(const StreamCall&, int person, int first_node);
  void (*block)(const BlockCall&, int task, const Scratch&);
  // Tasks cover the frames and then the groups, kGateRows at a time.
  void (*gate)(const BlockCall&, int task, const Scratch&);
  // Writes the sum of the gated output over some nodes and all frames.
  void (*head)(const HeadCall&, int first_node, int end_node, float* sums);
  // Multiply-adds on registers alone, to measure the machine's peak. Returns how many it did.
  double (*peak)(int rounds);
  CausalKernels causal;
};

}  // namespace mpgcn::cpu
