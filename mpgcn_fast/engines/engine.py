"""All that a caller may ask of an engine."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mpgcn_fast.clips.clip import Floats, Ids
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.fusion import AnySpec

if TYPE_CHECKING:
    from torch import Tensor

ANY_BATCH = sys.maxsize


class Steps(NamedTuple):
    """One camera's next whole steps, for a continuous model. An empty slot is all zeros."""

    past: Any  # from `make_past`
    poses: Floats  # [frames, slots, joints, channels]
    objects: Floats  # [frames, objects, channels]
    facts: Ids  # [frames, slots, facts]


class StepScores(NamedTuple):
    logits: Floats  # [steps, classes]
    person_logits: Floats | None  # [steps, slots, person classes]


class Engine(Protocol):
    """A model, ready to run. Several threads may call one at once."""

    spec: AnySpec
    device: str  # cpu or cuda:N
    precision: str
    gives: tuple[str, ...]  # those of logits, features and person_logits that `run` can fill
    max_batch: int = ANY_BATCH  # the most clips to pass to one `run`

    def describe(self) -> str:
        """What does the computing, such as `ONNX Runtime 1.20`."""

    def run(
        self,
        poses: Floats,
        objects: Floats,
        logits: Floats,
        features: Floats | None = None,
        person_logits: Floats | None = None,
    ) -> None:
        """Fill the outputs that are passed. Every array is contiguous fp32, with clips first."""
        raise MpgcnError("this model is continuous, so it takes a stream and not clips")

    def make_past(self) -> Any:
        """What a continuous model remembers of one camera, which has so far seen nobody."""
        raise MpgcnError("this model takes clips; it is not continuous")

    def advance(self, cameras: Sequence[Steps]) -> list[StepScores]:
        """Scores each camera's steps, and moves its past on."""
        raise MpgcnError("this model takes clips; it is not continuous")

    def device_logits(self, poses: "Tensor", objects: Any, check: bool) -> "Tensor":
        """Logits of CUDA tensors, on the current stream. Only `check` waits for the device."""
        raise MpgcnError(
            f"only our CUDA engine takes CUDA tensors, not {self.describe()}; pass arrays"
        )
