"""Where a recording is cut into clips, for the models that learn from clips."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.data.label_clock import USUAL_FPS
from mpgcn_fast.data.store import CUT, DatasetInfo, LabelledClip, LabelledEvent

INSTANT_SECONDS = 2.0  # the length of the clip around an instant


class Stretch(NamedTuple):
    start: float  # in frames, as an event is
    end: float
    label: str
    frames: range


def frames_of_event(event: LabelledEvent, frame_step: float = 1) -> range:
    """A frame is in a span if the middle of the source's frame is. It has at least the nearest."""
    first, last = (math.ceil(round(at - 0.5 / frame_step, 6)) for at in (event.start, event.end))
    nearest = math.ceil(event.start - 0.5)
    return range(first, last) if first < last else range(nearest, nearest + 1)


class Outline:
    """What is kept of a recording until all have been read, and the usual event is known."""

    def __init__(self, recording: LabelledClip) -> None:
        clip = recording.clip
        self.start_time, self.rate = recording.start_time, clip.fps or 1
        self._around = max(1, round(INSTANT_SECONDS * (clip.fps or USUAL_FPS)))
        present = clip.poses.any(axis=(2, 3))
        people = np.arange(1, present.shape[1] + 1, dtype=np.int16)
        # For each frame, the rows that hold everybody. With no tracks, every row has its meaning.
        rows = people if clip.tracks is not None else people[-1:]
        self._widths = (present * rows).max(axis=1, initial=0)
        alike = dict.fromkeys(LabelledEvent(e.start, e.end, e.label) for e in recording.events)
        self.labelled = [self._stretch(event, recording.frame_step) for event in alike]

    def seconds(self) -> list[float]:
        return [(each.end - each.start) / self.rate for each in self.labelled]

    def width(self, frames: range) -> int:
        return int(self._widths[max(frames.start, 0) : max(frames.stop, 0)].max(initial=0))

    def stretches(self, background: str, seconds: float | None) -> list[Stretch]:
        """What has nobody in it is left out, since a timeline never asks about such a window."""
        piece = max(1, round(seconds * self.rate)) if seconds else self._around
        found = [*self.labelled, *self._between(background, piece)]
        found.sort(key=lambda each: (each.frames.stop, each.start, each.end, each.label))
        return [each for each in found if self.width(each.frames)]

    def _stretch(self, event: LabelledEvent, frame_step: float) -> Stretch:
        frames = frames_of_event(event, frame_step)
        if event.start < event.end:
            held = range(max(frames.start, 0), min(frames.stop, len(self._widths)))
            return Stretch(event.start, event.end, event.label, held)
        first, half = frames.start - self._around // 2, self._around / 2
        around = range(first, first + self._around)
        return Stretch(event.start - half, event.end + half, event.label, around)

    def _between(self, label: str, piece: int) -> Iterator[Stretch]:
        length, free = len(self._widths), 0
        taken = sorted((each.frames.start, each.frames.stop) for each in self.labelled)
        for start, stop in (*taken, (length, length)):
            for first in range(free, min(start, length), piece):
                if len(frames := range(first, min(first + piece, start, length))) >= piece / 2:
                    yield Stretch(frames.start, frames.stop, label, frames)
            free = max(free, stop)


def cut_rows(outlines: Sequence[Outline], info: DatasetInfo) -> NDArray[Any]:
    """A clip for each event, and between them clips of background as long as the median one."""
    assert info.background
    lengths = [seconds for outline in outlines for seconds in outline.seconds()]
    usual = round(statistics.median(lengths), 6) if lengths else None
    rows = []
    for row, outline in enumerate(outlines):
        for start, end, label, frames in outline.stretches(info.background, usual):
            times = (round(outline.start_time + at / outline.rate, 6) for at in (start, end))
            extent = (frames.start, len(frames), outline.width(frames))
            rows.append((row, info.classes.index(label), *extent, *times))
    return np.array(rows, CUT)
