# Programs for the tests. tests/builds.py configures this, once for each toolchain.

add_executable(run_plan run_plan.cpp)
target_link_libraries(run_plan PRIVATE mpgcn_core)

add_executable(run_steps run_steps.cpp)
target_link_libraries(run_steps PRIVATE mpgcn_core)

add_executable(fuzz_plan fuzz_plan.cpp)
target_link_libraries(fuzz_plan PRIVATE mpgcn_core)

if(CMAKE_CROSSCOMPILING)
  add_dependencies(run_plan mpgcn_training)  # nothing else would compile it for that processor
  return()
endif()

# The real CUDA sources as C++. The emulator's headers come first, and so replace CUDA's.
add_library(mpgcn_emulated_cuda STATIC ${MPGCN_CUDA_SOURCES}
  emulator/counts.cpp emulator/fibers.cpp emulator/runtime.cpp emulator/warp.cpp)
set_source_files_properties(${MPGCN_CUDA_SOURCES} ${MPGCN_CUDA_TRAINING} PROPERTIES LANGUAGE CXX)
target_include_directories(mpgcn_emulated_cuda BEFORE PUBLIC emulator)
target_compile_options(mpgcn_emulated_cuda PUBLIC
  -xc++ -fno-strict-aliasing -Wno-unknown-pragmas -Wno-psabi)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  target_compile_options(mpgcn_emulated_cuda PUBLIC -mavx2 -mfma -mf16c -fcf-protection=none)
endif()
target_compile_definitions(mpgcn_emulated_cuda INTERFACE MPGCN_CUDA_BUILD="the emulator")
target_link_libraries(mpgcn_emulated_cuda PUBLIC mpgcn_core)
target_link_libraries(run_plan PRIVATE mpgcn_emulated_cuda)
target_link_libraries(run_steps PRIVATE mpgcn_emulated_cuda)
target_link_libraries(fuzz_plan PRIVATE mpgcn_emulated_cuda)
target_sources(run_plan PRIVATE ${PROJECT_SOURCE_DIR}/csrc/trt/plugin_model.cpp)

add_executable(c_api_check c_api_check.cpp ${MPGCN_API_SOURCES})
target_include_directories(c_api_check PRIVATE ${PROJECT_SOURCE_DIR}/csrc/include)
target_link_libraries(c_api_check PRIVATE mpgcn_emulated_cuda)

add_executable(planted_faults planted_faults.cpp)
target_link_libraries(planted_faults PRIVATE mpgcn_emulated_cuda)

if(MPGCN_PYTHON)
  add_python_module(mpgcn_emulated mpgcn_emulated_cuda)
  target_include_directories(mpgcn_emulated BEFORE PRIVATE emulator)
endif()

# The C API for the CPU, compiled once for all of these.
add_library(mpgcn_api OBJECT ${MPGCN_API_SOURCES})
target_include_directories(mpgcn_api PUBLIC ${PROJECT_SOURCE_DIR}/csrc/include)
target_link_libraries(mpgcn_api PUBLIC mpgcn_core)

add_executable(stress stress.cpp)
target_link_libraries(stress PRIVATE mpgcn_api)

add_executable(recognise ${PROJECT_SOURCE_DIR}/examples/c_api/recognise.cpp)
target_link_libraries(recognise PRIVATE mpgcn_api)

add_library(libmpgcn_loadable MODULE $<TARGET_OBJECTS:mpgcn_api>)  # for ctypes
set_target_properties(libmpgcn_loadable PROPERTIES PREFIX "")
target_link_libraries(libmpgcn_loadable PRIVATE mpgcn_core)
