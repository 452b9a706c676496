// Batch norm with all that surrounds it:  out = ReLU?(norm(x + node_bias) + skip),  where the skip
// may have a norm of its own. Whatever is null is left out. Backward recomputes the ReLU's mask, so
// only `x` and `skip` are ever saved.
#pragma once

#include "train/norm.h"

namespace mpgcn::train {

template <class M>
struct NormTerms {
  using V = typename M::V;
  using Value = typename M::Value;

  const PassCall& p;
  const Norm<M> norm, skip_norm;
  const size_t at, in_at;
  V u;

  MPGCN_PASS NormTerms(const PassCall& call, const Row& row, int c)
      : p(call),
        norm(Norm<M>::of(p.norm, p.grid, row.branch, c)),
        skip_norm(Norm<M>::of(p.skip_norm, p.grid, row.branch, c)),
        at(row.index * p.grid.width + c),
        in_at(row.index * p.in_stride + c),
        u(M::stream(static_cast<const Value*>(p.x) + in_at)) {
    if (p.node_bias) u = u + M::load(p.node_bias + norm.at(row.node));
  }

  MPGCN_PASS V skip() const { return M::stream(static_cast<const Value*>(p.skip) + at); }

  MPGCN_PASS V before_relu() const {
    if (!p.skip) return norm.normed(u);
    return norm.normed(u) + (p.skip_norm.statistics ? skip_norm.normed(skip()) : skip());
  }

  MPGCN_PASS V masked_grad() const {
    const V grad = M::stream(static_cast<const Value*>(p.grad) + in_at);
    return p.relu ? M::where_greater(before_relu(), V{}, grad, V{}) : grad;
  }
};

// Fills in the statistics. Values count from the first row's, or a mean far above the deviation
// would round the variance away.
struct Moments : Pass<Sums::kTotal, 2> {
  static constexpr char kName[] = "moments";
  static constexpr int kRowsAtOnce = 4, kResidentWarps = 24;

  template <class M>
  static MPGCN_PASS typename M::V origin(const PassCall& p, int branch, int c) {
    return M::load(static_cast<const typename M::Value*>(p.x) + branch * p.in_stride + c);
  }

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const auto away = NormTerms<M>(p, row, c).u - origin<M>(p, row.branch, c);
    sums[0] = sums[0] + away;
    sums[1] = sums[1] + away * away;
  }

  template <class M>
  static MPGCN_PASS void finish(const PassCall& p, int branch, int c, const typename M::V* totals) {
    Norm<M>::of(p.norm, p.grid, branch, c)
        .set_statistics(p, origin<M>(p, branch, c), totals[0], totals[1]);
  }
};

struct Normalise : Pass<> {
  static constexpr char kName[] = "normalise";

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const NormTerms<M> terms(p, row, c);
    const auto x = terms.before_relu();
    M::store(static_cast<typename M::Value*>(p.out) + terms.at, p.relu ? M::relu(x) : x);
  }
};

// The gradients of the norms' weights, and their pulls.
struct NormTotals : Pass<Sums::kTotal, 3> {
  static constexpr char kName[] = "norm_totals";
  static constexpr int kResidentWarps = 20;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const NormTerms<M> terms(p, row, c);
    const auto grad = terms.masked_grad();
    sums[0] = sums[0] + grad;
    sums[1] = sums[1] + grad * terms.norm.centred(terms.u);
    if (p.skip_norm.statistics) sums[2] = sums[2] + grad * terms.skip_norm.centred(terms.skip());
  }

  template <class M>
  static MPGCN_PASS void finish(const PassCall& p, int branch, int c, const typename M::V* totals) {
    Norm<M>::of(p.norm, p.grid, branch, c).set_grads(p, totals[0], totals[1]);
    if (!p.skip_norm.statistics) return;
    Norm<M>::of(p.skip_norm, p.grid, branch, c).set_grads(p, totals[0], totals[2]);
  }
};

// Writes the gradients of `x` to `out` (which may be either input) and of `skip` to `skip_out`. By
// node, it also sums that of the node bias.
template <Sums Over>
struct NormGrads : Pass<Over> {
  static constexpr const char* kName = Over == Sums::kNone ? "norm_grads" : "norm_and_bias_grads";
  static constexpr int kResidentWarps = Over == Sums::kNone ? 28 : 24;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    using Value = typename M::Value;
    const NormTerms<M> terms(p, row, c);
    const auto grad = terms.masked_grad();
    const auto of_u = terms.norm.input_grad(terms.u, grad);
    if (p.skip_out) {
      M::store(static_cast<Value*>(p.skip_out) + terms.at,
               p.skip_norm.statistics ? terms.skip_norm.input_grad(terms.skip(), grad) : grad);
    }
    M::store(static_cast<Value*>(p.out) + terms.in_at, of_u);
    if (Over == Sums::kByNode) sums[0] = sums[0] + of_u;
  }
};

}  // namespace mpgcn::train
