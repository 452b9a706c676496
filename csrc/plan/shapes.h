// The sizes and views that a plan and the kernels both speak of.
#pragma once

#include "plan/streams.h"
#include "plan/terms.h"

namespace mpgcn {

// The limits of mpgcn_fast/model/spec.py. They keep every index within an int.
constexpr int kMaxFrames = 2048, kMaxPeople = 64, kMaxPoints = 256, kMaxClipNodes = 1 << 20;
constexpr int kMaxWidth = 512, kMaxBlocks = 16, kMaxClasses = 10000;

// out = in · scale + shift
struct Affine {
  Span<float> scale, shift;
};

// out = in · weight + bias
struct Linear {
  int rows = 0, columns = 0;
  Span<float> weight;  // [rows, columns]
  Span<float> bias;    // [columns], or empty for none
};

// The edges into node v in partition k are starts[v * partitions + k] up to the next start.
struct Edges {
  Span<int32_t> starts, sources;
  Span<float> weights;
};

struct NetworkShape {
  ClipShape clip;
  int graphs;  // 1, or one a person
  int nodes;   // in one graph
  int classes, person_classes;
  int facts = 0, fact_values[kMaxFacts] = {};  // what a continuous model knows of each person
  int feature_frames, feature_width;           // of the value that the logits are pooled from

  MPGCN_INLINE size_t feature_values() const {
    return size_t(feature_frames) * graphs * nodes * feature_width;
  }
  MPGCN_INLINE size_t person_logit_values() const { return size_t(clip.people) * person_classes; }
};

}  // namespace mpgcn
