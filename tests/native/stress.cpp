// Several threads share one model through the C API, each with streams of random detections. For
// the sanitizers. It prints the resident pages after a tenth of the calls and after them all.
//   stress PLAN CALLS
#include <algorithm>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "expect.h"
#include "mpgcn/mpgcn.h"

namespace {

constexpr int kCallers = 3;

void call_repeatedly(const mpgcn_model* model, int calls, unsigned seed) {
  const mpgcn_shape& shape = *mpgcn_get_shape(model);
  std::mt19937 random(seed);
  const auto below = [&](int end) { return int(random() % end); };
  std::vector<float> values(5 * shape.frames * (shape.people + 20) * shape.joints * shape.channels);
  for (float& value : values) value = below(10) ? below(700) : 0;
  std::vector<float> logits(5 * shape.classes), wanted(shape.classes), scores(20);
  std::vector<int32_t> tracks(20);
  const bool takes_clips = !mpgcn_get_continuous(model);
  const auto run = [&](int clips, std::vector<float>& out) {
    const mpgcn_status status = mpgcn_run(model, clips, values.data(), values.data(), out.data());
    EXPECT(status == (takes_clips ? MPGCN_OK : MPGCN_UNSUPPORTED));
  };
  run(1, wanted);

  mpgcn_stream *stream = nullptr, *other = nullptr;  // the other is stepped in a batch
  double time = 0;
  for (int call = 0; call < calls; ++call) {
    if (call % 200 == 0) {
      mpgcn_stream_free(std::exchange(other, stream));
      const mpgcn_stream_options options{25, 720, takes_clips ? below(60) : 0, below(9)};
      EXPECT(mpgcn_stream_open(model, &options, &stream) == MPGCN_OK);
    }
    run(1 + below(5), logits);
    EXPECT(std::equal(wanted.begin(), wanted.end(), logits.begin()));
    for (int32_t& track : tracks) track = below(50) ? below(25) - 3 : INT32_MAX;
    for (float& score : scores) score = below(11) / 10.f;
    time += below(100) ? below(3) * 0.04 : 60;
    const mpgcn_frame frame{time,
                            below(21),
                            values.data() + below(3) * shape.channels,
                            below(9) ? scores.data() : nullptr,
                            below(9) ? tracks.data() : nullptr,
                            values.data()};
    const mpgcn_window* window;
    EXPECT(mpgcn_stream_push(stream, below(50) ? &frame : nullptr, &window) == MPGCN_OK);
    EXPECT(!window || window->start < window->end);
    if (!other || below(4)) continue;
    mpgcn_stream* const both[] = {stream, other};
    for (mpgcn_stream* each : both) EXPECT(mpgcn_stream_add(each, &frame, nullptr) == MPGCN_OK);
    EXPECT(mpgcn_streams_step(both, 2) == MPGCN_OK);
    const mpgcn_event* events;
    for (size_t count = mpgcn_stream_events(other, &events); count-- > 0;) {
      const mpgcn_event_detail& detail = *mpgcn_stream_event_detail(other, events + count);
      EXPECT(std::count(detail.tracks, detail.tracks + detail.people, -1) == 0);
    }
  }
  for (mpgcn_stream* each : {stream, other}) mpgcn_stream_free(each);
}

}  // namespace

int main(int, char** arguments) {
  mpgcn_model* model;
  const mpgcn_options options{MPGCN_CPU_FP32, 2, 0};
  EXPECT(mpgcn_load(arguments[1], &options, &model) == MPGCN_OK);
  for (int tenths : {1, 9}) {
    std::vector<std::thread> callers;
    const int calls = std::stoi(arguments[2]) / 10 * tenths / kCallers + 1;
    for (int seed = 0; seed < kCallers; ++seed) {
      callers.emplace_back([&, seed] { call_repeatedly(model, calls, seed + 10 * tenths); });
    }
    for (std::thread& caller : callers) caller.join();
    long total, resident;
    std::ifstream("/proc/self/statm") >> total >> resident;
    std::printf("%ld\n", resident);
  }
  mpgcn_free(model);
}
