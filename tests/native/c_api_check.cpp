// The C API's every function and status, on the emulator.
//   c_api_check PLAN CONTINUOUS_PLAN
// The first has objects, and its first class is "class 0". The second is "points" of
// tests/continuous.py.
#include <cuda_runtime.h>

#include <cmath>
#include <cstring>

#include "expect.h"
#include "mpgcn/mpgcn.h"
#include "read_file.h"

static bool says(const char* words) { return std::strstr(mpgcn_last_error(), words); }

// The logits of the first step that speaks of the stream's own time.
static std::vector<float> first_logits(const char* path, const mpgcn_options& options) {
  mpgcn_model* model;
  mpgcn_stream* stream;
  const mpgcn_stream_options with_window{10, 0, 8, 0}, plain{10, 0, 0, 0};
  EXPECT(mpgcn_load(path, &options, &model) == MPGCN_OK);
  EXPECT(mpgcn_run_cuda(model, 0, nullptr, nullptr, nullptr, nullptr) == MPGCN_UNSUPPORTED &&
         says("continuous"));
  EXPECT(mpgcn_stream_open(model, nullptr, &stream) == MPGCN_BAD_INPUT && says("frame rate"));
  EXPECT(mpgcn_stream_open(model, &with_window, &stream) == MPGCN_BAD_INPUT && says("no window"));
  EXPECT(mpgcn_stream_open(model, &plain, &stream) == MPGCN_OK);
  EXPECT(mpgcn_stream_set_class_threshold(stream, 3, 0.5) == MPGCN_BAD_INPUT && says("class 3"));
  EXPECT(mpgcn_stream_set_class_threshold(stream, 0, 2) == MPGCN_BAD_INPUT);

  const float poses[] = {100, 150, 300, 200}, ball[] = {200, 180};
  const int32_t tracks[] = {8, 3}, teams[] = {0, 1}, no_such_team[] = {0, 2};
  const mpgcn_frame frame{-1, 2, poses, nullptr, tracks, ball};
  const mpgcn_window* windows;
  EXPECT(mpgcn_stream_push(stream, &frame, &windows) == MPGCN_BAD_INPUT && says("person's team"));
  EXPECT(mpgcn_stream_add(stream, &frame, no_such_team) == MPGCN_BAD_INPUT && says("got 2"));
  for (int count = 0; count <= mpgcn_get_continuous(model)->look_ahead; ++count) {
    EXPECT(mpgcn_stream_add(stream, &frame, teams) == MPGCN_OK);
  }
  mpgcn_stream* const batch[] = {stream, stream, nullptr};
  EXPECT(mpgcn_streams_step(batch, 2) == MPGCN_BAD_INPUT && says("twice"));
  EXPECT(mpgcn_streams_step(batch + 1, 2) == MPGCN_BAD_INPUT && says("null"));
  EXPECT(mpgcn_streams_step(nullptr, 0) == MPGCN_OK && mpgcn_streams_step(batch, 1) == MPGCN_OK);
  EXPECT(mpgcn_stream_windows(stream, &windows) == 1 && windows->start == 0 && windows->logits);
  EXPECT(!mpgcn_stream_event_detail(stream, nullptr) && !mpgcn_stream_started(nullptr, nullptr));
  const std::vector<float> logits(windows->logits, windows->logits + 3);
  mpgcn_stream_free(stream);
  mpgcn_free(model);
  return logits;
}

