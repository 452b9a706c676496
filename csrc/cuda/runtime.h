// Checked calls and owning handles for the CUDA runtime.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <memory>
#include <type_traits>
#include <vector>

#include "core/basics.h"
#include "core/error.h"

#define MPGCN_CHECK(call) ::mpgcn::cuda::check(call, #call)

namespace mpgcn::cuda {

inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or a later, sound call would be blamed
  const bool unbuilt = status == cudaErrorNoKernelImageForDevice;
  const std::string text = call;
  fail(ErrorKind::kDevice, text.substr(0, text.find('(')), " failed: ", cudaGetErrorString(status),
       unbuilt ? "; run `pip install .` on this machine, or set TORCH_CUDA_ARCH_LIST" : "");
}

// For destructors, which cannot throw.
inline void report(cudaError_t status) {
  if (status == cudaSuccess || status == cudaErrorCudartUnloading) return;
  std::fprintf(stderr, "mpgcn: releasing a CUDA resource failed: %s\n", cudaGetErrorString(status));
}

inline int current_device() {
  int device;
  MPGCN_CHECK(cudaGetDevice(&device));
  return device;
}

inline int current_device_attribute(cudaDeviceAttr attribute) {
  int value;
  MPGCN_CHECK(cudaDeviceGetAttribute(&value, attribute, current_device()));
  return value;
}

// Makes a device current, and gives the thread back the context that it had: a host's own, a
// device's primary one, or none.
class OnDevice {
 public:
  explicit OnDevice(int device);
  ~OnDevice();
  OnDevice(const OnDevice&) = delete;

 private:
  void* previous_;
};

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    report(Destroy(handle));
  }
};
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using Memory = Owned<char*, cudaFree>;
using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

inline Memory allocate(size_t bytes) {
  void* memory;
  MPGCN_CHECK(cudaMalloc(&memory, larger<size_t>(bytes, 1)));
  return Memory(static_cast<char*>(memory));
}

inline Stream make_stream() {
  cudaStream_t stream;
  MPGCN_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

inline Event make_event(unsigned flags) {
  cudaEvent_t event;
  MPGCN_CHECK(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

// Between any two of host and device memory.
template <class T>
void copy(T* to, const T* from, size_t count, cudaStream_t stream) {
  if (count) MPGCN_CHECK(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream));
}

// Owns constant arrays on the current device.
class Constants {
 public:
  template <class T>
  const T* upload(Span<T> values) {
    T* const target =
        reinterpret_cast<T*>(arrays_.emplace_back(allocate(values.size * sizeof(T))).get());
    copy(target, values.data, values.size, stream_.get());
    MPGCN_CHECK(cudaStreamSynchronize(stream_.get()));
    return target;
  }

  template <class T>
  const T* upload(const std::vector<T>& values) {
    return upload(Span<T>{values.data(), values.size()});
  }

 private:
  Stream stream_ = make_stream();
  std::vector<Memory> arrays_;
};

// Without this, a kernel may have 48 KB on the current device.
inline void allow_shared_memory(const void* kernel, int bytes) {
  MPGCN_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

// A kernel with its grid and its one parameter, which must outlive this.
struct Launch {
  const char* name;
  const void* kernel;
  dim3 grid;
  unsigned threads;
  unsigned shared_bytes;
  const void* params;
  // Whether it may start before the launch before it ends. See wait_for_previous_launch.
  bool overlaps = false;

  void run(cudaStream_t stream) const;
  // The same with no overlap, to be timed.
  Launch alone() const { return {name, kernel, grid, threads, shared_bytes, params}; }
};

// Whether the toolkit, and the code that the current device runs for this kernel, can overlap.
bool can_overlap(const void* kernel);
void add_overlapping_edge(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to);

}  // namespace mpgcn::cuda
