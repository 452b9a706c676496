"""A checksum for each block of a store's files, so that reading one clip checks little."""

import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.errors import MpgcnError

BLOCK_BYTES = 1 << 18
SAMPLED_BLOCKS = 32


def damaged(file: Path) -> MpgcnError:
    return MpgcnError(f"{file} is damaged: it fails its checksum; copy or import the dataset again")


def blocks_in(size: int) -> int:
    return -(-size // BLOCK_BYTES)


class SummingWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._room = file, 0
        self.sums: list[int] = []

    def write(self, content: bytes | memoryview) -> None:
        self._file.write(content)
        rest = memoryview(content)
        while rest:
            if not self._room:
                self.sums.append(0)
                self._room = BLOCK_BYTES
            part, rest = rest[: self._room], rest[self._room :]
            self.sums[-1] = zlib.crc32(part, self.sums[-1])
            self._room -= len(part)


class BlockChecker:
    """Checks each block of a mapped file the first time that it is needed."""

    def __init__(self, file: Path, array: NDArray[Any], sums: NDArray[np.uint32]) -> None:
        self._file, self._item_bytes, self._sums = file, array.itemsize, sums
        self._bytes, self._checked = array.view(np.uint8), bytearray(len(sums))

    def check_items(self, start: int, count: int) -> None:
        end = (start + count) * self._item_bytes
        for block in range(start * self._item_bytes // BLOCK_BYTES, blocks_in(end)):
            self._check(block)

    def check_sample(self) -> None:
        """Evenly spread, with the first and the last, since a failed copy spoils long stretches."""
        count = min(SAMPLED_BLOCKS, len(self._sums))
        for block in np.linspace(0, len(self._sums) - 1, count).round():
            self._check(int(block))

    def _check(self, block: int) -> None:
        if self._checked[block]:
            return
        content = self._bytes[block * BLOCK_BYTES : (block + 1) * BLOCK_BYTES]
        if zlib.crc32(content.data) != self._sums[block]:
            raise damaged(self._file)
        self._checked[block] = True
