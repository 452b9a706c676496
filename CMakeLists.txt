cmake_minimum_required(VERSION 3.22)
project(mpgcn VERSION 0.1.0 LANGUAGES CXX)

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
include_directories(csrc)
find_package(Threads REQUIRED)

add_library(mpgcn_core STATIC
  csrc/core/engine.cpp
  csrc/core/plan.cpp
  csrc/cpu/cpu_engine.cpp
  csrc/cpu/instruction_sets.cpp
  csrc/cpu/packing.cpp
  csrc/cpu/thread_pool.cpp)
target_link_libraries(mpgcn_core PUBLIC Threads::Threads)

# One source, compiled for each instruction set. The choice between them is made at run time.
function(add_cpu_kernels name)
  add_library(${name}_kernels OBJECT csrc/cpu/kernels/table.cpp)
  target_compile_definitions(${name}_kernels PRIVATE MPGCN_KERNEL_TABLE=${name}_kernels)
  target_compile_options(${name}_kernels PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_sources(mpgcn_core PRIVATE $<TARGET_OBJECTS:${name}_kernels>)
endfunction()

add_cpu_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx512 -mfma -mavx512f -mavx512bw -mavx512vl -mavx512dq)
  add_cpu_kernels(avx2 -mavx2 -mfma)
  add_cpu_kernels(avx512 ${avx512})
  add_cpu_kernels(avx512_bf16 ${avx512} -mavx512bf16)
endif()

if(MPGCN_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(mpgcn_native NO_EXTRAS csrc/bindings/module.cpp)
  target_compile_definitions(mpgcn_native PRIVATE
    MPGCN_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  target_link_libraries(mpgcn_native PRIVATE mpgcn_core)
endif()

if(MPGCN_TESTS)
  add_subdirectory(tests/native)
endif()
