"""Counts the operations that a training step would launch on a GPU. It needs none.

Each of our passes counts its launches, and each of torch's operations that is not a view or an
allocation counts once, although a library may split it.
"""

import argparse
from collections import Counter
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.harness import named_spec
from mpgcn_fast.cli.tables import table
from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.native import native
from mpgcn_fast.nn import MPGCN
from mpgcn_fast.nn.fused import kernels
from mpgcn_fast.training.cluster import Cluster
from mpgcn_fast.training.config import Recipe
from mpgcn_fast.training.objective import Loss, Objective
from mpgcn_fast.training.step import Step


class Operations(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.counts: Counter[str] = Counter()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.namespace == "mpgcn":
            with self:
                return op.redispatch(torch.DispatchKeySet(torch.DispatchKey.CPU), *args)
        name = op.overloadpacket.__name__
        is_free = op.is_view or "empty" in name or name == "_unsafe_view"
        if op.namespace == "aten" and not is_free:
            self.counts[name] += 1
        return op(*args, **kwargs or {})


def count_operations(spec: ModelSpec) -> Counter[str]:
    """For a step in bf16. The passes are not run, so the numbers that it computes mean nothing."""
    core, operations = native(), Operations()
    passes = {number: (name, over) for name, (number, over, _) in core.PASSES.items()}

    def count_pass(number: int, *_: object) -> None:
        name, over = passes[number]
        operations.counts[f"pass {name}"] += 2 if over == "total" else 1

    recipe = Recipe(precision="bf16")
    batch = [*random_clips(spec.layout, spec.clip, 2), *[torch.arange(2).numpy()] * 2]
    with (
        patch.object(kernels, "cuda_target", return_value=(0, 0)),
        patch.multiple(core, PassCall=count_pass, cuda_pass=lambda *_: None, create=True),
        patch("mpgcn_fast.nn.fused.dispatch.is_usable", return_value=True),
        patch("mpgcn_fast.training.step.cpu_has_bf16", return_value=True),
    ):
        step = Step(Objective(MPGCN(spec), Loss(recipe)), recipe, Cluster(torch.device("cpu")))
        step(batch, 50, 100)  # the optimizer makes its state
        operations.counts.clear()
        with operations:
            step(batch, 51, 100)
    return operations.counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="nba", help=named_spec.__doc__)
    counts = count_operations(named_spec(parser.parse_args().model))
    print(
        table([["operation", "count"], *map(list, counts.most_common()), ["all", counts.total()]])
    )


if __name__ == "__main__":
    main()
