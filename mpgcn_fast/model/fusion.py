"""Late fusion: several models as one, whose logits are a weighted sum of theirs."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.girn_spec import GirnSpec
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.model.task import Part, Task

MAX_MEMBERS = 32
NO_FEATURES = "a fusion of models has no features; load one of them for those"


@dataclass(frozen=True)
class FusionSpec(Task):
    """Member n's weights are stored under `members.n.`."""

    members: tuple[ModelSpec | GirnSpec, ...]
    shares: tuple[float, ...]
    kind: Literal["fusion"] = "fusion"

    has_plan = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("the number of models to fuse", len(self.members), 2, MAX_MEMBERS)
        require_shares(self.shares, len(self.members))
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
        return [
            Part(member, self.shares[number], f"members.{number}.")
            for number, member in enumerate(self.members)
        ]

    def to_fine_tune(self) -> ModelSpec | GirnSpec:
        raise MpgcnError("a fusion cannot be fine-tuned; tune its members and join them again")

    def network_sections(self) -> dict[str, dict[str, Any]]:
        networks = {f"member {n}": asdict(each.network) for n, each in enumerate(self.members, 1)}
        return {"fusion": {"weights": self.shares}, **networks}


def require_shares(shares: tuple[float, ...], count: int) -> None:
    if len(shares) != count:
        raise MpgcnError(f"there are {len(shares)} weights for {count} sets of scores")
    for share in shares:
        require_range("a weight", share, 0, 1000)
    if not any(shares):
        raise MpgcnError("the weights are all zero")


AnySpec = ModelSpec | GirnSpec | FusionSpec | ContinuousSpec
