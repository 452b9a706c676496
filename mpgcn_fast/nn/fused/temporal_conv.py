"""The temporal stage's four quarters, their norm and the skip as one op.

For taps that read only the past, its tables are the fields of a Presence. The windows and the
joined quarters are not kept: backward makes them again.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from mpgcn_fast.model.spec import DILATIONS, TAPS
from mpgcn_fast.nn.fused.kernels import every_other_frame, product, sweep, weight_grad
from mpgcn_fast.nn.fused.norm import (
    NormArrays,
    counting,
    find_pulls,
    last_norm,
    measure,
    statistics_of,
)
from mpgcn_fast.nn.fused.registration import Named, Shape, Stage, fused_op


class TemporalConv(Stage):
    def __init__(self, x: Tensor, tables: list[Tensor], sizes: list[int]) -> None:
        super().__init__(x, tables, sizes)
        self.stride, self.dilation = sizes
        self.quarter, self.has_skip = self.in_width // 4, self.stride > 1
        out_frames = (self.frames + self.stride - 1) // self.stride
        self.out_shape = (self.clips, out_frames, *x.shape[2:])

    def weight_shapes(self) -> dict[str, Shape]:
        branches, width, quarter = self.branches, self.in_width, self.quarter
        skip = {"skip": (branches, width, width), "skip_norm": (3, branches, width)}
        return {
            "project": (branches, width, width),
            "taps": (len(DILATIONS), branches, quarter, TAPS * quarter),
            "hidden_norm": (3, branches, 3 * quarter),
            "norm": (3, branches, width),
            **(skip if self.has_skip else {}),
        }

    def output_shapes(self) -> dict[str, tuple[Shape, torch.dtype]]:
        dtype, weights = self.x.dtype, sum(map(math.prod, self.weight_shapes().values()))
        activation, statistics = (self.out_shape, dtype), statistics_of(*self.x.shape[3:])
        return {
            "result": activation,
            "statistics": statistics,
            "hidden_statistics": statistics_of(self.branches, 3 * self.quarter),
            **({"skip_statistics": statistics, "skipped": activation} if self.has_skip else {}),
            "hidden": (tuple(self.x.shape), dtype),
            "rounded": ((weights,), dtype),  # the weights, in the type of x
        }

    def forward(self, weights: Named, outputs: Named) -> None:
        rounded = self.name_weights(outputs.rounded.copy_(weights.all))
        hidden_norm = NormArrays(weights.hidden_norm, outputs.hidden_statistics)
        measure(product(self.x, rounded.project.mT, outputs.hidden), hidden_norm)
        joined, terms = outputs.result, last_norm(self.x, weights, outputs)
        self._join_quarters(self._track(outputs.hidden, hidden_norm), rounded.taps, joined)
        measure(joined, terms["norm"])
        if self.has_skip:
            product(every_other_frame(self.x), rounded.skip.mT, outputs.skipped)
            measure(outputs.skipped, terms["skip_norm"])
        sweep("normalise", joined, x=joined, out=joined, **terms)

    def backward(self, weights: Named, kept: Named, grad: Tensor, of_weights: Named) -> Tensor:
        rounded = self.name_weights(kept.rounded)
        hidden_norm = NormArrays(weights.hidden_norm, kept.hidden_statistics)
        hidden_norm = hidden_norm.with_grads(of_weights.hidden_norm)
        joined, of_skip = self.new(*self.out_shape), self.new(*self.out_shape)
        track = self._track(kept.hidden, hidden_norm)
        windows = self._join_quarters(track, rounded.taps, joined)
        terms = last_norm(self.x, weights, kept, of_weights) | {"grad": grad}
        find_pulls(joined, **terms)
        of_joined = joined
        sweep("norm_grads", joined, x=joined, out=of_joined, skip_out=of_skip, **terms)
        of_hidden = self._through_taps(track, rounded.taps, windows, of_joined, of_weights.taps)
        del windows

        weight_grad(of_hidden, self.x, of_weights.project)
        if not self.has_skip:
            return product(of_hidden, rounded.project, of_skip, add=True)
        weight_grad(of_skip, every_other_frame(self.x), of_weights.skip)
        of_x = product(of_hidden, rounded.project, self.new(*self.x.shape))
        of_x[:, ::2].add_(product(of_skip, rounded.skip, out=of_joined))
        return of_x

    def _track(self, hidden: Tensor, norm: NormArrays) -> dict[str, Any]:
        fields = {"x": hidden, "norm": norm, "stride": self.stride, "dilation": self.dilation}
        fields |= zip(("present", "places", "packed_frames"), self.tables, strict=False)
        return fields | {"in_frames": self.tables[0].shape[1] if self.tables else self.frames}

    def _convolved(self, windows: Tensor, joined: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        """For each quarter that has taps: its number, its windows and its part of `joined`."""
        numbers = range(len(DILATIONS))
        return zip(numbers, windows.unbind(-2), joined.chunk(4, -1), strict=False)

    def _join_quarters(self, track: dict[str, Any], taps: Tensor, joined: Tensor) -> Tensor:
        """Fills `joined`, and returns the windows."""
        windows = self.new(*joined.shape[:4], len(DILATIONS), TAPS * self.quarter)
        grid = (*joined.shape[:4], self.quarter)
        sweep("unfold", joined, grid, windows=windows, out=joined, **track)
        for number, window, quarter in self._convolved(windows, joined):
            product(window, taps[number].mT, quarter)
        return windows

    def _through_taps(
        self,
        track: dict[str, Any],
        taps: Tensor,
        windows: Tensor,
        of_joined: Tensor,
        of_taps: Tensor,
    ) -> Tensor:
        """The gradient of the projections. It overwrites the windows."""
        for number, window, of_quarter in self._convolved(windows, of_joined):
            weight_grad(of_quarter, window, of_taps[number])
            product(of_quarter, taps[number], out=window)
        x, of_hidden = self.x, self.new(*self.x.shape)
        grid = (*x.shape[:4], self.quarter)
        sweep(
            "fold", x, grid, windows=windows, grad=of_joined, out=of_hidden, **track, **counting(x)
        )
        grid = (*x.shape[:4], 3 * self.quarter)
        sweep(
            "norm_grads", x, grid, in_stride=self.in_width, grad=of_hidden, out=of_hidden, **track
        )
        return of_hidden


temporal_conv = fused_op("temporal_conv", TemporalConv)
