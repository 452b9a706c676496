// What the C API's two kinds of stream share.
#pragma once

#include "api/model.h"

namespace mpgcn::api {

// Each of these lists owns what its items point to. A vector's values stay put when it is moved.
struct Windows {
  std::vector<mpgcn_window> items;
  std::vector<std::vector<float>> logits;

  // With no logits if nobody was seen.
  void add(double start, double end, Span<float> own, double trust = 1) {
    logits.emplace_back(own.begin(), own.end());
    items.push_back({start, end, own.size ? logits.back().data() : nullptr, trust});
  }
};

struct Events {
  std::vector<mpgcn_event> items;
  std::vector<mpgcn_event_detail> details;
  std::vector<std::vector<int32_t>> tracks;

  void add(const mpgcn_event& event, double announced, std::vector<int32_t> who) {
    tracks.push_back(std::move(who));
    details.push_back({announced, int(tracks.back().size()), tracks.back().data()});
    items.push_back(event);
  }
};

struct Told {
  Windows windows;
  Events started, ended;
};

}  // namespace mpgcn::api

struct mpgcn_stream {
  explicit mpgcn_stream(const mpgcn_model& model) : model(model) {}
  virtual ~mpgcn_stream() = default;

  virtual void add(const mpgcn::FrameView& frame, const int32_t* facts, double time) = 0;
  virtual void finish() = 0;
  virtual void set_threshold(double threshold) = 0;
  virtual void set_class_threshold(int label, double threshold) = 0;
  virtual std::vector<mpgcn::Change> changes() const = 0;

  const mpgcn_model& model;
  mpgcn::api::Told coming, told;  // by the next step, and by the last
  std::string changes_line;
};

namespace mpgcn::api {

std::unique_ptr<mpgcn_stream> open_sliding(const mpgcn_model& model,
                                           const mpgcn_stream_options& options);
std::unique_ptr<mpgcn_stream> open_stepping(const mpgcn_model& model,
                                            const mpgcn_stream_options& options);

// Computes the steps that are due, in one call for each model. It passes over streams of clips.
void advance_due(Span<mpgcn_stream*> streams);

}  // namespace mpgcn::api
