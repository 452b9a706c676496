// Training is matrix products and *passes*: single sweeps over a channels-last tensor that do all
// the elementwise work and sums between two products. Each pass is written once, in this folder,
// and the CPU and CUDA drivers decide how its rows are shared out.
#pragma once

#include "core/basics.h"

namespace mpgcn::train {

// The rows that a pass visits: [clips, frames, nodes], each of `width` channels.
struct Grid {
  int clips, frames, nodes, width;

  MPGCN_INLINE int all_frames() const { return clips * frames; }
};

struct Row {
  size_t frame;  // counted through all clips
  int clip, time, node;
  size_t index;

  MPGCN_INLINE Row(const Grid& grid, int frame, int node)
      : frame(frame),
        clip(frame / grid.frames),
        time(frame % grid.frames),
        node(node),
        index(size_t(frame) * grid.nodes + node) {}

  MPGCN_INLINE void next_node() { ++node, ++index; }
};

// What a pass adds up over its rows, in fp32 and in a fixed order.
enum class Sums {
  kNone,
  kByFrame,  // over nodes: [all frames, count, width]
  kByNode,   // over runs of `run_frames` frames: [runs, nodes, count, width]
};

// The rows of a norm's statistics.
enum Statistic {
  kScale,
  kShift,
  kMean,
  kInverseDeviation,
  kRunningMean,
  kRunningVariance,
  kStatistics
};

// A pass reads the fields that its comment names; the rest are null. `void` arrays are fp32 or
// bf16, as the call says.
struct PassCall {
  int pass;  // its place in train/passes.h
  int bf16;
  Grid grid;
  int run_frames;
  float* sums;

  const void* x;
  void* out;
  const void* grad;
  int in_stride;  // the row length of `x`, which may be wider than the grid

  const float* node_bias;    // [nodes, width]
  const float* frame_gates;  // [clips, frames, width]
  const float* node_gates;   // [clips, nodes, width]
  const float* statistics;   // [kStatistics, width]
  const void* skip;
  const float* skip_statistics;
  void* skip_out;
  const float* totals;
  const float *norm_weight, *norm_bias, *bias;  // [width]
  int relu;
  float count, epsilon;

  const int32_t *starts, *sources, *cells, *edges;
  const float* edge_weights;
  int in_nodes, grad_nodes;

  void* windows;
  int in_frames, stride;
  int dilation;          // of every branch, besides its own
  const float* present;  // [clips, frames], 1 or 0. With it, the taps read only the past
  // With these, the grid is one clip that has only the frames that are present. They give each of
  // its frames' place in `present`, and each place's frame.
  const int32_t *places, *packed_frames;
};

}  // namespace mpgcn::train
