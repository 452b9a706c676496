cmake_minimum_required(VERSION 3.22)
project(mpgcn VERSION 0.3.0 LANGUAGES CXX)

option(MPGCN_PYTHON "Build the Python module" OFF)
option(MPGCN_TESTS "Build the programs that the tests run" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
find_package(Threads REQUIRED)

add_library(mpgcn_core STATIC
  csrc/clips/detections.cpp
  csrc/clips/event_finder.cpp
  csrc/clips/events.cpp
  csrc/clips/familiarity.cpp
  csrc/clips/feed.cpp
  csrc/clips/fit.cpp
  csrc/clips/gate.cpp
  csrc/clips/keep_tracks.cpp
  csrc/clips/mend.cpp
  csrc/clips/points.cpp
  csrc/clips/reassign.cpp
  csrc/clips/tracker.cpp
  csrc/clips/window.cpp
  csrc/continuous/network.cpp
  csrc/continuous/step_engine.cpp
  csrc/continuous/terms.cpp
  csrc/continuous/trial.cpp
  csrc/core/blocks.cpp
  csrc/core/engine.cpp
  csrc/core/fusing.cpp
  csrc/cpu/cpu_engine.cpp
  csrc/cpu/instruction_sets.cpp
  csrc/cpu/packing.cpp
  csrc/cpu/step_engine.cpp
  csrc/cpu/thread_pool.cpp
  csrc/plan/continuous.cpp
  csrc/plan/fields.cpp
  csrc/plan/plan.cpp
  csrc/plan/records.cpp
  csrc/plan/stages.cpp
  csrc/plan/version_1.cpp)
target_include_directories(mpgcn_core PUBLIC csrc)
target_link_libraries(mpgcn_core PUBLIC Threads::Threads)

# Only the Python module trains.
add_library(mpgcn_training STATIC EXCLUDE_FROM_ALL
  csrc/cpu/training/block_cache.cpp csrc/cpu/training/threaded.cpp)
target_link_libraries(mpgcn_training PUBLIC mpgcn_core)
set(MPGCN_CUDA_TRAINING ${PROJECT_SOURCE_DIR}/csrc/cuda/training/pass_driver.cu)

function(add_kernel_table library source name)
  set(table ${library}_${name})
  add_library(${table} OBJECT EXCLUDE_FROM_ALL ${source})
  target_include_directories(${table} PRIVATE csrc)
  target_compile_definitions(${table} PRIVATE MPGCN_KERNEL_TABLE=${name}_kernels)
  target_compile_options(${table} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:${table}>)
endfunction()

# One source, compiled for each instruction set. The choice between them is made at run time.
function(add_cpu_kernels name)
  add_kernel_table(mpgcn_core csrc/cpu/kernels/table.cpp ${name} ${ARGN})
  add_kernel_table(mpgcn_training csrc/cpu/training/table.cpp ${name} ${ARGN})
endfunction()

add_cpu_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx512 -mfma -mavx512f -mavx512bw -mavx512vl -mavx512dq)
  add_cpu_kernels(avx2 -mavx2 -mfma)
  add_cpu_kernels(avx512 ${avx512})
  add_cpu_kernels(avx512_bf16 ${avx512} -mavx512bf16)
endif()

file(GLOB MPGCN_CUDA_SOURCES CONFIGURE_DEPENDS csrc/cuda/*.cpp csrc/cuda/*/*.cpp csrc/cuda/*/*.cu)
list(REMOVE_ITEM MPGCN_CUDA_SOURCES ${MPGCN_CUDA_TRAINING})
file(GLOB MPGCN_API_SOURCES CONFIGURE_DEPENDS csrc/api/*.cpp)
include(cmake/cuda.cmake)
if(MPGCN_HAS_CUDA)
  # The static runtime finds the driver only when it is first used, so the module imports anywhere.
  add_library(mpgcn_cuda STATIC ${MPGCN_CUDA_SOURCES})
  target_link_libraries(mpgcn_cuda PUBLIC mpgcn_core CUDA::cudart_static)
  string(REPLACE ";" " " built_for "${CMAKE_CUDA_ARCHITECTURES}")
  target_compile_definitions(mpgcn_cuda INTERFACE
    MPGCN_CUDA_BUILD="nvcc ${CMAKE_CUDA_COMPILER_VERSION} for ${built_for}")
endif()

# `cuda` is the library with the CUDA engine, if there is one.
function(add_python_module name cuda)
  pybind11_add_module(${name} NO_EXTRAS
    ${PROJECT_SOURCE_DIR}/csrc/bindings/feed.cpp ${PROJECT_SOURCE_DIR}/csrc/bindings/steps.cpp
    ${PROJECT_SOURCE_DIR}/csrc/bindings/fitting.cpp ${PROJECT_SOURCE_DIR}/csrc/bindings/module.cpp
    ${PROJECT_SOURCE_DIR}/csrc/bindings/gate.cpp ${PROJECT_SOURCE_DIR}/csrc/bindings/training.cpp)
  target_compile_definitions(${name} PRIVATE MPGCN_MODULE=${name}
    MPGCN_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  target_link_libraries(${name} PRIVATE mpgcn_training)
  if(TARGET ${cuda})
    target_sources(${name} PRIVATE ${PROJECT_SOURCE_DIR}/csrc/bindings/cuda.cpp ${MPGCN_CUDA_TRAINING})
    target_link_libraries(${name} PRIVATE ${cuda})
    target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)  # torch has its own runtime
  endif()
endfunction()

if(MPGCN_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  add_python_module(mpgcn_native mpgcn_cuda)
else()
  include(cmake/library.cmake)
endif()
include(cmake/tensorrt.cmake)

if(MPGCN_TESTS)
  add_subdirectory(tests/native)
endif()
