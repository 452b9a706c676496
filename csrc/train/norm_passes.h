// Batch norm with all that surrounds it:  out = ReLU?(norm(u) + skip),  where
//   u = (x + node_bias) · frame_gates · node_gates,
// and the skip may have a norm of its own. Whatever is null is left out. Backward recomputes u and
// the ReLU's mask, so only `x` and `skip` are ever saved.
//
// M gives a pass its vector type V, the stored type Value, and the operations on them. `stream`
// is the load for the large tensors, which are read in order.
#pragma once

#include "train/pass_call.h"

namespace mpgcn::train {

template <class M>
struct NormTerms {
  using V = typename M::V;
  using Value = typename M::Value;

  const PassCall& p;
  const int c;
  const size_t at, in_at;
  V in, u, frame_gate = {}, node_gate = {};

  MPGCN_PASS NormTerms(const PassCall& call, const Row& row, int channel)
      : p(call), c(channel), at(row.index * p.grid.width + c), in_at(row.index * p.in_stride + c) {
    const size_t width = p.grid.width;
    u = in = M::stream(static_cast<const Value*>(p.x) + in_at);
    if (p.node_bias) u = u + M::load(p.node_bias + row.node * width + c);
    if (p.frame_gates) {
      frame_gate = M::load(p.frame_gates + row.frame * width + c);
      node_gate = M::load(p.node_gates + (size_t(row.clip) * p.grid.nodes + row.node) * width + c);
      u = u * frame_gate * node_gate;
    }
  }

  MPGCN_PASS V row_of(const float* table, int row) const {
    return M::load(table + row * p.grid.width + c);
  }
  MPGCN_PASS V skip() const { return M::stream(static_cast<const Value*>(p.skip) + at); }

  MPGCN_PASS V normed(const float* statistics, V x) const {
    return x * row_of(statistics, kScale) + row_of(statistics, kShift);
  }

  MPGCN_PASS V standardised(const float* statistics, V x) const {
    return (x - row_of(statistics, kMean)) * row_of(statistics, kInverseDeviation);
  }

  MPGCN_PASS V before_relu() const {
    const V x = normed(p.statistics, u);
    if (!p.skip) return x;
    return x + (p.skip_statistics ? normed(p.skip_statistics, skip()) : skip());
  }

  MPGCN_PASS V masked_grad() const {
    const V grad = M::stream(static_cast<const Value*>(p.grad) + in_at);
    return p.relu ? M::where_greater(before_relu(), V{}, grad, V{}) : grad;
  }

  // The gradient of a norm's input. Row 0 of the totals is Σ grad, and `total` is Σ grad · x̂.
  MPGCN_PASS V through_norm(const float* statistics, V x, V grad, int total) const {
    const V pull = row_of(p.totals, 0) + standardised(statistics, x) * row_of(p.totals, total);
    return row_of(statistics, kScale) * (grad - pull * (1.f / p.count));
  }
};

// Σ u and Σ u².
struct Moments {
  static constexpr char kName[] = "moments";
  static constexpr Sums kSums = Sums::kByFrame;
  static constexpr int kCount = 2;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const auto u = NormTerms<M>(p, row, c).u;
    sums[0] = sums[0] + u;
    sums[1] = sums[1] + u * u;
  }
};

// From the totals of Moments to statistics in `out`, on a grid of one row. A convolution's bias
// cancels in the norm, so it is never added, and only moves the running mean.
struct FinishStatistics {
  static constexpr char kName[] = "finish_statistics";
  static constexpr Sums kSums = Sums::kNone;
  static constexpr int kCount = 0;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row&, int c, typename M::V*) {
    using V = typename M::V;
    const int width = p.grid.width;
    const V mean = M::load(p.totals + c) * (1.f / p.count);
    const V variance = M::relu(M::load(p.totals + width + c) * (1.f / p.count) - mean * mean);
    const V inverse_deviation = M::inverse_root(variance, p.epsilon);
    const V scale = M::load(p.norm_weight + c) * inverse_deviation;
    float* const out = static_cast<float*>(p.out) + c;
    M::store(out + kScale * width, scale);
    M::store(out + kShift * width, M::load(p.norm_bias + c) - mean * scale);
    M::store(out + kMean * width, mean);
    M::store(out + kInverseDeviation * width, inverse_deviation);
    M::store(out + kRunningMean * width, p.bias ? mean + M::load(p.bias + c) : mean);
    M::store(out + kRunningVariance * width, variance * (p.count / larger(p.count - 1, 1.f)));
  }
};

