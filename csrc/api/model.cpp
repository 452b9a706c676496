// The C API's models: loading and describing them, and running clips.
#include "api/model.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "api/status.h"
#include "clips/events.h"
#include "cpu/cpu_engine.h"
#ifdef MPGCN_CUDA_BUILD
#include "cuda/continuous/step_engine.h"
#include "cuda/cuda_engine.h"
#endif

using namespace mpgcn;
using namespace mpgcn::api;

namespace {

void start_engine(mpgcn_model& model, const Plan& plan, const mpgcn_options& options) {
  if (options.backend == MPGCN_CPU_FP32 || options.backend == MPGCN_CPU_BF16) {
    const auto precision = options.backend == MPGCN_CPU_FP32 ? Precision::kFp32 : Precision::kBf16;
    if (model.continuous) {
      model.continuous->engine = cpu::make_step_engine(plan, precision, options.threads);
    } else {
      model.engine = cpu::make_engine(plan, precision, options.threads);
    }
    return;
  }
  if (options.backend != MPGCN_CUDA_FP16) fail(ErrorKind::kUnsupported, "unknown back end");
#ifdef MPGCN_CUDA_BUILD
  if (model.continuous) {
    model.continuous->engine = cuda::make_step_engine(plan, options.gpu);
  } else {
    model.engine = std::make_unique<cuda::CudaEngine>(plan, options.gpu);
  }
#else
  fail(ErrorKind::kUnsupported, "libmpgcn was built without CUDA; build it with -DMPGCN_CUDA=1");
#endif
}

Names copy_of(const Texts& texts) { return {texts.begin(), texts.end()}; }

ContinuousModel copy_of(const Continuous& stated) {
  const FeedFormat& feed = stated.feed;
  ContinuousModel model{
      {feed.fps, feed.stride, feed.look_ahead, feed.facts}, feed, stated.rules, {}, {}};
  for (int fact = 0; fact < feed.facts; ++fact) {
    const std::string name(stated.fact_names[fact]);
    model.facts.push_back({name, copy_of(stated.fact_values[fact]),
                           "some people's " + name + " is not one that the model knows"});
  }
  return model;
}

mpgcn_model* load(const std::vector<char>& bytes, const mpgcn_options* given) {
  const Plan plan = parse_plan(bytes.data(), bytes.size());
  const ClipShape& clip = plan.shape.clip;
  const mpgcn_options options = given ? *given : mpgcn_options{};
  auto model = std::make_unique<mpgcn_model>(mpgcn_model{
      {clip.frames, clip.people, clip.joints, clip.objects, clip.channels, plan.shape.classes,
       plan.fitting.left_to_right, plan.fitting.frame_height, plan.shape.person_classes},
      plan.fitting,
      plan.familiar,
      copy_of(plan.class_names),
      copy_of(plan.person_class_names),
      plan.background,
      std::string(plan.metadata),
      options.backend,
      {},
      {}});
  if (plan.continuous) model->continuous = copy_of(*plan.continuous);
  start_engine(*model, plan, options);
  return model.release();
}

Batch checked_batch(const mpgcn_model* model, size_t clips, const float* poses,
                    const float* objects, float* logits) {
  require(model, "model");
  if (model->continuous) {
    fail(ErrorKind::kUnsupported,
         "this model is continuous, so it takes a stream and not clips; use mpgcn_stream_open");
  }
  if (clips > 0) {
    require(poses, "poses");
    require(logits, "logits");
    if (model->shape.objects > 0) require(objects, "objects");
  }
  return {clips, poses, objects, logits, nullptr};
}

const char* name_at(const Names& names, int index) {
  return size_t(index) < names.size() ? names[index].c_str() : nullptr;
}

const Fact* fact_at(const mpgcn_model* model, int fact) {
  const bool exists = model && model->continuous && size_t(fact) < model->continuous->facts.size();
  return exists ? &model->continuous->facts[fact] : nullptr;
}

}  // namespace

