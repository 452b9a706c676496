// Person attention:  out = ReLU(norm(x · frame gate · group gate) + x).
//
// A *cell* is one group in one frame, and all its nodes have the same gate. So the means, the
// norm's statistics and the gates' gradients all follow from a few sums for each cell, and x is
// read just twice each way. `cell_sums` has Σ x and Σ x², and `cell_grads` has Σ grad · x.
//
// `gates` and `pooled` have a row for every frame of every clip, and then for every group. A pass
// runs either over cells, as [clips, frames, groups], or over those rows, as [clips, both, 1].
#pragma once

#include "train/norm.h"

namespace mpgcn::train {

template <class M>
struct Cell {
  using V = typename M::V;
  using Value = typename M::Value;

  const PassCall& p;
  const int clip, time, group, branch, c;

  static MPGCN_PASS Cell of(const PassCall& p, const Row& row, int c) {
    return {p, row.clip, row.time, row.node, row.branch, c};
  }

  MPGCN_PASS size_t frame() const { return size_t(clip) * p.in_frames + time; }
  MPGCN_PASS size_t in_row(size_t row) const {
    return (row * p.grid.branches + branch) * p.grid.width + c;
  }
  MPGCN_PASS size_t at() const { return in_row(frame() * p.groups + group); }
  MPGCN_PASS size_t frame_at() const { return in_row(frame()); }
  MPGCN_PASS size_t group_at() const {
    return in_row(size_t(p.grid.clips) * p.in_frames + clip * p.groups + group);
  }
  MPGCN_PASS size_t member_at(int member) const {
    return in_row(frame() * p.in_nodes + p.members[member]);
  }
  MPGCN_PASS float* sum() const { return p.cell_sums + at(); }
  MPGCN_PASS float* squares() const {
    return sum() + size_t(p.grid.clips) * p.in_frames * p.groups * p.grid.columns();
  }

  MPGCN_PASS int first() const { return p.starts[group]; }
  MPGCN_PASS int end() const { return p.starts[group + 1]; }
  // What one value adds to its frame's mean, and to its group's.
  MPGCN_PASS float frame_share() const { return 1.f / p.in_nodes; }
  MPGCN_PASS float group_share() const { return 1.f / (p.in_frames * (end() - first())); }

  MPGCN_PASS Norm<M> norm() const { return Norm<M>::of(p.norm, p.grid, branch, c); }
  MPGCN_PASS V gate() const {
    return M::load(p.gates + frame_at()) * M::load(p.gates + group_at());
  }
  MPGCN_PASS V input(size_t at) const { return M::stream(static_cast<const Value*>(p.x) + at); }
};

// Before its ReLU, a cell's output is x · gain + shift.
template <class M>
struct Gain {
  using V = typename M::V;
  const V gain, shift;

  MPGCN_PASS explicit Gain(const Cell<M>& cell)
      : gain(cell.gate() * cell.norm().statistic(kScale) + 1.f),
        shift(cell.norm().statistic(kShift)) {}

  MPGCN_PASS V before_relu(V x) const { return x * gain + shift; }
  MPGCN_PASS V masked_grad(const PassCall& p, size_t at, V x) const {
    const V grad = M::stream(static_cast<const typename M::Value*>(p.grad) + at);
    return M::where_greater(before_relu(x), V{}, grad, V{});
  }
};

// A row of `gates` or `pooled`, and the cells of its frame or its group.
template <class M>
struct PooledRow {
  const PassCall& p;
  const Row& row;
  const int c;
  const bool of_frame = row.time < p.in_frames;

  MPGCN_PASS int cells() const { return of_frame ? p.groups : p.in_frames; }
  MPGCN_PASS Cell<M> cell(int index) const {
    const int time = of_frame ? row.time : index, group = of_frame ? index : row.time - p.in_frames;
    return {p, row.clip, time, group, row.branch, c};
  }
  MPGCN_PASS size_t at() const { return of_frame ? cell(0).frame_at() : cell(0).group_at(); }
};

struct CellSums : Pass<> {
  static constexpr char kName[] = "cell_sums";
  static constexpr int kCpuChannels = 32;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const auto cell = Cell<M>::of(p, row, c);
    typename M::V sum = {}, squares = {};
    MPGCN_UNROLL_BY(4)
    for (int member = cell.first(), end = cell.end(); member < end; ++member) {
      const auto x = cell.input(cell.member_at(member));
      sum = sum + x;
      squares = squares + x * x;
    }
    M::store(cell.sum(), sum);
    M::store(cell.squares(), squares);
  }
};

// Fills `pooled`.
struct Means : Pass<> {
  static constexpr char kName[] = "means";
  static constexpr bool kOnlyFloats = true;
  static constexpr int kResidentWarps = 16;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const PooledRow<M> pooled{p, row, c};
    typename M::V sum = {};
    MPGCN_UNROLL_BY(6)
    for (int index = 0; index < pooled.cells(); ++index) {
      sum = sum + M::load(pooled.cell(index).sum());
    }
    const Cell<M> any = pooled.cell(0);
    M::store(p.pooled + pooled.at(),
             sum * (pooled.of_frame ? any.frame_share() : any.group_share()));
  }
};

// Turns `gates` from products into gates. `bias` has the frames' row and the groups'.
struct Gates : Pass<> {
  static constexpr char kName[] = "gates";
  static constexpr bool kOnlyFloats = true;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const PooledRow<M> pooled{p, row, c};
    float* const gate = p.gates + pooled.at();
    const auto bias = M::load(p.bias + pooled.cell(0).in_row(pooled.of_frame ? 0 : 1));
    M::store(gate, M::sigmoid(M::load(gate) + bias));
  }
};

