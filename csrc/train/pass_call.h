// Training is matrix products and *passes*: single sweeps over a channels-last tensor that do all
// the elementwise work and sums between two products. Each pass is written once, in this folder,
// and the CPU and CUDA drivers decide how its rows are shared out.
//
// A pass's run<M>(call, row, channel, sums) does one vector of one row. M gives it the vector type
// V, the stored type Value, and the operations on them. `stream` is the load for the large tensors.
#pragma once

#include "core/basics.h"

namespace mpgcn::train {

// The rows that a pass visits: [clips, frames, nodes, branches], each of `width` channels. Branches
// are modules of one shape that run side by side, each with its own weights and statistics.
struct Grid {
  int clips, frames, nodes, branches, width;

  MPGCN_INLINE int all_frames() const { return clips * frames; }
  MPGCN_INLINE int columns() const { return branches * width; }
};

struct Row {
  size_t frame;  // counted through all clips
  int clip, time, node, branch;
  size_t index;

  MPGCN_INLINE Row(const Grid& grid, int frame, int node, int branch)
      : frame(frame),
        clip(frame / grid.frames),
        time(frame % grid.frames),
        node(node),
        branch(branch),
        index((size_t(frame) * grid.nodes + node) * grid.branches + branch) {}

  MPGCN_INLINE void next_in_frame(const Grid& grid) {
    ++index;
    if (++branch == grid.branches) branch = 0, ++node;
  }
};

// What a pass adds up over its rows, in fp32 and in a fixed order.
enum class Sums {
  kNone,
  kByNode,  // over some of the frames each, into `sums`: [parts, nodes, columns]
  kTotal,   // over all frames and nodes, and handed to finish<M>(call, branch, channel, totals)
};

template <Sums Over = Sums::kNone, int Count = Over == Sums::kNone ? 0 : 1>
struct Pass {
  static constexpr Sums kSums = Over;
  static constexpr int kCount = Count;
  static constexpr bool kOnlyFloats = false;  // whether it reads and writes nothing in bf16
  static constexpr int kCpuChannels = 16;     // that a CPU takes at once, if they divide the width
  // On a GPU: the rows that a thread works on at once, and the warps that a
  // multiprocessor's registers then hold.
  static constexpr int kRowsAtOnce = 1, kResidentWarps = 32;
};

// The rows of a norm's statistics.
enum Statistic { kScale, kShift, kMean, kInverseDeviation, kRunningMean, kRunningVariance };

// The rows of a norm's weights, and of their gradients. The last is the bias of the convolution
// before it, if that has one. It cancels in the norm, so it only moves the running mean.
enum NormWeight { kNormWeight, kNormBias, kConvolutionBias };

// A norm's input has the gradient: scale · the output's + slope · the input + offset.
enum Pull { kSlope, kOffset };

// Each array is some rows of [branches, channels].
struct NormArrays {
  const float* weights;
  float *statistics, *pulls, *of_weights;
  int has_convolution_bias;
};

// `row` numbers its target among the rows of the sums along edges: every node for the first
// partitions, and then the few nodes that the others reach.
struct Edge {
  int32_t source, target, row, partition, number;
};

// A pass reads the fields that its comment names; the rest are null. `void` arrays are fp32 or
// bf16, as the call says.
struct PassCall {
  int pass;  // its place in train/passes.h
  int bf16;
  Grid grid;
  int parts;
  float* sums;  // also a GPU's room for a total's parts: [parts, count, columns]

  const void* x;
  void* out;
  const void* grad;
  int in_stride;  // the row length of `x`, which may be wider than the grid
  int in_frames, in_nodes;

  NormArrays norm, skip_norm;
  float count, epsilon;
  const float* node_bias;  // [nodes, columns]
  const void* skip;
  void* skip_out;
  int relu;

  const Edge* edges;
  const int32_t *starts, *targets;
  const float *edge_weights, *importance;  // [edges] and [branches, edges]
  int edge_count;
  void *wide_sums, *few_sums;  // [clips, frames, their nodes, branches, their partitions, width]
  int wide_partitions, few_partitions, few_nodes;
  const float* bias;
  float* of_bias;
  const float* of_node_bias;  // [bias_parts, nodes, branches, bias_width], to be added up
  int bias_parts, bias_width;

  void* windows;
  int stride;
  int dilation;          // of every tap, besides its own
  const float* present;  // [clips, frames], 1 or 0. With it, the taps read only the past
  // With these, the grid is one clip that has only the frames that are present. They give each of
  // its frames' place in `present`, and each place's frame.
  const int32_t *places, *packed_frames;

  int groups;
  const int32_t* members;  // of each group, from its place in `starts`
  float *cell_sums, *cell_grads;
  float *gates, *pooled;
};

}  // namespace mpgcn::train
