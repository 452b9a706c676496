// The sparse half of the graph convolution. A *cell* is one partition of one node.
#pragma once

#include "train/pass_call.h"

namespace mpgcn::train {

// out[node] = skip[node] + Σ weight · x[source], over the edges from starts[node]. Forward, the
// grid's nodes are cells. Backward, the sources are, and `edges` says where each weight is.
struct Gather {
  static constexpr char kName[] = "gather";
  static constexpr Sums kSums = Sums::kNone;
  static constexpr int kCount = 0;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    using Value = typename M::Value;
    const size_t width = p.grid.width, at = row.index * width + c;
    const Value* const frame = static_cast<const Value*>(p.x) + row.frame * p.in_nodes * width + c;
    typename M::V sum = {};
    if (p.skip) sum = M::stream(static_cast<const Value*>(p.skip) + at);
    for (int edge = p.starts[row.node], end = p.starts[row.node + 1]; edge < end; ++edge) {
      sum = sum + M::stream(frame + p.sources[edge] * width) *
                      p.edge_weights[p.edges ? p.edges[edge] : edge];
    }
    M::store(static_cast<Value*>(p.out) + at, sum);
  }
};

// Σ grad[cell] · x[source]. The grid's nodes are the edges.
struct EdgeGrads {
  static constexpr char kName[] = "edge_grads";
  static constexpr Sums kSums = Sums::kByNode;
  static constexpr int kCount = 1;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    using Value = typename M::Value;
    const size_t source = row.frame * p.in_nodes + p.sources[row.node];
    const size_t cell = row.frame * p.grad_nodes + p.cells[row.node];
    sums[0] = sums[0] + M::stream(static_cast<const Value*>(p.x) + source * p.grid.width + c) *
                            M::stream(static_cast<const Value*>(p.grad) + cell * p.grid.width + c);
  }
};

}  // namespace mpgcn::train
