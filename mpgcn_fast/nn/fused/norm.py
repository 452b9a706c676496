"""Batch norm, skip and ReLU in the fewest passes: two forward and two backward."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from mpgcn_fast.model.spec import NORM_EPSILON
from mpgcn_fast.nn.fused.kernels import sweep
from mpgcn_fast.nn.fused.registration import Named

STATISTICS = 6  # rows, of which the last two are the running mean and variance to move towards
PULLS = 2


class NormArrays(NamedTuple):
    """Each is [rows, branches, width]. csrc/train/pass_call.h names the rows."""

    weights: Tensor
    statistics: Tensor
    pulls: Tensor | None = None
    of_weights: Tensor | None = None

    def with_grads(self, of_weights: Tensor) -> "NormArrays":
        pulls = of_weights.new_empty(PULLS, *of_weights.shape[1:])
        return NormArrays(self.weights, self.statistics, pulls, of_weights)


def last_norm(
    x: Tensor, weights: Named, kept: Named, of_weights: Named | None = None
) -> dict[str, Any]:
    """The fields for a stage's `norm` and its skip, which is x unless it has a `skip_norm`."""
    norms = {"norm": NormArrays(weights.norm, kept.statistics)}
    if hasattr(weights, "skip_norm"):
        x, norms["skip_norm"] = kept.skipped, NormArrays(weights.skip_norm, kept.skip_statistics)
    if of_weights:
        norms = {name: norm.with_grads(getattr(of_weights, name)) for name, norm in norms.items()}
    return {"skip": x, **norms}


def statistics_of(branches: int, width: int) -> tuple[tuple[int, ...], torch.dtype]:
    return (STATISTICS, branches, width), torch.float32


def counting(x: Tensor) -> dict[str, float]:
    """What a pass needs to make a norm's statistics or gradients of its totals over x."""
    return {"count": rows_of(x), "epsilon": NORM_EPSILON}


def measure(x: Tensor, norm: NormArrays, node_bias: Tensor | None = None) -> None:
    """Fill in the statistics, of as many of each branch's channels as the norm has."""
    grid = (*x.shape[:4], norm.weights.shape[2])
    sweep(
        "moments", x, grid, x=x, in_stride=x.shape[4], norm=norm, node_bias=node_bias, **counting(x)
    )


def find_pulls(x: Tensor, **terms: Any) -> None:
    """Fill in the pulls of `norm` and any `skip_norm`, and their weights' gradients."""
    sweep("norm_totals", x, **terms, x=x, **counting(x))


def rows_of(x: Tensor) -> float:
    return float(x.shape[0] * x.shape[1] * x.shape[2])
