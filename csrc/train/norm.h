// One vector of a batch norm's channels: its arithmetic, and what becomes of its totals.
#pragma once

#include "train/pass_call.h"

namespace mpgcn::train {

template <class M>
struct Norm {
  using V = typename M::V;

  const NormArrays& arrays;
  const int column, columns;

  // The grid's own columns.
  static MPGCN_PASS Norm of(const NormArrays& arrays, const Grid& grid, int branch, int c) {
    return {arrays, branch * grid.width + c, grid.columns()};
  }

  MPGCN_PASS int at(int row) const { return row * columns + column; }
  MPGCN_PASS V statistic(Statistic row) const { return M::load(arrays.statistics + at(row)); }
  MPGCN_PASS V pull(Pull row) const { return M::load(arrays.pulls + at(row)); }

  MPGCN_PASS V normed(V x) const { return x * statistic(kScale) + statistic(kShift); }
  MPGCN_PASS V centred(V x) const { return x - statistic(kMean); }
  MPGCN_PASS V input_grad(V x, V grad) const {
    return grad * statistic(kScale) + (x * pull(kSlope) + pull(kOffset));
  }

  // From Σ d and Σ d², where d = x − origin.
  MPGCN_PASS void set_statistics(const PassCall& p, V origin, V sum, V squares) const {
    const V away = sum * (1.f / p.count), mean = origin + away;
    const V variance = M::relu(squares * (1.f / p.count) - away * away);
    const V inverse_deviation = M::inverse_root(variance, p.epsilon);
    const V scale = M::load(arrays.weights + at(kNormWeight)) * inverse_deviation;
    const V shift = M::load(arrays.weights + at(kNormBias)) - mean * scale;
    const V bias =
        arrays.has_convolution_bias ? M::load(arrays.weights + at(kConvolutionBias)) : V{};
    float* const out = arrays.statistics;
    M::store(out + at(kScale), scale);
    M::store(out + at(kShift), shift);
    M::store(out + at(kMean), mean);
    M::store(out + at(kInverseDeviation), inverse_deviation);
    M::store(out + at(kRunningMean), mean + bias);
    M::store(out + at(kRunningVariance), variance * (p.count / larger(p.count - 1, 1.f)));
  }

  // From Σ grad and Σ grad · centred(x).
  MPGCN_PASS void set_grads(const PassCall& p, V sum, V centred_sum) const {
    const V inverse_deviation = statistic(kInverseDeviation), mean = statistic(kMean);
    const V of_weight = centred_sum * inverse_deviation;
    const V share = statistic(kScale) * (-1.f / p.count);
    const V slope = share * inverse_deviation * of_weight;
    M::store(arrays.pulls + at(kSlope), slope);
    M::store(arrays.pulls + at(kOffset), share * sum - slope * mean);
    M::store(arrays.of_weights + at(kNormWeight), of_weight);
    M::store(arrays.of_weights + at(kNormBias), sum);
    if (arrays.has_convolution_bias) M::store(arrays.of_weights + at(kConvolutionBias), V{});
  }
};

}  // namespace mpgcn::train
