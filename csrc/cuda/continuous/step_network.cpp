#include "cuda/continuous/step_network.h"

#include <cuda_fp16.h>

#include "continuous/work.h"

namespace mpgcn::cuda::steps {
namespace {

int widest_of(const std::vector<CausalBlock>& blocks) {
  int widest = 0;
  for (const CausalBlock& block : blocks) widest = larger(widest, block.width);
  return widest;
}

int widest_level(const CausalNetwork& network) {
  int side_by_side = 0;
  for (const CausalBranch& branch : network.branches) side_by_side += widest_of(branch.blocks);
  return larger(side_by_side, widest_of(network.main));
}

int shared_bytes_of(Span<Block> blocks, int tile_rows) {
  int most = 0;
  for (const Block& block : blocks) most = larger(most, block.shared_bytes(tile_rows));
  return most;
}

}  // namespace

StepNetwork::StepNetwork(const CausalNetwork& network, int joints)
    : joints_(joints),
      person_{network.term_width, widest_level(network)},
      scene_{widest_of(network.main), widest_of(network.scene)} {
  prepare_block_kernels();
  prepare_meet_kernel();
  // Each level's outputs lie side by side, so the last one's are joined already.
  size_t level = 0;
  for (; level < network.branches[0].blocks.size(); ++level) {
    std::vector<Block> blocks;
    int offset = 0;
    for (const CausalBranch& branch : network.branches) {
      const int in = level ? branches_.back().blocks[blocks.size()].out : branch.first_channel;
      blocks.push_back(pack(branch.blocks[level], person_, in, level, offset));
      offset += blocks.back().width;
    }
    branches_.push_back(upload(std::move(blocks)));
  }
  for (const CausalBlock& block : network.main) {
    main_.push_back(
        upload({pack(block, person_, level ? person_.output(level - 1) : 0, level, 0)}));
    ++level;
  }
  for (const Meeting& meeting : network.meetings) meetings_.push_back(pack(meeting));

  std::vector<Block> scene;
  for (const CausalBlock& block : network.scene) {
    scene.push_back(pack(block, scene_, scene.empty() ? 0 : scene.back().out, scene.size(), 0));
  }
  heads_ = {
      {pack_head(network.classifier, scene.back().out), pack_head(network.person_classifier, 0)}};
  scene_blocks_ = upload(std::move(scene));
}

Weights StepNetwork::pack(const Linear& linear) {
  const int depth = round_up(linear.rows, kTile), columns = round_up(linear.columns, kTile);
  const auto half_at = [&](int row, int column) -> uint32_t {
    if (row >= linear.rows || column >= linear.columns) return 0;
    return __half_raw(__float2half_rn(linear.weight[size_t(row) * linear.columns + column])).x;
  };
  const auto pair_at = [&](int row, int column) {
    return half_at(row, column) | half_at(row + 1, column) << 16;
  };
  std::vector<uint4> fragments;
  for (int first_column = 0; first_column < columns; first_column += kTile) {
    for (int first_row = 0; first_row < depth; first_row += kTile) {
      for (int lane = 0; lane < 32; ++lane) {
        const int row = first_row + lane % 4 * 2, column = first_column + lane / 4;
        fragments.push_back({pair_at(row, column), pair_at(row + 8, column),
                             pair_at(row, column + 8), pair_at(row + 8, column + 8)});
      }
    }
  }
  std::vector<float> bias(linear.bias.begin(), linear.bias.end());
  bias.resize(columns);
  return {constants_.upload(fragments), constants_.upload(bias), depth, columns};
}

StepNetwork::PackedMeeting StepNetwork::pack(const Meeting& meeting) {
  const Linear &frame = meeting.frame_gate, &person = meeting.person_gate;
  std::vector<float> both(frame.weight.begin(), frame.weight.end());
  both.insert(both.end(), person.weight.begin(), person.weight.end());
  const Linear gate{
      frame.rows + person.rows, frame.columns, {both.data(), both.size()}, frame.bias};
  return {pack(meeting.squeeze), pack(gate), pack(meeting.message)};
}

Block StepNetwork::pack(const CausalBlock& block, Layout& layout, int in, size_t level,
                        int offset) {
  int ring_steps = 1;
  while (ring_steps < remembered_steps(block.dilation) - 1) ring_steps *= 2;
  const size_t ring_at = layout.ring_values;
  layout.ring_values += size_t(ring_steps) * block.nodes * (block.width / 4 * 3);
  return {in,
          layout.output(level) + offset,
          layout.hidden() + offset,
          block.in_width,
          block.width,
          block.dilation,
          block.partitions,
          block.identity_skip,
          ring_steps,
          ring_at,
          constants_.upload(block.edges.starts),
          constants_.upload(block.edges.sources),
          constants_.upload(block.edges.weights),
          constants_.upload(block.node_bias),
          constants_.upload(block.pool.scale),
          constants_.upload(block.pool.shift),
          pack(block.graph),
          pack(block.project),
          {pack(block.taps[0]), pack(block.taps[1])}};
}

Head StepNetwork::pack_head(const Linear& classifier, int column) {
  return {{},
          column,
          classifier.rows,
          classifier.columns,
          constants_.upload(classifier.weight),
          constants_.upload(classifier.bias),
          nullptr};
}

StepNetwork::Group StepNetwork::upload(std::vector<Block> blocks) {
  const Block* const on_device = constants_.upload(blocks);
  return {std::move(blocks), on_device};
}

size_t StepNetwork::workspace_bytes(int people, int scenes) const {
  const size_t a_person = size_t(joints_) * person_.stride() + scene_.input_width;
  return (people * a_person + size_t(scenes) * scene_.stride()) * sizeof(Half);
}

// Live steps take low tiles, which spread over more of the GPU. A chunk's read the weights less.
void StepNetwork::launch_side_by_side(const Sheet& sheet, Span<Block> blocks,
                                      const Block* on_device, bool is_live,
                                      cudaStream_t stream) const {
  const bool is_tall = !is_live && shared_bytes_of(blocks, 2 * kTile) <= kMostSharedBytes;
  const int tile_rows = is_tall ? 2 * kTile : kTile, shared = shared_bytes_of(blocks, tile_rows);
  const auto run = [&](Phase phases) {
    block_launch({sheet, on_device, 1, phases}, int(blocks.size), tile_rows, shared).run(stream);
  };
  if (is_live) return run(kAllPhases);
  for (Phase phase : {kProject, kConvolve, kRemember}) run(phase);
}

// A scene has one node, so in a live step its row needs no other, and one launch runs every block.
void StepNetwork::launch_scene(const Sheet& scenes, bool is_live, cudaStream_t stream) const {
  const auto& [blocks, on_device] = scene_blocks_;
  if (is_live) {
    const int shared = shared_bytes_of({blocks.data(), blocks.size()}, kTile);
    block_launch({scenes, on_device, int(blocks.size()), kAllPhases}, 1, kTile, shared).run(stream);
    return;
  }
  for (size_t index = 0; index < blocks.size(); ++index) {
    launch_side_by_side(scenes, {&blocks[index], 1}, on_device + index, false, stream);
  }
}

void StepNetwork::launch(const DeviceWork& work, void* workspace, cudaStream_t stream) const {
  const Sheet people{static_cast<Half*>(workspace), work.person_visits, person_.stride(), joints_,
                     work.people * joints_};
  const Sheet means{people.at(people.rows, 0), nullptr, scene_.input_width, 1, work.people};
  const Sheet scenes{means.at(means.rows, 0), work.scene_visits, scene_.stride(), 1, work.scenes};
  const auto run_level = [&](const Group& level) {
    launch_side_by_side(people, {level.blocks.data(), level.blocks.size()}, level.on_device,
                        work.is_live, stream);
  };
  const auto pool = [&](const Block& last) {
    pool_launch({people, means, scenes, work.member_starts, work.members, last.out, last.width})
        .run(stream);
  };

  if (work.people) {
    narrow_launch({people, work.terms, person_.input_width}).run(stream);
    for (const Group& level : branches_) run_level(level);
    run_level(main_[0]);
    for (size_t index = 0; index < meetings_.size(); ++index) {
      const Block& last = main_[index].blocks[0];
      const auto& [squeeze, gate, message] = meetings_[index];
      pool(last);
      meet_launch({people, means, scenes, last.out, squeeze, gate, message}).run(stream);
      run_level(main_[index + 1]);
    }
  }
  pool(main_.back().blocks[0]);
  launch_scene(scenes, work.is_live, stream);

  HeadParams params = heads_;
  auto& [of_scene, of_people] = params.heads;
  of_scene.features = scenes, of_scene.logits = work.logits;
  of_people.features = means, of_people.logits = work.person_logits;
  head_launch(params).run(stream);
}

}  // namespace mpgcn::cuda::steps
