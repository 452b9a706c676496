"""Person attention, with its small MLP, as one op. The gated tensor is never stored.

Its tables are where each group starts in the list of members, and that list. The MLP is too small
to gain from 16 bits. Its rows are every frame of every clip, and then every group.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from mpgcn_fast.nn.fused.kernels import product, sweep, weight_grad
from mpgcn_fast.nn.fused.norm import NormArrays, counting, find_pulls, measure, statistics_of
from mpgcn_fast.nn.fused.registration import Named, Shape, Stage, fused_op


class Attention(Stage):
    def __init__(self, x: Tensor, tables: list[Tensor], sizes: list[int]) -> None:
        super().__init__(x, tables, sizes)
        (self.hidden_width,), self.groups = sizes, len(tables[0]) - 1
        self.cell_grid = (self.clips, self.frames, self.groups, *x.shape[3:])
        self.pooled_grid = (self.clips, self.frames + self.groups, 1, *x.shape[3:])

    def weight_shapes(self) -> dict[str, Shape]:
        branches, width, hidden = self.branches, self.in_width, self.hidden_width
        return {
            "squeeze": (branches, hidden, width),
            "gates": (2, branches, width, hidden),  # the frames', and the groups'
            "gate_bias": (2, branches, width),
            "hidden_norm": (3, branches, hidden),
            "norm": (2, branches, width),
        }

    def output_shapes(self) -> dict[str, tuple[Shape, torch.dtype]]:
        pooled = (self.pooled_grid, torch.float32)
        hidden = ((*self.pooled_grid[:4], self.hidden_width), torch.float32)
        return {
            "result": (tuple(self.x.shape), self.x.dtype),
            "statistics": statistics_of(self.branches, self.in_width),
            "hidden_statistics": statistics_of(self.branches, self.hidden_width),
            "cell_sums": ((2, *self.cell_grid), torch.float32),
            "means": pooled,
            "squeezed": hidden,
            "hidden": hidden,
            "gates": pooled,
        }

    def forward(self, weights: Named, outputs: Named) -> None:
        x, squeezed, hidden = self.x, outputs.squeezed, outputs.hidden
        cells = self._cells(outputs, NormArrays(weights.norm, outputs.statistics))
        sweep("cell_sums", x, self.cell_grid, **cells)
        sweep("means", x, self.pooled_grid, pooled=outputs.means, **cells)
        hidden_norm = NormArrays(weights.hidden_norm, outputs.hidden_statistics)
        measure(product(outputs.means, weights.squeeze.mT, squeezed), hidden_norm)
        sweep("normalise", squeezed, x=squeezed, norm=hidden_norm, relu=True, out=hidden)
        for number, (rows, gates) in enumerate(self._frames_and_groups(hidden, outputs.gates)):
            product(rows, weights.gates[number].mT, gates)
        sweep("gates", x, self.pooled_grid, bias=weights.gate_bias, **cells)
        sweep("gated_moments", x, self.cell_grid, **cells)
        sweep("attend", x, self.cell_grid, out=outputs.result, **cells)

    def backward(self, weights: Named, kept: Named, grad: Tensor, of_weights: Named) -> Tensor:
        x, norm = self.x, NormArrays(weights.norm, kept.statistics).with_grads(of_weights.norm)
        of_pooled = torch.empty_like(kept.gates)  # the gates' gradient, and later the means'
        cell_grads = self.new(*self.cell_grid, dtype=torch.float32)
        cells = self._cells(kept, norm) | {
            "grad": grad,
            "cell_grads": cell_grads,
            "pooled": of_pooled,
        }
        sweep("cell_grads", x, self.cell_grid, **cells)
        sweep("gate_grads", x, self.pooled_grid, of_bias=of_weights.gate_bias, **cells)

        of_hidden = torch.empty_like(kept.hidden)
        both = self._frames_and_groups(kept.hidden, of_hidden, of_pooled)
        for number, (rows, of_rows, of_gates) in enumerate(both):
            weight_grad(of_gates, rows, of_weights.gates[number])
            product(of_gates, weights.gates[number], of_rows)
        hidden_norm = NormArrays(weights.hidden_norm, kept.hidden_statistics)
        terms = {"norm": hidden_norm.with_grads(of_weights.hidden_norm), "relu": True}
        find_pulls(kept.squeezed, grad=of_hidden, **terms)
        sweep("norm_grads", of_hidden, x=kept.squeezed, grad=of_hidden, out=of_hidden, **terms)
        weight_grad(of_hidden, kept.means, of_weights.squeeze)
        product(of_hidden, weights.squeeze, of_pooled)

        of_x = self.new(*x.shape)
        sweep("attend_grads", x, self.cell_grid, out=of_x, **cells)
        return of_x

    def _cells(self, kept: Named, norm: NormArrays) -> dict[str, Any]:
        starts, members = self.tables
        return counting(self.x) | {
            "x": self.x,
            "in_frames": self.frames,
            "in_nodes": self.nodes,
            "groups": self.groups,
            "starts": starts,
            "members": members,
            "cell_sums": kept.cell_sums,
            "gates": kept.gates,
            "norm": norm,
        }

    def _frames_and_groups(self, *pooled: Tensor) -> Iterator[tuple[Tensor, ...]]:
        counts = [self.clips * self.frames, self.clips * self.groups]
        return zip(*(each.flatten(0, 2).split_with_sizes(counts) for each in pooled), strict=True)


attention = fused_op("attention", Attention)
