"""What can be counted of the CUDA engine with no GPU, from its launches and its machine code."""

import argparse
import os
import tempfile
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.floors import launch_floors
from benchmarks.harness import named_spec
from benchmarks.sass.listing import Kernel, compile_kernels, short_name
from benchmarks.sass.walk import WARP, Counts, Launch, count_launch
from mpgcn_fast.cli.tables import table
from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.engines.native_engine import proven_plan
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.nn.storage import untrained
from tests.builds import ROOT, emulated_module, succeed

REGISTERS, REGISTER_STEP, RESERVED_SHARED_BYTES = 65536, 8, 1024
SCHEDULERS, MACS_A_PRODUCT = 4, 16 * 8 * 16
CACHE_BYTES_A_CYCLE = 32  # from L2 to one multiprocessor: a sector


@dataclass(frozen=True)
class Gpu:
    architecture: str
    multiprocessors: int
    hertz: float
    memory_bytes_a_second: float
    # Of one multiprocessor:
    shared_bytes: int
    threads: int
    macs_a_cycle: int


# The H100 SXM, and the Orin Nano 8 GB in its fastest mode.
GPUS = {
    "h100": Gpu("sm_90", 132, 1.83e9, 3.35e12, 228 << 10, 2048, 2048),
    "orin": Gpu("sm_87", 8, 1.02e9, 102e9, 164 << 10, 1536, 1024),
}


@dataclass(frozen=True)
class CountedLaunch:
    name: str
    kernel: Kernel
    launch: Launch
    a_clip: Counts


@cache
def inference_kernels(architecture: str) -> dict[str, Kernel]:
    sources = (ROOT / "csrc" / "cuda" / "kernels").glob("*.cu")
    return {
        name: kernel
        for source in sources
        if source.stem != "pass_driver"
        for name, kernel in compile_kernels(source, architecture).items()
    }


def count_launches(spec: ModelSpec, gpu: str, batch: int) -> list[CountedLaunch]:
    """Those of one chunk of the batch, with untimed tiles. Only the engine's probe is emulated."""
    module, kernels = emulated_module(), inference_kernels(GPUS[gpu].architecture)
    symbols = [
        line.split(maxsplit=2)
        for line in succeed("nm", "-C", "--defined-only", module.__file__).splitlines()
    ]
    names = {int(place, 16): short_name(signature) for place, _, signature in symbols}
    settings = {"MPGCN_EMULATOR_GPU": gpu, "MPGCN_CUDA_TUNE": "0"}
    with mock.patch.dict(os.environ, settings), tempfile.TemporaryDirectory() as folder:
        engine = module.CudaEngine(proven_plan(untrained(spec)), 0)
        clips = min(batch, engine.max_clips)
        poses, objects = random_clips(spec.layout, spec.clip, clips)
        # One array, so that one range of addresses tells activations from weights.
        sizes = [poses.nbytes, objects.nbytes, 4 * clips * len(spec.classes)]
        starts = np.cumsum([0, *sizes]) // 256 * 256 + 256 * np.arange(4)
        memory = np.zeros(starts[-1] + engine.workspace_bytes(clips) + 256, np.uint8)
        memory = memory[-memory.ctypes.data % 256 :]
        for start, array in zip(starts, (poses, objects), strict=False):
            memory[start : start + array.nbytes] = np.frombuffer(array.tobytes(), np.uint8)
        *buffers, workspace = (memory.ctypes.data + int(start) for start in starts)
        os.environ["MPGCN_EMULATOR_LAUNCHES"] = file = str(Path(folder) / "launches")
        engine.enqueue(clips, *buffers, 0, workspace)
        lines = Path(file).read_text().splitlines()
    counted = []
    for line in lines:
        place, x, y, z, threads, shared_bytes, *parameter = map(int, line.split())
        name, launch = names[place], Launch((x, y, z), threads, shared_bytes, bytes(parameter))
        counts = count_launch(kernels[name], launch, range(buffers[0], buffers[0] + memory.size))
        a_clip = Counts(*(count / clips for count in astuple(counts)))
        counted.append(CountedLaunch(name, kernels[name], launch, a_clip))
    return counted


