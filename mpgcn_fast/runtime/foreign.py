"""What the engines that are not our own have in common."""

from abc import ABC, abstractmethod

import numpy as np

from mpgcn_fast.data.clip import Floats, require_finite
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.runtime.spec import ModelSpec


class ForeignEngine(ABC):
    """Gives another runtime the checks that the native engines have."""

    spec: ModelSpec

    @abstractmethod
    def _logits(self, inputs: dict[str, Floats]) -> Floats: ...

    def run(self, poses: Floats, objects: Floats, logits: Floats, features: Floats | None) -> None:
        if features is not None:
            raise MpgcnError(
                "this export gives only logits; load the model or its plan for features"
            )
        require_finite("poses", poses)
        require_finite("objects", objects)
        logits[:] = self._logits(dict(zip(self.spec.input_shapes, (poses, objects), strict=False)))
        if not np.isfinite(logits).all():
            raise MpgcnError(
                "the network overflowed; check the coordinates' units, or export in fp32"
            )


def require_precision(wanted: str | None, stored: str) -> None:
    if wanted is not None and wanted.lower() != stored:
        raise MpgcnError(f"it was exported in {stored}; export it again for {wanted}")
