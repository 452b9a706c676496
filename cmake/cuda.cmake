# Decides whether the CUDA engine is built, and for which GPUs. Sets MPGCN_HAS_CUDA.

set(MPGCN_CUDA "$ENV{MPGCN_CUDA}" CACHE STRING "1: require CUDA. 0: leave it out. Empty: build it if nvcc is found")
set(MPGCN_HAS_CUDA OFF)
if(NOT MPGCN_CUDA STREQUAL "" AND NOT MPGCN_CUDA)
  return()
endif()

find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc
  HINTS $ENV{CUDA_HOME}/bin $ENV{CUDA_PATH}/bin PATHS /usr/local/cuda/bin /opt/cuda/bin)
if(NOT CMAKE_CUDA_COMPILER)
  if(MPGCN_CUDA)
    message(FATAL_ERROR "MPGCN_CUDA is on, but there is no nvcc. Install the CUDA toolkit or set CUDA_HOME.")
  endif()
  message(STATUS "No nvcc found: building without the CUDA engine")
  return()
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
string(REGEX MATCH "release ([0-9.]+)" nvcc_version "${nvcc_version}")
if(NOT CMAKE_MATCH_1 VERSION_GREATER_EQUAL 11.8)
  message(FATAL_ERROR "${CMAKE_CUDA_COMPILER} is older than CUDA 11.8. Point CUDA_HOME to a newer "
    "toolkit, or set MPGCN_CUDA=0 to build for the CPU alone.")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/cuda_architectures.cmake)
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(wanted "$ENV{TORCH_CUDA_ARCH_LIST}")
  if(wanted STREQUAL "")
    # This program comes with nvcc, and unlike nvidia-smi it is on every Jetson.
    file(REAL_PATH ${CMAKE_CUDA_COMPILER} nvcc_file)
    get_filename_component(nvcc_folder ${nvcc_file} DIRECTORY)
    find_program(MPGCN_DEVICE_QUERY __nvcc_device_query HINTS ${nvcc_folder} PATHS /usr/local/cuda/bin)
    execute_process(COMMAND ${MPGCN_DEVICE_QUERY} OUTPUT_VARIABLE present RESULT_VARIABLE failed ERROR_QUIET)
    if(NOT failed)
      string(REGEX MATCHALL "[0-9][0-9]+" wanted "${present}")
    endif()
  endif()
  mpgcn_architectures("${wanted}" CMAKE_CUDA_ARCHITECTURES)
endif()

message(STATUS "Building the CUDA engine for ${CMAKE_CUDA_ARCHITECTURES}; MPGCN_CUDA=0 leaves it out")
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(MPGCN_HAS_CUDA ON)
