"""The integer instructions, on many threads at once. They decide every loop and address."""

import operator
import re
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.sass.listing import Instruction

Values = NDArray[Any]  # a value for each thread, or one for all. Words are unsigned, in an int64
WORD = 0xFFFFFFFF
PREDICATE = re.compile(r"!?U?P[T\d]$")
COMPARISONS = {
    name.upper(): getattr(operator, name) for name in ["lt", "le", "gt", "ge", "eq", "ne"]
}
LOGIC = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


def signed(word: Values) -> Values:
    return (word ^ 0x80000000) - 0x80000000


def as_float(word: Values) -> Values:
    return word.astype(np.uint32).view(np.float32)


def float_bits(value: Values) -> Values:
    return value.astype(np.float32).view(np.uint32).astype(np.int64)


def constant(value: int) -> Values:
    return np.array([value], np.int64)


def following(register: str, count: int) -> str:
    kind = register.rstrip("0123456789")
    return register if kind == register else f"{kind}{int(register[len(kind) :]) + count}"


def look_up(table: int, a: Values, b: Values, c: Values) -> Values:
    result = constant(0)
    for row in range(8):
        if table >> row & 1:
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (
                c if row & 1 else ~c
            )
    return result


class Threads:
    """Registers and constants. A uniform register is held as any other, once for each thread."""

    def __init__(self, banks: dict[str, bytes], special: dict[str, Values]) -> None:
        self.banks = {name: np.array([*bank, 0], np.int64) for name, bank in banks.items()}
        self.registers: dict[str, Values] = defaultdict(lambda: constant(0), special)
        self.registers.update(PT=constant(1), UPT=constant(1))
        self.active: Values | None = None  # None is all

    def set(self, register: str, value: Values, words: int = 1) -> None:
        if register[-1] in "ZT":
            return
        for word in range(words):
            name, part = following(register, word), value >> 32 * word & WORD
            old = self.registers[name]
            self.registers[name] = part if self.active is None else np.where(self.active, part, old)

    def get(self, operand: str) -> Values:
        if operand[0] == "!":
            return 1 - self.get(operand[1:])
        if operand[0] == "~":
            return self.get(operand[1:]) ^ WORD
        if operand[0] == "-":  # not wrapped, so that a subtraction carries as it should
            return (self.get(operand[1:]) ^ WORD) + 1
        if operand[0] == "0":
            return constant(int(operand, 16))
        if operand[0] == "c":
            return self.load_constant(operand, 4)
        return self.registers[operand]

    def get_wide(self, operand: str) -> Values:
        if operand[0] == "c":
            return self.load_constant(operand, 8)
        return self.get(operand) | self.get(following(operand, 1)) << 32

    def address(self, operand: str) -> Values:
        total = constant(0)
        for term in operand[operand.rindex("[") + 1 : -1].split("+"):
            name, _, suffix = term.partition(".")
            if suffix == "64":
                total = total + self.get_wide(name)
            else:
                scale = int(suffix[1:]) if suffix.startswith("X") else 1
                total = total + signed(self.get(name) & WORD) * scale
        return total

    def load_constant(self, operand: str, size: int) -> Values:
        bank, at = self.banks[operand[: operand.index("]") + 1]], self.address(operand)
        parts = [bank.take(at + byte, mode="clip") << 8 * byte for byte in range(size)]
        return np.bitwise_or.reduce(parts)

    def run(self, instruction: Instruction) -> None:
        opcode, flags = instruction.opcode.removeprefix("U"), instruction.modifiers
        target, *rest = instruction.operands
        if opcode in ("ISETP", "PLOP3"):
            return self.set(target, self.decide(opcode, flags, rest[1:]))
        if opcode == "R2P":
            for bit in range(7):
                if int(rest[1], 16) >> bit & 1:
                    name, _, byte = rest[0].partition(".B")
                    self.set(f"P{bit}", self.get(name) >> 8 * int(byte or 0) + bit & 1)
            return None
        if opcode == "P2R":
            bits = sum((self.get(f"P{bit}") << bit for bit in range(7)), constant(0))
            mask = self.get(rest[2])
            return self.set(target, bits & mask | self.get(rest[1]) & ~mask)
        if opcode == "LDC":
            size = access_bytes(flags)
            return self.set(target, self.load_constant(rest[0], size), -(-size // 4))
        carries = []
        if PREDICATE.match(target):  # LOP3 and SHFL name theirs first
            carries.append(target)
            target = rest.pop(0)
        while PREDICATE.match(rest[0]):
            carries.append(rest.pop(0))
        if opcode == "IMAD" and ("WIDE" in flags or "HI" in flags):
            a, b = (self.number(each, flags) for each in rest[:2])
            wide = a * b + self.get_wide(rest[2])
            return self.set(target, wide, 2) if "WIDE" in flags else self.set(target, wide >> 32)
        result = self.compute(opcode, flags, rest)
        for place, carry in enumerate(carries):
            overflow = result & WORD if opcode == "LOP3" else result >> 32
            self.set(carry, (overflow > place).astype(np.int64))
        return self.set(target, result, 2 if opcode == "CS2R" and "32" not in flags else 1)

    def number(self, operand: str, flags: list[str]) -> Values:
        word = self.get(operand) & WORD
        return word if "U32" in flags else signed(word)

    def decide(self, opcode: str, flags: list[str], operands: list[str]) -> Values:
        if opcode == "PLOP3":
            return look_up(int(operands[3], 16), *map(self.get, operands[:3])) & 1
        a, b = (self.number(each, flags) for each in operands[:2])
        holds = COMPARISONS[flags[0]](a, b)
        if "EX" in flags:  # the upper words of a wide comparison
            holds = np.where(a == b, self.get(operands[3]), holds)
        combine = next(LOGIC[flag] for flag in flags if flag in LOGIC)
        return combine(holds.astype(np.int64), self.get(operands[2]))

    def compute(self, opcode: str, flags: list[str], operands: list[str]) -> Values:
        if opcode == "HFMA2":  # of zeros and two literal halves, which is how a constant is set
            halves = np.array([float(operands[3]), float(operands[2])], np.float16)
            return halves.view(np.uint32).astype(np.int64)
        values = [self.get(each) for each in operands]
        a, b, c = (*values, constant(0), constant(0))[:3]
        match opcode:
            case "MOV" | "S2R" | "S2UR" | "R2UR" | "CS2R":
                return a
            case "SHFL":  # only ever of a value that the whole warp has
                return a
            case "IADD3" | "VIADD":
                return sum(values, constant(0))
            case "IMAD":
                return sum(values[2:], a * b)
            case "LEA" if "HI" not in flags:
                return (a << c & WORD) + b
            case "LEA":
                wide = signed(a) if "SX32" in flags else a | values.pop(2) << 32
                return sum(values[3:], (wide << values[2] >> 32 & WORD) + b)
            case "SHF":
                wide, by = a | c << 32, np.minimum(b, 63 if flags[1].endswith("64") else 32)
                if "W" in flags:
                    by = b & 31
                if "R" in flags and not any(flag[0] == "S" for flag in flags):
                    moved = (wide.astype(np.uint64) >> by.astype(np.uint64)).astype(np.int64)
                else:
                    moved = (wide << by if "L" in flags else wide >> by).astype(np.int64)
                return moved >> 32 if "HI" in flags else moved
            case "LOP3":
                return look_up(int(operands[3], 16), a, b, c)
            case "SEL":
                return np.where(c, a, b)
            case "IMNMX" | "VIMNMX" | "VIADDMNMX":
                if opcode == "VIADDMNMX":
                    a, b = a + b, c
                a, b = (x & WORD if "U32" in flags else signed(x & WORD) for x in (a, b))
                return np.where(values[-1], np.minimum(a, b), np.maximum(a, b))
            case "IABS":
                return abs(signed(a))
            case "SGXT":
                low = a & (1 << b) - 1
                return low if "U32" in flags else (low ^ 1 << b - 1) - (1 << b - 1)
            case "PRMT":
                picks = [(a | c << 32) >> 8 * (b >> 4 * byte & 7) & 0xFF for byte in range(4)]
                return sum((pick << 8 * byte for byte, pick in enumerate(picks)), constant(0))
            # Integer division goes through a float's reciprocal.
            case "I2F":
                return float_bits(self.number(operands[0], flags))
            case "MUFU":
                return float_bits(1 / as_float(a))
            case "F2I":
                return as_float(a).astype(np.int64)
        raise NotImplementedError(f"benchmarks/sass does not know the instruction {opcode}")


def access_bytes(flags: list[str]) -> int:
    bits = [int(flag.lstrip("US")) for flag in flags if re.fullmatch(r"[US]?(8|16|64|128)", flag)]
    return bits[0] // 8 if bits else 4
