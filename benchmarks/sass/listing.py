"""Compiles CUDA sources and parses the disassembly."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.builds import ROOT, cuda_program, run, succeed

INSTRUCTION = re.compile(r"\s+/\*[0-9a-f]+\*/\s+(?:@(\S+) )?([\w.]+) ?(.*?) ?;")
FIRST_PARAMETER = {"sm_87": 0x160, "sm_90": 0x210}  # in constant bank 0


@dataclass(frozen=True)
class Instruction:
    guard: str | None
    opcode: str
    modifiers: list[str]
    operands: list[str]


@dataclass(frozen=True)
class Kernel:
    code: list[Instruction]
    labels: dict[str, int]
    registers: int
    spilled_bytes: int
    first_parameter: int
    literals: bytes  # constant bank 2

    def target(self, branch: Instruction) -> int:
        return self.labels[branch.operands[-1].strip("`()")]

    def product_loops(self) -> list[range]:
        """The innermost loops that hold a matrix instruction."""
        loops = [
            range(self.target(each), place + 1)
            for place, each in enumerate(self.code)
            if each.opcode == "BRA" and self.products(range(self.target(each), place))
        ]
        return [
            loop
            for loop in loops
            if not any(other != loop and other[0] in loop and other[-1] in loop for other in loops)
        ]

    def products(self, places: range) -> int:
        return sum(self.code[place].opcode == "HMMA" for place in places)


def short_name(signature: str) -> str:
    """`block<9, 1>`, of `void mpgcn::cuda::block_kernel<9, 1>(mpgcn::cuda::BlockParams)`."""
    found = re.search(r"(\w+)_kernel(<.*>)?\(", signature)
    return found[1] + (found[2] or "") if found else signature


def compile_kernels(source: Path, architecture: str) -> dict[str, Kernel]:
    options = ["-std=c++17", "-O3", f"-arch={architecture}", "-Xptxas=-v", "-Werror=all-warnings"]
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder) / "cubin"
        built = run(cuda_program("nvcc"), *options, f"-I{ROOT}/csrc", "-cubin", source, "-o", cubin)
        if built.returncode:
            raise RuntimeError(built.stderr)
        listing = succeed(cuda_program("nvdisasm"), cubin)
    kernels = {}
    sections = {part.partition(",")[0]: part for part in listing.split(".section\t")}
    for name, section in sections.items():
        if not name.startswith(".text."):
            continue
        symbol = name.removeprefix(".text.")
        literals = re.findall(r"0x(\w\w)\b", sections.get(f".nv.constant2.{symbol}", ""))
        code: list[Instruction] = []
        labels = {}
        for line in section.splitlines():
            if found := INSTRUCTION.match(line):
                opcode, *modifiers = found[2].split(".")
                operands = found[3].replace(".reuse", "").split(",")
                if opcode == "CALL" and ".L_" in operands[0]:  # a loop's exit, and no subroutine
                    opcode = "BRA"
                code.append(Instruction(found[1], opcode, modifiers, [*map(str.strip, operands)]))
            elif line.endswith(":"):
                labels[line[:-1]] = len(code)
        report = built.stderr.partition(f"entry function '{symbol}'")[2]
        kernels[short_name(succeed("c++filt", symbol))] = Kernel(
            code,
            labels,
            registers=int(re.findall(r"Used (\d+) registers", report)[0]),
            spilled_bytes=int(re.findall(r"(\d+) bytes stack frame", report)[0]),
            first_parameter=FIRST_PARAMETER[architecture],
            literals=bytes.fromhex("".join(literals)),
        )
    return kernels
