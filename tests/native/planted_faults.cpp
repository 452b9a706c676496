// Small kernels and launches, each wrong in one way that the emulator must report.
//   planted_faults NAME
#include <iostream>
#include <map>

#include "cuda/kernels/octet.cuh"

using namespace mpgcn;
using namespace mpgcn::cuda;

namespace {

struct Params {
  float* global;  // 64 floats
};

__global__ void sound(Params p) {
  if (threadIdx.x < 32) p.global[threadIdx.x] = 1;
}
__global__ void past_global(Params p) { p.global[threadIdx.x + 33] = 1; }
__global__ void past_shared(Params) { shared_memory<float>()[threadIdx.x + 33] = 1; }
__global__ void misaligned_vector(Params p) { store(p.global + 1, Octet{}); }
__global__ void misaligned_copy(Params p) { copy_async(shared_memory<float>(), p.global + 2); }
__global__ void matrix_in_global(Params p) {
  uint32_t fragments[4];
  load_matrices(fragments, p.global);
}
__global__ void divergent_warp(Params) {
  uint32_t fragments[4];
  if (threadIdx.x > 0) load_matrices(fragments, shared_memory<float>());
}
__global__ void divergent_barrier(Params) {
  if (threadIdx.x < 32) {
    __syncthreads();
  } else {
    __syncthreads();
  }
}

}  // namespace

int main(int, char** arguments) try {
  const Memory memory = allocate(64 * sizeof(float));
  const Params params{reinterpret_cast<float*>(memory.get())};
  const auto launch = [&](void (*kernel)(Params), dim3 grid = {}, unsigned threads = 32,
                          unsigned shared = 256) {
    return Launch{"", kernel_address(kernel), grid, threads, shared, &params};
  };
  const std::map<std::string, Launch> cases = {
      {"sound", launch(sound)},
      {"past-global", launch(past_global)},
      {"past-shared", launch(past_shared)},
      {"misaligned-vector", launch(misaligned_vector)},
      {"misaligned-copy", launch(misaligned_copy)},
      {"matrix-in-global", launch(matrix_in_global)},
      {"divergent-warp", launch(divergent_warp)},
      {"divergent-barrier", launch(divergent_barrier, {}, 64)},
      {"too-many-threads", launch(sound, {}, 1056)},
      {"too-tall-grid", launch(sound, {1, 65536})},
      {"empty-grid", launch(sound, {0})},
      {"shared-not-requested", launch(sound, {}, 32, 49 << 10)},
      {"shared-past-limit", launch(sound)},
      {"wrong-device", launch(sound)},
      {"early-without-waiting", {"", kernel_address(sound), {}, 32, 0, &params, true}},
  };
  const std::string name = arguments[1];
  const Stream stream = make_stream();
  if (name == "shared-past-limit") {
    MPGCN_CHECK(cudaFuncSetAttribute(kernel_address(sound),
                                     cudaFuncAttributeMaxDynamicSharedMemorySize, 228 << 10));
  }
  const OnDevice device(name == "wrong-device");
  cases.at(name).run(stream.get());
  MPGCN_CHECK(cudaStreamSynchronize(stream.get()));
} catch (const Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
