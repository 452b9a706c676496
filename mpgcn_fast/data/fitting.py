"""The one rule that fits a clip to a model's frames and slots, in training and prediction alike."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.data.clip import Clip, Floats, visible
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.skeleton import Layout

MAX_FRAMES = 2048
MAX_PEOPLE = 64
WHOLE_CLIP = (0.0, 1.0)


@dataclass(frozen=True)
class ClipFormat:
    frames: int
    people: int
    length_rule: Literal["resample", "centre", "exact"] = "resample"
    slots: Literal["left-to-right", "given"] = "left-to-right"
    frame_height: int | None = None  # if set, clips are rescaled to it
    fps: float | None = None  # of the training data, where known

    def __post_init__(self) -> None:
        require_range("frames", self.frames, 1, MAX_FRAMES)
        require_range("people", self.people, 1, MAX_PEOPLE)
        if self.frame_height is not None:
            require_range("frame_height", self.frame_height, 1, 100_000)


def fit_clip(
    clip: Clip, layout: Layout, form: ClipFormat, span: tuple[float, float] = WHOLE_CLIP
) -> tuple[Floats, Floats]:
    """Poses [T, M, N, C] and objects [T, n, C] of a checked clip, or of a span of it."""
    assert clip.objects is not None
    frames = _chosen_frames(len(clip.poses), form, span)
    poses, objects = _fill_slots(clip.poses[frames], layout, form.people), clip.objects[frames]
    if form.slots == "left-to-right":
        poses = order_left_to_right(poses[None], layout)[0]
    if (scale := pixel_scale(clip, form)) != 1:
        poses[..., :2] *= scale
        objects[..., :2] *= scale
    return poses, objects


def fit_batch(
    dataset: Dataset,
    clips: NDArray[np.intp],
    form: ClipFormat,
    spans: NDArray[np.float64] | None = None,
) -> tuple[Floats, Floats]:
    """Some clips of a dataset, fitted and stacked. `spans` has a row (start, end) for each."""
    fitted = []
    for place, index in enumerate(clips):
        span = WHOLE_CLIP if spans is None else tuple(spans[place])
        try:
            fitted.append(fit_clip(dataset.clip(int(index)), dataset.info.layout, form, span))
        except MpgcnError as error:
            raise MpgcnError(f"{dataset.path}, clip {dataset.name(int(index))}: {error}") from None
    return stack(fitted)


def require_fit(dataset: Dataset, clips: NDArray[np.intp], form: ClipFormat) -> None:
    """Fail now, not in the middle of a run, if any of these clips cannot be fitted."""
    frames, heights = dataset.rows["frames"][clips], dataset.rows["height"][clips]
    fit_batch(dataset, clips[[frames.argmin(), frames.argmax(), heights.argmin()]], form)


def stack(fitted: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    poses, objects = zip(*fitted, strict=True)
    return np.array(poses), np.array(objects)  # np.stack would keep the strides of indexed arrays


def pixel_scale(clip: Clip, form: ClipFormat) -> float:
    if form.frame_height is None:
        return 1.0
    if clip.frame_size is None:
        raise MpgcnError(
            f"this model reads pixels of a {form.frame_height}-high frame and the clip states no "
            "frame size; give it (--frame-size WIDTHxHEIGHT, or Clip(frame_size=...))"
        )
    return form.frame_height / clip.frame_size[1]


def order_left_to_right(poses: Floats, layout: Layout) -> Floats:
    """Sort the slots of each clip of a batch by mean x, the empty ones last."""
    seen = visible(poses, layout.axes).sum(axis=(1, 3))
    total = poses[..., 0].sum(axis=(1, 3), dtype=np.float64)
    x = np.where(seen > 0, total / np.maximum(seen, 1), np.inf)
    return take_slots(poses, np.argsort(x, axis=1, kind="stable"))


def take_slots(poses: Floats, order: NDArray[np.intp]) -> Floats:
    """Reorder the people of each clip by its row of `order`."""
    return np.array([clip[:, slots] for clip, slots in zip(poses, order, strict=True)])


def _chosen_frames(length: int, form: ClipFormat, span: tuple[float, float]) -> NDArray[np.intp]:
    steps = np.arange(form.frames)
    if form.length_rule == "resample":
        start, end = span
        positions = (start + (steps + 0.5) / form.frames * (end - start)) * length
        return np.minimum(positions.astype(np.intp), length - 1)
    if length < form.frames or (form.length_rule == "exact" and length > form.frames):
        bound = "exactly" if form.length_rule == "exact" else "at least"
        raise MpgcnError(
            f"this model takes clips of {bound} {form.frames} frames, got {length}; "
            "a model trained with clip.length_rule=resample takes any length"
        )
    return steps + (length - form.frames) // 2


def _fill_slots(poses: Floats, layout: Layout, slots: int) -> Floats:
    """Pad with empty slots, or keep the people who are seen best, in the order given."""
    people = poses.shape[1]
    if people > slots:
        seen = visible(poses, layout.axes)
        presence = (seen * poses[..., 2] if layout.coordinates == "xyc" else seen).sum(axis=(0, 2))
        # Between equals, such as boxes, whoever looks larger is nearer and more likely a player.
        heights = np.ma.masked_array(poses[..., 1], ~seen).ptp(axis=2).sum(axis=0).filled(0)
        return poses[:, np.sort(np.lexsort((-heights, -presence))[:slots])]
    filled = np.zeros((len(poses), slots, *poses.shape[2:]), np.float32)
    filled[:, :people] = poses
    return filled
