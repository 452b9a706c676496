// The plan: a network as a list of stages, with its norms folded and its edges packed.
// mpgcn_fast/lowering/plan.py writes it, and docs/plan.md has the format.
#pragma once

#include "clips/detections.h"
#include "clips/familiarity.h"
#include "plan/continuous.h"
#include "plan/stages.h"

namespace mpgcn {

// A clip and its right logits. Empty in a plan made for the CPU engine alone.
struct Probe {
  Span<float> poses, objects, logits;
};

// A view of validated bytes, which must outlive it. Engines copy what they need.
struct Plan {
  std::string_view metadata;  // the model's description, as JSON
  Texts class_names, person_class_names;
  int background;  // the class that is no event, or -1
  Fitting fitting;
  std::optional<Familiar> familiar;
  NetworkShape shape;
  Span<int32_t> parents;  // [points]
  // The first and no other is the Keypoints. All lead to the heads kLogits and kPersonLogits.
  std::vector<Stage> stages;
  Probe probe;
  std::optional<Continuous> continuous;  // none for a model of clips
  Keeper keeper;

  const Stage& input_of(const Stage& stage) const { return stages[stage.inputs[0]]; }
  // Empty if there is no such head.
  Linear classifier(std::string_view head) const;
};

// `bytes` must be aligned to 4. Throws an Error for anything that is not a whole, sound plan.
Plan parse_plan(const void* bytes, size_t size);

}  // namespace mpgcn
