"""A late-fusion model as one torch module."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous_fusion import ContinuousFusionSpec
from mpgcn_fast.model.fusion import NO_FEATURES, FusionSpec
from mpgcn_fast.nn.classifier import Attended, Classifier, Logits
from mpgcn_fast.nn.continuous import ContinuousMPGCN, StepLogits

_NO_EXPLANATION = "a fusion has no single explanation; explain one of its members"


class Fusion(Classifier):
    spec: FusionSpec

    def __init__(self, spec: FusionSpec, members: Sequence[Classifier]) -> None:
        super().__init__()
        self.spec, self.members = spec, nn.ModuleList(members)

    def features(self, poses: Tensor, objects: Tensor | None = None) -> Tensor:
        raise MpgcnError(NO_FEATURES)

    def classify(self, features: Tensor, people: bool = True) -> Logits:
        raise MpgcnError(NO_FEATURES)

    def attend(self, poses: Tensor, objects: Tensor) -> Attended:
        raise MpgcnError(_NO_EXPLANATION)

    def activation(self, features: Tensor, label: int) -> Tensor:
        raise MpgcnError(_NO_EXPLANATION)

    def logits(self, poses: Tensor, objects: Tensor | None = None) -> Logits:
        each = [cast(Classifier, member).logits(poses, objects) for member in self.members]
        return _weighted(self.spec, each)


class ContinuousFusion(nn.Module):
    def __init__(self, spec: ContinuousFusionSpec, members: Sequence[ContinuousMPGCN]) -> None:
        super().__init__()
        self.spec, self.members = spec, nn.ModuleList(members)

    def logits(
        self, poses: Tensor, objects: Tensor | None = None, facts: Tensor | None = None
    ) -> StepLogits:
        each = [cast(ContinuousMPGCN, m).logits(poses, objects, facts) for m in self.members]
        return StepLogits(*_weighted(self.spec, each))

    def forward(self, *inputs: Any, **named: Any) -> Tensor:
        return self.logits(*inputs, **named).group


def _weighted(
    spec: FusionSpec | ContinuousFusionSpec, each: Sequence[Logits | StepLogits]
) -> Logits:
    def total(parts: Sequence[Tensor]) -> Tensor:
        return torch.stack([s * p for s, p in zip(spec.shares, parts, strict=True)]).sum(0)

    groups, people = zip(*each, strict=True)
    return Logits(total(groups), total(people) if spec.person_classes else None)
