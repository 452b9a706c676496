"""The clip with which a GPU engine proves itself."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mpgcn_fast.clips.clip import Floats, Ids, visible
from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.clips.slots import SlotFrames
from mpgcn_fast.lowering.folding import WeightReader
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.fusion import AnySpec
from mpgcn_fast.model.girn_spec import GirnSpec
from mpgcn_fast.model.members import members_of
from mpgcn_fast.model.model_file import StoredModel

PROBE_TOLERANCE = 2e-2  # fp16 rounding alone moves logits by about a thousandth
USUAL_PEOPLE = 12  # that a continuous model is tuned and timed for
_MIDDLE, _REACH = 400, 400  # of the pixels in which random clips lie


class ChunkProbe(NamedTuple):
    """The start of one recording, and a continuous model's right logits for it."""

    poses: Floats
    objects: Floats
    facts: Ids
    logits: Floats


def probe_error(logits: Floats, wanted: Floats) -> float:
    """The worst clip's relative error. Logits all near zero are held to an absolute one."""
    sizes = np.maximum(np.linalg.norm(wanted, axis=1), 1)
    return float((np.linalg.norm(logits - wanted, axis=1) / sizes).max())


def probe_chunk(spec: ContinuousSpec, cameras: int, steps: int, people: int) -> SlotFrames:
    """A batch of chunks in which everybody is always there, on the model's court if it has one."""
    form = replace(spec.clip, frames=steps * spec.network.stride, people=people)
    poses, objects = random_clips(spec.layout, form, cameras)
    if court := spec.court:
        for points in (poses, objects):
            seen = visible(points, spec.layout.axes)[..., None]
            places = points[..., : spec.layout.axes]
            places[:] = ((places - _MIDDLE) / _REACH * court.reach + court.centre) * seen
    counts = np.array([len(fact.values) for fact in spec.facts], np.int32)
    facts = np.arange(people, dtype=np.int32)[:, None] % counts
    return SlotFrames(poses, objects, np.tile(facts, (*poses.shape[:2], 1, 1)))


def probe_clip(model: StoredModel[AnySpec], seed: int = 0) -> tuple[Floats, Floats]:
    """A batch of one clip, drawn to match the input norms' statistics.

    So it has the units of the training data, and overflows fp16 no sooner than that would, yet no
    training clip has to be stored in the model.
    """
    member = members_of(model)[0][1]
    spec, weights = member.spec, WeightReader(member)
    if isinstance(spec, GirnSpec):  # it has no input norms, and any units suit it
        return random_clips(spec.layout, spec.clip, 1, seed)
    channels = spec.layout.channels

    def statistics(name: str, suffix: str) -> list[Floats]:
        streams = [b for b, stream in enumerate(spec.network.streams) if stream.endswith(suffix)]
        return [weights.tensor(f"input_norms.{b}.{name}", 2 * channels)[:channels] for b in streams]

    random = np.random.RandomState(seed)
    points = np.zeros((1, spec.clip.frames, spec.clip.people, len(spec.layout.points), channels))
    points += sum(statistics("running_mean", "joint"))
    # Where each person stands, each point's place on them, and its movement. A bone or a motion is
    # a difference of two draws, and so varies more than they do.
    for suffix, axes, share in (
        ("joint", (2,), 1),
        ("bone", (2, 3), 0.5),
        ("motion", (1, 2, 3), 0.25),
    ):
        if variances := statistics("running_var", suffix):
            draws = random.standard_normal(
                [size if axis in (*axes, 4) else 1 for axis, size in enumerate(points.shape)]
            )
            draws -= draws.mean(axes, keepdims=True)
            draws /= np.maximum(draws.std(axes, keepdims=True), 1e-9)  # exact, even for two people
            points += draws * share * np.sqrt(np.min(variances, axis=0))
    joints = len(spec.layout.skeleton.joints)
    poses, objects = points[:, :, :, :joints], points[:, :, 0, joints:]
    return np.array(poses, np.float32, order="C"), np.array(objects, np.float32, order="C")
