// A loaded plan. It has copied what it needs of the plan's bytes.
#pragma once

#include "continuous/step_engine.h"
#include "mpgcn/mpgcn.h"

namespace mpgcn::api {

using Names = std::vector<std::string>;

struct Fact {
  std::string name;
  Names values;
  std::string unknown;  // what a stream's changes say where somebody has none of them
};

struct ContinuousModel {
  mpgcn_continuous description;
  FeedFormat feed;
  std::vector<EventRule> rules;
  std::vector<Fact> facts;
  std::unique_ptr<StepEngine> engine;
};

}  // namespace mpgcn::api

struct mpgcn_model {
  mpgcn_shape shape;
  mpgcn::Fitting fitting;
  std::optional<mpgcn::Familiar> familiar;
  mpgcn::api::Names classes, person_classes;
  int background;
  std::string metadata;
  mpgcn_backend backend;
  // It has one of these two.
  std::unique_ptr<mpgcn::Engine> engine;
  std::optional<mpgcn::api::ContinuousModel> continuous;
};
