// A continuous model's weights on the current device, and the launches that run it.
#pragma once

#include "continuous/network.h"
#include "cuda/continuous/params.h"

namespace mpgcn::cuda::steps {

// A Work in device memory.
struct DeviceWork {
  int people, scenes;  // visits
  bool is_live;        // whether every track has just one
  const Visit *person_visits, *scene_visits;
  const int32_t *member_starts, *members;
  const float* terms;
  float *logits, *person_logits;
};

class StepNetwork {
 public:
  StepNetwork(const CausalNetwork& network, int joints);

  size_t track_bytes(bool of_scene) const {
    return (of_scene ? scene_ : person_).ring_values * sizeof(Half);
  }
  size_t workspace_bytes(int people, int scenes) const;
  void launch(const DeviceWork& work, void* workspace, cudaStream_t stream) const;

 private:
  // Blocks that run side by side, or one after another.
  struct Group {
    std::vector<Block> blocks;
    const Block* on_device;
  };
  // A row has its input, two values that take turns as the blocks' output, and their projections.
  struct Layout {
    int input_width, widest;
    size_t ring_values = 0;

    int output(size_t level) const { return input_width + level % 2 * widest; }
    int hidden() const { return input_width + 2 * widest; }
    int stride() const { return input_width + 3 * widest; }
  };
  struct PackedMeeting {
    Weights squeeze, gate, message;
  };

  Weights pack(const Linear& linear);
  PackedMeeting pack(const Meeting& meeting);
  Block pack(const CausalBlock& block, Layout& layout, int in, size_t level, int offset);
  Head pack_head(const Linear& classifier, int column);
  Group upload(std::vector<Block> blocks);
  void launch_side_by_side(const Sheet& sheet, Span<Block> blocks, const Block* on_device,
                           bool is_live, cudaStream_t stream) const;
  void launch_scene(const Sheet& scenes, bool is_live, cudaStream_t stream) const;

  const int joints_;
  Constants constants_;
  Layout person_, scene_;
  std::vector<Group> branches_, main_;  // by level
  std::vector<PackedMeeting> meetings_;
  Group scene_blocks_;
  HeadParams heads_;
};

}  // namespace mpgcn::cuda::steps
