// A continuous model's block. A thread block takes a tile of rows through up to three phases.
//
// A tap reads this call's projections if its step is in this call, and the track's ring otherwise.
// So a long chunk is parallel over its steps, with a launch for each phase. Where every track has
// one visit, as on live cameras, no row reads another's projection, and one launch does it all.
#include "cuda/continuous/tile.cuh"

namespace mpgcn::cuda::steps {
namespace {

struct Tile {
  int first, rows;
  SharedRows operand, spatial;
};

MPGCN_PASS void gather_neighbours(const Sheet& sheet, const Block& block, const Tile& tile) {
  const int in_width = block.in_width, partitions = block.partitions;
  for_each_eight(tile.rows, block.graph.depth, [&](int row, int column) {
    const int node = (tile.first + row) % sheet.nodes, partition = column / in_width;
    Eight sum{};
    if (partition < partitions) {
      const Half* const own = sheet.at(tile.first + row - node, block.in + column % in_width);
      const int32_t* const starts = block.edge_starts + node * partitions + partition;
      for (int edge = starts[0], end = starts[1]; edge < end; ++edge) {
        const Eight x = load_eight(own + block.edge_sources[edge] * sheet.stride);
        const float weight = block.edge_weights[edge];
        sum = eight_of([&](int c) { return fmaf(weight, x.at[c], sum.at[c]); });
      }
    }
    store_eight(tile.operand.at(row, column), sum);
  });
}

// Leaves the graph convolution in `out`, where the temporal stage adds to it.
template <int TileRows>
MPGCN_PASS void project(const Sheet& sheet, const Block& block, const Tile& tile) {
  const int width = block.width, in = block.in, out = block.out, hidden = block.hidden;
  gather_neighbours(sheet, block, tile);
  __syncthreads();
  multiply<TileRows>(tile.operand, tile.rows, block.graph, [&](int row, int column, float2 sum) {
    const int own = tile.first + row;
    const float2 bias = read<float2>(block.node_bias + own % sheet.nodes * width + column);
    const float2 skip = block.identity_skip ? load_two(sheet.at(own, in + column)) : float2{0, 0};
    const float2 value{rectified(sum.x + bias.x + skip.x), rectified(sum.y + bias.y + skip.y)};
    store_two(tile.spatial.at(row, column), value);
    store_two(sheet.at(own, out + column), value);
  });
  __syncthreads();
  multiply<TileRows>(tile.spatial, tile.rows, block.project, [&](int row, int column, float2 sum) {
    const bool is_plain = column >= width / 4 * 3;
    store_two(sheet.at(tile.first + row, hidden + column),
              is_plain ? sum : float2{rectified(sum.x), rectified(sum.y)});
  });
}

MPGCN_PASS Half* ring_row(const Sheet& sheet, const Block& block, const Visit& visit, int ago,
                          int node) {
  const int place = (visit.step - ago) & (block.ring_steps - 1);
  return visit.memory + block.ring_at + (place * sheet.nodes + node) * (block.width / 4 * 3);
}

// A row's projections some steps ago, from `channel` on. Null if its track was away.
MPGCN_PASS const Half* projected(const Sheet& sheet, const Block& block, int row, int ago,
                                 int channel) {
  const int index = row / sheet.nodes, node = row % sheet.nodes;
  const Visit& own = sheet.visits[index];
  const auto age_of = [&](int other) { return int(own.step - sheet.visits[other].step); };
  if (const int before_call = ago - age_of(own.first); before_call > 0) {
    const bool was_away = before_call <= sheet.visits[own.first].skipped;
    return was_away ? nullptr : ring_row(sheet, block, own, ago, node) + channel;
  }
  int found = larger(own.first, index - ago);  // which is right, unless the track has been away
  while (age_of(found) > ago) ++found;
  return age_of(found) == ago ? sheet.at(found * sheet.nodes + node, block.hidden + channel)
                              : nullptr;
}

MPGCN_PASS void unfold_taps(const Sheet& sheet, const Block& block, const Tile& tile) {
  const int quarter = block.width / 4, depth = block.taps[0].depth;
  for_each_eight(tile.rows, kTapBranches * depth, [&](int row, int column) {
    const int branch = column / depth, tap = column % depth / quarter;
    const int ago = (kTaps - 1 - tap) * (branch + 1) * block.dilation;
    const int channel = branch * quarter + column % depth % quarter;
    const Half* const source =
        tap < kTaps ? projected(sheet, block, tile.first + row, ago, channel) : nullptr;
    write(tile.operand.at(row, column), bits_at(source));
  });
}

// The two quarters that need no product: the max-pool, and the plain projection.
MPGCN_PASS void finish_other_quarters(const Sheet& sheet, const Block& block, const Tile& tile) {
  const int quarter = block.width / 4;
  for_each_eight(tile.rows, 2 * quarter, [&](int row, int column) {
    const int own = tile.first + row, channel = kTapBranches * quarter + column;
    Eight value = load_eight(sheet.at(own, block.hidden + channel));
    if (column < quarter) {
      const Eight near = load_eight(projected(sheet, block, own, block.dilation, channel));
      const Eight far = load_eight(projected(sheet, block, own, 2 * block.dilation, channel));
      value = eight_of([&](int c) {
        const float peak = peak_of(peak_of(far.at[c], near.at[c]), value.at[c]);
        return fmaf(peak, block.pool_scale[column + c], block.pool_shift[column + c]);
      });
    }
    Half* const out = sheet.at(own, block.out + channel);
    const Eight skip = load_eight(out);
    store_eight(out, eight_of([&](int c) { return rectified(value.at[c] + skip.at[c]); }));
  });
}

template <int TileRows>
MPGCN_PASS void convolve(const Sheet& sheet, const Block& block, const Tile& tile) {
  const int quarter = block.width / 4;
  unfold_taps(sheet, block, tile);
  finish_other_quarters(sheet, block, tile);
  __syncthreads();
  for (int branch = 0; branch < kTapBranches; ++branch) {
    const int first_column = block.out + branch * quarter;
    const auto add_to_skip = [&](int row, int column, float2 sum) {
      if (column >= quarter) return;
      Half* const out = sheet.at(tile.first + row, first_column + column);
      const float2 skip = load_two(out);
      store_two(out, {rectified(sum.x + skip.x), rectified(sum.y + skip.y)});
    };
    const Weights& taps = block.taps[branch];
    multiply<TileRows>(tile.operand.from(branch * taps.depth), tile.rows, taps, add_to_skip,
                       branch * kWarps / kTapBranches);
  }
}

// Each of a track's last steps goes to its ring: a visit's projections, or zeros for an absence.
// So a ring is never read before it is written, and needs no clearing.
MPGCN_PASS void remember(const Sheet& sheet, const Block& block, const Tile& tile) {
  for_each_eight(tile.rows, block.width / 4 * 3, [&](int row, int channel) {
    const int own = tile.first + row, node = own % sheet.nodes;
    const Visit visit = sheet.visits[own / sheet.nodes];
    const int later = int(sheet.visits[visit.last].step - visit.step);
    for (int ago = smaller(visit.skipped, block.ring_steps - 1 - later); ago >= 0; --ago) {
      const Half* const source = ago ? nullptr : sheet.at(own, block.hidden + channel);
      write(ring_row(sheet, block, visit, ago, node) + channel, bits_at(source));
    }
  });
}

template <int TileRows>
__global__ void __launch_bounds__(kThreads, 2) causal_kernel(const BlockParams p) {
  const int first = blockIdx.x * TileRows;
  for (int turn = 0; turn < p.in_a_row; ++turn) {
    const Block& block = p.blocks[blockIdx.y * p.in_a_row + turn];
    const SharedRows operand{shared_memory<Half>(), shared_stride(block.operand_depth())};
    const Tile tile{first,
                    smaller(TileRows, p.sheet.rows - first),
                    operand,
                    {operand.at(TileRows, 0), shared_stride(block.width)}};
    if (p.phases & kProject) project<TileRows>(p.sheet, block, tile);
    __syncthreads();
    if (p.phases & kConvolve) convolve<TileRows>(p.sheet, block, tile);
    if (p.phases & kRemember) remember(p.sheet, block, tile);
    __syncthreads();
  }
}

const void* kernel_for(int tile_rows) {
  return kernel_address(tile_rows == kTile ? causal_kernel<kTile> : causal_kernel<2 * kTile>);
}

}  // namespace

void prepare_block_kernels() {
  for (int tile_rows : {kTile, 2 * kTile}) allow_most_shared_memory(kernel_for(tile_rows));
}

Launch block_launch(const BlockParams& params, int side_by_side, int tile_rows, int shared_bytes) {
  const dim3 grid(ceil_div(params.sheet.rows, tile_rows), side_by_side);
  return {"causal", kernel_for(tile_rows), grid, kThreads, unsigned(shared_bytes), &params};
}

}  // namespace mpgcn::cuda::steps
