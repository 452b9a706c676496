// The calls that differ between releases of CUDA, and those that need the driver itself.
#include "cuda/runtime.h"

namespace mpgcn::cuda {
namespace {

// cuCtxGetCurrent and cuCtxSetCurrent, found at run time so that the module imports with no driver.
// Both return zero for success.
struct ContextCalls {
  int (*get_current)(void** context);
  int (*set_current)(void* context);
};

template <class Function>
void find_in_driver(const char* name, Function*& function) {
  void* address = nullptr;
#if CUDART_VERSION >= 13000
  MPGCN_CHECK(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault));
#else
  MPGCN_CHECK(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault));
#endif
  if (!address) fail(ErrorKind::kDevice, "the NVIDIA driver has no ", name, "; update it");
  function = reinterpret_cast<Function*>(address);
}

const ContextCalls& context_calls() {
  static const ContextCalls calls = [] {
    ContextCalls found;
    find_in_driver("cuCtxGetCurrent", found.get_current);
    find_in_driver("cuCtxSetCurrent", found.set_current);
    return found;
  }();
  return calls;
}

}  // namespace

// The runtime alone cannot undo cudaSetDevice. To it a new thread is on GPU 0, and setting that
// device again would make a context there.
OnDevice::OnDevice(int device) {
  const int current = current_device();  // which also starts the driver
  if (const int status = context_calls().get_current(&previous_)) {
    fail(ErrorKind::kDevice, "cuCtxGetCurrent failed with status ", status);
  }
  // Setting the device that is current would replace a host's own context with the primary one.
  if (!previous_ || current != device) MPGCN_CHECK(cudaSetDevice(device));
}

OnDevice::~OnDevice() {
  if (const int status = context_calls().set_current(previous_)) {
    std::fprintf(stderr, "mpgcn: cuCtxSetCurrent failed with status %d\n", status);
  }
}

void Launch::run(cudaStream_t stream) const {
  void* arguments[] = {const_cast<void*>(params)};
  if (!overlaps) {
    MPGCN_CHECK(cudaLaunchKernel(kernel, grid, dim3(threads), arguments, shared_bytes, stream));
    return;
  }
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid, dim3(threads), shared_bytes, stream, &early, 1};
  MPGCN_CHECK(cudaLaunchKernelExC(&config, kernel, arguments));
}

// Graphs have had such edges since 12.3.
#if CUDART_VERSION >= 12030

// The GPU's own age does not tell: it may run code that was compiled for an older one.
bool can_overlap(const void* kernel) {
  cudaFuncAttributes attributes;
  MPGCN_CHECK(cudaFuncGetAttributes(&attributes, kernel));
  int driver;
  MPGCN_CHECK(cudaDriverGetVersion(&driver));
  return attributes.ptxVersion >= 90 && driver >= 12030;
}

void add_overlapping_edge(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to) {
  cudaGraphEdgeData edge{};
  edge.from_port = cudaGraphKernelNodePortProgrammatic;
  edge.type = cudaGraphDependencyTypeProgrammatic;
#if CUDART_VERSION >= 13000
  MPGCN_CHECK(cudaGraphAddDependencies(graph, &from, &to, &edge, 1));
#else
  MPGCN_CHECK(cudaGraphAddDependencies_v2(graph, &from, &to, &edge, 1));
#endif
}

#else

bool can_overlap(const void*) { return false; }

void add_overlapping_edge(cudaGraph_t, cudaGraphNode_t, cudaGraphNode_t) {
  fail(ErrorKind::kDevice, "overlapping launches need CUDA 12.3");
}

#endif

}  // namespace mpgcn::cuda
