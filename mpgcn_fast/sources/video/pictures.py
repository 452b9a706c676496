"""Decoded pictures, which are converted only to the sizes that somebody asks for."""

from threading import get_ident
from typing import Any

import numpy as np

from mpgcn_fast.clips.recording import Image


class View:
    """How a stream's pictures are meant to be shown: their pixels' aspect, turn and mirroring."""

    def __init__(self, frame: Any, pixel_aspect: float) -> None:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        # Stored (x, y) is shown at (a·x + c·y, b·x + d·y).
        a, b, _, c, d = (
            (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[:5].tolist()
        )
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._steps = (-1 if down < 0 else 1, -1 if across < 0 else 1)
        width, height = round(frame.width * pixel_aspect), frame.height
        self.size: tuple[int, int] = (height, width) if self._transposed else (width, height)

    def converted(self, scaler: Any, frame: Any, size: tuple[int, int]) -> Image:
        width, height = size[::-1] if self._transposed else size
        image = scaler.reformat(frame, width, height, "rgb24", interpolation="AREA").to_ndarray()
        upright = image.swapaxes(0, 1) if self._transposed else image
        return np.ascontiguousarray(upright[:: self._steps[0], :: self._steps[1]])


class Scalers(dict[tuple[Any, ...], Any]):
    """One for each size and thread, since setting one up takes longer than using it."""

    def __missing__(self, key: tuple[Any, ...]) -> Any:
        from av.video.reformatter import VideoReformatter

        return self.setdefault(key, VideoReformatter())


class DecodedPicture:
    def __init__(self, frame: Any, view: View, scalers: Scalers, number: int, time: float) -> None:
        self._frame, self._view, self._scalers = frame, view, scalers
        self.number, self.time = number, time

    def rgb(self, size: tuple[int, int]) -> Image:
        scaler = self._scalers[size, get_ident()]
        return self._view.converted(scaler, self._frame, size)


def fitted_into(size: tuple[int, int], longest_side: int | None) -> tuple[int, int]:
    """Scaled so that its longer side is that long."""
    scale = longest_side / max(size) if longest_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
