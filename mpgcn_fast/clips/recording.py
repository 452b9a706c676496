"""Detections one frame at a time, which is what every source gives."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import MAX_CLIP_FRAMES, Clip, Floats, Ids, padded_clip, visible
from mpgcn_fast.clips.mapping import LayoutMap
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.iterators import peeked
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import Layout

BOX_MARGIN = 0.1  # a body reaches beyond its joints
LATEST_START, LEAST_FRAMES = 300, 8
Image = NDArray[np.uint8]  # [height, width, 3], RGB


class Picture(Protocol):
    def rgb(self, size: tuple[int, int]) -> Image:
        """Upright, and scaled to (width, height)."""


class Frame(NamedTuple):
    """A reader sets `number` or `time` if its source gives one. After the gate, `time` is set."""

    poses: Floats  # [people, joints, channels]
    objects: Floats  # [objects, channels]
    tracks: Ids | None = None  # -1 for no id. None: rows are meant to be people
    scores: Floats | None = None
    boxes: Floats | None = None  # [people, 4]: left, top, right, bottom
    number: int | None = None  # counted from 0
    time: float | None = None  # in seconds, or with no frame rate in frames
    shift: tuple[float, float] = (0.0, 0.0)  # of the scene since the last frame, by the camera
    cut: bool = False
    picture: Picture | None = None
    stated_tracks: Ids | None = None  # the source's ids, where the gate has replaced them

    def bounds(self) -> Floats:
        """The detector's boxes, or else boxes around the joints."""
        if self.boxes is not None:
            return self.boxes
        points, seen = self.poses[..., :2], visible(self.poses, 2)[..., None]
        low = points.min(axis=1, where=seen, initial=np.inf)
        high = points.max(axis=1, where=seen, initial=-np.inf)
        low, high = (np.where(seen.any(axis=1), corner, 0) for corner in (low, high))
        margin = BOX_MARGIN * (high - low).max(axis=1, keepdims=True)
        return np.hstack([low - margin, high + margin]).astype(np.float32)

    def only(self, kept: NDArray[np.bool_]) -> "Frame":
        if self.tracks is None:
            return self._replace(poses=self.poses * kept[:, None, None])
        names = ("poses", "tracks", "scores", "boxes", "stated_tracks")
        rows = {name: getattr(self, name) for name in names}
        return self._replace(**{name: a[kept] for name, a in rows.items() if a is not None})

    def emptied(self) -> "Frame":
        """A frame like this one, with nobody and nothing in it."""
        tracks = None if self.tracks is None else self.tracks[:0]
        scores = None if self.scores is None else self.scores[:0]
        return Frame(self.poses[:0], np.zeros_like(self.objects), tracks, scores)


@dataclass(frozen=True)
class Recording:
    """What a source said, until `gate.settle` has made sense of it. Its frames can be read once."""

    name: str
    layout: Layout
    frames: Iterator[Frame]
    frame_size: tuple[int, int] | None = None
    fps: float | None = None
    length: int | None = None  # frames, where known; for progress bars
    live: bool = False
    in_picture: bool = False  # its coordinates are a picture's: pixels, or shares of its sides
    omits_empty_frames: bool = False  # so it may last longer than its frames show
    source_fps: float = 1  # the source's own frames in a unit of `time`; the gate sets it
    notes: Notes = field(default_factory=Notes)  # complete once the frames have been read
    # By track id. Once it has passed the gate, a track's entry is there before its first frame.
    facts: dict[int, dict[str, str]] = field(default_factory=dict)
    track_names: Mapping[str, int] = field(default_factory=dict)  # the ids that a file spells out

    @staticmethod
    def of_clip(name: str, layout: Layout, clip: Clip) -> "Recording":
        """`clip` has been checked."""
        facts = {who: dict(own) for who, own in (clip.facts or {}).items()}
        frames, length = frames_of(clip), len(clip.poses)
        return Recording(name, layout, frames, clip.frame_size, clip.fps, length, facts=facts)

    def seen_as(self, layout: Layout, user: str = "the model") -> "Recording":
        mapping = LayoutMap(self.layout, layout, self.name, user)
        if mapping.changes_nothing:
            return replace(self, layout=layout)
        unread = [item.name for item in self.layout.objects if item.name not in layout.points]
        self.notes.name(f"objects that {user} does not have", *unread)
        frames = (
            f._replace(poses=mapping.poses(f.poses), objects=mapping.objects(f.objects))
            for f in self.frames
        )
        return replace(self, layout=layout, frames=frames)

    def track_name(self, track: int) -> int | str:
        """As the source spells it. A number stays a number."""
        name = next((name for name, own in self.track_names.items() if own == track), None)
        return track if name is None or name.lstrip("0") == str(track).lstrip("0") else name

    def timed_frames(self) -> Iterator[tuple[float, Frame]]:
        for number, frame in enumerate(self.frames):
            yield number / (self.fps or 1) if frame.time is None else frame.time, frame

    def whole(self) -> Clip:
        """All its frames. A clip that leaves out its first, empty frames gets them back."""
        first, frames = peeked(self.timed_frames())
        clip = self.clip(frame for _, frame in frames)
        late = round(first[0][0] * (self.fps or 1))
        # A later start is more likely a clip that keeps the numbers of the video it was cut from.
        latest = LATEST_START if len(clip.poses) < LEAST_FRAMES else len(clip.poses) - 1
        if self.omits_empty_frames and 1 < late <= min(latest, LATEST_START):
            return padded_clip(clip, late, 0)
        return clip

    def clip(self, frames: Iterable[Frame]) -> Clip:
        """Some of its frames, padded to the same number of people."""
        kept = [frame._replace(picture=None) for frame in islice(frames, MAX_CLIP_FRAMES + 1)]
        if not kept:
            raise MpgcnError(f"{self.name} has no frames")
        if len(kept) > MAX_CLIP_FRAMES:
            raise MpgcnError(
                f"{self.name} has over {MAX_CLIP_FRAMES:,} frames, which is too many for one clip; "
                "divide it into several files"
            )
        people = max(len(frame.poses) for frame in kept)

        def padded(rows: list[Any], blank: int) -> Any:
            if rows[0] is None:
                return None
            whole = np.full((len(rows), people, *rows[0].shape[1:]), blank, rows[0].dtype)
            for target, row in zip(whole, rows, strict=True):
                target[: len(row)] = row
            return whole

        tracks = [frame.tracks for frame in kept]
        if any(ids is not None for ids in tracks):  # until the gate took over, rows were people
            rows = np.arange(people, dtype=np.int32)
            tracks = [rows[: len(f.poses)] if f.tracks is None else f.tracks for f in kept]
        return Clip(
            padded([frame.poses for frame in kept], 0),
            np.array([frame.objects for frame in kept]),
            self.frame_size,
            self.fps,
            self.layout.skeleton.name,
            padded(tracks, -1),
            padded([frame.scores for frame in kept], 0),
            self.facts or None,
        )


def frames_of(clip: Clip) -> Iterator[Frame]:
    assert clip.objects is not None
    for index, poses in enumerate(clip.poses):
        tracks, scores = (None if a is None else a[index] for a in (clip.tracks, clip.scores))
        yield Frame(poses, clip.objects[index], tracks, scores)
