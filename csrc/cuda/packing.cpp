#include "cuda/packing.h"

#include <cuda_fp16.h>

#include <algorithm>
#include <set>
#include <utility>

namespace mpgcn::cuda {
namespace {

constexpr float kLargestHalf = 65504.f;
constexpr int kMostBundles = 16;  // each leaves a sum for every frame

Half to_half(float weight) {
  if (std::fabs(weight) > kLargestHalf) {
    fail(ErrorKind::kUnsupported, "a folded weight is ", weight,
         ", too large for fp16; run this model on the CPU");
  }
  return __half_raw(__float2half_rn(weight)).x;
}

// Which partitions multiply a node's own features, and which need sums along edges.
struct Roles {
  std::vector<int> own, gathered;
};

Roles assign_roles(const std::vector<const FusedBlock*>& branches, int nodes) {
  const int partitions = branches[0]->shape.partitions;
  Roles roles;
  bool scale_taken = false;
  for (int partition = 0; partition < partitions; ++partition) {
    bool loops = true, unit = true;
    for (const FusedBlock* block : branches) {
      for (int node = 0; node < nodes && loops; ++node) {
        const int32_t* start = &block->edges.starts[size_t(node) * partitions + partition];
        loops = start[1] == start[0] + 1 && block->edges.sources[*start] == node;
        unit = unit && loops && block->edges.weights[*start] == 1.f;
      }
    }
    if (unit) {
      roles.own.push_back(partition);
    } else if (loops && !std::exchange(scale_taken, true)) {
      roles.own.insert(roles.own.begin(), partition);
    } else {
      roles.gathered.push_back(partition);
    }
  }
  return roles;
}

// A matrix placed at (first_row, first_column) in an endless one of zeros.
struct Placed {
  const float* values;
  int rows, columns, first_row, first_column;

