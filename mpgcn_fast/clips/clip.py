"""A clip of poses and objects, and the checks that it passes before any model sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.skeleton import Layout, canonical_name, plain_name

Floats = NDArray[np.float32]
Ids = NDArray[np.int32]
Facts = Mapping[int, Mapping[str, str]]

MAX_COORDINATE = 1e7  # far past any frame, and its square is still safe in fp32
MAX_CLIP_FRAMES = 1_000_000
MAX_CLIP_PEOPLE = 1_000


@dataclass(frozen=True, eq=False)
class Clip:
    """Raw coordinates. A missing person, joint or object is all zeros, or NaN.

    With no `tracks`, a person keeps one index throughout; if their motion shows otherwise, they are
    tracked. With them, each frame holds a detector's output in any order.
    """

    poses: Floats  # [frames, people, joints, channels]
    objects: Floats | None = None  # [frames, objects, channels]
    frame_size: tuple[int, int] | None = None  # width, height
    fps: float | None = None
    skeleton: str | None = None  # if given, a model of another skeleton refuses the clip
    tracks: Ids | None = None  # [frames, people]: the tracker's ids, -1 for none
    scores: Floats | None = None  # [frames, people]: the detector's confidences
    facts: Facts | None = None  # by track id, or with no tracks by index: {7: {"team": "home"}}


def as_floats(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise MpgcnError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "fiu":
        raise MpgcnError(f"{name} must be an array of real numbers, got {array.dtype}")
    with np.errstate(over="ignore"):  # what overflows is refused as infinite
        return np.asarray(array, dtype=np.float32, order="C")


def require_shapes(
    layout: Layout, poses: Any, objects: Any, leading: dict[str, int | None]
) -> None:
    """Check arrays or tensors. `leading` names the axes up to the people; None is any size."""
    joints, count = len(layout.skeleton.joints), len(layout.objects)
    _require_shape(
        "poses", poses.shape, leading | {"joints": joints, "channels": layout.channels}, layout
    )
    if objects is None:
        if count:
            raise MpgcnError(f"objects are missing for {layout}; pass zeros where one is not seen")
        return
    shared = dict(zip(list(leading)[:-1], poses.shape, strict=False))
    _require_shape(
        "objects", objects.shape, shared | {"objects": count, "channels": layout.channels}, layout
    )


def _require_shape(name: str, shape: Any, axes: dict[str, int | None], layout: Layout) -> None:
    if len(shape) != len(axes) or any(
        size is not None and size != got for size, got in zip(axes.values(), shape, strict=True)
    ):
        wanted = ", ".join(
            axis if size is None else f"{size} {axis}" for axis, size in axes.items()
        )
        raise MpgcnError(f"{name} must have shape [{wanted}] for {layout}, got {list(shape)}")


def require_finite(name: str, values: Floats) -> None:
    if values.size and not (values.min() >= -MAX_COORDINATE and values.max() <= MAX_COORDINATE):
        place = np.argwhere(~(np.abs(values) <= MAX_COORDINATE))[0].tolist()
        raise MpgcnError(
            f"{name}{place} is {values[tuple(place)]}; coordinates must be finite and within "
            f"±{MAX_COORDINATE:,.0f}, with 0 for a missing point"
        ) from None


def shaped_arrays(
    layout: Layout, poses: ArrayLike, objects: ArrayLike | None, leading: dict[str, int | None]
) -> tuple[Floats, Floats]:
    """Contiguous float32 poses and objects; the objects are empty where the layout has none."""
    poses = as_floats("poses", poses)
    if poses.shape == (0,) and len(leading) == 1:  # a frame's empty list of people
        poses = poses.reshape(0, len(layout.skeleton.joints), layout.channels)
    objects = None if objects is None else as_floats("objects", objects)
    require_shapes(layout, poses, objects, leading)
    if objects is None:
        objects = np.zeros((*poses.shape[:-3], 0, layout.channels), np.float32)
    return poses, objects


def checked_tracks(
    shape: tuple[int, ...], tracks: ArrayLike | None, scores: ArrayLike | None
) -> tuple[Ids | None, Floats | None]:
    for name, values in (("tracks", tracks), ("scores", scores)):
        if values is not None and (found := as_floats(name, values)).shape != shape:
            raise MpgcnError(f"{name} must have shape {list(shape)}, got {list(found.shape)}")
    if scores is not None:
        scores = as_floats("scores", scores)
    if tracks is None:
        return None, scores
    with np.errstate(invalid="ignore"):
        ids = np.asarray(tracks).astype(np.int32, order="C", copy=False)
    if not np.array_equal(ids, tracks):
        raise MpgcnError("track ids must be whole numbers under 2³¹, with -1 for none")
    return ids, scores


def checked_facts(facts: Facts) -> dict[int, dict[str, str]]:
    """With names and values spelt as classes are. A blank value is none."""
    is_well_formed = isinstance(facts, Mapping) and all(
        isinstance(who, int | np.integer) and 0 <= who < 2**31 and isinstance(own, Mapping)
        for who, own in facts.items()
    )
    if not is_well_formed:
        raise MpgcnError("facts must be given by track id, as in {7: {'team': 'home'}}")
    return {
        int(who): {
            plain_name("fact", str(name)): spelt
            for name, value in own.items()
            if value is not None and (spelt := plain_name("value", str(value)))
        }
        for who, own in facts.items()
    }


def ids_of(tracks: Ids | None, poses: Floats) -> Ids:
    """Of a frame or a clip. With no tracks, a person's id is their index."""
    if tracks is not None:
        return tracks
    return np.broadcast_to(np.arange(poses.shape[-3], dtype=np.int32), poses.shape[:-2])


