"""The temporal stage: four branches of a quarter of the width each, plus a skip."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.nn.layers import Norm, pointwise
from mpgcn_fast.runtime.spec import DILATIONS, TAPS


class MultiScaleTemporalConv(nn.Module):
    """Two dilated convolutions, a max-pool and a plain projection over frames. No final ReLU."""

    def __init__(self, width: int, stride: int = 1) -> None:
        super().__init__()
        quarter = width // 4
        self.stride = stride
        self.project = pointwise(
            width, 3 * quarter, fan_out=quarter
        )  # for the first three branches
        self.project_norm = Norm(3 * quarter)
        self.taps = nn.ModuleList(  # columns are tap-major
            pointwise(TAPS * quarter, quarter, fan_out=TAPS * quarter) for _ in DILATIONS
        )
        self.plain = pointwise(width, quarter)
        self.norm = Norm(width)
        self.skip = (
            nn.Sequential(pointwise(width, width), Norm(width)) if stride > 1 else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        *convolved, pooled = F.relu(self.project_norm(self.project(x))).chunk(3, dim=-1)
        branches = [
            taps(torch.cat(self._windows(hidden, dilation), dim=-1))
            for taps, hidden, dilation in zip(self.taps, convolved, DILATIONS, strict=True)
        ]
        before, now, after = self._windows(
            pooled, 1
        )  # after a ReLU, padding with zeros is harmless
        kept = x[:, :: self.stride]
        branches += [torch.maximum(torch.maximum(before, now), after), self.plain(kept)]
        return self.norm(torch.cat(branches, dim=-1)) + self.skip(kept)

    def _windows(self, x: Tensor, dilation: int) -> list[Tensor]:
        padded = F.pad(x, (0, 0, 0, 0, dilation, dilation))
        starts = range(0, TAPS * dilation, dilation)
        return [padded[:, start : start + x.shape[1] : self.stride] for start in starts]
