// The kernels' entry points. The build compiles this file once for each instruction set, and
// MPGCN_KERNEL_TABLE names the result.
#include "cpu/kernels/causal.h"
#include "cpu/kernels/gate.h"
#include "cpu/kernels/spatial.h"
#include "cpu/kernels/temporal.h"

namespace mpgcn::cpu {
namespace {

void run_stream(const StreamCall& call, int person, int first_node) {
  const ClipView clip = call.clip;
  Value* out =
      static_cast<Value*>(call.out) + size_t(first_node) * clip.shape.frames * kStreamWidth;
  for (int point = 0; point < clip.shape.points(); ++point) {
    for (int frame = 0; frame < clip.shape.frames; ++frame, out += kStreamWidth) {
      float values[kStreamWidth];
      clip.stream(call.norm, frame, person, point, call.parents[point], values);
      for (int c = 0; c < kStreamWidth; c += kNarrowLanes) {
        store(out + c, load<kNarrowLanes>(values + c));
      }
    }
  }
}

// A tile goes through the whole block while it is in the cache.
void run_block(const BlockCall& call, int task, const Scratch& scratch) {
  const PackedBlock& block = *call.block;
  const size_t sums = size_t(block.shape.out_frames()) * block.shape.width;
  float* const frame_sums = call.frame_sums + task * sums;
  std::memset(frame_sums, 0, sums * sizeof(float));
  for (int index = block.task_starts[task]; index < block.task_starts[task + 1]; ++index) {
    const Tile& tile = block.tiles[index];
    const Operand spatial(scratch.spatial, tile.count * block.shape.frames);
    run_spatial(call, tile, spatial, scratch);
    if (block.shape.quarter() % kLanes == 0) {
      run_temporal<kLanes>(call, tile, spatial, scratch, frame_sums);
    } else {
      run_temporal<kNarrowLanes>(call, tile, spatial, scratch, frame_sums);
    }
  }
}

void run_head(const HeadCall& call, int first_node, int end_node, float* sums) {
  const Activation& in = call.in;
  const size_t width = in.width, frames = call.frames;
  std::memset(sums, 0, width * sizeof(float));
  for (size_t node = first_node; node < size_t(end_node); ++node) {
    const Value* const track = static_cast<const Value*>(in.values) + node * frames * width;
    for (size_t c = 0; c < width; c += kLanes) {
      const Vec group_gate = load(in.group_gates + call.groups->of_node[node] * width + c);
      const Vec shift = load(in.shift + c);
      Vec sum = {};
      for (size_t frame = 0; frame < frames; ++frame) {
        const size_t at = frame * width + c;
        const Vec x = gated(load(track + at), load(in.frame_gates + at), group_gate, shift);
        if (call.features)
          store(call.features + (frame * call.feature_nodes + node) * width + c, x);
        sum += x;
      }
      store(sums + c, load(sums + c) + sum);
    }
  }
}

}  // namespace

extern const KernelTable MPGCN_KERNEL_TABLE;
const KernelTable MPGCN_KERNEL_TABLE = {kInstructionSet, kLanes,     kWidestPanel,
                                        sizeof(Value),   run_stream, run_block,
                                        run_gate,        run_head,   multiply_add_in_registers,
                                        kCausal};

}  // namespace mpgcn::cpu