struct GatedMoments : Pass<Sums::kTotal, 2> {
  static constexpr char kName[] = "gated_moments";
  static constexpr int kResidentWarps = 24;
  static constexpr bool kOnlyFloats = true;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const auto cell = Cell<M>::of(p, row, c);
    const auto gate = cell.gate();
    sums[0] = sums[0] + gate * M::load(cell.sum());
    sums[1] = sums[1] + gate * gate * M::load(cell.squares());
  }

  template <class M>
  static MPGCN_PASS void finish(const PassCall& p, int branch, int c, const typename M::V* totals) {
    Norm<M>::of(p.norm, p.grid, branch, c).set_statistics(p, typename M::V{}, totals[0], totals[1]);
  }
};

struct Attend : Pass<> {
  static constexpr char kName[] = "attend";
  static constexpr int kCpuChannels = 32;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const auto cell = Cell<M>::of(p, row, c);
    const Gain<M> gain(cell);
    MPGCN_NO_UNROLL
    for (int member = cell.first(), end = cell.end(); member < end; ++member) {
      const size_t at = cell.member_at(member);
      M::store(static_cast<typename M::Value*>(p.out) + at,
               M::relu(gain.before_relu(cell.input(at))));
    }
  }
};

// Fills `cell_grads`, and gives the norm its gradients and pulls.
struct CellGrads : Pass<Sums::kTotal, 2> {
  static constexpr char kName[] = "cell_grads";
  static constexpr int kCpuChannels = 32;
  static constexpr int kResidentWarps = 16;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const auto cell = Cell<M>::of(p, row, c);
    const Gain<M> gain(cell);
    typename M::V sum = {}, by_input = {};
    MPGCN_UNROLL_BY(4)
    for (int member = cell.first(), end = cell.end(); member < end; ++member) {
      const size_t at = cell.member_at(member);
      const auto x = cell.input(at), grad = gain.masked_grad(p, at, x);
      sum = sum + grad;
      by_input = by_input + grad * x;
    }
    M::store(p.cell_grads + cell.at(), by_input);
    sums[0] = sums[0] + sum;
    sums[1] = sums[1] + (cell.gate() * by_input - cell.norm().statistic(kMean) * sum);
  }

  template <class M>
  static MPGCN_PASS void finish(const PassCall& p, int branch, int c, const typename M::V* totals) {
    Norm<M>::of(p.norm, p.grid, branch, c).set_grads(p, totals[0], totals[1]);
  }
};

// The gates' gradients before their sigmoid, into `pooled`, and their biases', into `of_bias`.
struct GateGrads : Pass<Sums::kTotal, 2> {
  static constexpr char kName[] = "gate_grads";
  static constexpr bool kOnlyFloats = true;
  static constexpr int kResidentWarps = 12;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    const PooledRow<M> pooled{p, row, c};
    const Norm<M> norm = pooled.cell(0).norm();
    const auto own = M::load(p.gates + pooled.at()), slope = norm.pull(kSlope) * own;
    typename M::V sum = {};
    MPGCN_UNROLL_BY(2)
    for (int index = 0; index < pooled.cells(); ++index) {
      const Cell<M> cell = pooled.cell(index);
      const auto other = M::load(p.gates + (pooled.of_frame ? cell.group_at() : cell.frame_at()));
      const auto of_gate = norm.statistic(kScale) * M::load(p.cell_grads + cell.at()) +
                           slope * other * M::load(cell.squares()) +
                           norm.pull(kOffset) * M::load(cell.sum());
      sum = sum + of_gate * other;
    }
    const auto grad = sum * (own - own * own);
    M::store(p.pooled + pooled.at(), grad);
    sums[0] = sums[0] + grad * (pooled.of_frame ? 1.f : 0.f);
    sums[1] = sums[1] + grad * (pooled.of_frame ? 0.f : 1.f);
  }

  template <class M>
  static MPGCN_PASS void finish(const PassCall& p, int branch, int c, const typename M::V* totals) {
    float* const of_frames = p.of_bias + branch * p.grid.width + c;
    M::store(of_frames, totals[0]);
    M::store(of_frames + p.grid.columns(), totals[1]);
  }
};

// The gradient of x, through the skip, the norm and the means, whose gradients are in `pooled`.
struct AttendGrads : Pass<> {
  static constexpr char kName[] = "attend_grads";
  static constexpr int kResidentWarps = 24;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    const auto cell = Cell<M>::of(p, row, c);
    const auto gate = cell.gate();
    const auto slope = cell.norm().pull(kSlope) * gate * gate;
    const auto offset = cell.norm().pull(kOffset) * gate +
                        M::load(p.pooled + cell.frame_at()) * cell.frame_share() +
                        M::load(p.pooled + cell.group_at()) * cell.group_share();
    const Gain<M> gain(cell);
    MPGCN_NO_UNROLL
    for (int member = cell.first(), end = cell.end(); member < end; ++member) {
      const size_t at = cell.member_at(member);
      const auto x = cell.input(at);
      M::store(static_cast<typename M::Value*>(p.out) + at,
               gain.masked_grad(p, at, x) * gain.gain + (x * slope + offset));
    }
  }
};

}  // namespace mpgcn::train
