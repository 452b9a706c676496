// What a continuous model's plan states besides its header and its stages.
#pragma once

#include <optional>

#include "clips/event_finder.h"
#include "plan/fields.h"

namespace mpgcn {

struct Court {
  float centre[kMaxChannels], reach[kMaxChannels];
  float unit;
};

struct Continuous {
  FeedFormat feed;
  float rate;  // frames a second, which is assumed where `feed` has none
  std::optional<Court> court;
  std::vector<EventRule> rules;
  Texts fact_names;
  std::vector<Texts> fact_values;
};

// Also gives `shape` its facts.
Continuous read_continuous(Fields in, const Fitting& fitting, NetworkShape& shape);

}  // namespace mpgcn
