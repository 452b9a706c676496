// Person attention: finishes the pooled sums in a fixed order and runs the small MLP on them.
// The gates themselves are applied by whoever reads the activation next.
#pragma once

#include "cpu/kernels/product.h"

namespace mpgcn::cpu {
namespace {

MPGCN_INLINE Vec gated(Vec x, Vec frame_gate, Vec group_gate, Vec shift) {
  return relu(x * (frame_gate * group_gate + 1.f) + shift);
}

inline Vec frame_mean(const BlockCall& call, int frame, int channel) {
  const BlockShape& shape = call.block->shape;
  Vec sum = {};
  for (int task = 0; task < call.block->tasks(); ++task) {
    sum +=
        load(call.frame_sums + (size_t(task) * shape.out_frames() + frame) * shape.width + channel);
  }
  return sum * (1.f / call.groups->nodes);
}

inline Vec group_mean(const BlockCall& call, int group, int channel) {
  const BlockShape& shape = call.block->shape;
  const int first = call.groups->starts[group], end = call.groups->starts[group + 1];
  Vec sum = {};
  for (int member = first; member < end; ++member) {
    sum += load(call.node_sums + size_t(call.groups->members[member]) * shape.width + channel);
  }
  return sum * (1.f / (float(end - first) * shape.out_frames()));
}

inline void run_gate(const BlockCall& call, int task, const Scratch& scratch) {
  const PackedBlock& block = *call.block;
  const int width = block.shape.width, frames = block.shape.out_frames();
  const int frame_tasks = ceil_div(frames, kGateRows);
  const bool of_frames = task < frame_tasks;
  const int first = (of_frames ? task : task - frame_tasks) * kGateRows;
  const int rows = smaller(kGateRows, (of_frames ? frames : call.groups->count) - first);

  const Operand pooled(scratch.gathered, rows), hidden(scratch.strided, rows);
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < width; c += kLanes) {
      store(pooled.at(row, c),
            of_frames ? frame_mean(call, first + row, c) : group_mean(call, first + row, c));
    }
  }
  multiply(pooled, rows, width, block.squeeze,
           [hidden](size_t row, size_t c, Vec sum) { store(hidden.at(row, c), relu(sum)); });
  multiply(hidden, rows, block.shape.hidden, of_frames ? block.frame_gate : block.group_gate,
           StoreRows{scratch.skipped, size_t(width)});

  const Activation& out = call.out;
  float* const gates = (of_frames ? out.frame_gates : out.group_gates) + out.first_channel;
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < width; c += kLanes) {
      const Vec gate = sigmoid(load(scratch.skipped + row * width + c));
      store(gates + size_t(first + row) * out.width + c,
            of_frames ? gate : gate * load(&block.gate_scale[c]));
    }
  }
  if (task == 0) {
    std::memcpy(out.shift + out.first_channel, block.gate_shift.data, width * sizeof(float));
  }
}

}  // namespace
}  // namespace mpgcn::cpu
