// The TensorRT face of PluginModel: one layer that is the whole network. Its one field, `plan`, is
// serialised into the engine.
#include <NvInferRuntime.h>

#include <atomic>
#include <cstring>

#include "trt/plugin_model.h"

#define MPGCN_EXPORT extern "C" __attribute__((visibility("default")))

namespace mpgcn::trt {
namespace {

using namespace nvinfer1;

constexpr char kName[] = "MpgcnNetwork", kVersion[] = "1", kNamespace[] = "", kField[] = "plan";

std::atomic<ILoggerFinder*> logger_finder{nullptr};

// TensorRT's methods may not throw. Gives 0, or logs the error and gives -1.
template <class Action>
int32_t guarded(const Action& action) noexcept {
  try {
    action();
    return 0;
  } catch (const std::exception& error) {
    ILoggerFinder* const finder = logger_finder;
    if (ILogger* const logger = finder ? finder->findLogger() : nullptr) {
      logger->log(ILogger::Severity::kERROR, error.what());
    } else {
      std::fprintf(stderr, "mpgcn: %s\n", error.what());
    }
    return -1;
  }
}

class Plugin final : public IPluginV3,
                     public IPluginV3OneCore,
                     public IPluginV3OneBuild,
                     public IPluginV3OneRuntime {
 public:
  explicit Plugin(std::shared_ptr<PluginModel> model)
      : model_(std::move(model)),
        field_(kField, model_->plan_bytes().data(), PluginFieldType::kINT8,
               int32_t(model_->plan_bytes().size())) {}

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept override {
    if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
    if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
    return static_cast<IPluginV3OneCore*>(this);
  }
  IPluginV3* clone() noexcept override { return new (std::nothrow) Plugin(model_); }

  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return kNamespace; }

  int32_t getNbOutputs() const noexcept override { return 1; }

  int32_t getOutputDataTypes(DataType* types, int32_t, const DataType*,
                             int32_t) const noexcept override {
    types[0] = DataType::kFLOAT;
    return 0;
  }

  int32_t getOutputShapes(const DimsExprs* inputs, int32_t, const DimsExprs*, int32_t,
                          DimsExprs* outputs, int32_t, IExprBuilder& builder) noexcept override {
    outputs[0].nbDims = 2;
    outputs[0].d[0] = inputs[0].d[0];
    outputs[0].d[1] = builder.constant(model_->classes());
    return 0;
  }

  bool supportsFormatCombination(int32_t place, const DynamicPluginTensorDesc* tensors, int32_t,
                                 int32_t) noexcept override {
    const PluginTensorDesc& tensor = tensors[place].desc;
    return tensor.type == DataType::kFLOAT && tensor.format == TensorFormat::kLINEAR;
  }

  int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                          int32_t) noexcept override {
    return guarded([&] { model_->prepare(); });
  }

  size_t getWorkspaceSize(const DynamicPluginTensorDesc* inputs, int32_t,
                          const DynamicPluginTensorDesc*, int32_t) const noexcept override {
    size_t bytes = 0;  // if this fails, so does configurePlugin, and with it the build
    guarded([&] { bytes = model_->workspace_bytes(inputs[0].max.d[0]); });
    return bytes;
  }

  // The weights go up here, since a later call may come while a stream is being captured.
  IPluginV3* attachToContext(IPluginResourceContext*) noexcept override {
    return guarded([&] { model_->prepare(); }) == 0 ? clone() : nullptr;
  }

  int32_t onShapeChange(const PluginTensorDesc* inputs, int32_t count, const PluginTensorDesc*,
                        int32_t) noexcept override {
    return guarded([&] {
      std::vector<std::vector<int64_t>> shapes;
      for (const PluginTensorDesc* input = inputs; input != inputs + count; ++input) {
        shapes.emplace_back(input->dims.d, input->dims.d + input->dims.nbDims);
      }
      model_->require_inputs(shapes);
    });
  }

  int32_t enqueue(const PluginTensorDesc* shapes, const PluginTensorDesc*,
                  const void* const* inputs, void* const* outputs, void* workspace,
                  cudaStream_t stream) noexcept override {
    return guarded(
        [&] { model_->enqueue(shapes[0].dims.d[0], inputs, outputs[0], workspace, stream); });
  }

  const PluginFieldCollection* getFieldsToSerialize() noexcept override { return &fields_; }

 private:
  const std::shared_ptr<PluginModel> model_;
  const PluginField field_;
  const PluginFieldCollection fields_{1, &field_};
};

class Creator final : public IPluginCreatorV3One {
 public:
  IPluginV3* createPlugin(const char*, const PluginFieldCollection* given,
                          TensorRTPhase) noexcept override {
    IPluginV3* plugin = nullptr;
    guarded([&] {
      const PluginField* const field = given && given->nbFields == 1 ? given->fields : nullptr;
      if (!field || !field->name || std::strcmp(field->name, kField) || !field->data ||
          field->length < 0) {
        fail(ErrorKind::kBadPlan, kName, " takes one field, `plan`, with a .mpgcn file's bytes");
      }
      plugin = new Plugin(std::make_shared<PluginModel>(field->data, field->length));
    });
    return plugin;
  }

  const PluginFieldCollection* getFieldNames() noexcept override { return &fields_; }
  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return kNamespace; }

 private:
  const PluginField field_{kField, nullptr, PluginFieldType::kINT8, 0};
  const PluginFieldCollection fields_{1, &field_};
};

}  // namespace
}  // namespace mpgcn::trt

MPGCN_EXPORT void setLoggerFinder(nvinfer1::ILoggerFinder* finder) {
  mpgcn::trt::logger_finder = finder;
}

MPGCN_EXPORT nvinfer1::IPluginCreatorInterface* const* getCreators(int32_t& count) {
  static mpgcn::trt::Creator creator;
  static nvinfer1::IPluginCreatorInterface* const creators[] = {&creator};
  count = 1;
  return creators;
}
