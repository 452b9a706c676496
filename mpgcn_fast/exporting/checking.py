"""Every export is compared with the source model before it is kept."""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np
import torch

from mpgcn_fast.clips.slots import SlotFrames
from mpgcn_fast.engines.engine import Engine, Steps, StepScores
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.lowering.plan import Probe
from mpgcn_fast.lowering.probe import (
    PROBE_TOLERANCE,
    ChunkProbe,
    probe_chunk,
    probe_clip,
    probe_error,
)
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.nn.storage import from_stored

CLIPS = 4
STEPS, PEOPLE = 48, 6  # of a continuous model's clips
TOLERANCE = {"fp32": 1e-3, "fp16": PROBE_TOLERANCE}


class ReferenceClips(NamedTuple):
    clips: Probe

    @property
    def probe(self) -> Probe:
        return Probe(*(array[:1] for array in self.clips))

    def error_of(self, engine: Engine) -> float:
        """Runs one clip alone and the rest together."""
        poses, objects, wanted = self.clips
        logits, most_clips = np.empty_like(wanted), min(engine.max_batch, CLIPS)
        for part in (
            slice(0, 1),
            *(slice(start, start + most_clips) for start in range(1, CLIPS, most_clips)),
        ):
            engine.run(poses[part], objects[part], logits[part], None)
        return probe_error(logits, wanted)


class ReferenceChunks(NamedTuple):
    chunks: list[SlotFrames]
    scores: list[StepScores]

    @property
    def probe(self) -> ChunkProbe:
        return ChunkProbe(*self.chunks[0], self.scores[0].logits)

    def error_of(self, engine: Engine) -> float:
        """Runs each camera's first step alone, and all their other steps together."""
        stride = len(self.chunks[0].poses) // STEPS
        cameras = [(engine.make_past(), chunk) for chunk in self.chunks]
        firsts = [engine.advance([Steps(past, *c.part(slice(stride)))])[0] for past, c in cameras]
        rests = engine.advance([Steps(past, *c.part(slice(stride, None))) for past, c in cameras])
        return max(
            probe_error(np.concatenate(parts).reshape(1, -1), wanted.reshape(1, -1))
            for camera in zip(firsts, rests, self.scores, strict=True)
            for *parts, wanted in cast(Iterable[Any], zip(*camera, strict=True))
            if wanted is not None
        )


Reference = ReferenceClips | ReferenceChunks


@torch.no_grad()
def reference_of(model: StoredModel[Any]) -> Reference:
    """Several clips, one with missing points, and the torch model's logits."""
    module = from_stored(model)
    if isinstance(model.spec, ContinuousSpec):
        chunks = _chunks(model.spec)
        each = (module.logits(*(torch.from_numpy(a)[None] for a in chunk)) for chunk in chunks)
        scores = [
            StepScores(group[0].numpy(), None if people is None else people[0].numpy())
            for group, people in each
        ]
        return ReferenceChunks(chunks, scores)
    poses, objects = map(
        np.concatenate, zip(*(probe_clip(model, seed) for seed in range(CLIPS)), strict=True)
    )
    poses[-1, :, -1, 1::2] = 0
    objects[-1, :, :1] = 0
    logits = module(torch.from_numpy(poses), torch.from_numpy(objects)).numpy()
    return ReferenceClips(Probe(poses, objects, logits))


def _chunks(spec: ContinuousSpec) -> list[SlotFrames]:
    """From several people down to one, of whom the first leaves and comes back."""
    batch = probe_chunk(spec, CLIPS, STEPS, min(PEOPLE, spec.clip.people))
    frames, people = batch.poses.shape[1:3]
    batch.poses[:, frames // 3 : frames // 2, 0] = 0
    batch.poses[-1, :, :, 1::2] = 0
    batch.objects[-1, :, :1] = 0
    counts = np.linspace(people, 1, CLIPS).astype(int)
    return [
        SlotFrames(poses[:, :count].copy(), objects, facts[:, :count].copy())
        for count, poses, objects, facts in zip(counts, *batch, strict=True)
    ]


def require_agreement(engine: Engine, reference: Reference) -> float:
    """Returns the worst clip's relative error."""
    error = reference.error_of(engine)
    if not error < TOLERANCE[engine.precision]:
        fix = "try --precision fp32" if engine.precision == "fp16" else "please report it"
        raise MpgcnError(
            f"the export is {error:.1e} off the source model, so it was not kept; {fix}"
        )
    return error
