#pragma once

#include <memory>

#include "continuous/step_engine.h"

namespace mpgcn::cpu {

constexpr int kMaxThreads = 256;

// With `threads` 0, one for each core that the process may use, up to 16.
std::unique_ptr<Engine> make_engine(const Plan& plan, Precision precision, int threads);

// Multiply-adds a second that the kernels' instructions reach on registers alone.
double measure_peak(Precision precision, int threads);

std::unique_ptr<StepEngine> make_step_engine(const Plan& plan, Precision precision, int threads);

int resolve_threads(int threads);
std::string describe_threads(const char* instruction_set, int threads);

}  // namespace mpgcn::cpu
