"""The one gate that all input passes: its clock, missing points, confidences and identities.

The rules for a frame are in csrc/clips/gate.h, which `Stream` and the C API run too.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from mpgcn_fast.clips.clip import (
    Clip,
    Facts,
    Floats,
    Ids,
    checked_clip,
    checked_tracks,
    ids_of,
    visible,
)
from mpgcn_fast.clips.clock import on_the_clock
from mpgcn_fast.clips.recording import Frame, Recording
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.native import native
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.stopwatch import Stopwatch

LARGEST_SHARE = 1.5  # of a picture's side; joints may lie outside it


class Tracker(Protocol):
    def __call__(self, frame: Frame) -> ArrayLike:
        """Each person's id, or -1. It gets one recording's frames, in order."""


NewTracker = Callable[[], Tracker]


def settle(
    recording: Recording,
    stopwatch: Stopwatch | None = None,
    tracker: NewTracker | None = None,
    rows_are_slots: bool = False,
) -> Recording:
    """What it changes goes into the recording's notes. A `tracker` replaces all the ids."""
    recording, watch = on_the_clock(recording), stopwatch or Stopwatch()
    gate = _native_gate(recording.layout, recording.frame_size, rows_are_slots)
    own_tracker = tracker() if tracker else None
    facts = {} if tracker else dict(recording.facts)

    def settled(frame: Frame, position: float) -> Frame:
        poses, objects, scores = _with_settled_points(gate, frame)
        boxes = None if gate.scaled_to_pixels else frame.boxes
        frame = frame._replace(poses=poses, objects=objects, scores=scores, boxes=boxes)
        if own_tracker:
            ids = checked_tracks(poses.shape[:1], own_tracker(frame), None)[0]
        else:
            ids = gate.identify(
                poses, objects, scores, frame.tracks, position, frame.shift, frame.cut
            )
        if ids is None:
            return frame
        stated = ids_of(frame.tracks, poses)
        if recording.facts:
            facts.update(_facts_of_newcomers(recording.facts, stated, ids, known=facts))
        return frame._replace(tracks=ids, stated_tracks=stated)

    def frames() -> Iterator[Frame]:
        units_in_doubt = recording.in_picture and recording.frame_size is None
        try:
            for time, frame in recording.timed_frames():
                with watch.stage("gate and tracking"):
                    try:
                        frame = settled(frame, round(time * (recording.fps or 1), 3))
                    except MpgcnError as error:
                        where = f"{time:.2f} s" if recording.fps else f"frame {time:g}"
                        raise MpgcnError(f"{recording.name}, at {where}: {error}") from None
                if units_in_doubt and frame.poses.any():
                    _require_pixels(recording, frame)
                    units_in_doubt = False
                yield frame
        finally:
            recording.notes.count_all(gate.changes())

    return replace(recording, frames=frames(), facts=facts)


def settle_clip(
    layout: Layout,
    clip: Clip,
    notes: Notes,
    rows_are_slots: bool = False,
    keep_length: bool = False,
) -> Clip:
    """The same for a whole clip at once. Unless `keep_length`, padding is cut off its end."""
    clip = checked_clip(layout, clip)
    gate = _native_gate(layout, clip.frame_size, rows_are_slots)
    poses, objects, scores = _with_settled_points(gate, clip)
    ids = gate.identify(poses, objects, scores, clip.tracks, 0, (0, 0), False)
    tracks = clip.tracks if ids is None else ids
    notes.count_all(gate.changes())
    settled = replace(clip, poses=poses, objects=objects, tracks=tracks, scores=scores)
    if clip.facts and ids is not None:
        stated = ids_of(clip.tracks, poses)
        settled = replace(settled, facts=_facts_of_newcomers(clip.facts, stated, ids, known={}))
    # A detector's empty frames are real, and so are a few at the end of any clip.
    if keep_length or clip.tracks is not None or clip.scores is not None:
        return settled
    return without_padding(settled, layout, notes, least_share=0.5)


def without_padding(clip: Clip, layout: Layout, notes: Notes, least_share: float = 0) -> Clip:
    """Cuts off the empty frames at the end, if they are more than that share of a checked clip."""
    assert clip.objects is not None
    people, things = visible(clip.poses, layout.axes), visible(clip.objects, layout.axes)
    filled = np.flatnonzero(people.any(axis=(1, 2)) | things.any(axis=1))
    if not len(filled) or (padding := len(people) - 1 - int(filled[-1])) <= least_share * len(
        people
    ):
        return clip
    notes.count("empty frames at the end cut off as padding", padding)
    arrays = {name: getattr(clip, name) for name in ("poses", "objects", "tracks", "scores")}
    return replace(clip, **{name: a[:-padding] for name, a in arrays.items() if a is not None})


def _facts_of_newcomers(
    facts: Facts, stated: Ids, ids: Ids, known: Facts
) -> dict[int, dict[str, str]]:
    """A track that the gate made has the facts of the person whom it started with."""
    tracks, firsts = np.unique(ids, return_index=True)
    starts = zip(tracks.tolist(), stated.flat[firsts].tolist(), strict=True)
    return {new: dict(facts.get(old, {})) for new, old in starts if new >= 0 and new not in known}


def _native_gate(layout: Layout, size: tuple[int, int] | None, rows_are_slots: bool) -> Any:
    shape = (len(layout.skeleton.joints), len(layout.objects), layout.channels, layout.axes)
    return native().Gate(*shape, *map(int, size or (0, 0)), rows_are_slots)


def _with_settled_points(gate: Any, given: Frame | Clip) -> tuple[Floats, Floats, Floats | None]:
    """Copies, since the caller's arrays are not ours to change."""
    poses = np.array(given.poses, np.float32, order="C")
    objects = np.array(given.objects, np.float32, order="C")
    scores = None if given.scores is None else np.array(given.scores, np.float32, order="C")
    gate.settle_points(poses, objects, scores, given.tracks)
    return poses, objects, scores


def _require_pixels(recording: Recording, frame: Frame) -> None:
    if recording.layout.axes == 2 and np.abs(frame.poses[..., :2]).max() <= LARGEST_SHARE:
        raise MpgcnError(
            f"{recording.name}: its coordinates are shares of the picture, not pixels; give "
            "--frame-size WIDTHxHEIGHT"
        )
