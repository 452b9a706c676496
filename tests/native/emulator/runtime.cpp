// The CUDA runtime on two pretend devices. Work on a created stream runs only when somebody waits
// for it, so a missing wait shows. The null stream runs at once, for torch's CPU tensors.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "emulator.h"

using emulator::Body;

struct Queue {
  std::deque<Body> work;
  size_t done = 0;

  size_t queued() const { return done + work.size(); }
  void run_until(size_t count) {
    while (done < count) {
      const Body next = std::move(work.front());
      work.pop_front();
      ++done;
      next();
    }
  }
};

struct EmulatedStream {
  int device;
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
};

struct EmulatedEvent {
  int device;
  Body wait = [] {};
  std::shared_ptr<size_t> blocks_run = std::make_shared<size_t>();
};

struct EmulatedLaunch {
  std::function<void(bool early)> run;
  const EmulatedLaunch* after = nullptr;
  bool early = false;
};

struct EmulatedGraph {
  int device;
  std::deque<EmulatedLaunch> launches;
};

namespace {

constexpr int kDevices = 2, kDefaultSharedBytes = 48 << 10, kReservedSharedBytes = 1 << 10;

struct Gpu {
  int capability, multiprocessors, shared_kilobytes;

  int block_shared_bytes() const { return (shared_kilobytes << 10) - kReservedSharedBytes; }
  bool overlaps() const { return capability >= 90; }
};

const Gpu& gpu() {
  static const std::map<std::string, Gpu> known = {{"h100", {90, 132, 228}},
                                                   {"orin", {87, 16, 164}},
                                                   {"small", {86, 1, 100}},
                                                   {"turing", {75, 40, 64}}};
  return known.at(emulator::setting("MPGCN_EMULATOR_GPU", "h100"));
}

struct Kernel {
  std::function<Body(const void*)> bind;
  size_t params_bytes;
  size_t shared_limit[kDevices] = {kDefaultSharedBytes, kDefaultSharedBytes};
};

struct Allocation {
  size_t bytes;
  int device;
};

std::recursive_mutex one_at_a_time;
long calls = 0;
const emulator::Context primary_contexts[kDevices] = {{0}, {1}};
bool contexts_made[kDevices];
std::map<const void*, Kernel> kernels;
std::map<const char*, Allocation, std::greater<>> allocations;
std::set<cudaStream_t> streams;

void use_primary_context(int device) {
  contexts_made[device] = true;
  emulator::current_context = &primary_contexts[device];
}

// For a call that needs a context. A thread that has none gets that of GPU 0.
int current_device() {
  if (!emulator::current_context) use_primary_context(0);
  return emulator::current_context->device;
}

int get_context(const emulator::Context** context) {
  return *context = emulator::current_context, 0;
}

int set_context(const emulator::Context* context) { return emulator::current_context = context, 0; }

template <class Action>
cudaError_t call(Action action) {
  const std::lock_guard lock(one_at_a_time);
  if (++calls == std::atol(emulator::setting("MPGCN_EMULATOR_FAIL_CALL", "0")))
    return cudaErrorUnknown;
  if constexpr (std::is_void_v<decltype(action())>) {
    action();
    return cudaSuccess;
  } else {
    return action();
  }
}

// Releasing never fails, so that every failure that is planted has an owner to report it.
template <class T>
cudaError_t release(T* handle) {
  current_device();
  delete handle;
  return cudaSuccess;
}

cudaError_t enqueue(cudaStream_t stream, Body work) {
  if (!stream) return work(), cudaSuccess;
  if (stream->device != current_device()) return cudaErrorInvalidResourceHandle;
  stream->queue->work.push_back(std::move(work));
  return cudaSuccess;
}

void finish(cudaStream_t stream) {
  if (stream) stream->queue->run_until(stream->queue->queued());
}

const Allocation* allocation_at(const void* pointer) {
  const auto found = allocations.lower_bound(static_cast<const char*>(pointer));
  return found != allocations.end() && pointer < found->first + found->second.bytes ? &found->second
                                                                                    : nullptr;
}

cudaError_t bind_launch(const void* address, dim3 grid, dim3 block, size_t shared, void** arguments,
                        EmulatedLaunch& out) {
  const Kernel& kernel = kernels.at(address);
  const size_t threads = size_t(block.x) * block.y * block.z;
  if (threads < 1 || threads > 1024 || !grid.x || !grid.y || !grid.z || grid.x > 0x7fffffff ||
      grid.y > 65535 || grid.z > 65535) {
    return cudaErrorInvalidConfiguration;
  }
  if (shared > kernel.shared_limit[current_device()]) return cudaErrorInvalidValue;
  out.run = [=, body = kernel.bind(arguments[0])](bool early) {
    emulator::run_grid(body, grid, block, shared, early);
  };
  return cudaSuccess;
}

// The kernel's place in its library, the grid, the threads, shared bytes, and the parameter's
// bytes.
void write_launch(const char* file, const void* kernel, dim3 grid, dim3 block, size_t shared,
                  const void* params) {
  Dl_info library;
  dladdr(kernel, &library);
  std::ofstream line(file, std::ios::app);
  line << static_cast<const char*>(kernel) - static_cast<const char*>(library.dli_fbase) << ' '
       << grid.x << ' ' << grid.y << ' ' << grid.z << ' ' << block.x << ' ' << shared;
  for (size_t at = 0; at < kernels.at(kernel).params_bytes; ++at) {
    line << ' ' << int(static_cast<const uint8_t*>(params)[at]);
  }
  line << '\n';
}

cudaError_t launch_kernel(const cudaLaunchConfig_t& config, const void* kernel, void** arguments,
                          bool early) {
  if (early && !gpu().overlaps())
    emulator::fault("this GPU's code cannot wait for a launch that it overlaps");
  EmulatedLaunch launch;
  const size_t shared = config.dynamicSmemBytes;
  const cudaError_t status =
      bind_launch(kernel, config.gridDim, config.blockDim, shared, arguments, launch);
  if (status != cudaSuccess) return status;
  const char* const file = emulator::setting("MPGCN_EMULATOR_LAUNCHES", nullptr);
  if (!file) return enqueue(config.stream, [=] { launch.run(early); });
  write_launch(file, kernel, config.gridDim, config.blockDim, shared, arguments[0]);
  return cudaSuccess;
}

}  // namespace

