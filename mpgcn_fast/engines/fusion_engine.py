"""A late-fusion model, each of whose members runs on its own engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.engines.engine import Engine, Steps, StepScores
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous_fusion import ContinuousFusionSpec
from mpgcn_fast.model.fusion import NO_FEATURES, FusionSpec


class FusionEngine(Engine):
    def __init__(self, spec: FusionSpec | ContinuousFusionSpec, engines: Sequence[Engine]) -> None:
        self._members = list(zip(spec.shares, engines, strict=True))
        self.spec, self.gives = spec, spec.outputs
        self.device, self.precision = engines[0].device, engines[0].precision
        self.max_batch = min(engine.max_batch for engine in engines)

    def describe(self) -> str:
        names = dict.fromkeys(engine.describe() for _, engine in self._members)
        return f"{len(self._members)} models on {' and '.join(names)}"

    def run(
        self,
        poses: Floats,
        objects: Floats,
        logits: Floats,
        features: Floats | None = None,
        person_logits: Floats | None = None,
    ) -> None:
        if features is not None:
            raise MpgcnError(NO_FEATURES)
        totals = [logits] if person_logits is None else [logits, person_logits]
        parts = [np.empty_like(total) for total in totals]
        for total in totals:
            total[:] = 0
        for share, engine in self._members:
            engine.run(poses, objects, parts[0], None, *parts[1:])
            for total, part in zip(totals, parts, strict=True):
                total += share * part

    def make_past(self) -> list[Any]:
        return [engine.make_past() for _, engine in self._members]

    def advance(self, cameras: Sequence[Steps]) -> list[StepScores]:
        by_member = [
            engine.advance([camera._replace(past=camera.past[number]) for camera in cameras])
            for number, (_, engine) in enumerate(self._members)
        ]
        return [self._mean(scores) for scores in zip(*by_member, strict=True)]

    def _mean(self, scores: Sequence[StepScores]) -> StepScores:
        def total(parts: Sequence[Floats]) -> Floats:
            pairs = zip(self._members, parts, strict=True)
            return np.sum([share * part for (share, _), part in pairs], axis=0)

        logits, of_people = zip(*scores, strict=True)
        return StepScores(total(logits), total(of_people) if self.spec.person_classes else None)
