"""Several continuous models as one, whose logits are a weighted mean of theirs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec, EventRule
from mpgcn_fast.model.task import Part
from mpgcn_fast.model.weighting import NO_TUNING, parts_of, require_members


@dataclass(frozen=True)
class ContinuousFusionSpec(ContinuousSpec):
    """`network` and `court` are the first member's."""

    members: tuple[ContinuousSpec, ...] = field(kw_only=True)
    shares: tuple[float, ...] = field(kw_only=True)  # they add up to 1
    kind: Literal["continuous-fusion"] = "continuous-fusion"  # type: ignore[assignment]

    has_plan = False

    def __post_init__(self) -> None:
        require_members(self.shares, len(self.members))
        require_alike([self, *self.members])
        super().__post_init__()

    @staticmethod
    def of(
        members: Sequence[ContinuousSpec], weights: Sequence[float], **common: Any
    ) -> "ContinuousFusionSpec":
        """`common` has the fields that every fusion takes from its members in the same way."""
        require_alike(members)
        first, shares = members[0], tuple(weight / sum(weights) for weight in weights)
        by_class = zip(*(member.rules for member in members), strict=True)
        return ContinuousFusionSpec(
            first.layout,
            first.classes,
            replace(first.clip, people=min(member.clip.people for member in members)),
            first.network,
            tuple(_mean_rule(rules, shares) for rules in by_class),
            first.facts,
            first.court,
            members=tuple(members),
            shares=shares,
            **common,
        )

    @property
    def context_frames(self) -> int:
        return max(member.context_frames for member in self.members)

    @property
    def absence_frames(self) -> int:
        return max(member.absence_frames for member in self.members)

    @property
    def parts(self) -> list[Part]:
        return parts_of(self.members, self.shares)

    def to_fine_tune(self) -> ContinuousSpec:
        raise MpgcnError(NO_TUNING)

    def network_sections(self) -> dict[str, dict[str, Any]]:
        own = {name: part for name, part in super().network_sections().items() if name != "network"}
        networks = {f"member {n}": asdict(each.network) for n, each in enumerate(self.members, 1)}
        return {**own, "fusion": {"weights": self.shares}, **networks}


def require_alike(specs: Sequence[ContinuousSpec]) -> None:
    """They must read the same frames, and speak of the same moments."""

    def settings(spec: ContinuousSpec) -> dict[str, object]:
        return {
            "layout": spec.layout,
            "classes": spec.classes,
            "instants": [rule.instant for rule in spec.rules],
            "facts": spec.facts,
            "frame rate": spec.clip.fps,
            "stride": spec.network.stride,
            "look-ahead": spec.look_ahead_frames,
        }

    for name, value in settings(specs[0]).items():
        if any(settings(spec)[name] != value for spec in specs):
            raise MpgcnError(f"continuous models can be joined only if they have the same {name}")


def _mean_rule(rules: Sequence[EventRule], shares: Sequence[float]) -> EventRule:
    def mean(values: list[float]) -> float:
        return round(float(np.average(values, weights=shares)), 6)

    return replace(
        rules[0],
        threshold=mean([rule.threshold for rule in rules]),
        gap=mean([rule.gap for rule in rules]),
        excludes=tuple(n for n in rules[0].excludes if all(n in rule.excludes for rule in rules)),
    )
