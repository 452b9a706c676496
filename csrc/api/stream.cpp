// The C API's streams.
#include "api/stream.h"

#include <utility>

#include "api/status.h"

using namespace mpgcn;
using namespace mpgcn::api;

namespace {

void add(mpgcn_stream& stream, const mpgcn_frame* frame, const int32_t* facts) {
  if (!frame) return stream.finish();
  if (frame->people > 0) require(frame->poses, "poses");
  if (stream.model.shape.objects > 0) require(frame->objects, "objects");
  stream.add({frame->people, frame->poses, frame->scores, frame->tracks, frame->objects}, facts,
             frame->time);
}

void step(Span<mpgcn_stream*> streams) {
  for (mpgcn_stream* stream : streams) stream->told = {};  // so that a failure repeats nothing
  advance_due(streams);
  for (mpgcn_stream* stream : streams) std::swap(stream->told, stream->coming);
}

template <class Item>
size_t hand_out(const std::vector<Item>* items, const Item** out) {
  if (out) *out = items ? items->data() : nullptr;
  return items ? items->size() : 0;
}

}  // namespace

mpgcn_status mpgcn_stream_open(const mpgcn_model* model, const mpgcn_stream_options* options,
                               mpgcn_stream** stream) {
  return guarded([&] {
    require(stream, "stream");
    *stream = nullptr;
    require(model, "model");
    const auto open = model->continuous ? open_stepping : open_sliding;
    *stream = open(*model, options ? *options : mpgcn_stream_options{}).release();
  });
}

mpgcn_status mpgcn_stream_push(mpgcn_stream* stream, const mpgcn_frame* frame,
                               const mpgcn_window** window) {
  return guarded([&] {
    require(window, "window");
    *window = nullptr;
    require(stream, "stream");
    stream->told = {};
    add(*stream, frame, nullptr);
    step({&stream, 1});
    const std::vector<mpgcn_window>& windows = stream->told.windows.items;
    if (!windows.empty()) *window = &windows.back();
  });
}

mpgcn_status mpgcn_stream_add(mpgcn_stream* stream, const mpgcn_frame* frame,
                              const int32_t* facts) {
  return guarded([&] {
    require(stream, "stream");
    add(*stream, frame, facts);
  });
}

mpgcn_status mpgcn_streams_step(mpgcn_stream* const* streams, size_t count) {
  return guarded([&] {
    if (count > 0) require(streams, "streams");
    std::vector<mpgcn_stream*> sorted(streams, streams + count);
    for (const mpgcn_stream* stream : sorted) require(stream, "a stream");
    std::sort(sorted.begin(), sorted.end(), std::less<>());
    if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end()) {
      fail(ErrorKind::kBadInput, "a stream is in the batch twice");
    }
    step({streams, count});
  });
}

size_t mpgcn_stream_windows(const mpgcn_stream* stream, const mpgcn_window** windows) {
  return hand_out(stream ? &stream->told.windows.items : nullptr, windows);
}

size_t mpgcn_stream_events(const mpgcn_stream* stream, const mpgcn_event** events) {
  return hand_out(stream ? &stream->told.ended.items : nullptr, events);
}

size_t mpgcn_stream_started(const mpgcn_stream* stream, const mpgcn_event** events) {
  return hand_out(stream ? &stream->told.started.items : nullptr, events);
}

const mpgcn_event_detail* mpgcn_stream_event_detail(const mpgcn_stream* stream,
                                                    const mpgcn_event* event) {
  if (!stream) return nullptr;
  for (const Events* list : {&stream->told.started, &stream->told.ended}) {
    const size_t index = (uintptr_t(event) - uintptr_t(list->items.data())) / sizeof *event;
    if (index < list->items.size()) return &list->details[index];
  }
  return nullptr;
}

mpgcn_status mpgcn_stream_set_threshold(mpgcn_stream* stream, double threshold) {
  return guarded([&] {
    require(stream, "stream");
    stream->set_threshold(threshold);
  });
}

mpgcn_status mpgcn_stream_set_class_threshold(mpgcn_stream* stream, int index, double threshold) {
  return guarded([&] {
    require(stream, "stream");
    stream->set_class_threshold(index, threshold);
  });
}

const char* mpgcn_stream_changes(mpgcn_stream* stream) {
  const mpgcn_status status = guarded([&] {
    require(stream, "stream");
    stream->changes_line = describe(stream->changes());
  });
  return status == MPGCN_OK ? stream->changes_line.c_str() : nullptr;
}

void mpgcn_stream_free(mpgcn_stream* stream) { delete stream; }
