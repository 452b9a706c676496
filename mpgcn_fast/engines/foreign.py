"""What the engines that are not our own have in common."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from mpgcn_fast.clips.clip import Floats, require_finite
from mpgcn_fast.engines.engine import Engine, Steps, StepScores
from mpgcn_fast.engines.halo import Halo, HaloRunner, most_frames
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec


class ForeignEngine(Engine):
    """Gives another runtime the checks that the native engines have."""

    max_frames: int | None = None  # in a continuous model's chunk, where the runtime has a limit

    @abstractmethod
    def _compute(self, inputs: dict[str, Floats], wanted: list[str]) -> list[Floats]: ...

    def run(
        self,
        poses: Floats,
        objects: Floats,
        logits: Floats,
        features: Floats | None = None,
        person_logits: Floats | None = None,
    ) -> None:
        every = {"logits": logits, "features": features, "person_logits": person_logits}
        wanted = {name: array for name, array in every.items() if array is not None}
        for name in wanted.keys() - set(self.gives):
            raise MpgcnError(f"this export gives no {name}; load the model itself for those")
        require_finite("poses", poses)
        require_finite("objects", objects)
        inputs = dict(zip(self.spec.input_shapes, (poses, objects), strict=False))
        for array, result in zip(wanted.values(), self._checked(inputs, [*wanted]), strict=True):
            array[:] = result

    def make_past(self) -> Halo:
        return self._halo().make_past()

    def advance(self, cameras: Sequence[Steps]) -> list[StepScores]:
        return self._halo().advance(cameras)

    def _halo(self) -> HaloRunner:
        if not isinstance(spec := self.spec, ContinuousSpec):
            raise MpgcnError("this model takes clips; it is not continuous")
        return HaloRunner(
            spec,
            lambda inputs: self._checked(inputs, [*spec.outputs]),
            self.max_batch,
            self.max_frames or most_frames(spec),
        )

    def _checked(self, inputs: dict[str, Floats], wanted: list[str]) -> list[Floats]:
        results = self._compute(inputs, wanted)
        if not np.isfinite(results[0]).all():
            raise MpgcnError("the network overflowed; check the coordinates' units, or use fp32")
        return results


def require_precision(wanted: str | None, stored: str) -> None:
    if wanted is not None and wanted.lower() != stored:
        raise MpgcnError(f"it was exported in {stored}; export it again for {wanted}")
