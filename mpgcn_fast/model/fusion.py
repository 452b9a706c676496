"""Late fusion: several models as one, whose logits are a weighted sum of theirs."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.continuous_fusion import ContinuousFusionSpec
from mpgcn_fast.model.girn_spec import GirnSpec
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.model.task import Part, Task
from mpgcn_fast.model.weighting import NO_TUNING, parts_of, require_members

NO_FEATURES = "a fusion of models has no features; load one of them for those"


@dataclass(frozen=True)
class FusionSpec(Task):
    members: tuple[ModelSpec | GirnSpec, ...]
    shares: tuple[float, ...]
    kind: Literal["fusion"] = "fusion"

    has_plan = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_members(self.shares, len(self.members))
        for name in ("layout", "classes", "clip"):
            if any(getattr(member, name) != getattr(self, name) for member in self.members):
                raise MpgcnError(f"models can be joined only if they have the same {name} settings")

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(name for name in super().outputs if name != "features")

    @property
    def feature_shape(self) -> tuple[int, int, int]:
        raise MpgcnError(NO_FEATURES)

    @property
    def parts(self) -> list[Part]:
        return parts_of(self.members, self.shares)

    def to_fine_tune(self) -> ModelSpec | GirnSpec:
        raise MpgcnError(NO_TUNING)

    def network_sections(self) -> dict[str, dict[str, Any]]:
        networks = {f"member {n}": asdict(each.network) for n, each in enumerate(self.members, 1)}
        return {"fusion": {"weights": self.shares}, **networks}


AnySpec = ModelSpec | GirnSpec | FusionSpec | ContinuousSpec | ContinuousFusionSpec
