"""Changes to a clip that mean nothing, and so should change no answer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from mpgcn_fast.clips.clip import Clip, Floats, visible
from mpgcn_fast.training.faults import any_pose, body_size, with_person

Distortion = Callable[[Clip, int, Generator], Clip]  # the number is how many axes it has
WILD_PICTURES = 5  # how far a wild point is thrown


def _picture(clip: Clip) -> np.ndarray:
    """Its width and height. A clip that states none is in shares of the picture."""
    return np.array(clip.frame_size or (1, 1), np.float32)


def _moved(clip: Clip, axes: int, scale: float, shift: ArrayLike) -> Clip:
    def moved(given: Floats) -> Floats:
        points = np.array(given)
        points[..., :axes] *= scale
        points[..., :2] += np.asarray(shift)
        return points * visible(given, axes)[..., None]

    assert clip.objects is not None
    return replace(clip, poses=moved(clip.poses), objects=moved(clip.objects))


def shifted(clip: Clip, axes: int, random: Generator) -> Clip:
    """By half the picture, along both axes."""
    return _moved(clip, axes, 1, _picture(clip) / 2)


def cropped(clip: Clip, axes: int, random: Generator) -> Clip:
    """To the people, and enlarged to fill the picture again."""
    places = clip.poses[visible(clip.poses, axes)][:, :2]
    scale = 0.9 / (np.ptp(places, axis=0) / _picture(clip)).max(initial=0.01)
    return _moved(clip, axes, scale, 0.05 * _picture(clip) - scale * places.min(axis=0))


def letterboxed(clip: Clip, axes: int, random: Generator) -> Clip:
    """At half the size, with a bar above it as high as the picture."""
    return _moved(clip, axes, 0.5, (0, _picture(clip)[1] / 2))


def reordered(clip: Clip, axes: int, random: Generator) -> Clip:
    order = np.roll(random.permutation(clip.poses.shape[1]), 1)
    arrays = {name: getattr(clip, name) for name in ("poses", "tracks", "scores")}
    return replace(clip, **{name: a[:, order] for name, a in arrays.items() if a is not None})


def wild_point(clip: Clip, axes: int, random: Generator) -> Clip:
    """One joint, in one frame."""
    poses = np.array(clip.poses)
    frame, row, joint = random.choice(np.argwhere(visible(poses, axes)))
    poses[frame, row, joint, :2] += WILD_PICTURES * _picture(clip) * random.choice([-1, 1], 2)
    return replace(clip, poses=poses)


def bystander(clip: Clip, axes: int, random: Generator) -> Clip:
    """One of the clip's own poses, held still, one body's size to the left or right of them all."""
    frame, row = any_pose(clip, random)
    pose, size = np.array(clip.poses[frame, row]), body_size(clip.poses, axes)
    across, seen = clip.poses[visible(clip.poses, axes)][:, 0], visible(pose, axes)
    pose[seen, 0] += (
        random.choice([across.min() - size, across.max() + size]) - pose[seen, 0].mean()
    )
    score = 1.0 if clip.scores is None else clip.scores[frame, row]
    return with_person(clip, np.repeat(pose[None], len(clip.poses), axis=0), score)


DISTORTIONS: dict[str, Distortion] = {
    each.__name__.replace("_", " "): each
    for each in (shifted, cropped, letterboxed, reordered, wild_point, bystander)
}


def distorted(clips: list[Clip], axes: int, distortion: Distortion) -> list[Clip]:
    random = np.random.default_rng(0)
    return [distortion(clip, axes, random) if clip.poses.any() else clip for clip in clips]


def as_detected(clip: Clip) -> Clip:
    """Without the tracks that the gate gave a detector's output, so that it must find them anew."""
    return clip if clip.scores is None else replace(clip, tracks=np.full(clip.scores.shape, -1))
