// Has a real TensorRT runtime load the plugin, and takes a plan through its serialised fields.
//   plugin_round_trip LIBRARY PLAN [dlopen]
#include <NvInferRuntime.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "expect.h"
#include "read_file.h"

using namespace nvinfer1;

static const PluginFieldCollection* fields_of(IPluginV3& plugin) {
  IPluginCapability* const runtime = plugin.getCapabilityInterface(PluginCapabilityType::kRUNTIME);
  return static_cast<IPluginV3OneRuntime*>(runtime)->getFieldsToSerialize();
}

int main(int count, char** arguments) {
  IPluginRegistry& registry = *getPluginRegistry();
  EXPECT(count > 3 ? dlopen(arguments[1], RTLD_NOW) : registry.loadLibrary(arguments[1]));
  int32_t listed;
  IPluginCreatorInterface* const* const creators = registry.getAllCreators(&listed);
  IPluginCreatorInterface* const ours = registry.getCreator("MpgcnNetwork", "1");
  EXPECT(ours && std::count(creators, creators + listed, ours) == 1);
  IPluginCreatorV3One& creator = *static_cast<IPluginCreatorV3One*>(ours);

  const std::vector<char> plan = read_file<char>(arguments[2]);
  PluginField field("plan", plan.data(), PluginFieldType::kINT8, int32_t(plan.size()));
  const PluginFieldCollection given{1, &field};
  std::unique_ptr<IPluginV3> built(creator.createPlugin("a", &given, TensorRTPhase::kBUILD));
  EXPECT(built);
  built.reset(built->clone());
  const std::unique_ptr<IPluginV3> loaded(
      creator.createPlugin("b", fields_of(*built), TensorRTPhase::kRUNTIME));
  built.reset();
  const PluginField& kept = fields_of(*loaded)->fields[0];
  EXPECT(size_t(kept.length) == plan.size() && !std::memcmp(kept.data, plan.data(), plan.size()));
  field.length -= 8;
  EXPECT(!creator.createPlugin("c", &given, TensorRTPhase::kRUNTIME));
  std::printf("TensorRT %d lists %s\n", getInferLibVersion(), creator.getPluginName());
}
