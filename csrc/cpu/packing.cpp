#include "cpu/packing.h"

#include <cstring>
#include <limits>

namespace mpgcn::cpu {
namespace {

// Weight decay leaves dead weights so small that their products are subnormal, and slow.
constexpr float kNegligibleWeight = 1e-25f;
// What starting a tile costs, in rows: chiefly the wait for the weights.
constexpr int kTileOverheadRows = 6;

uint32_t bits_of(float weight) {
  uint32_t bits = 0;
  if (std::fabs(weight) >= kNegligibleWeight) std::memcpy(&bits, &weight, sizeof bits);
  return bits;
}

uint32_t nearest_bf16(float weight) {
  const uint32_t bits = bits_of(weight);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

Edges keep_edges(const Edges& edges, Storage& storage) {
  return {storage.keep(edges.starts), storage.keep(edges.sources), storage.keep(edges.weights)};
}

// The tile size that wastes least on padded rows, on idle threads and on starting tiles.
int nodes_in_a_tile(const BlockShape& shape, int nodes, int threads) {
  int best = 1;
  long least_cost = std::numeric_limits<long>::max();
  for (int count = 1; count <= std::max(1, kPassRows / shape.frames); ++count) {
    const int rows = 3 * round_up(count * shape.frames, kRowStep / 2) +
                     round_up(count * shape.out_frames(), kRowStep) + 4 * kTileOverheadRows;
    const long cost = long(ceil_div(ceil_div(nodes, count), threads)) * rows;
    if (cost < least_cost) least_cost = cost, best = count;
  }
  return best;
}

// For each node, how many of the leading partitions hold all the edges into it.
std::vector<int32_t> partitions_needed(const FusedBlock& block, int nodes) {
  const int partitions = block.shape.partitions;
  std::vector<int32_t> needed(nodes, partitions);
  for (int node = 0; node < nodes; ++node) {
    const int32_t* starts = &block.edges.starts[size_t(node) * partitions];
    while (needed[node] > 1 && starts[needed[node] - 1] == starts[partitions]) --needed[node];
  }
  return needed;
}

void schedule(const FusedBlock& block, int nodes, int threads, Storage& storage,
              PackedBlock& packed) {
  const std::vector<int32_t> needed = partitions_needed(block, nodes);
  const std::vector<int32_t> order = order_by_need(needed);

  const int size = nodes_in_a_tile(block.shape, nodes, threads);
  std::vector<Tile> tiles;
  for (int first = 0; first < nodes; first += size) {
    tiles.push_back({first, std::min(size, nodes - first), needed[order[first]]});
  }
  // Tasks shrink towards the end: few partial sums, yet the threads finish together.
  std::vector<int32_t> starts{0};
  for (int left = int(tiles.size()); left > 0;) {
    const int count = threads == 1 ? left : ceil_div(left, 3 * threads);
    starts.push_back(starts.back() + count);
    left -= count;
  }
  packed.node_order = storage.keep(order);
  packed.tiles = storage.keep(tiles);
  packed.task_starts = storage.keep(starts);
}

}  // namespace

PackedLinear pack_linear(const Linear& linear, const KernelTable& kernels, Storage& storage) {
  const int lanes = kernels.lanes, columns = round_up(linear.columns, lanes);
  const int words = linear.rows * kernels.value_bytes / 4;
  uint32_t* const panels = storage.make<uint32_t>(size_t(words) * columns);
  float* const bias = storage.make<float>(columns);
  std::copy(linear.bias.begin(), linear.bias.end(), bias);
  for (int first = 0, width; first < columns; first += width) {
    width = lanes * panel_vectors((columns - first) / lanes, kernels.widest_panel);
    const int filled = std::min(width, linear.columns - first);
    for (int word = 0; word < words; ++word) {
      uint32_t* out = panels + size_t(first) * words + word * width;
      const float* in = &linear.weight[size_t(word) * 4 / kernels.value_bytes * linear.columns];
      in += first;
      for (int c = 0; c < filled; ++c) {
        out[c] = kernels.value_bytes == 4
                     ? bits_of(in[c])
                     : nearest_bf16(in[c]) | nearest_bf16(in[c + linear.columns]) << 16;
      }
    }
  }
  return {panels, bias, words, columns};
}

PackedBlock pack_block(const FusedBlock& block, int nodes, int threads, const KernelTable& kernels,
                       Storage& storage) {
  const auto pack = [&](const Linear& linear) { return pack_linear(linear, kernels, storage); };
  PackedBlock packed;
  packed.shape = block.shape;
  packed.edges = keep_edges(block.edges, storage);
  packed.graph = pack(block.graph);
  packed.project = pack(block.project);
  for (int branch = 0; branch < kTapBranches; ++branch) {
    packed.taps[branch] = pack(block.taps[branch]);
  }
  packed.skip = pack(block.skip);
  packed.squeeze = pack(block.squeeze);
  packed.frame_gate = pack(block.frame_gate);
  packed.group_gate = pack(block.group_gate);
  packed.node_bias = storage.keep(block.node_bias);
  packed.pool_scale = storage.keep(block.pool_scale);
  packed.pool_shift = storage.keep(block.pool_shift);
  packed.gate_scale = storage.keep(block.gate_scale);
  packed.gate_shift = storage.keep(block.gate_shift);
  schedule(block, nodes, threads, storage, packed);
  return packed;
}

PackedCausal pack_causal(const CausalBlock& block, size_t& memory_floats,
                         const KernelTable& kernels, Storage& storage) {
  const auto pack = [&](const Linear& linear) { return pack_linear(linear, kernels, storage); };
  const size_t ring_at = memory_floats;
  memory_floats += size_t(remembered_steps(block.dilation)) * block.nodes * (block.width / 4 * 3);
  return {block.nodes,
          block.in_width,
          block.width,
          block.dilation,
          block.partitions,
          block.identity_skip,
          keep_edges(block.edges, storage),
          pack(block.graph),
          pack(block.project),
          {pack(block.taps[0]), pack(block.taps[1])},
          storage.keep(block.node_bias),
          storage.keep(block.pool.scale),
          storage.keep(block.pool.shift),
          ring_at};
}

}  // namespace mpgcn::cpu
