"""A video with the skeletons, or a court's players, the objects and the labels drawn on it."""

import colorsys
import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mpgcn_fast.clips.clip import Floats, ids_of, visible
from mpgcn_fast.clips.recording import Frame, Recording
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.files import staged
from mpgcn_fast.model.continuous import ContinuousSpec, Court
from mpgcn_fast.model.task import Task
from mpgcn_fast.optional import optional_import
from mpgcn_fast.viz.fonts import font_file

LONGEST_SIDE = 1280
MOST_HELD_FRAMES = 150
SUFFIXES = (".mp4", ".m4v", ".mkv", ".mov", ".avi")
Colour = tuple[int, int, int]
_GREY, _GOLD, _WHITE, _DARK = (150, 150, 150), (255, 215, 0), (255, 255, 255), (30, 30, 30)
_GRASS, _CHALK = (28, 66, 44), (170, 200, 180)
_SIDES = ((90, 170, 255), (255, 110, 90))  # for the first two values of a fact
COURT_MARGIN = 0.08  # of its longer side


class Caption(NamedTuple):
    label: str
    score: float
    tracks: tuple[int, ...]


class Captioner(Protocol):
    delay: float  # seconds for which a frame must wait

    def between(self, time: float, next_time: float) -> list[Caption]: ...


class _Held(NamedTuple):
    time: float
    frame: Frame
    image: Image.Image | None


class _View(NamedTuple):
    """The part of the plane that the video shows."""

    corner: Floats
    extent: Floats
    size: tuple[int, int]  # in pixels

    @staticmethod
    def of(frame_size: tuple[int, int] | None, court: Court | None) -> "_View":
        if court:
            reach = np.array(court.reach[:2]) + 2 * COURT_MARGIN * max(court.reach[:2])
            corner, extent = court.centre[:2] - reach, 2 * reach
        else:
            corner, extent = np.zeros(2), np.array(frame_size)
        zoom = min(math.inf if court else 1, LONGEST_SIDE / extent.max())
        width, height = (max(2, round(side * zoom / 2) * 2) for side in extent.tolist())
        return _View(corner, extent, (width, height))

    def pixels(self, points: Floats) -> Floats:
        return (points[..., :2] - self.corner) * (self.size / self.extent)


