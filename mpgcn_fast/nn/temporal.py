"""The temporal stage: four branches of a quarter of the width each, plus a skip."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.spec import DILATIONS, PLAIN_TAPS, TAPS
from mpgcn_fast.nn.fusable import Fusable
from mpgcn_fast.nn.fused.temporal_conv import temporal_conv
from mpgcn_fast.nn.layers import Norm, Skip, norm_weights, pointwise, require_activation
from mpgcn_fast.nn.presence import Presence


class MultiScaleTemporalConv(Fusable):
    """Two dilated convolutions, a max-pool and a plain projection over frames. No final ReLU."""

    pool_bias: Tensor

    def __init__(self, width: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        if stride not in (1, 2) or width % 4:
            raise MpgcnError(
                f"the stride must be 1 or 2 and the width a multiple of 4, got {stride} and {width}"
            )
        quarter = width // 4
        self.stride, self.dilation = stride, dilation
        self.project = pointwise(width, 3 * quarter, fan_out=quarter)  # for three branches
        self.project_norm = Norm(3 * quarter)
        self.taps = nn.ModuleList(  # columns are tap-major
            pointwise(TAPS * quarter, quarter, fan_out=TAPS * quarter) for _ in DILATIONS
        )
        self.plain = pointwise(width, quarter)
        self.norm = Norm(width)
        self.skip = Skip(width, width, convolve=stride > 1)
        self.register_buffer("pool_bias", torch.zeros(quarter), persistent=False)  # it has none

    def forward(self, x: Tensor, presence: Presence | None = None) -> Tensor:
        """With a `presence`, it reads only the past, and only the frames that are present."""
        require_activation(x, None, self.norm.num_features)
        if (dtype := self.fused_type(x)) is not None:
            tables = [table.contiguous() for table in presence or () if table is not None]
            return self.run_fused(x, dtype, *tables)
        projected = F.relu(self.project_norm(self.project(x)))

        def windows(hidden: Tensor, dilation: int) -> list[Tensor]:
            spacing = dilation * self.dilation
            if presence is None:
                return _windows(hidden, TAPS, spacing, self.stride)
            taps = _windows(presence.spread_out(hidden), TAPS, spacing, self.stride, only_past=True)
            return [presence.packed(tap) for tap in taps]

        *convolved, pooled = projected.chunk(3, dim=-1)
        branches = [
            taps(torch.cat(windows(hidden, dilation), dim=-1))
            for taps, hidden, dilation in zip(self.taps, convolved, DILATIONS, strict=True)
        ]
        # After a ReLU, padding with zeros is harmless.
        before, now, after = windows(pooled, 1)
        kept = x[:, :: self.stride]
        branches += [torch.maximum(torch.maximum(before, now), after), self.plain(kept)]
        return self.norm(torch.cat(branches, dim=-1)) + self.skip(kept)

    def norms(self) -> list[nn.Module]:
        return [self.norm, self.project_norm, *self.skip.norms()]

    def fused_weights(self) -> list[list[Tensor]]:
        first, second = (cast(nn.Linear, taps) for taps in self.taps)
        return [
            [self.project.weight, self.plain.weight],
            [first.weight],
            [second.weight],
            *norm_weights(self.project_norm, self.project.bias),
            *norm_weights(self.norm, first.bias, second.bias, self.pool_bias, self.plain.bias),
            *self.skip.fused_weights(),
        ]

    def fused_op(self, x: Tensor, weights: list[Tensor], *tables: Tensor) -> list[Tensor]:
        return temporal_conv(x, weights, list(tables), [self.stride, self.dilation])


class PlainTemporalConv(nn.Module):
    """One 5 × 1 convolution and its norm, plus the skip."""

    def __init__(self, width: int, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.taps = pointwise(PLAIN_TAPS * width, width, fan_out=PLAIN_TAPS * width)
        self.norm = Norm(width)
        self.skip = Skip(width, width, convolve=stride > 1)

    def forward(self, x: Tensor) -> Tensor:
        windows = torch.cat(_windows(x, PLAIN_TAPS, 1, self.stride), dim=-1)
        return self.norm(self.taps(windows)) + self.skip(x[:, :: self.stride])


def _windows(
    x: Tensor, taps: int, dilation: int, stride: int, only_past: bool = False
) -> list[Tensor]:
    reach = (taps - 1) * dilation
    after = 0 if only_past else reach // 2
    padded = F.pad(x, (0, 0, 0, 0, reach - after, after))
    starts = range(0, taps * dilation, dilation)
    return [padded[:, start : start + x.shape[1] : stride] for start in starts]
