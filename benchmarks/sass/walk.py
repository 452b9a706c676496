"""Follows a launch through its machine code, and counts what its warps issue and ask for.

Only integers are computed, and global memory is this process's own, as the emulator leaves it. So
loops and addresses are exact. A comparison of floats is taken as false, and the slow paths of
float division and roots are not entered. Threads that part ways meet again as early as they can.
"""

import ctypes
import re
from dataclasses import dataclass

import numpy as np

from benchmarks.sass.integers import PREDICATE, Threads, Values, access_bytes, constant, following
from benchmarks.sass.listing import Instruction, Kernel

WARP, SECTOR_BYTES, BANKS_BYTES = 32, 32, 128
FLOAT_COMPARISONS = {"FSETP", "DSETP", "HSETP2", "FCHK"}
# Arithmetic on floats, and what only orders or waits.
NO_EFFECT = re.compile(
    r"[FDH](ADD|MUL|MNMX)2?|[FD]FMA|VHMNMX|HMMA|FSEL|FSET|F2FP?|FRND|I2FP|"
    r"BAR|BMOV|BSSY|BSYNC|BREAK|WARPSYNC|YIELD|NOP|CALL|(LDG)?DEPBAR|ACQBULK|PREEXIT"
)


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, int, int]
    threads: int
    shared_bytes: int
    parameter: bytes


@dataclass
class Counts:
    instructions: float = 0
    products: float = 0
    # Whole sectors, once for each warp that asks, whichever cache answers.
    weight_bytes: float = 0
    activation_bytes: float = 0
    shared_passes: float = 0
    least_shared_passes: float = 0


def count_launch(kernel: Kernel, launch: Launch, activations: range) -> Counts:
    """Walks the grid's first row: the others are other graphs and branches, and do the same.

    Whatever is read outside the addresses of `activations` counts as weights.
    """
    walk = _Walk(kernel, launch, activations)
    with np.errstate(all="ignore"):
        walk.run()
    rows = launch.grid[1] * launch.grid[2]
    return Counts(**{name: count * rows for name, count in vars(walk.counts).items()})


def _distinct(units: Values, active: Values, together: int) -> Values:
    """For each run of lanes, its units in order, with -1 for repeats and for idle lanes."""
    runs = np.sort(np.where(active, units, -1).reshape(-1, together))
    runs[:, 1:][runs[:, 1:] == runs[:, :-1]] = -1
    return runs


class _Walk:
    def __init__(self, kernel: Kernel, launch: Launch, activations: range) -> None:
        self.kernel, self.activations, self.counts = kernel, activations, Counts()
        block, thread = np.divmod(np.arange(launch.grid[0] * launch.threads), launch.threads)
        sizes = np.array([launch.threads, 1, 1, *launch.grid], np.uint32).tobytes()
        given = sizes.ljust(kernel.first_parameter, b"\0") + launch.parameter
        self.threads = Threads(
            {"c[0x0]": given, "c[0x2]": kernel.literals},
            {"SR_CTAID.X": block, "SR_TID.X": thread, "SR_LANEID": thread % WARP},
        )
        self.places = np.zeros_like(thread)

    def run(self) -> None:
        code, meetings = self.kernel.code, set(self.kernel.labels.values())
        while (place := int(self.places.min())) < len(code):
            here = self.places == place
            warps, everyone = int(here.reshape(-1, WARP).any(1).sum()), here.all()
            while True:
                instruction, place = code[place], place + 1
                self.counts.instructions += warps
                self.counts.products += warps * (instruction.opcode == "HMMA")
                guard = instruction.guard
                active = here & (self.threads.get(guard) == 1) if guard else here
                if instruction.opcode in ("BRA", "EXIT"):
                    self.places[here] = place
                    self.jump(instruction, active)
                    break
                self.threads.active = None if everyone and not guard else active
                self.execute(instruction, active)
                if place in meetings:
                    self.places[here] = place
                    break

    def jump(self, instruction: Instruction, active: Values) -> None:
        if instruction.opcode == "EXIT":
            self.places[active] = len(self.kernel.code)
        elif "DIV" not in instruction.modifiers:  # which is taken only by a divided warp
            for condition in filter(PREDICATE.match, instruction.operands):
                active = active & (self.threads.get(condition) == 1)
            self.places[active] = self.kernel.target(instruction)

    def execute(self, instruction: Instruction, active: Values) -> None:
        opcode, flags, operands = instruction.opcode, instruction.modifiers, instruction.operands
        float_work = (
            (opcode == "HFMA2" and operands[1:3] != ["-RZ", "RZ"])
            or (opcode == "MUFU" and (flags != ["RCP"] or not operands[1].startswith("R")))
            or "F64" in flags
        )
        if NO_EFFECT.fullmatch(opcode) or float_work:
            return
        if opcode in FLOAT_COMPARISONS:
            self.threads.set(operands[0], constant(0))
        elif opcode in ("LDG", "STG", "LDGSTS"):
            self.access_global(instruction, active)
        elif opcode in ("LDS", "STS", "LDSM"):
            self.access_shared(instruction, active)
        else:
            self.threads.run(instruction)

    def access_global(self, instruction: Instruction, active: Values) -> None:
        if not active.any():
            return
        place = instruction.operands[instruction.opcode != "STG"]
        addresses = np.broadcast_to(self.threads.address(place), active.shape)
        asked = SECTOR_BYTES * int((_distinct(addresses // SECTOR_BYTES, active, WARP) >= 0).sum())
        first = int(addresses[active].min())
        if first in self.activations or instruction.opcode == "STG":
            self.counts.activation_bytes += asked
        else:
            self.counts.weight_bytes += asked
        if instruction.opcode != "LDG":
            return
        size = access_bytes(instruction.modifiers)
        offsets, step = np.where(active, addresses - first, 0), min(size, 4)
        span = (ctypes.c_char * (int(offsets.max()) + size)).from_address(first)
        memory = np.frombuffer(memoryview(span), f"u{step}")
        for word in range(size // step):
            value = memory[offsets // step + word].astype(np.int64)
            self.threads.set(following(instruction.operands[0], word), value)

    def access_shared(self, instruction: Instruction, active: Values) -> None:
        opcode, operands = instruction.opcode, instruction.operands
        size = 16 if opcode == "LDSM" else max(4, access_bytes(instruction.modifiers))
        together = BANKS_BYTES // size
        units = _distinct(self.threads.address(operands[opcode != "STS"]) // size, active, together)
        run, lane = np.nonzero(units >= 0)
        banks = np.bincount(run * together + units[run, lane] % together, minlength=units.size)
        passes = banks.reshape(-1, together).max(1)
        self.counts.shared_passes += int(passes.sum())
        self.counts.least_shared_passes += int((passes > 0).sum())
        if opcode == "LDS":  # what shared memory holds is not followed
            for word in range(size // 4):
                self.threads.set(following(operands[0], word), constant(0))
