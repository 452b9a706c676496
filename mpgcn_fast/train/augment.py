"""Random changes to a whole batch that leave it a plausible scene. Missing points stay missing."""

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.data.clip import Floats, visible
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.train.config import Augmentation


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
    """Mirror, stretch, shift and drop points in place. A frame width of 0 is unknown."""
    clips = len(poses)
    poses[mirrored] = poses[mirrored][:, :, :, layout.mirrored_joints]
    joints, things = (points.reshape(clips, -1, layout.channels) for points in (poses, objects))
    joints_seen, things_seen = visible(joints, layout.axes), visible(things, layout.axes)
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


def shuffled_slots(
    clips: int, people: int, settings: Augmentation, random: np.random.Generator
) -> NDArray[np.intp]:
    order = np.tile(np.arange(people), (clips, 1))
    chosen = random.random(clips) < settings.shuffle_slots
    order[chosen] = random.permuted(order[chosen], axis=1)
    return order
