"""Fitting clips to a model's frames and slots. The rule itself is in csrc/clips/fit.cpp."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from mpgcn_fast.clips.clip import Clip, Floats, Ids, padded_clip
from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.native import native
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import Layout

MAX_FRAMES = 2048
MAX_PEOPLE = 64
MAX_WINDOW = 100_000
MAX_CENTRE = 100
WHOLE_CLIP = (0.0, 1.0)
Reassignment = Literal["tracks", "paper", "confidence"]
REASSIGNMENTS: tuple[Reassignment, ...] = get_args(Reassignment)


@dataclass(frozen=True)
class ClipFormat:
    frames: int
    people: int
    length_rule: Literal["resample", "centre", "exact", "pad"] = "resample"
    slots: Literal["left-to-right", "given"] = "left-to-right"
    frame_height: int | None = None  # if set, clips are rescaled to it
    fps: float | None = None  # of the training data, where known
    reassignment: Reassignment = "tracks"  # for clips of raw detections
    window: int | None = None  # frames that a training clip spans, if it is resampled
    confidence_scale: float = 1.0  # what the model knows a confidence of 1 as
    mend: bool = False  # strays, lost joints, and bystanders among too many rows
    centre: tuple[float, ...] | None = None  # where the people's centroid is moved to, in spreads

    def __post_init__(self) -> None:
        require_range("frames", self.frames, 1, MAX_FRAMES)
        require_range("people", self.people, 1, MAX_PEOPLE)
        require_range("confidence_scale", self.confidence_scale, 0.001, 1000)
        for name in ("frame_height", "window", "fps"):
            if (value := getattr(self, name)) is not None:
                require_range(name, value, 0.001 if name == "fps" else 1, MAX_WINDOW)
        for position in self.centre or ():
            require_range("centre", position, -MAX_CENTRE, MAX_CENTRE)

    @cached_property
    def native_fields(self) -> tuple[int, int, int, int, float, float, int]:
        """Those of a `Fitting` in csrc/clips/detections.h, between its shape and its centre."""
        return (
            REASSIGNMENTS.index(self.reassignment),
            self.slots == "left-to-right",
            self.frame_height or 0,
            (self.length_rule == "resample" and self.window) or self.frames,
            self.fps or 0.0,
            self.confidence_scale,
            self.mend,
        )


class Fitted(NamedTuple):
    poses: Floats  # [T, M, N, C]
    objects: Floats  # [T, n, C]
    identities: Ids  # [T, M]: each slot's track id, or with no tracks its index; -1 for none
    occupied: bool

    def require_occupied(self) -> None:
        if not self.occupied:
            raise MpgcnError("there is nobody in this clip: every joint is zero")

    def slots(self) -> dict[int, int]:
        """Each identity's slot, in the last frame that has it."""
        slot_of = {who: slot for row in self.identities.tolist() for slot, who in enumerate(row)}
        return {who: slot_of[who] for who in sorted(slot_of) if who >= 0}


def note_head_count(notes: Notes, people: int, form: ClipFormat) -> None:
    """`people` is the most that were in one frame."""
    if people > form.people:
        notes.count(f"the model reads {form.people} of up to {people} people in a frame")


def native_fitting(layout: Layout, form: ClipFormat) -> Any:
    sizes = (len(layout.skeleton.joints), len(layout.objects), layout.channels, layout.axes)
    centre = (*form.centre, 0.0)[:3] if form.centre else None
    return native().Fitting(form.frames, form.people, *sizes, *form.native_fields, centre)


def traits_of(poses: Floats, layout: Layout, form: ClipFormat) -> Floats:
    """[B, traits], of a batch of fitted clips. model/familiar.py names them."""
    return np.array([*map(native_fitting(layout, form).traits, poses)], np.float32)


def fit_clip(
    clip: Clip, layout: Layout, form: ClipFormat, span: tuple[float, float] = WHOLE_CLIP
) -> Fitted:
    """A settled clip, or a span of it in shares of its length."""
    if form.frame_height is not None and clip.frame_size is None:
        raise MpgcnError(
            f"this model reads pixels of a {form.frame_height}-high frame and the clip states no "
            "frame size; give it (--frame-size WIDTHxHEIGHT, or Clip(frame_size=...))"
        )
    if form.length_rule == "pad":
        clip = padded_clip(clip, 0, max(form.frames - len(clip.poses), 0))
    size = map(int, clip.frame_size or (0, 0))
    arrays = (clip.poses, clip.objects, clip.scores, clip.tracks)
    stretch = _stretch(len(clip.poses), form, span)
    return Fitted(*native_fitting(layout, form).fit(*arrays, *size, *stretch))


def occupants_of(clip: Clip, layout: Layout, form: ClipFormat) -> Ids:
    """[frames, M]: who is in each slot, in every frame of a checked clip."""
    return native_fitting(layout, form).occupants(
        clip.poses, clip.objects, clip.scores, clip.tracks
    )


def stack(fitted: list[Fitted]) -> tuple[Floats, Floats]:
    poses, objects, *_ = zip(*fitted, strict=True)
    return np.array(poses), np.array(objects)


def _stretch(length: int, form: ClipFormat, span: tuple[float, float]) -> tuple[float, float]:
    """Where the model's frames are sampled from: the start and the length, in frames."""
    if form.length_rule == "resample":
        return span[0] * length, (span[1] - span[0]) * length
    if form.length_rule == "pad":
        return 0, form.frames
    if length < form.frames or (form.length_rule == "exact" and length > form.frames):
        bound = "exactly" if form.length_rule == "exact" else "at least"
        raise MpgcnError(
            f"this model takes clips of {bound} {form.frames} frames, got {length}; "
            "a model trained with clip.length_rule=resample takes any length"
        )
    return (length - form.frames) // 2, form.frames