int main(int, char** arguments) {
  std::vector<char> plan = read_file<char>(arguments[1]);
  mpgcn_model *cpu, *gpu, *none;
  EXPECT(mpgcn_load(arguments[1], nullptr, &cpu) == MPGCN_OK && !*mpgcn_last_error());
  const mpgcn_options second_gpu{MPGCN_CUDA_FP16, 0, 1}, absent_gpu{MPGCN_CUDA_FP16, 0, 9};
  EXPECT(mpgcn_load_memory(plan.data(), plan.size(), &second_gpu, &gpu) == MPGCN_OK);
  EXPECT(mpgcn_load(arguments[1], &absent_gpu, &none) == MPGCN_DEVICE && !none && says("no GPU 9"));
  EXPECT(mpgcn_load("absent.mpgcn", nullptr, &none) == MPGCN_BAD_PLAN &&
         says("absent.mpgcn: No such"));
  EXPECT(mpgcn_load(nullptr, nullptr, &none) == MPGCN_BAD_INPUT);
  plan[plan.size() / 2] ^= 1;
  EXPECT(mpgcn_load_memory(plan.data(), plan.size(), nullptr, &none) == MPGCN_BAD_PLAN &&
         says("altered"));

  const mpgcn_shape shape = *mpgcn_get_shape(cpu);
  EXPECT(shape.left_to_right == 1 && shape.frame_height == 0);
  EXPECT(!std::strcmp(mpgcn_class_name(cpu, 0), "class 0") &&
         !mpgcn_class_name(cpu, shape.classes));
  EXPECT(std::strstr(mpgcn_metadata(cpu), "\"skeleton\""));

  std::vector<float> poses(shape.frames * shape.people * shape.joints * shape.channels);
  for (size_t at = 0; at < poses.size(); ++at) poses[at] = 100 + at % 97;
  const std::vector<float> objects(shape.frames * shape.objects * shape.channels, 150);
  std::vector<float> wanted(shape.classes), from_host = wanted, from_stream = wanted;
  EXPECT(mpgcn_run(cpu, 1, poses.data(), objects.data(), wanted.data()) == MPGCN_OK);
  EXPECT(mpgcn_run(gpu, 1, poses.data(), objects.data(), from_host.data()) == MPGCN_OK);
  EXPECT(mpgcn_run_cuda(gpu, 1, poses.data(), objects.data(), from_stream.data(), nullptr) ==
         MPGCN_OK);
  EXPECT(from_host == from_stream && wanted[0] != 0 && std::fabs(from_host[0] - wanted[0]) < 0.02);

  EXPECT(mpgcn_run(cpu, 0, nullptr, nullptr, nullptr) == MPGCN_OK);
  EXPECT(mpgcn_run(cpu, 1, poses.data(), nullptr, wanted.data()) == MPGCN_BAD_INPUT &&
         says("objects"));
  EXPECT(mpgcn_run_cuda(cpu, 1, poses.data(), objects.data(), wanted.data(), nullptr) ==
         MPGCN_UNSUPPORTED);
  EXPECT(mpgcn_run_people(cpu, 1, poses.data(), objects.data(), wanted.data(), wanted.data()) ==
             MPGCN_UNSUPPORTED &&
         says("no person head") && !mpgcn_person_class_name(cpu, 0));

  // A stream of that clip's frames, its people from left to right, gives the clip's logits.
  for (size_t at = 0; at < poses.size(); ++at)
    poses[at] += 200 * (at / (shape.joints * shape.channels) % shape.people);
  EXPECT(mpgcn_run(cpu, 1, poses.data(), objects.data(), wanted.data()) == MPGCN_OK);
  mpgcn_stream* stream;
  const mpgcn_stream_options backwards{-1, 0, 0, 0};
  EXPECT(mpgcn_stream_open(cpu, &backwards, &stream) == MPGCN_BAD_INPUT && !stream);
  EXPECT(mpgcn_stream_open(cpu, nullptr, &stream) == MPGCN_OK);
  const int32_t tracks[] = {8, 3};
  const mpgcn_window* window = nullptr;
  mpgcn_frame frame{-1, shape.people, poses.data(), nullptr, tracks, objects.data()};
  for (int index = 0; index < shape.frames; ++index, frame.poses += poses.size() / shape.frames) {
    EXPECT(!window && mpgcn_stream_push(stream, &frame, &window) == MPGCN_OK);
  }
  EXPECT(window && window->start == 0 && window->end == shape.frames);
  EXPECT(std::equal(wanted.begin(), wanted.end(), window->logits));
  frame = {0, 0, nullptr, nullptr, nullptr, objects.data()};
  EXPECT(mpgcn_stream_push(stream, &frame, &window) == MPGCN_BAD_INPUT && says("time"));
  frame.time = 100;
  EXPECT(mpgcn_stream_push(stream, &frame, &window) == MPGCN_OK && !window);
  EXPECT(mpgcn_stream_push(stream, nullptr, &window) == MPGCN_OK && window && !window->logits);
  EXPECT(mpgcn_stream_set_class_threshold(stream, 0, 0.5) == MPGCN_UNSUPPORTED);
  mpgcn_stream_free(stream);

  EXPECT(!mpgcn_get_continuous(cpu) && !mpgcn_fact_name(cpu, 0) && !mpgcn_fact_value(cpu, 0, 0));
  EXPECT(mpgcn_class_threshold(cpu, 0) == 0.5 && mpgcn_class_threshold(cpu, -1) < 0);
  const std::vector<float> on_cpu = first_logits(arguments[2], {});
  const std::vector<float> on_gpu = first_logits(arguments[2], second_gpu);
  EXPECT(on_cpu != on_gpu && std::fabs(on_cpu[0] - on_gpu[0]) < 0.05);

  poses[3] = NAN;
  EXPECT(mpgcn_run(cpu, 1, poses.data(), objects.data(), wanted.data()) == MPGCN_BAD_INPUT &&
         says("NaN"));
  for (mpgcn_model* model : {cpu, gpu, none}) mpgcn_free(model);
  std::puts("ok");
}