  float at(int row, int column) const {
    row -= first_row, column -= first_column;
    const bool inside = row >= 0 && row < rows && column >= 0 && column < columns;
    return inside ? values[size_t(row) * columns + column] : 0.f;
  }
};

Placed whole(const Linear& linear) {
  return {linear.weight.data, linear.rows, linear.columns, 0, 0};
}

// A step is two runs of 16 bytes a lane, each the B fragments of two matrices of 8 columns. In a
// fragment, lane l has column l / 4, and rows 2 (l % 4) + {0, 1, 8, 9}. A lane's sums are two
// neighbouring columns of each matrix, so the slice's columns are dealt to the matrices in twos.
// The step is of the sum of `matrices`.
void append_step(std::vector<Half>& out, const std::vector<Placed>& matrices, int slice,
                 int first_row) {
  for (int index = 0; index < kStepValues; ++index) {
    const int value = index % 4, lane = index / kOctet % kWarp;
    const int matrix = index / (kStepValues / 2) * 2 + index / 4 % 2;
    const int row = first_row + lane % 4 * 2 + value % 2 + value / 2 * 8;
    const int column = slice * kSliceColumns + lane / 8 * kOctet + matrix * 2 + lane / 4 % 2;
    float sum = 0;
    for (const Placed& each : matrices) sum += each.at(row, column);
    out.push_back(to_half(sum));
  }
}

// Returns how many pairs of steps it took to cover the rows from `first` up to `end`.
int append_pairs(std::vector<Half>& out, const std::vector<Placed>& matrices, int slice, int first,
                 int end) {
  const int pairs = ceil_div(end - first, kSliceColumns);
  for (int step = 0; step < 2 * pairs; ++step) {
    append_step(out, matrices, slice, first + step * kStepDepth);
  }
  return pairs;
}

// A WeightStream loads one pair more than it uses.
void pad_stream(std::vector<Half>& out) { out.resize(out.size() + kPairValues); }

// The three products that kTapProducts describes, for the branches that have columns in the slice.
void append_taps(std::vector<Half>& out, const FusedBlock& block, int slice, SliceLayout& layout) {
  const int quarter = block.shape.quarter();
  std::vector<Placed> middles;
  for (int branch = 0; branch < kTapBranches; ++branch) {
    const int first = branch * quarter, end = first + quarter;
    if (end <= slice * kSliceColumns || first >= (slice + 1) * kSliceColumns) continue;
    const auto tap = [&](int index) {
      const float* const weight = &block.taps[branch].weight[index * quarter * quarter];
      return Placed{weight, quarter, quarter, first, first};
    };
    const int start = first / kStepDepth * kStepDepth;
    layout.taps[branch] = {int16_t(start / kOctet), int16_t(ceil_div(end - start, kStepDepth))};
    for (int row = start; row < end; row += kStepDepth) {
      append_step(out, {tap(0)}, slice, row);
      append_step(out, {tap(2)}, slice, row);
    }
    middles.push_back(tap(1));
  }
  if (middles.empty()) return;
  const int start = middles.front().first_row / kSliceColumns * kSliceColumns;
  const int pairs = append_pairs(out, middles, slice, start, middles.back().first_row + quarter);
  layout.taps[kTapBranches] = {int16_t(start / kOctet), int16_t(pairs)};
}

// In the order in which block.cu uses them, for tiles that gather `gathered` partitions.
void append_block(std::vector<Half>& out, const FusedBlock& block, const Roles& roles, int gathered,
                  BlockLayout& layout) {
  const int width = block.shape.width, in_width = block.shape.in_width;
  std::vector<int> partitions = roles.own;
  partitions.insert(partitions.end(), roles.gathered.begin(), roles.gathered.begin() + gathered);
  for (int slice = 0; slice < layout.warps(); ++slice) {
    layout.slices[slice].first_pair[gathered] = int(out.size() / kPairValues);
    for (size_t partition : partitions) {
      const float* const weight = &block.graph.weight[partition * in_width * width];
      append_pairs(out, {{weight, in_width, width, 0, 0}}, slice, 0, in_width);
    }
    if (layout.projects(slice)) append_pairs(out, {whole(block.project)}, slice, 0, width);
    append_taps(out, block, slice, layout.slices[slice]);
    if (block.shape.stride > 1) append_pairs(out, {whole(block.skip)}, slice, 0, width);
  }
}

// Nodes that share a tile go through their edges together. So those that need the same partitions,
// and then those with as many edges, are neighbours in the order.
struct NodeOrder {
  std::vector<int32_t> nodes;
  std::vector<int32_t> needed;  // for each place, up to its last partition with an edge
};

NodeOrder order_nodes(const FusedBlock& block, const Roles& roles, int nodes) {
  std::vector<int32_t> needed(nodes), ranks(nodes);
  for (int node = 0; node < nodes; ++node) {
    const int32_t* starts = &block.edges.starts[size_t(node) * block.shape.partitions];
    int edges = 0;
    for (size_t place = 0; place < roles.gathered.size(); ++place) {
      const int own = starts[roles.gathered[place] + 1] - starts[roles.gathered[place]];
      if (own) needed[node] = int(place) + 1;
      edges += own;
    }
    ranks[node] = needed[node] * nodes + std::min(edges, nodes - 1);
  }
  NodeOrder order{order_by_need(ranks), {}};
  for (int node : order.nodes) order.needed.push_back(needed[node]);
  return order;
}

struct PackedEdges {
  std::vector<Edge> edges;
  std::vector<int32_t> starts{0};
  std::vector<float> own_scale;
};

PackedEdges pack_edges(const Groups& groups, const FusedBlock& block, const Roles& roles,
                       const NodeOrder& order) {
  const Edges& edges = block.edges;
  PackedEdges packed;
  packed.own_scale.resize(groups.nodes, 1.f);
  const auto add = [&](int source, float weight) {
    packed.edges.push_back({source, groups.of_node[source], to_half(weight) * 0x10001u});
  };
  for (int node : order.nodes) {
    const int32_t* starts = &edges.starts[size_t(node) * block.shape.partitions];
    if (!roles.own.empty()) packed.own_scale[node] = edges.weights[starts[roles.own[0]]];
    add(node, 1.f);
    packed.starts.push_back(int(packed.edges.size()));
    for (int partition : roles.gathered) {
      for (int edge = starts[partition]; edge < starts[partition + 1]; ++edge) {
        add(edges.sources[edge], edges.weights[edge]);
      }
      packed.starts.push_back(int(packed.edges.size()));
    }
  }
  packed.edges.emplace_back();  // the gather reads one edge ahead
  return packed;
}

// The sum of some runs of values, each from its own first channel.
std::vector<float> overlay(int width, std::initializer_list<std::pair<int, Span<float>>> runs) {
  std::vector<float> sum(width);
  for (const auto& [first, values] : runs) {
    for (size_t c = 0; c < values.size; ++c) sum[first + c] += values[c];
  }
  return sum;
}

// With zeros up to whole slices, both ways.
PackedLinear upload_linear(const Linear& linear, Constants& constants) {
  const int slices = ceil_div(linear.columns, kSliceColumns);
  std::vector<Half> pairs;
  for (int slice = 0; slice < slices; ++slice) {
    append_pairs(pairs, {whole(linear)}, slice, 0, linear.rows);
  }
  pad_stream(pairs);
  return {constants.upload(pairs),
          constants.upload(overlay(slices * kSliceColumns, {{0, linear.bias}}))};
}

GateParams gate_shape(const Groups& groups, const BlockShape& shape) {
  GateParams gate{};
  gate.nodes = groups.nodes;
  gate.frames = shape.out_frames();
  gate.width = shape.width;
  gate.hidden = round_up(shape.hidden, kSliceColumns);
  gate.groups = groups.count;
  gate.bundle_groups = ceil_div(groups.count, kMostBundles);
  gate.bundles = ceil_div(groups.count, gate.bundle_groups);
  return gate;
}

}  // namespace

std::vector<Half> to_halves(const std::vector<float>& values) {
  std::vector<Half> halves(values.size());
  std::transform(values.begin(), values.end(), halves.begin(), to_half);
  return halves;
}

Layer pack_layer(const Groups& groups, const std::vector<const FusedBlock*>& branches,
                 const SharedLimits& limits, Constants& constants) {
  const Roles roles = assign_roles(branches, groups.nodes);
  const NodeOrder order = order_nodes(*branches[0], roles, groups.nodes);
  Layer layer{};
  layer.branches = int(branches.size());
  BlockLayout& layout = layer.block.layout;
  layout.shape = branches[0]->shape;
  layout.shape.in_width = std::max(layout.shape.in_width, kSliceColumns);
  layout.nodes = groups.nodes;
  layout.own_products = int(roles.own.size());
  layout.gathered = int(roles.gathered.size());
  layer.gate = gate_shape(groups, layout.shape);

  const int width = layout.shape.width, quarter = width / 4;
  PackedEdges edges;  // only their weights differ between branches
  for (int branch = 0; branch < layer.branches; ++branch) {
    const FusedBlock& block = *branches[branch];
    edges = pack_edges(groups, block, roles, order);
    BlockWeights& weights = layer.block.weights[branch];
    std::vector<Half> pairs;
    for (int gathered : std::set(order.needed.begin(), order.needed.end())) {
      append_block(pairs, block, roles, gathered, layout);
    }
    pad_stream(pairs);
    weights.pairs = constants.upload(pairs);
    weights.edges = constants.upload(edges.edges);
    weights.own_scale = constants.upload(edges.own_scale);
    weights.node_bias = constants.upload(block.node_bias);
    weights.project_bias = constants.upload(overlay(width, {{0, block.project.bias}}));
    weights.temporal_bias = constants.upload(overlay(width, {{0, block.taps[0].bias},
                                                             {quarter, block.taps[1].bias},
                                                             {2 * quarter, block.pool_shift},
                                                             {0, block.skip.bias}}));
    std::vector<float> pool_scale = overlay(3 * quarter, {{2 * quarter, block.pool_scale}});
    pool_scale.resize(width, 1.f);
    weights.pool_scale = constants.upload(to_halves(pool_scale));
    layer.gate.weights[branch] = {
        upload_linear(block.squeeze, constants), upload_linear(block.frame_gate, constants),
        upload_linear(block.group_gate, constants), constants.upload(block.gate_scale)};
  }
  for (const Tiling& tiling : plan_tiles(layout, order.needed, limits)) {
    layer.tilings.push_back({constants.upload(tiling.tiles), tiling.grid});
  }
  layer.block.node_order = constants.upload(order.nodes);
  layer.block.edge_starts = constants.upload(edges.starts);
  return layer;
}

}  // namespace mpgcn::cuda
