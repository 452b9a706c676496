// The sparse half of the graph convolution. The sums along edges are in two arrays, each the left
// side of one product: the first partitions for every node, and the rest for the few that they
// reach. `bias` is [branches, partitions, its width].
#pragma once

#include "train/pass_call.h"

namespace mpgcn::train {

constexpr int kPartitions = 3;

// One vector of one branch in one frame.
template <class M>
struct Scene {
  using V = typename M::V;
  using Value = typename M::Value;

  const PassCall& p;
  const Row& row;
  const int c;

  MPGCN_PASS size_t index_of(size_t frame, int nodes, int node) const {
    return (frame * nodes + node) * p.grid.branches + row.branch;
  }
  MPGCN_PASS V input(int node) const {
    const size_t index = index_of(row.frame, p.in_nodes, node);
    return M::stream(static_cast<const Value*>(p.x) + index * p.grid.width + c);
  }
  MPGCN_PASS Value* sum_at(int sum_row, int partition) const {
    if (sum_row < p.in_nodes) {
      const size_t cell = index_of(row.frame, p.in_nodes, sum_row) * p.wide_partitions + partition;
      return static_cast<Value*>(p.wide_sums) + cell * p.grid.width + c;
    }
    const size_t first = index_of(row.frame, p.few_nodes, sum_row - p.in_nodes) * p.few_partitions;
    const size_t cell = first + partition - p.wide_partitions;
    return static_cast<Value*>(p.few_sums) + cell * p.grid.width + c;
  }
  MPGCN_PASS float weight(const Edge& edge) const {
    return p.edge_weights[edge.number] * p.importance[row.branch * p.edge_count + edge.number];
  }
  MPGCN_PASS V bias(const Edge& edge, int channel) const {
    return M::load(p.bias + (row.branch * kPartitions + edge.partition) * p.bias_width + channel);
  }
  // The part that has this frame's number.
  MPGCN_PASS V of_node_bias(const Edge& edge, int channel) const {
    const size_t index = index_of(row.frame, p.in_nodes, edge.target);
    return M::load(p.of_node_bias + index * p.bias_width + channel);
  }
};

// The grid's nodes are the sums' rows, for the nodes in `targets`. The edges are sorted by target
// and partition, each pair of which has a place in `starts`.
struct Gather : Pass<> {
  static constexpr char kName[] = "gather";
  static constexpr int kCpuChannels = 32;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const Scene<M> scene{p, row, c};
    const bool wide = row.node < p.in_nodes;
    const int32_t* const starts = p.starts + p.targets[row.node] * kPartitions;
    const int end = p.wide_partitions + (wide ? 0 : p.few_partitions);
    MPGCN_NO_UNROLL
    for (int partition = wide ? 0 : p.wide_partitions; partition < end; ++partition) {
      typename M::V sum = {};
      MPGCN_NO_UNROLL
      for (int index = starts[partition], last = starts[partition + 1]; index < last; ++index) {
        sum = sum + scene.input(p.edges[index].source) * scene.weight(p.edges[index]);
      }
      M::store(scene.sum_at(row.node, partition), sum);
    }
  }
};

// Its gradient: adds to `out` from the sums' gradients. The edges are sorted by source.
struct Scatter : Pass<> {
  static constexpr char kName[] = "scatter";
  static constexpr int kCpuChannels = 32;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const Scene<M> scene{p, row, c};
    auto* const out = static_cast<typename M::Value*>(p.out) + row.index * p.grid.width + c;
    auto sum = M::stream(out);
    MPGCN_NO_UNROLL
    for (int index = p.starts[row.node], end = p.starts[row.node + 1]; index < end; ++index) {
      const Edge& edge = p.edges[index];
      sum = sum + M::stream(scene.sum_at(edge.row, edge.partition)) * scene.weight(edge);
    }
    M::store(out, sum);
  }
};

// The bias sits inside the sum over edges, so a node gets it once for each unit of weight. The grid
// is one frame, and the edges are as for Gather.
struct NodeBias : Pass<> {
  static constexpr char kName[] = "node_bias";
  static constexpr bool kOnlyFloats = true;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const Scene<M> scene{p, row, c};
    const int32_t* const starts = p.starts + row.node * kPartitions;
    typename M::V sum = {};
    MPGCN_NO_UNROLL
    for (int index = starts[0]; index < starts[kPartitions]; ++index) {
      sum = sum + scene.bias(p.edges[index], c) * scene.weight(p.edges[index]);
    }
    M::store(static_cast<float*>(p.out) + row.index * p.grid.width + c, sum);
  }
};

// Fills `of_bias`. The grid's frames are the parts of `of_node_bias`, and its nodes the edges.
struct BiasGrads : Pass<Sums::kTotal, kPartitions> {
  static constexpr char kName[] = "bias_grads";
  static constexpr bool kOnlyFloats = true;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const Scene<M> scene{p, row, c};
    const Edge& edge = p.edges[row.node];
    const auto grad = scene.of_node_bias(edge, c);
    const float weight = scene.weight(edge);
    MPGCN_UNROLL
    for (int k = 0; k < kPartitions; ++k) {
      sums[k] = sums[k] + grad * (k == edge.partition ? weight : 0.f);
    }
  }

  template <class M>
  static MPGCN_PASS void finish(const PassCall& p, int branch, int c, const typename M::V* totals) {
    MPGCN_UNROLL
    for (int k = 0; k < kPartitions; ++k) {
      M::store(p.of_bias + (branch * kPartitions + k) * p.grid.width + c, totals[k]);
    }
  }
};

// The importances' gradients, yet to be added up over channels. The grid's nodes are the edges.
// What comes through the bias is added here too: a part in each of the first frames, with its
// channels wrapped round the grid's.
struct EdgeGrads : Pass<Sums::kByNode> {
  static constexpr char kName[] = "edge_grads";
  static constexpr int kCpuChannels = 32;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const Scene<M> scene{p, row, c};
    const Edge& edge = p.edges[row.node];
    auto grad = scene.input(edge.source) * M::stream(scene.sum_at(edge.row, edge.partition));
    if (row.frame < size_t(p.bias_parts)) {
      MPGCN_NO_UNROLL
      for (int channel = c; channel < p.bias_width; channel += p.grid.width) {
        grad = grad + scene.bias(edge, channel) * scene.of_node_bias(edge, channel);
      }
    }
    sums[0] = sums[0] + grad * p.edge_weights[edge.number];
  }
};

}  // namespace mpgcn::train
