#pragma once

#include "cuda/runtime.h"
#include "train/pass_call.h"

namespace mpgcn::cuda {

// Only launches, on the current device, so it can be captured.
void launch_pass(const train::PassCall& call, cudaStream_t stream);

}  // namespace mpgcn::cuda
