"""Joining stored models into one late-fusion model, and taking it apart."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.continuous_fusion import ContinuousFusionSpec
from mpgcn_fast.model.fusion import AnySpec, FusionSpec
from mpgcn_fast.model.model_file import StoredModel


def members_of(model: StoredModel[AnySpec]) -> list[tuple[float, StoredModel[Any]]]:
    """(share, model) for each. A single model is its own only member."""
    members = []
    for spec, share, prefix in model.spec.parts:
        own = {n.removeprefix(prefix): t for n, t in model.weights.items() if n.startswith(prefix)}
        members.append((share, StoredModel(cast(AnySpec, spec), own)))
    return members


def fuse(
    models: Sequence[StoredModel[AnySpec]], shares: Sequence[float]
) -> StoredModel[FusionSpec | ContinuousFusionSpec]:
    members = [
        (share * inner, member)
        for share, model in zip(shares, models, strict=True)
        for inner, member in members_of(model)
    ]
    # The fusion remembers for all of them.
    specs = tuple(replace(m.spec, origin=replace(m.spec.origin, memory=None)) for _, m in members)
    first, is_continuous = specs[0], isinstance(specs[0], ContinuousSpec)
    if any(isinstance(spec, ContinuousSpec) != is_continuous for spec in specs):
        raise MpgcnError("a continuous model cannot be joined with a model of clips")
    if len({(spec.origin.dataset, spec.origin.fold) for spec in specs}) > 1:
        raise MpgcnError(
            "these were trained on different datasets or folds, so one may have learnt another's "
            "test clips; join models of one dataset and fold"
        )
    saw_validation = any(spec.origin.trained_on_validation for spec in specs)
    origin = replace(first.origin, trained_on_validation=saw_validation)
    same_actions = all(spec.person_classes == first.person_classes for spec in specs)
    common: dict[str, Any] = {
        "origin": origin.inheriting(*(model.spec.origin for model in models)),
        "person_classes": first.person_classes if same_actions else (),
        "background": first.background,
        "detectors": first.detectors,
        "familiar": first.familiar,
    }
    each_share = tuple(share for share, _ in members)
    spec = (
        ContinuousFusionSpec.of(specs, each_share, **common)
        if is_continuous
        else FusionSpec(first.layout, first.classes, first.clip, specs, each_share, **common)
    )
    weights = {
        part.prefix + name: tensor
        for part, (_, member) in zip(spec.parts, members, strict=True)
        for name, tensor in member.weights.items()
    }
    return StoredModel(spec, weights)