class Overlay:
    """A frame waits for the window that is centred on it, or its events, so no label is late."""

    def __init__(
        self, recording: Recording, spec: Task, captions: Captioner | None, av: Any, container: Any
    ) -> None:
        assert recording.fps
        self._recording, self._layout, self._fps = recording, recording.layout, recording.fps
        self._av, self._container = av, container
        self._court = _court_to_draw(recording, spec)
        self._view = _View.of(recording.frame_size, self._court)
        self._size = width, height = self._view.size
        self._captions = captions
        self._side = spec.facts[0] if isinstance(spec, ContinuousSpec) and spec.facts else None
        self._most_held = (
            math.ceil(self._captions.delay * self._fps) if self._captions else MOST_HELD_FRAMES
        )
        self._text_size = max(14, max(self._size) // 36)
        rate = Fraction(self._fps).limit_denominator(1001)
        self._stream = container.add_stream("libx264", rate, {"preset": "superfast"})
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        self._held = deque[_Held]()
        self._text, self._slots = "", dict[int, int]()
        self._start: float | None = None
        self._last_number = -1

    def add(self, time: float, frame: Frame) -> None:
        image = Image.fromarray(frame.picture.rgb(self._size)) if frame.picture else None
        self._held.append(_Held(time, frame._replace(picture=None), image))
        if len(self._held) > self._most_held:
            self._write(self._held.popleft())

    def caption(self, until: float, text: str, slots: dict[int, int]) -> None:
        """The label and each track's slot, for the frames that wait, up to that time."""
        self._text, self._slots = text, slots
        while self._held and self._held[0].time <= until:
            self._write(self._held.popleft())

    def finish(self) -> None:
        self.caption(float("inf"), self._text, self._slots)
        self._container.mux(self._stream.encode())

    def _write(self, held: _Held) -> None:
        self._start = held.time if self._start is None else self._start
        number = round((held.time - self._start) * self._fps)
        if number <= self._last_number:  # a live source ran ahead of its stated rate
            return
        image = held.image or self._backdrop()
        self._draw(image, held.frame)
        if self._captions:
            events = self._captions.between(held.time, held.time + 1 / self._fps)
            self._draw_events(image, held.frame, events)
        picture = self._av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
        picture.pts = self._last_number = number
        self._container.mux(self._stream.encode(picture))

    def _backdrop(self) -> Image.Image:
        image = Image.new("RGB", self._size, _GRASS if self._court else _DARK)
        if self._court:
            centre, reach = np.array(self._court.centre), np.array(self._court.reach)
            corners = self._view.pixels(np.array([centre - reach, centre + reach]))
            ImageDraw.Draw(image).rectangle(corners.ravel().tolist(), outline=_CHALK, width=2)
        return image

    def _people(self, frame: Frame) -> Iterator[tuple[int, Floats, Any]]:
        """Each one's id, joints in pixels, and which of those are seen."""
        ids, joints = ids_of(frame.tracks, frame.poses).tolist(), self._view.pixels(frame.poses)
        return zip(ids, joints, visible(frame.poses, 2), strict=True)

    def _colour(self, who: int) -> Colour:
        if not self._captions:
            return _colour_of(self._slots[who]) if who in self._slots else _GREY
        if not self._side:
            return _colour_of(who) if who >= 0 else _GREY
        values, value = self._side.values, self._recording.facts.get(who, {}).get(self._side.name)
        if value not in values:
            return _GREY
        index = values.index(value)
        return _SIDES[index] if len(values) <= len(_SIDES) else _colour_of(index)

    def _draw(self, image: Image.Image, frame: Frame) -> None:
        pen, radius = ImageDraw.Draw(image), 7 if self._court else 4
        bones = np.array(self._layout.outline, int).reshape(-1, 2)
        for who, joints, seen in self._people(frame):
            slot, colour = self._slots.get(who), self._colour(who)
            for line in joints[bones[seen[bones].all(axis=1)]].reshape(-1, 4).tolist():
                pen.line(line, colour, 1 if colour == _GREY else 2)
            if not len(bones) and seen.any():
                pen.ellipse([*joints[0] - radius, *joints[0] + radius], colour)
            if slot is not None and seen.any():
                tag = _tag(str(slot + 1), round(0.6 * self._text_size), colour)
                left, top = joints[seen].min(axis=0)
                image.paste(tag, (round(left), round(top) - tag.height - 2))
        for point in self._view.pixels(frame.objects)[visible(frame.objects, 2)]:
            if self._court:
                pen.ellipse([*point - 5, *point + 5], _GOLD, _DARK)
            else:
                pen.ellipse([*point - 9, *point + 9], outline=_GOLD, width=2)
        if self._text:
            image.paste(_tag(self._text, self._text_size, _WHITE), (12, 12))

    def _draw_events(self, image: Image.Image, frame: Frame, events: list[Caption]) -> None:
        for row, event in enumerate(events):
            tag = _tag(f"{event.label} {event.score:.0%}", self._text_size, _WHITE)
            image.paste(tag, (12, 12 + row * round(1.4 * self._text_size)))
        for who, joints, seen in self._people(frame):
            if seen.any() and (labels := [e.label for e in events if who in e.tracks]):
                low, high = joints[seen].min(axis=0) - 12, joints[seen].max(axis=0) + 12
                ImageDraw.Draw(image).rounded_rectangle([*low, *high], 12, outline=_WHITE, width=2)
                tag = _tag(labels[-1], round(0.5 * self._text_size), self._colour(who))
                image.paste(tag, (round(low[0]), round(low[1]) - tag.height - 2))


def _court_to_draw(recording: Recording, spec: Task) -> Court | None:
    return spec.court if isinstance(spec, ContinuousSpec) and not recording.frame_size else None


def _colour_of(slot: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(slot * 0.382 % 1, 0.8, 255)  # neighbours lie far apart
    return round(red), round(green), round(blue)


@lru_cache(256)
def _tag(text: str, size: int, colour: Colour) -> Image.Image:
    font = ImageFont.truetype(font_file(text), size)
    left, top, right, bottom = map(round, font.getbbox(text))
    tag = Image.new("RGB", (right - left + 6, bottom - top + 6))
    ImageDraw.Draw(tag).text((3 - left, 3 - top), text, colour, font)
    return tag


@contextmanager
def overlay(
    recording: Recording, path: Path, spec: Task, captions: Captioner | None
) -> Iterator[Overlay]:
    extent = recording.frame_size or _court_to_draw(recording, spec)
    for fact, option in ((extent, "--frame-size"), (recording.fps, "--fps")):
        if fact is None:
            raise MpgcnError(f"{recording.name} does not state what --render needs; give {option}")
    if path.suffix.lower() not in SUFFIXES:
        raise MpgcnError(f"{path}: the name must end in {', '.join(SUFFIXES)}")
    av = optional_import("av", "movenet")
    try:
        with staged(path) as draft, av.open(f"file:{draft}", "w") as container:
            video = Overlay(recording, spec, captions, av, container)
            yield video
            video.finish()
    except av.FFmpegError as error:
        raise MpgcnError(f"{path} could not be written ({error.strerror})") from None
