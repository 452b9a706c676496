# libmpgcn_trt, the TensorRT plugin. It needs TensorRT's headers, and links none of its libraries.
find_path(MPGCN_TENSORRT_INCLUDE NvInferRuntime.h HINTS $ENV{TENSORRT_ROOT} PATH_SUFFIXES include)
if(NOT MPGCN_HAS_CUDA OR NOT MPGCN_TENSORRT_INCLUDE)
  message(STATUS "Building without the TensorRT plugin: it needs nvcc and NvInferRuntime.h (set TENSORRT_ROOT)")
  return()
endif()

file(STRINGS ${MPGCN_TENSORRT_INCLUDE}/NvInferRuntime.h has_plugin_v3 REGEX "IPluginCreatorV3One")
if(NOT has_plugin_v3)
  message(WARNING "Building without the TensorRT plugin: ${MPGCN_TENSORRT_INCLUDE} is older than TensorRT 10")
  return()
endif()

add_library(mpgcn_trt SHARED csrc/trt/plugin.cpp csrc/trt/plugin_model.cpp)
target_include_directories(mpgcn_trt SYSTEM PRIVATE ${MPGCN_TENSORRT_INCLUDE})
target_link_libraries(mpgcn_trt PRIVATE mpgcn_cuda)
target_link_options(mpgcn_trt PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)

add_library(mpgcn_trt_register SHARED csrc/trt/register_on_load.cpp)
target_include_directories(mpgcn_trt_register SYSTEM PRIVATE ${MPGCN_TENSORRT_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(mpgcn_trt_register PRIVATE mpgcn_trt ${CMAKE_DL_LIBS})
set_target_properties(mpgcn_trt_register PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS mpgcn_trt mpgcn_trt_register)
