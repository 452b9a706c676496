// Counts memory accesses, bank conflicts and matrix instructions. It sees what goes through
// primitives.cuh, which is all but the scalar accesses.
#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <vector>

#include "emulator.h"

namespace emulator {

bool counting;

namespace {

constexpr size_t kBanks = 32, kBankBytes = 4;

struct Counts {
  size_t global_bytes, wide_global_bytes, copied_bytes;
  size_t least_passes, passes;  // over the banks of shared memory
  size_t products;
} counts;

struct Site {
  size_t bytes;
  std::array<std::vector<size_t>, kLanes> offsets;
};
std::map<const void*, Site> sites;

size_t shared_offset(const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(shared_base);
}

// Lanes that are served together need a pass for each different word in the busiest bank.
void count_passes(std::vector<size_t>& offsets, size_t bytes) {
  std::sort(offsets.begin(), offsets.end());
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
  size_t words[kBanks] = {};
  for (size_t offset : offsets) {
    for (size_t at = offset; at < offset + bytes; at += kBankBytes)
      ++words[at / kBankBytes % kBanks];
  }
  counts.least_passes += !offsets.empty();
  counts.passes += *std::max_element(words, words + kBanks);
  offsets.clear();
}

void count_shared(const void* place, const void* address, size_t bytes) {
  Site& site = sites[place];
  site.bytes = bytes;
  site.offsets[threadIdx.x % kLanes].push_back(shared_offset(address));
}

}  // namespace

__attribute__((noinline)) void count_access(const void* address, size_t bytes) {
  if (shared_offset(address) < shared_size)
    return count_shared(__builtin_return_address(0), address, bytes);
  counts.global_bytes += bytes;
  if (bytes == 16) counts.wide_global_bytes += bytes;
}

void count_copy(const void* to) {
  counts.copied_bytes += 16;
  count_shared(nullptr, to, 16);
}

void count_matrices(const void* const (&rows)[kLanes]) {
  std::vector<size_t> offsets;
  for (int lane = 0; lane < kLanes; ++lane) {
    offsets.push_back(shared_offset(rows[lane]));
    if (lane % 8 == 7) count_passes(offsets, 16);
  }
}

void count_product() { ++counts.products; }

void finish_warp_counts() {
  std::vector<size_t> offsets;
  for (const auto& [place, site] : sites) {
    const size_t together = kBanks * kBankBytes / site.bytes;
    size_t most = 0;
    for (const auto& lane : site.offsets) most = std::max(most, lane.size());
    for (size_t turn = 0; turn < most; ++turn) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        if (turn < site.offsets[lane].size()) offsets.push_back(site.offsets[lane][turn]);
        if (lane % together == together - 1) count_passes(offsets, site.bytes);
      }
    }
  }
  sites.clear();
}

void start_counts() {
  counting = *setting("MPGCN_EMULATOR_COUNTS", "");
  counts = {};
}

void write_counts() {
  std::ofstream(setting("MPGCN_EMULATOR_COUNTS", ""), std::ios::app)
      << counts.global_bytes << ' ' << counts.wide_global_bytes << ' ' << counts.copied_bytes << ' '
      << counts.least_passes << ' ' << counts.passes << ' ' << counts.products << '\n';
}

}  // namespace emulator
