// A short made-up scene in a model's own units, on which one engine is checked against another.
#pragma once

#include "continuous/step_engine.h"

namespace mpgcn {

struct TrialScores {
  std::vector<float> logits, person_logits;
};

// Runs it as a chunk, in which somebody leaves and comes back, and then a step at a time.
TrialScores run_trial(const Plan& plan, const StepEngine& engine);

// That of the worse head. Logits that happen to be near zero are held to an absolute bound.
double relative_error(const TrialScores& found, const TrialScores& wanted);

}  // namespace mpgcn
