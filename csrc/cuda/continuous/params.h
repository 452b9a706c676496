// What the continuous model's kernels are given.
//
// Row r of a sheet is node r % nodes of visit r / nodes. All of a row's values lie side by side,
// so a value is named by its first column, however many rows a call has.
#pragma once

#include "core/blocks.h"
#include "cuda/runtime.h"

namespace mpgcn::cuda::steps {

using Half = uint16_t;

constexpr int kThreads = 256, kTile = 16;  // a product's rows, columns and depth come in tiles
constexpr int kMostSharedBytes = 99 << 10;

// Of a row in shared memory. An odd number of 16 bytes spreads eight rows over all the banks.
MPGCN_INLINE constexpr int shared_stride(int depth) { return depth + 8; }

// One track at one step. A track's visits in this call run from `first` to `last`.
struct Visit {
  Half* memory;
  uint32_t step;  // it wraps round; only differences and low bits count
  int skipped;    // steps just before this one in which the track was away
  int first, last, scene_row;
};

struct Sheet {
  Half* values;
  const Visit* visits;
  int stride, nodes, rows;

  MPGCN_INLINE Half* at(int row, int column) const {
    return values + size_t(row) * stride + column;
  }
};

// In the order in which lanes hold them: [columns / 16, depth / 16, lane].
struct Weights {
  const uint4* fragments;
  const float* bias;   // [columns]
  int depth, columns;  // padded with zeros to whole tiles
};

struct Block {
  int in, out, hidden;  // columns of the sheet
  int in_width, width, dilation, partitions, identity_skip;
  int ring_steps;  // a power of two. A ring is [steps, nodes, three quarters of the width]
  size_t ring_at;  // in a track's memory
  const int32_t *edge_starts, *edge_sources;
  const float *edge_weights, *node_bias, *pool_scale, *pool_shift;
  Weights graph, project, taps[kTapBranches];

  // Of the widest operand: the gathered neighbours, or both convolutions' taps.
  MPGCN_INLINE int operand_depth() const {
    return larger(graph.depth, kTapBranches * taps[0].depth);
  }
  MPGCN_INLINE int shared_bytes(int rows) const {
    return rows * (shared_stride(operand_depth()) + shared_stride(width)) * int(sizeof(Half));
  }
};

enum Phase { kProject = 1, kConvolve = 2, kRemember = 4, kAllPhases = 7 };

struct BlockParams {
  Sheet sheet;
  const Block* blocks;  // [the grid's height, in_a_row]
  int in_a_row, phases;
};

struct NarrowParams {
  Sheet people;
  const float* terms;
  int width;
};

// Each person's mean goes to column 0 of `means`, and their maximum to column 0 of `scenes`.
struct PoolParams {
  Sheet people, means, scenes;
  const int32_t *member_starts, *members;
  int column, width;
};

struct MeetParams {
  Sheet people, means, scenes;
  int column;
  Weights squeeze, gate, message;  // the gate's rows are the frame's, and then any of the person's
};

struct Head {
  Sheet features;
  int column, width, classes;
  const float *weight, *bias;
  float* logits;
};

struct HeadParams {
  Head heads[2];  // the scene's and the people's
};

// Each of these only describes a launch. `block_launch` takes tiles of 16 or 32 rows.
Launch block_launch(const BlockParams& params, int side_by_side, int tile_rows, int shared_bytes);
Launch narrow_launch(const NarrowParams& params);
Launch pool_launch(const PoolParams& params);
Launch meet_launch(const MeetParams& params);
Launch head_launch(const HeadParams& params);

// Lets the kernels have kMostSharedBytes on the current device.
void prepare_block_kernels();
void prepare_meet_kernel();

inline void allow_most_shared_memory(const void* kernel) {
  MPGCN_CHECK(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kMostSharedBytes));
}

}  // namespace mpgcn::cuda::steps