thread_local const emulator::Context* emulator::current_context;

bool emulator::has_context(int device) { return contexts_made[device]; }

void emulator::register_kernel(const void* address, size_t params_bytes,
                               std::function<Body(const void*)> bind) {
  const std::lock_guard lock(one_at_a_time);
  kernels[address].bind = std::move(bind);
  kernels[address].params_bytes = params_bytes;
}

const char* cudaGetErrorString(cudaError_t error) {
  const char* const texts[] = {"no error",
                               "invalid argument",
                               "invalid configuration argument",
                               "invalid device ordinal",
                               "invalid resource handle",
                               "out of memory"};
  return size_t(error) < std::size(texts) ? texts[error] : "unknown error";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  return call([&] { *version = CUDART_VERSION; });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long) {
  const std::map<std::string, void*> known = {
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_context)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(set_context)}};
  return call([&] { *function = known.at(name); });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call([&] { *count = kDevices; });
}

cudaError_t cudaGetDevice(int* device) {
  return call([&] { *device = emulator::current_context ? current_device() : 0; });
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  return call([&] { use_primary_context(device); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return call(
      [&] { *properties = {"emulated GPU", gpu().capability / 10, gpu().capability % 10}; });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const int values[] = {gpu().multiprocessors, gpu().shared_kilobytes << 10,
                        gpu().block_shared_bytes()};
  return call([&] { *value = values[attribute]; });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute, int bytes) {
  if (bytes > gpu().block_shared_bytes()) return cudaErrorInvalidValue;
  return call([&] { kernels.at(kernel).shared_limit[current_device()] = bytes; });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  return call([&] { attributes->ptxVersion = gpu().capability; });
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return call([&] {
    if (posix_memalign(memory, 256, bytes)) return cudaErrorMemoryAllocation;
    allocations[static_cast<char*>(std::memset(*memory, 0xff, bytes))] = {bytes, current_device()};
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(one_at_a_time);
  for (cudaStream_t stream : streams) finish(stream);  // as the real one does
  if (!allocations.erase(static_cast<char*>(memory))) return cudaErrorInvalidValue;
  std::free(memory);
  return cudaSuccess;
}

// Pageable host memory is read before the call returns, and written to before it returns.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  return call([&] {
    const Allocation *target = allocation_at(to), *source = allocation_at(from);
    for (const Allocation* side : {target, source}) {
      if (side && side->device != current_device()) emulator::fault("memory of another device");
    }
    Body work = [=] { std::memcpy(to, from, bytes); };
    if (!source) {
      work = [to, held = std::string(static_cast<const char*>(from), bytes)] {
        std::memcpy(to, held.data(), held.size());
      };
    }
    const cudaError_t status = enqueue(stream, work);
    if (!target) finish(stream);
    return status;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return call([&] { streams.insert(*stream = new EmulatedStream{current_device()}); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::lock_guard lock(one_at_a_time);
  finish(stream);
  streams.erase(stream);
  return release(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] { finish(stream); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return call([&] { return enqueue(stream, event->wait); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return call([&] { *event = new EmulatedEvent{current_device()}; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return release(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (event->device != (stream ? stream->device : current_device()))
    return cudaErrorInvalidResourceHandle;
  return call([&] {
    const std::shared_ptr<Queue> queue = stream ? stream->queue : std::make_shared<Queue>();
    enqueue(stream, [clock = event->blocks_run] { *clock = emulator::blocks_run; });
    event->wait = [queue, count = queue->queued()] { queue->run_until(count); };
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] { event->wait(); });
}

// Emulation shows logic, never speed. A test of the tuner may say what a block is to cost.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  const double each = std::atof(emulator::setting("MPGCN_EMULATOR_BLOCK_MS", "nan"));
  return call([&] { *milliseconds = each * (*stop->blocks_run - *start->blocks_run); });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  return call([&] {
    return launch_kernel({grid, block, shared, stream, nullptr, 0}, kernel, arguments, false);
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  const bool early = config->numAttrs && config->attrs->val.programmaticStreamSerializationAllowed;
  return call([&] { return launch_kernel(*config, kernel, arguments, early); });
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned) {
  return call([&] { *graph = new EmulatedGraph{current_device(), {}}; });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return release(graph); }

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaKernelNodeParams* p) {
  return call([&] {
    *node = &graph->launches.emplace_back();
    if (count) (*node)->after = *after;
    return bind_launch(p->func, p->gridDim, p->blockDim, p->sharedMemBytes, p->kernelParams,
                       **node);
  });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, const cudaGraphEdgeData* edge,
                                     size_t) {
  const bool early = edge->type == cudaGraphDependencyTypeProgrammatic;
  if (!*from || (*to)->after || (early && !gpu().overlaps())) return cudaErrorInvalidValue;
  return call([&] { (*to)->after = *from, (*to)->early = early; });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long) {
  const EmulatedLaunch* before = nullptr;
  for (const EmulatedLaunch& launch : graph->launches) {
    if (launch.after != before) emulator::fault("a graph's node does not wait for the one before");
    before = &launch;
  }
  return call([&] { *executable = new EmulatedGraph(*graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return release(graph); }

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  if (graph->device != current_device()) return cudaErrorInvalidDevice;
  return call([&] {
    return enqueue(stream, [launches = graph->launches] {
      for (const EmulatedLaunch& launch : launches) launch.run(launch.early);
    });
  });
}
