#pragma once

#include "continuous/step_engine.h"

namespace mpgcn::cuda {

// In fp16. Throws unless it gives the CPU engine's scores for a scene that it makes up.
std::unique_ptr<StepEngine> make_step_engine(const Plan& plan, int device);

}  // namespace mpgcn::cuda
