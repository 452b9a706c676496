"""Scenes with no fight in them, to show to a model of fights."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

from mpgcn_fast import Clip, Recognizer
from mpgcn_fast.data import Dataset
from mpgcn_fast.recognition.inputs import InputOptions
from mpgcn_fast.training.faults import body_size

JITTERS = (0.01, 0.03)  # of the body's size
STILL_FRAMES, FPS = 300, 30


def highest_alarms(models: Iterable[Recognizer], data: Path, fights: Dataset) -> dict[str, float]:
    """In each scene, the score of any model's surest event, or 0 if there is none."""
    movenet = data / "detectors" / "movenet_multipose_lightning.tflite"
    scenes: dict[str, tuple[Clip | Path, InputOptions]] = {
        "badminton": (data / "poses" / "openpose_badminton", {"fps": FPS}),
        "three people": (data / "videos" / "three_people.mp4", {"pose": movenet}),
        **{name: (clip, {}) for name, clip in _still_people(fights)},
    }
    scores = {name: [0.0] for name in scenes}
    for model, (name, (source, options)) in product(models, scenes.items()):
        scores[name] += [event.score for event in model.timeline(source, **options)]
    return {f"alarm: {name}": max(found) for name, found in scores.items()}


def _still_people(fights: Dataset) -> Iterator[tuple[str, Clip]]:
    """The dataset's most confident pose, with noise on each joint in each frame."""
    poses = np.concatenate([fights.clip(index).poses[0] for index in range(len(fights))])
    pose = poses[poses[..., 2].sum(axis=1).argmax()][None, None]
    for jitter in JITTERS:
        still = np.repeat(pose, STILL_FRAMES, axis=0)
        deviation = jitter * body_size(pose, 2)
        still[..., :2] += np.random.default_rng(0).normal(0, deviation, still[..., :2].shape)
        yield f"still, {jitter:.0%} jitter", Clip(still, fps=FPS)
