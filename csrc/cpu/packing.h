// Turns fused blocks into the form that the kernels read, once, at load.
#pragma once

#include "continuous/network.h"
#include "cpu/kernel_table.h"
#include "cpu/storage.h"

namespace mpgcn::cpu {

PackedLinear pack_linear(const Linear& linear, const KernelTable& kernels, Storage& storage);

PackedBlock pack_block(const FusedBlock& block, int nodes, int threads, const KernelTable& kernels,
                       Storage& storage);

// Its ring goes at the end of a track's memory, which grows by that.
PackedCausal pack_causal(const CausalBlock& block, size_t& memory_floats,
                         const KernelTable& kernels, Storage& storage);

}  // namespace mpgcn::cpu
