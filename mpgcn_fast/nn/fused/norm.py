"""Batch norm, skip and ReLU in the fewest passes: two forward and two backward."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from mpgcn_fast.model.spec import NORM_EPSILON
from mpgcn_fast.nn.fused.kernels import product, sweep, sweep_sums

STATISTICS = 6  # rows, of which the last two are the running mean and variance to move towards
LONG_FRAME_ROWS = 48


def new_statistics(like: Tensor, width: int) -> Tensor:
    return like.new_empty(STATISTICS, width, dtype=torch.float32)


def measure(
    out: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    conv_bias: Tensor | None = None,
    **terms: Any,
) -> None:
    """Fill `out` with the statistics of x's first `len(weight)` channels."""
    grid, terms = _in_long_frames(x, len(weight), terms)
    totals = sweep_sums("moments", x, grid, x=x, in_stride=x.shape[3], **terms)
    fields = {"norm_weight": weight, "norm_bias": bias, "bias": conv_bias, "epsilon": NORM_EPSILON}
    sweep(
        "finish_statistics",
        out,
        (1, 1, 1, len(weight)),
        totals=totals,
        count=rows_of(x),
        out=out,
        **fields,
    )


def backward(
    grad: Tensor, out: Tensor, x: Tensor, statistics: Tensor, each_clip: bool = False, **terms: Any
) -> tuple[Tensor, Tensor]:
    """Fill `out` with x's gradient.

    Returns the gradients of the norms' bias, the weight and the skip norm's weight as rows of one
    tensor, and the sums by node.
    """
    grid, terms = _in_long_frames(x, statistics.shape[1], terms)
    terms |= {"x": x, "grad": grad, "statistics": statistics, "in_stride": x.shape[3]}
    totals = sweep_sums("norm_totals", x, grid, **terms)
    by_node = sweep_sums(
        "norm_grads", x, grid, each_clip, totals=totals, count=rows_of(x), out=out, **terms
    )
    return totals, by_node if grid[2] == x.shape[2] else by_node.sum(0, keepdim=True)


def _in_long_frames(
    x: Tensor, width: int, terms: dict[str, Any]
) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The grid to sum over. With one node, the sums by frame would be larger than x itself."""
    clips, frames, nodes, _ = x.shape
    if nodes > 1 or "frame_gates" in terms:
        return (clips, frames, nodes, width), terms
    rows = next(n for n in range(LONG_FRAME_ROWS, 0, -1) if clips * frames % n == 0)
    if terms.get("node_bias") is not None:
        terms = terms | {"node_bias": terms["node_bias"].repeat(rows, 1)}
    return (1, clips * frames // rows, rows, width), terms


class Skip(NamedTuple):
    """What is added before the ReLU: the input, or a convolution's output yet to be normed."""

    skip: Tensor
    skip_statistics: Tensor | None = None

    def convolve(self, x: Tensor, *weights: Tensor) -> None:
        weight, bias, norm_weight, norm_bias = weights
        assert self.skip_statistics is not None
        measure(self.skip_statistics, product(x, weight.T, self.skip), norm_weight, norm_bias, bias)


def norm_grads(totals: Tensor) -> list[Tensor]:
    """For the norm's weight and bias. An op's outputs may not share memory."""
    return [totals[1].clone(), totals[0].clone()]


def skip_grads(weight_grad: Tensor, totals: Tensor) -> list[Tensor]:
    """For a skip convolution's weight and bias, and its norm's weight and bias."""
    return [weight_grad, torch.zeros_like(totals[0]), totals[2].clone(), totals[0].clone()]


def rows_of(x: Tensor) -> float:
    return float(x.numel() // x.shape[3])