def require_video_facts(frame_size: tuple[int, int] | None, fps: float | None) -> None:
    if frame_size is not None:
        if np.shape(frame_size) != (2,):
            raise MpgcnError(f"frame_size must be (width, height), got {frame_size}")
        for side in frame_size:
            require_range("a frame's width and height", side, 1, 100_000)
    if fps is not None:
        require_range("fps", fps, 0.001, 100_000)


def checked_clip(layout: Layout, clip: Clip) -> Clip:
    """With arrays of the right type and shape. Their values are the gate's business."""
    if not isinstance(clip, Clip):
        raise MpgcnError(f"expected a Clip, got {type(clip).__name__}; use Clip(poses, objects)")
    name = layout.skeleton.name
    if clip.skeleton is not None and canonical_name(clip.skeleton) != canonical_name(name):
        raise MpgcnError(f"the clip's skeleton is {clip.skeleton}, but {name} is needed")
    poses, objects = shaped_arrays(
        layout, clip.poses, clip.objects, {"frames": None, "people": None}
    )
    require_range("a clip's frames", len(poses), 1, MAX_CLIP_FRAMES)
    require_range("a clip's people", poses.shape[1], 0, MAX_CLIP_PEOPLE)
    require_video_facts(clip.frame_size, clip.fps)
    tracks, scores = checked_tracks(poses.shape[:2], clip.tracks, clip.scores)
    facts = None if clip.facts is None else checked_facts(clip.facts)
    return Clip(poses, objects, clip.frame_size, clip.fps, name, tracks, scores, facts)


def padded_clip(clip: Clip, before: int, after: int) -> Clip:
    """With empty frames at its ends."""

    def padded(array: Any, blank: int) -> Any:
        if array is None:
            return None
        widths = [(before, after)] + [(0, 0)] * (array.ndim - 1)
        return np.pad(array, widths, constant_values=blank)

    return replace(
        clip,
        poses=padded(clip.poses, 0),
        objects=padded(clip.objects, 0),
        tracks=padded(clip.tracks, -1),
        scores=padded(clip.scores, 0),
    )


def head_count(poses: Floats) -> int:
    """The most people in a frame, of one frame's poses or of a clip's."""
    return int(poses.any(axis=(-2, -1)).sum(axis=-1).max())


def visible(points: Floats, axes: int) -> NDArray[np.bool_]:
    """Which points are present: those whose position is not all zeros."""
    seen = points[..., 0] != 0
    for axis in range(1, axes):  # several times faster than any() over so short an axis
        seen |= points[..., axis] != 0
    return seen
