"""Channels-last stand-ins for 1×1 convolutions and their batch norms."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.spec import NORM_EPSILON
from mpgcn_fast.nn.torch_internals import add_to_each, lerp_each

NORM_MOMENTUM = 0.1


class Norm(nn.BatchNorm1d):
    """Batch norm over the last axis."""

    def __init__(self, width: int) -> None:
        super().__init__(width, NORM_EPSILON, NORM_MOMENTUM)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        if self.training and x.is_cpu and x.dtype == torch.float32:
            # Channels last, torch's CPU kernel adds up so coarsely that gradients are 0.4% off.
            return super().forward(rows.T[None].contiguous())[0].T.contiguous().view(x.shape)
        return super().forward(rows).view(x.shape)

    def track(self, mean: Tensor, variance: Tensor) -> None:
        """Update the running statistics from a fused op's, since an op with a gradient cannot."""
        if _waiting is None:
            _move_statistics([(self, mean, variance)])
        else:
            _waiting.append((self, mean, variance))


_waiting: list[tuple[Norm, Tensor, Tensor]] | None = None


@contextmanager
def norms_moved_together() -> Iterator[None]:
    """Two operations at the end, for three in each norm. The norms must share a momentum."""
    global _waiting
    _waiting = []
    try:
        yield
        if _waiting:
            _move_statistics(_waiting)
    finally:
        _waiting = None


@torch.no_grad()
def _move_statistics(measured: list[tuple[Norm, Tensor, Tensor]]) -> None:
    norms: list[Any] = [norm for norm, _, _ in measured]
    running = [values for norm in norms for values in (norm.running_mean, norm.running_var)]
    latest = [values for _, mean, variance in measured for values in (mean, variance)]
    lerp_each(running, latest, norms[0].momentum)
    add_to_each([norm.num_batches_tracked for norm in norms], 1)


class Skip(nn.Sequential):
    """A normed 1×1 convolution where the shape changes, and otherwise nothing."""

    def __init__(self, in_width: int, width: int, convolve: bool) -> None:
        super().__init__(*[pointwise(in_width, width), Norm(width)] if convolve else [])

    def norms(self) -> list[nn.Module]:
        return [self[1]] if len(self) else []

    def fused_weights(self) -> list[list[Tensor]]:
        if not len(self):
            return []
        convolution = cast(nn.Linear, self[0])
        return [[convolution.weight], *norm_weights(self[1], convolution.bias)]


def norm_weights(norm: Any, *convolution_bias: Any) -> list[list[Tensor]]:
    """As a fused op takes them, with the bias of any convolution that comes before the norm."""
    return [[norm.weight], [norm.bias], *([list(convolution_bias)] if convolution_bias else [])]


def require_activation(x: Tensor, nodes: int | None, width: int) -> None:
    if x.ndim != 4 or x.shape[3] != width or (nodes is not None and x.shape[2] != nodes):
        wanted = f"[batch, frames, {nodes or 'nodes'}, {width}]"
        raise MpgcnError(f"the input must have shape {wanted}, got {list(x.shape)}")


def set_norm_momentum(model: nn.Module, momentum: float) -> None:
    for module in model.modules():
        if isinstance(module, Norm):
            module.momentum = momentum


def pointwise(in_width: int, width: int, fan_out: int | None = None) -> nn.Linear:
    """A Kaiming-normal 1×1 convolution. Give `fan_out` where it stands for others, or has taps."""
    layer = nn.Linear(in_width, width)
    nn.init.normal_(layer.weight, std=(2 / (fan_out or width)) ** 0.5)
    nn.init.zeros_(layer.bias)
    return layer