def total(launches: list[CountedLaunch]) -> Counts:
    return Counts(*np.sum([astuple(each.a_clip) for each in launches], axis=0))


def longest_product_loop(kernel: Kernel) -> float:
    """In instructions for 16 matrix instructions; 0 for a kernel that has none."""
    lengths = [16 * len(loop) / kernel.products(loop) for loop in kernel.product_loops()]
    return max(lengths, default=0)


def resident_warps(gpu: Gpu, counted: CountedLaunch) -> int:
    threads = counted.launch.threads
    registers = -(-counted.kernel.registers // REGISTER_STEP) * REGISTER_STEP
    warps_by_registers = REGISTERS // SCHEDULERS // (registers * WARP) * SCHEDULERS
    blocks = min(
        gpu.threads // threads,
        warps_by_registers * WARP // threads,
        gpu.shared_bytes // (counted.launch.shared_bytes + RESERVED_SHARED_BYTES),
    )
    return blocks * threads // WARP


def binding_limit(gpu: Gpu, counts: Counts, floor_bytes: int) -> str:
    """The unit that would be busy for longest, if each ran at its peak."""
    cycles = {
        "issue": counts.instructions / SCHEDULERS,
        "tensor cores": counts.products * MACS_A_PRODUCT / gpu.macs_a_cycle,
        "shared memory": counts.shared_passes,
        "L2": (counts.weight_bytes + counts.activation_bytes) / CACHE_BYTES_A_CYCLE,
        "memory": floor_bytes / gpu.memory_bytes_a_second * gpu.hertz * gpu.multiprocessors,
    }
    return max(cycles, key=cycles.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="nba", help=named_spec.__doc__)
    parser.add_argument("--gpu", choices=GPUS, default="h100")
    parser.add_argument("--batch", type=int, default=64)
    arguments = parser.parse_args()
    spec, gpu = named_spec(arguments.model), GPUS[arguments.gpu]
    launches, floors = count_launches(spec, arguments.gpu, arguments.batch), launch_floors(spec)

    rows = []
    for each, (_, floor_bytes) in zip(launches, floors, strict=True):
        counts, loop = each.a_clip, longest_product_loop(each.kernel)
        rows.append(
            {
                "kernel": each.name,
                "blocks": np.prod(each.launch.grid),
                "threads": each.launch.threads,
                "registers": each.kernel.registers,
                "shared KB": f"{each.launch.shared_bytes / 1024:.0f}",
                "resident warps": resident_warps(gpu, each),
                "M instructions": f"{counts.instructions / 1e6:.2f}",
                "M mma": f"{counts.products / 1e6:.2f}",
                "for 16 mma": f"{loop:.0f}" if loop else "–",
                "weights MB": f"{counts.weight_bytes / 1e6:.1f}",
                "activations MB": f"{counts.activation_bytes / 1e6:.1f}",
                "floor MB": f"{floor_bytes / 1e6:.1f}",
                "bound by": binding_limit(gpu, counts, floor_bytes),
            }
        )
    print(
        f"Counts for each {arguments.model} clip of a batch of {arguments.batch} on an "
        f"{arguments.gpu} ({gpu.architecture}), with untimed tiles. Nothing here is a timing."
    )
    print(table([list(rows[0]), *(list(row.values()) for row in rows)]))
    counts, (macs, floor_bytes) = total(launches), np.sum(floors, axis=0).tolist()
    spilled = sum(each.kernel.spilled_bytes for each in launches)
    print(f"{len(launches)} launches, {spilled} bytes spilled")
    print(f"{counts.instructions / 1e6:.1f} M warp instructions, {counts.products / 1e6:.1f} M mma")
    print(f"{counts.products * MACS_A_PRODUCT / 1e9:.1f} GMAC issued, {macs / 1e9:.1f} needed")
    print(f"{counts.weight_bytes / 1e6:.0f} MB of weights and tables read")
    print(
        f"{counts.activation_bytes / 1e6:.0f} MB of activations read and written, "
        f"{floor_bytes / 1e6:.0f} needed"
    )
    conflicts = counts.shared_passes / counts.least_shared_passes
    print(f"{conflicts:.2f}× the least passes over the banks of shared memory")


if __name__ == "__main__":
    main()
