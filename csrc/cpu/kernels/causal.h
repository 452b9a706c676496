// A continuous model's block on a few entries, which stay in the cache throughout. Row r is node
// r % nodes of entry r / nodes. The taps read each track's ring, so no step is computed twice.
#pragma once

#include "cpu/kernels/product.h"

namespace mpgcn::cpu {
namespace {

// Fills `gathered` with each partition's weighted sum of neighbours, Count vectors at a time.
template <int Lanes, int Count>
void gather_neighbours(const PackedCausal& block, int entries, Rows<const float> in,
                       const Operand gathered) {
  const Edges edges = block.edges;
  const size_t nodes = block.nodes, in_width = block.in_width, partitions = block.partitions;
  for (size_t first = 0; first < entries * nodes; first += nodes) {
    for (size_t cell = 0; cell < nodes * partitions; ++cell) {
      const size_t row = first + cell / partitions, column = cell % partitions * in_width;
      const int first_edge = edges.starts[cell], end_edge = edges.starts[cell + 1];
      for (size_t c = 0; c < in_width; c += Count * Lanes) {
        Floats<Lanes> sums[Count] = {};
        for (int edge = first_edge; edge < end_edge; ++edge) {
          const float* const source = in[first + edges.sources[edge]] + c;
          const float weight = edges.weights[edge];
          MPGCN_UNROLL
          for (int v = 0; v < Count; ++v) sums[v] += weight * load<Lanes>(source + v * Lanes);
        }
        MPGCN_UNROLL
        for (int v = 0; v < Count; ++v) store(gathered.at(row, column + c + v * Lanes), sums[v]);
      }
    }
  }
}

// Moves an entry's projections into its ring, and from there sets each convolution's taps side by
// side. The max-pool takes the place of its own projection.
template <int Lanes>
void remember_and_unfold(const PackedCausal& block, const Entry& entry, size_t first_row,
                         float* hidden, const Operand (&windows)[kTapBranches]) {
  using V = Floats<Lanes>;
  const size_t nodes = block.nodes, quarter = block.width / 4, kept = 3 * quarter;
  const int length = remembered_steps(block.dilation), now = int(entry.step % length);
  float* const ring = static_cast<float*>(entry.memory) + block.ring_at;
  const auto step_at = [&](int ago) { return ring + (now + length - ago) % length * nodes * kept; };
  for (int ago = 1; ago <= smaller(entry.skipped, length - 1); ++ago) {
    std::memset(step_at(ago), 0, nodes * kept * sizeof(float));
  }
  float* const latest = step_at(0);
  const float* const pasts[] = {step_at(block.dilation), step_at(2 * block.dilation),
                                step_at(4 * block.dilation)};
  for (size_t node = 0; node < nodes; ++node) {
    const size_t row = first_row + node;
    float* const own = hidden + row * block.width;
    for (size_t c = 0; c < quarter; c += Lanes) {
      MPGCN_UNROLL
      for (int branch = 0; branch <= kTapBranches; ++branch) {
        const size_t channel = branch * quarter + c, at = node * kept + channel;
        const V value = relu(load<Lanes>(own + channel));
        const V near = load<Lanes>(pasts[branch % 2] + at);
        const V far = load<Lanes>(pasts[branch % 2 + 1] + at);
        store(latest + at, value);
        if (branch == kTapBranches) {
          const V peak = maximum(maximum(far, near), value);
          store(own + channel,
                peak * load<Lanes>(&block.pool_scale[c]) + load<Lanes>(&block.pool_shift[c]));
        } else {
          store(windows[branch].at(row, c), far);
          store(windows[branch].at(row, quarter + c), near);
          store(windows[branch].at(row, 2 * quarter + c), value);
        }
      }
    }
  }
}

template <int Lanes>
void run_causal_temporal(const PackedCausal& block, Span<Entry> entries, const Operand spatial,
                         Rows<float> out, const Scratch& scratch) {
  const int rows = int(entries.size) * block.nodes;
  const size_t width = block.width, quarter = width / 4, columns = block.taps[0].columns;
  const Operand windows[] = {{scratch.gathered, rows}, {scratch.strided, rows}};
  for (size_t index = 0; index < entries.size; ++index) {
    remember_and_unfold<Lanes>(block, entries[index], index * block.nodes, scratch.hidden, windows);
  }
  const size_t each_branch = round_up(rows, kRowStep) * columns;
  for (int branch = 0; branch < kTapBranches; ++branch) {
    multiply(windows[branch], rows, kTaps * quarter, block.taps[branch],
             StoreRows{scratch.convolved + branch * each_branch, columns});
  }
  for (size_t row = 0; row < size_t(rows); ++row) {
    const float *const convolved = scratch.convolved + row * columns, *const hidden =
                                                                          scratch.hidden +
                                                                          row * width;
    const float* const branches[] = {convolved, convolved + each_branch, hidden + 2 * quarter,
                                     hidden + 3 * quarter};
    for (size_t c = 0; c < quarter; c += Lanes) {
      MPGCN_UNROLL
      for (size_t branch = 0; branch < 4; ++branch) {
        const size_t channel = branch * quarter + c;
        const auto sum = load<Lanes>(branches[branch] + c) + load<Lanes>(spatial.at(row, channel));
        store(out[row] + channel, relu(sum));
      }
    }
  }
}

// `out` may be `in`.
inline void run_causal_block(const PackedCausal& block, Span<Entry> entries, Rows<const float> in,
                             Rows<float> out, const Scratch& scratch) {
  const int count = int(entries.size), rows = count * block.nodes;
  const size_t width = block.width;
  const Operand gathered(scratch.gathered, rows), spatial(scratch.spatial, rows);
  if (block.in_width % (4 * kLanes) == 0) {
    gather_neighbours<kLanes, 4>(block, count, in, gathered);
  } else {
    gather_neighbours<kNarrowLanes, 1>(block, count, in, gathered);
  }
  float* const skipped = scratch.skipped;
  for (size_t row = 0, node = 0; row < size_t(rows); ++row) {
    const float* const bias = &block.node_bias[node * width];
    for (size_t c = 0; c < width; c += kLanes) {
      store(skipped + row * width + c,
            load(bias + c) + (block.identity_skip ? load(in[row] + c) : Vec{}));
    }
    if (++node == size_t(block.nodes)) node = 0;
  }
  multiply(gathered, rows, block.partitions * block.in_width, block.graph,
           [=](size_t row, size_t c, Vec sum) MPGCN_INLINE_LAMBDA {
             store(spatial.at(row, c), relu(sum + load(skipped + row * width + c)));
           });
  multiply(spatial, rows, block.width, block.project, StoreRows{scratch.hidden, width});
  if (width / 4 % kLanes == 0) {
    run_causal_temporal<kLanes>(block, entries, spatial, out, scratch);
  } else {
    run_causal_temporal<kNarrowLanes>(block, entries, spatial, out, scratch);
  }
}

inline void run_linear(const PackedLinear& weights, int rows, int depth, Rows<const float> in,
                       Rows<float> out, const Scratch& scratch) {
  const Operand left(scratch.gathered, rows);
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < depth; c += kLanes) store(left.at(row, c), load(in[row] + c));
  }
  multiply(left, rows, depth, weights, StoreRows{out.values, out.stride});
}

inline void run_meet(Rows<float> x, int nodes, int width, const float* gate, const float* own_gate,
                     const float* message) {
  for (int c = 0; c < width; c += kLanes) {
    const Vec factor = sigmoid(load(gate + c) + (own_gate ? load(own_gate + c) : Vec{}));
    const Vec added = load(message + c);
    for (int node = 0; node < nodes; ++node) store(x[node] + c, load(x[node] + c) * factor + added);
  }
}

inline void run_mean(Rows<const float> x, int nodes, int width, float* out) {
  for (int c = 0; c < width; c += kLanes) {
    Vec sum = {};
    for (int node = 0; node < nodes; ++node) sum += load(x[node] + c);
    store(out + c, sum * (1.f / nodes));
  }
}

constexpr CausalKernels kCausal = {run_causal_block, run_linear, run_meet, run_mean};

}  // namespace
}  // namespace mpgcn::cpu
