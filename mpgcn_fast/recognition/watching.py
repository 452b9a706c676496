"""What passes between a Stream and the two ways of watching one."""

from typing import NamedTuple

from mpgcn_fast.recognition.events import Event


class Watch(NamedTuple):
    """A stream's options. None is unknown, or the default."""

    fps: float | None
    frame_size: tuple[int, int] | None
    window: int | None
    hop: int | None
    threshold: float | None


class Told(NamedTuple):
    started: list[Event]
    ended: list[Event]
