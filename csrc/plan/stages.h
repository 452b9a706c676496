// The stages that a network is a list of. docs/plan.md says what each one computes, and
// mpgcn_fast/lowering/stages.py has the same types.
#pragma once

#include "plan/records.h"
#include "plan/shapes.h"
#include "plan/terms.h"

namespace mpgcn {

constexpr std::string_view kLogits = "logits", kPersonLogits = "person_logits";

// The narrowest in which an engine may compute a stage.
enum class LeastPrecision { kFp32, k16Bit };

enum class Pooling { kNothing, kFrame, kClip };

// In input frames, from the frame of the output.
using Offsets = std::vector<int>;

struct Keypoints {
  Pooling pools_over;  // for the spread that positions are divided by
  bool masked;
};

struct InputStream {
  StreamKind stream;
  Offsets tap_offsets;  // the frames that a motion is measured to
  Affine norm;          // [2 * channels]
};

struct GraphConv {
  int partitions;
  Edges edges;
  Span<float> weight;     // [partitions, in width, width]
  Span<float> node_bias;  // [nodes, width]
  bool identity_skip;     // otherwise the skip convolution is one of the partitions
};

// Each convolution, the max-pool and the plain branch give an equal share of the width.
struct MultiScaleTemporal {
  int stride;
  std::vector<Offsets> tap_offsets;  // for each convolution
  Offsets pool_offsets;
  Linear project;            // to the convolutions, the max-pool and, at stride 1, the plain branch
  std::vector<Linear> taps;  // [taps * share, share]
  Affine pool;               // [share]
  Linear skip;               // with a stride; the plain branch is folded into it
};

// ReLU(x · (1 + frame gate · group gate · norm.scale) + norm.shift)
struct AttentionGate {
  Pooling pools_over;  // for a group's gate
  int groups;
  Span<int32_t> group_of;  // [nodes]
  Linear squeeze, frame_gate, group_gate;
  Affine norm;
};

struct Relu {};

struct Join {};

struct PooledHead {
  Pooling pools_over;
  bool each_person;
  Linear classifier;
};

// What a continuous model reads of each joint.
struct InputTerms {
  std::vector<Term> terms;
  Affine norm;  // also over the padding that follows the terms
};

// x · sigmoid(frame_gate(h) + person_gate(own mean)) + message(h), where h is the ReLU of squeeze
// of the maximum over the people's means.
struct Meeting {
  Linear squeeze, frame_gate, message;
  Linear person_gate;  // empty for people of one joint
};

// One node: the maximum over the people's means, or zero.
struct PoolPeople {};

using Operation = std::variant<Keypoints, InputStream, GraphConv, MultiScaleTemporal, AttentionGate,
                               Relu, Join, PooledHead, InputTerms, Meeting, PoolPeople>;

// What a stage gives. An activation has [nodes, frames, width] for each graph.
struct ValueShape {
  enum Type { kPoints, kActivation, kScores } type;
  int frames, width;
  int nodes = 0;
};

struct Stage {
  std::string_view name;       // also of the value that it gives
  std::vector<size_t> inputs;  // earlier stages
  LeastPrecision precision;
  Operation operation;
  ValueShape output;
};

// Checks the record's fields against the values that it reads.
Stage read_stage(const Record& record, const std::vector<Stage>& earlier,
                 const NetworkShape& network);

// Null if there is none of that name.
const Stage* find_stage(const std::vector<Stage>& stages, std::string_view name);

}  // namespace mpgcn