mpgcn_status mpgcn_load(const char* path, const mpgcn_options* options, mpgcn_model** model) {
  const auto read_and_load = [&] {
    require(model, "model");
    *model = nullptr;
    require(path, "path");
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(path, error);
    if (error) fail(ErrorKind::kBadPlan, error.message());
    require_plan_size(size);
    std::vector<char> bytes(size);
    if (!std::ifstream(path, std::ios::binary).read(bytes.data(), size)) {
      fail(ErrorKind::kBadPlan, std::strerror(errno));
    }
    *model = load(bytes, options);
  };
  return guarded(read_and_load, path);
}

mpgcn_status mpgcn_load_memory(const void* plan, size_t bytes, const mpgcn_options* options,
                               mpgcn_model** model) {
  return guarded([&] {
    require(model, "model");
    *model = nullptr;
    require(plan, "plan");
    require_plan_size(bytes);
    const char* const start = static_cast<const char*>(plan);
    *model = load({start, start + bytes}, options);  // a copy, since it may not be aligned
  });
}

void mpgcn_free(mpgcn_model* model) { delete model; }

const mpgcn_shape* mpgcn_get_shape(const mpgcn_model* model) {
  return model ? &model->shape : nullptr;
}

const char* mpgcn_class_name(const mpgcn_model* model, int index) {
  return model ? name_at(model->classes, index) : nullptr;
}

const char* mpgcn_person_class_name(const mpgcn_model* model, int index) {
  return model ? name_at(model->person_classes, index) : nullptr;
}

const char* mpgcn_metadata(const mpgcn_model* model) {
  return model ? model->metadata.c_str() : nullptr;
}

const mpgcn_continuous* mpgcn_get_continuous(const mpgcn_model* model) {
  return model && model->continuous ? &model->continuous->description : nullptr;
}

const char* mpgcn_fact_name(const mpgcn_model* model, int fact) {
  const Fact* const found = fact_at(model, fact);
  return found ? found->name.c_str() : nullptr;
}

const char* mpgcn_fact_value(const mpgcn_model* model, int fact, int index) {
  const Fact* const found = fact_at(model, fact);
  return found ? name_at(found->values, index) : nullptr;
}

double mpgcn_class_threshold(const mpgcn_model* model, int index) {
  if (!mpgcn_class_name(model, index)) return -1;
  return model->continuous ? model->continuous->rules[index].threshold : kDefaultThreshold;
}

mpgcn_status mpgcn_run(const mpgcn_model* model, size_t clips, const float* poses,
                       const float* objects, float* logits) {
  return guarded([&] {
    const Batch batch = checked_batch(model, clips, poses, objects, logits);
    model->engine->run(batch);
  });
}

mpgcn_status mpgcn_run_people(const mpgcn_model* model, size_t clips, const float* poses,
                              const float* objects, float* logits, float* person_logits) {
  return guarded([&] {
    Batch batch = checked_batch(model, clips, poses, objects, logits);
    if (clips > 0) require(person_logits, "person_logits");
    batch.person_logits = person_logits;
    model->engine->run(batch);
  });
}

mpgcn_status mpgcn_run_cuda(const mpgcn_model* model, size_t clips, const float* poses,
                            const float* objects, float* logits, [[maybe_unused]] void* stream) {
  return guarded([&] {
    [[maybe_unused]] const Batch batch = checked_batch(model, clips, poses, objects, logits);
    if (model->backend != MPGCN_CUDA_FP16) {
      fail(ErrorKind::kUnsupported, "this model is on the CPU; load it with MPGCN_CUDA_FP16");
    }
#ifdef MPGCN_CUDA_BUILD
    static_cast<const cuda::CudaEngine&>(*model->engine)
        .enqueue(batch, static_cast<cudaStream_t>(stream));
#endif
  });
}

const char* mpgcn_last_error(void) { return last_error; }
