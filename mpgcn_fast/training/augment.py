"""Random changes to a whole batch that leave it a plausible scene. Missing points stay missing."""

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Floats, visible
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.training.config import Augmentation


def crop_spans(
    clips: int, settings: Augmentation, random: np.random.Generator
) -> NDArray[np.float64]:
    cut = random.uniform(0, settings.crop, clips)
    start = cut * random.random(clips)
    return np.stack([start, start + 1 - cut], axis=1)


def move_points(
    poses: Floats,
    objects: Floats,
    mirrored: NDArray[np.bool_],
    frame_widths: NDArray[np.float64],
    layout: Layout,
    settings: Augmentation,
    random: np.random.Generator,
) -> None:
    """Mirror, turn, stretch, shift and drop points in place. A frame width of 0 is unknown."""
    clips = len(poses)
    poses[mirrored] = poses[mirrored][:, :, :, layout.mirrored_joints]
    joints, things = (points.reshape(clips, -1, layout.channels) for points in (poses, objects))
    joints_seen, things_seen = visible(joints, layout.axes), visible(things, layout.axes)
    if settings.jitter:
        _jitter(poses, layout.axes, settings.jitter, random)
    if settings.rotate:
        angles = random.uniform(-settings.rotate, settings.rotate, (clips, 1))
        _rotate(joints, things, [joints_seen, things_seen], layout.axes, angles)
    count = np.maximum(joints_seen.sum(axis=1, keepdims=True), 1)
    for axis in range(layout.axes):
        positions = joints[..., axis]
        centre = positions.sum(axis=1, keepdims=True, dtype=np.float64) / count
        squares = np.square(positions).sum(axis=1, keepdims=True, dtype=np.float64) / count
        spread = np.sqrt(np.maximum(squares - centre**2, 0))
        factor = 1 + random.uniform(-settings.scale, settings.scale, (clips, 1))
        offset = centre * (1 - factor) + spread * random.uniform(-1, 1, (clips, 1)) * settings.shift
        if axis == 0:  # the mirror is the middle of the frame, or else of the people
            across = np.where(frame_widths > 0, frame_widths, 2 * centre[:, 0])[mirrored, None]
            factor[mirrored], offset[mirrored] = -factor[mirrored], across - offset[mirrored]
        for points, seen in ((joints, joints_seen), (things, things_seen)):
            points[..., axis] = (points[..., axis] * np.float32(factor) + np.float32(offset)) * seen
    if settings.drop_joints:
        joints[random.random(joints_seen.shape, np.float32) < settings.drop_joints] = 0


def _rotate(
    joints: Floats,
    things: Floats,
    seen: list[NDArray[np.bool_]],
    axes: int,
    angles: NDArray[np.float64],
) -> None:
    """About the people's centroid: from x towards the last axis, which in 3D is the depth."""
    count = np.maximum(seen[0].sum(axis=1, keepdims=True), 1)
    centre = (joints[..., 0] + 1j * joints[..., axes - 1]).sum(axis=1, keepdims=True) / count
    turn = np.exp(1j * np.radians(angles)).astype(np.complex64)
    shift = (centre * (1 - turn)).astype(np.complex64)
    for points, present in zip((joints, things), seen, strict=True):
        turned = ((points[..., 0] + 1j * points[..., axes - 1]) * turn + shift) * present
        points[..., 0], points[..., axes - 1] = turned.real, turned.imag


def _jitter(poses: Floats, axes: int, amount: float, random: np.random.Generator) -> None:
    """Each person is stretched about their own centroid and moved, alike in every frame."""
    seen = visible(poses, axes)
    count = np.maximum(seen.sum(axis=(1, 3), keepdims=True), 1).astype(np.float32)
    for axis in range(axes):
        positions = poses[..., axis]
        offsets = (positions - positions.sum(axis=(1, 3), keepdims=True) / count) * seen
        size = np.sqrt(np.square(offsets).sum(axis=(1, 3), keepdims=True) / count)
        stretch, move = amount * random.standard_normal((2, *count.shape), np.float32)
        positions += offsets * stretch + size * move * seen


def reversed_slots(poses: Floats, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each clip's order of slots: from right to left if it is chosen, the empty ones still last."""
    slots = np.arange(poses.shape[2])
    used = (np.abs(poses).max(axis=1).max(axis=(2, 3)) > 0).sum(axis=1)[:, None] * chosen[:, None]
    return np.where(slots < used, used - 1 - slots, slots)


def shuffled_slots(
    order: NDArray[np.intp], settings: Augmentation, random: np.random.Generator
) -> NDArray[np.intp]:
    chosen = random.random((len(order), 1)) < settings.shuffle_slots
    return np.where(chosen, random.permuted(order, axis=1), order).astype(np.intp)
