"""A detector's faults, put into a training clip before it is fitted, as real ones would be."""

from dataclasses import replace

import numpy as np

from mpgcn_fast.clips.clip import Clip, Floats, visible
from mpgcn_fast.skeleton import Layout

MOST_JITTER = 0.02  # of a body's size
MOST_LOST_JOINTS = 0.05
LONGEST_FAULT = 0.3  # of the clip
CONFIDENCE_POWER = 2.0  # confidences are raised to a power from its inverse up to this
BYSTANDER_REACH = 1.5  # in body sizes, beyond the others


def with_faults(clip: Clip, layout: Layout, chance: float, random: np.random.Generator) -> Clip:
    """Each kind of fault befalls the clip with that chance. Missing points stay missing."""
    if not chance:
        return clip
    clip = replace(clip, poses=np.array(clip.poses))
    for fault in _FAULTS:
        if random.random() < chance and clip.poses.any():
            clip = fault(clip, layout, random)
    return clip


def body_size(poses: Floats, axes: int) -> float:
    """The median of the longer side of the poses' bounding boxes."""
    seen = visible(poses, axes)
    places, seen = poses[seen.any(axis=2)][..., :2], seen[seen.any(axis=2)][..., None]
    sides = places.max(1, where=seen, initial=-np.inf) - places.min(1, where=seen, initial=np.inf)
    return float(np.median(sides.max(axis=1)))


def with_person(clip: Clip, poses: Floats, score: float) -> Clip:
    """One more row, `poses` [frames, joints, channels], with a track of its own."""
    tracks, scores, column = clip.tracks, clip.scores, ((0, 0), (0, 1))
    if tracks is not None:
        tracks = np.pad(tracks, column, constant_values=tracks.max() + 1)
    if scores is not None:
        scores = np.pad(scores, column, constant_values=score)
    everybody = np.concatenate([clip.poses, poses[:, None]], axis=1, dtype=np.float32)
    return replace(clip, poses=everybody, tracks=tracks, scores=scores)


def any_pose(clip: Clip, random: np.random.Generator) -> tuple[int, int]:
    """The frame and row of one that is there."""
    frame, row = random.choice(np.argwhere(clip.poses.any(axis=(2, 3)))).tolist()
    return frame, row


def _somebody_for_a_while(clip: Clip, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """An index into the poses. It is empty in a clip of a few frames."""
    frame, row = any_pose(clip, random)
    frames, people = clip.poses.shape[:2]
    ids = np.tile(np.arange(people), (frames, 1)) if clip.tracks is None else clip.tracks
    end = frame + int(random.uniform(0, LONGEST_FAULT) * frames)
    later, rows = np.nonzero(ids[frame:end] == ids[frame, row])
    return frame + later, rows


def _bystander(clip: Clip, layout: Layout, random: np.random.Generator) -> Clip:
    """One of the clip's own poses, held still somewhere among or beside the others."""
    frame, row = any_pose(clip, random)
    axes, pose = layout.axes, clip.poses[frame, row].copy()
    size, seen = body_size(clip.poses, axes), visible(pose, axes)
    across = clip.poses[visible(clip.poses, axes)][:, 0]
    reach = BYSTANDER_REACH * size
    pose[seen, 0] += (
        random.uniform(across.min() - reach, across.max() + reach) - pose[seen, 0].mean()
    )
    pose[seen, 1] += random.uniform(-0.5, 0.5) * size
    poses = np.repeat(pose[None], len(clip.poses), axis=0)
    _shake(poses, axes, random.uniform(0, MOST_JITTER) * size, random)
    return with_person(clip, poses, 1.0 if clip.scores is None else clip.scores[frame, row])


def _shake(poses: Floats, axes: int, deviation: float, random: np.random.Generator) -> None:
    noise = random.standard_normal((*poses.shape[:-1], axes), np.float32)
    poses[..., :axes] += deviation * noise * visible(poses, axes)[..., None]


def _jitter(clip: Clip, layout: Layout, random: np.random.Generator) -> Clip:
    deviation = random.uniform(0, MOST_JITTER) * body_size(clip.poses, layout.axes)
    _shake(clip.poses, layout.axes, deviation, random)
    return clip


def _lost_joints(clip: Clip, layout: Layout, random: np.random.Generator) -> Clip:
    clip.poses[random.random(clip.poses.shape[:3]) < random.uniform(0, MOST_LOST_JOINTS)] = 0
    return clip


def _lost_person(clip: Clip, layout: Layout, random: np.random.Generator) -> Clip:
    clip.poses[_somebody_for_a_while(clip, random)] = 0
    return clip


def _swapped_sides(clip: Clip, layout: Layout, random: np.random.Generator) -> Clip:
    index = _somebody_for_a_while(clip, random)
    clip.poses[index] = clip.poses[index][:, layout.mirrored_joints]
    return clip


def _broken_track(clip: Clip, layout: Layout, random: np.random.Generator) -> Clip:
    if clip.tracks is None:
        return clip
    tracks = np.array(clip.tracks)
    tracks[_somebody_for_a_while(clip, random)] = tracks.max() + 1
    return replace(clip, tracks=tracks)


def _other_confidences(clip: Clip, layout: Layout, random: np.random.Generator) -> Clip:
    confidences = clip.poses[..., layout.axes :]
    most = confidences.max(initial=1)  # a version 1 dataset may hold per cent
    power = CONFIDENCE_POWER ** random.uniform(-1, 1)
    confidences[:] = most * (confidences.clip(0) / most) ** power
    return clip


_FAULTS = (
    _bystander,
    _jitter,
    _lost_joints,
    _lost_person,
    _swapped_sides,
    _broken_track,
    _other_confidences,
)
