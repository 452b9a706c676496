"""Between torch modules and model files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.errors import concerning
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.continuous_fusion import ContinuousFusionSpec
from mpgcn_fast.model.fusion import AnySpec, FusionSpec
from mpgcn_fast.model.girn_spec import GirnSpec
from mpgcn_fast.model.model_file import StoredModel, read_model, write_model
from mpgcn_fast.nn.classifier import Classifier
from mpgcn_fast.nn.continuous import ContinuousMPGCN
from mpgcn_fast.nn.fusion import ContinuousFusion, Fusion
from mpgcn_fast.nn.girn.model import GIRN
from mpgcn_fast.nn.layers import set_norm_momentum
from mpgcn_fast.nn.mpgcn import MPGCN

NORM_STEPS, NORM_PEOPLE = 32, 4
Module = Classifier | ContinuousMPGCN


def build(spec: AnySpec) -> Any:
    if isinstance(spec, ContinuousFusionSpec):
        return ContinuousFusion(spec, [build(member) for member in spec.members])
    if isinstance(spec, ContinuousSpec):
        return ContinuousMPGCN(spec)
    if isinstance(spec, FusionSpec):
        return Fusion(spec, [build(member) for member in spec.members])
    return GIRN(spec) if isinstance(spec, GirnSpec) else MPGCN(spec)


def load(path: str | Path) -> Any:
    """The model in a file, on the CPU and in evaluation mode."""
    stored = read_model(path)
    with concerning(path):
        return from_stored(stored)


def save(model: Module, path: str | Path) -> None:
    write_model(path, to_stored(model), replace=True)


def from_stored(stored: StoredModel[AnySpec]) -> Any:
    model = build(stored.spec)
    wanted = model.state_dict()
    for name, tensor in wanted.items():
        stored.weight(name, *tensor.shape)
    model.load_state_dict({name: torch.from_numpy(stored.weights[name]) for name in wanted})
    return model.eval()


def to_stored(model: Module) -> StoredModel[Any]:
    weights = {
        name: (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy().copy()
        for name, tensor in model.state_dict().items()
    }
    return StoredModel(model.spec, weights)


@torch.no_grad()
def untrained(spec: AnySpec) -> StoredModel[Any]:
    """Seeded weights, with norms fitted to random clips so that activations have a usual size."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = build(spec)
    set_norm_momentum(model, 1.0)
    if isinstance(spec, ContinuousSpec):
        form = replace(spec.clip, frames=NORM_STEPS * spec.network.stride, people=NORM_PEOPLE)
        poses, objects = map(torch.from_numpy, random_clips(spec.layout, form, 2))
        facts = torch.arange(form.people)[:, None].expand(*poses.shape[:3], len(spec.facts)) % 2
        model.measure_inputs(poses, objects, facts)
        model(poses, objects, facts)
    else:
        model(*map(torch.from_numpy, random_clips(spec.layout, spec.clip, 2)))
    return to_stored(model)
