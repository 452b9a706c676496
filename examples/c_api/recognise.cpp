// Prints the logits and the label of one clip.
//   recognise MODEL.mpgcn CLIP [cuda]
// CLIP is raw float32: the poses and then the objects, as Recognizer.prepare gives them.
#include <mpgcn/mpgcn.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

static int fail(const char* message) {
  std::fprintf(stderr, "error: %s\n", message);
  return 1;
}

int main(int count, char** arguments) {
  if (count < 3) return fail("usage: recognise MODEL.mpgcn CLIP [cuda]");
  mpgcn_options options{};
  if (count > 3 && std::string(arguments[3]) == "cuda") options.backend = MPGCN_CUDA_FP16;
  mpgcn_model* model;
  if (mpgcn_load(arguments[1], &options, &model) != MPGCN_OK) return fail(mpgcn_last_error());
  const std::unique_ptr<mpgcn_model, void (*)(mpgcn_model*)> owner(model, mpgcn_free);

  const mpgcn_shape& shape = *mpgcn_get_shape(model);
  const size_t poses = shape.frames * shape.people * shape.joints * shape.channels;
  std::vector<float> clip(poses + shape.frames * shape.objects * shape.channels);
  std::ifstream file(arguments[2], std::ios::binary);
  file.read(reinterpret_cast<char*>(clip.data()), clip.size() * sizeof(float));
  if (!file || file.peek() != EOF) return fail("the clip is missing, or not of the model's size");

  std::vector<float> logits(shape.classes);
  if (mpgcn_run(model, 1, clip.data(), clip.data() + poses, logits.data()) != MPGCN_OK) {
    return fail(mpgcn_last_error());
  }
  for (float logit : logits) std::printf("%.8g ", logit);
  const auto best = std::max_element(logits.begin(), logits.end()) - logits.begin();
  std::printf("\n%s\n", mpgcn_class_name(model, int(best)));
}
