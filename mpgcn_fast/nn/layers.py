"""Channels-last stand-ins for 1×1 convolutions and their batch norms."""

import torch
from torch import Tensor, nn

from mpgcn_fast.runtime.spec import NORM_EPSILON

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