struct Normalise {
  static constexpr char kName[] = "normalise";
  static constexpr Sums kSums = Sums::kNone;
  static constexpr int kCount = 0;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const NormTerms<M> terms(p, row, c);
    const auto x = terms.before_relu();
    M::store(static_cast<typename M::Value*>(p.out) + terms.at, p.relu ? M::relu(x) : x);
  }
};

// The gradients of the norms' bias, of the norm's weight and of the skip norm's weight.
struct NormTotals {
  static constexpr char kName[] = "norm_totals";
  static constexpr Sums kSums = Sums::kByFrame;
  static constexpr int kCount = 3;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const NormTerms<M> terms(p, row, c);
    const auto grad = terms.masked_grad();
    sums[0] = sums[0] + grad;
    sums[1] = sums[1] + grad * terms.standardised(p.statistics, terms.u);
    if (p.skip_statistics)
      sums[2] = sums[2] + grad * terms.standardised(p.skip_statistics, terms.skip());
  }
};

// Writes the gradients of `x` to `out` (which may be either input) and of `skip` to `skip_out`.
// Sums that of the node bias, or with gates that of the node gates; then the skip is `x` itself.
struct NormGrads {
  static constexpr char kName[] = "norm_grads";
  static constexpr Sums kSums = Sums::kByNode;
  static constexpr int kCount = 1;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    using Value = typename M::Value;
    const NormTerms<M> terms(p, row, c);
    const auto grad = terms.masked_grad();
    const auto of_u = terms.through_norm(p.statistics, terms.u, grad, 1);
    if (p.skip_out) {
      M::store(
          static_cast<Value*>(p.skip_out) + terms.at,
          p.skip_statistics ? terms.through_norm(p.skip_statistics, terms.skip(), grad, 2) : grad);
    }
    const auto framed = p.frame_gates ? of_u * terms.frame_gate : of_u;
    M::store(static_cast<Value*>(p.out) + terms.in_at,
             p.frame_gates ? framed * terms.node_gate + grad : of_u);
    sums[0] = sums[0] + (p.frame_gates ? framed * terms.in : of_u);
  }
};

struct FrameGateGrads {
  static constexpr char kName[] = "frame_gate_grads";
  static constexpr Sums kSums = Sums::kByFrame;
  static constexpr int kCount = 1;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const NormTerms<M> terms(p, row, c);
    const auto of_u = terms.through_norm(p.statistics, terms.u, terms.masked_grad(), 1);
    sums[0] = sums[0] + of_u * terms.in * terms.node_gate;
  }
};

// Σ x, for the attention's pooling.
template <Sums Over>
struct Pool {
  static constexpr const char* kName = Over == Sums::kByFrame ? "pool_frames" : "pool_nodes";
  static constexpr Sums kSums = Over;
  static constexpr int kCount = 1;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    sums[0] = sums[0] +
              M::stream(static_cast<const typename M::Value*>(p.x) + row.index * p.in_stride + c);
  }
};

// The pooling's gradient: out = frame_gates + node_gates, which here hold those of the two sums.
struct Unpool {
  static constexpr char kName[] = "unpool";
  static constexpr Sums kSums = Sums::kNone;
  static constexpr int kCount = 0;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const size_t width = p.grid.width, track = size_t(row.clip) * p.grid.nodes + row.node;
    M::store(
        static_cast<typename M::Value*>(p.out) + row.index * width + c,
        M::load(p.frame_gates + row.frame * width + c) + M::load(p.node_gates + track * width + c));
  }
};

}  // namespace mpgcn::train
