// A continuous model's stages, as the blocks that the CPU and CUDA kernels run.
#pragma once

#include "core/blocks.h"
#include "core/engine.h"

namespace mpgcn {

// A graph convolution, a temporal stage that reads only the past, and a ReLU.
//
// Convolution b reads the steps at -2 d, -d and 0, where d = (b + 1) · dilation, and the max-pool
// those of convolution 0. They read the projections after a ReLU, and zero where a person is away.
struct CausalBlock {
  int nodes, in_width, width, dilation, partitions;
  bool identity_skip;
  Edges edges;
  Linear graph;  // [partitions * in_width, width], with no bias
  Span<float> node_bias;
  Linear project, taps[kTapBranches];  // `project` gives the four branches' quarters
  Affine pool;
};

struct CausalBranch {
  InputTerms input;
  int first_channel;                // of its terms, among those of all the branches
  std::vector<CausalBlock> blocks;  // perhaps none
};

// It views the plan's bytes.
struct CausalNetwork {
  std::vector<CausalBranch> branches;  // whose outputs, side by side, go to the first main block
  std::vector<CausalBlock> main;
  std::vector<Meeting> meetings;   // one between each two main blocks
  std::vector<CausalBlock> scene;  // on one node: the maximum over the people's means
  Linear classifier;
  Linear person_classifier;  // of a person's mean after the last main block; perhaps empty
  int term_width;            // of all the branches
};

// Throws, naming the stage, if no kernel can run one.
CausalNetwork fuse_continuous(const Plan& plan, Precision precision);

}  // namespace mpgcn
