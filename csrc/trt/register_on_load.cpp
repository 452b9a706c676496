// libmpgcn_trt_register: for hosts that only dlopen a plugin library and expect it to register
// itself, as DeepStream and `trtexec --staticPlugins` do. It is a library of its own because
// IPluginRegistry::loadLibrary refuses one whose creators are registered already.
#include <NvInferRuntime.h>
#include <dlfcn.h>

#include <cstdio>
#include <string>

extern "C" nvinfer1::IPluginCreatorInterface* const* getCreators(int32_t& count);

namespace {

nvinfer1::IPluginRegistry* registry_of_loaded_runtime() {
  for (const std::string name : {"libnvinfer", "libnvinfer_lean"}) {
    const std::string file = name + ".so." + std::to_string(NV_TENSORRT_MAJOR);
    if (void* const library = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      const auto get =
          reinterpret_cast<nvinfer1::IPluginRegistry* (*)()>(dlsym(library, "getPluginRegistry"));
      return get ? get() : nullptr;
    }
  }
  return nullptr;
}

__attribute__((constructor)) void register_creator() {
  int32_t count;
  nvinfer1::IPluginRegistry* const registry = registry_of_loaded_runtime();
  if (registry && registry->registerCreator(*getCreators(count)[0], "")) return;
  std::fprintf(stderr, "mpgcn: the plugin was not registered; load TensorRT %d first\n",
               NV_TENSORRT_MAJOR);
}

}  // namespace
