"""Labelled stretches and instants of a recording, and the names of classes and splits."""

from dataclasses import dataclass, field, replace
from typing import Protocol

from mpgcn_fast.data.store import BACKGROUND as BACKGROUND
from mpgcn_fast.data.store import SPLITS, Split
from mpgcn_fast.skeleton import plain_name

_SPLIT_NAMES: dict[str, Split] = {split: split for split in SPLITS}
_SPLIT_NAMES |= {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


class Timed(Protocol):
    """An `Event`, a `Span` or a `LabelledEvent`. An instant ends where it starts."""

    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...
    @property
    def label(self) -> str: ...


@dataclass(frozen=True, order=True)
class Span:
    start: float
    end: float  # the first moment after it; for an instant, the start
    label: str
    in_frames: bool = False  # as its source numbers them; otherwise in seconds
    split: Split | None = field(default=None, compare=False)
    source: str | None = field(default=None, compare=False)
    where: str = field(default="", compare=False)
    track: str = ""  # who acted, as the labels spell it

    @property
    def is_instant(self) -> bool:
        return self.start == self.end

    @property
    def only_names_its_video(self) -> bool:
        """As one in which nothing happens."""
        return self.is_instant and self.label == BACKGROUND

    @property
    def extent(self) -> str:
        return f"{self.start:g}" if self.is_instant else f"{self.start:g} to {self.end:g}"

    def timed(self, source_fps: float) -> "Span":
        if not self.in_frames:
            return self
        return replace(
            self, start=self.start / source_fps, end=self.end / source_fps, in_frames=False
        )


def class_name(text: str) -> str:
    return plain_name("class", text)


def split_named(text: str) -> Split | None:
    return _SPLIT_NAMES.get(text.lower())
