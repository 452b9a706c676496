"""The two ops on either side of person attention's small MLP.

pool: no weights; outputs the fp32 sums for each frame [B, T, C] and each group [B, groups, C].
gated_norm: ReLU(BN(x · frame gate · group gate) + x). Its weights are those two gates and the
norm's weight and bias; it outputs the result and the statistics. The gated tensor is never stored.

Their tables are each node's group and the groups' sizes. Going between nodes and groups happens in
here because Inductor (torch 2.13) drops that scatter from the backward pass, and gives zeros.
"""

from typing import Any

import torch
from torch import Tensor

from mpgcn_fast.nn.fused import norm
from mpgcn_fast.nn.fused.kernels import empty, sweep, sweep_sums
from mpgcn_fast.nn.fused.registration import Inputs, fused_op


def _gates(given: Inputs, of_frames: Tensor, of_groups: Tensor) -> dict[str, Any]:
    return {"frame_gates": of_frames, "node_gates": of_groups.index_select(1, given.tables[0])}


def _allocate_sums(given: Inputs) -> list[Tensor]:
    clips, frames, _, width = given.x.shape
    return [
        empty(given.x, clips, rows, width, dtype=torch.float32)
        for rows in (frames, len(given.tables[1]))
    ]


def _pool(given: Inputs, outputs: list[Tensor]) -> None:
    sweep("pool_frames", given.x, x=given.x, sums=outputs[0])
    outputs[1].zero_().index_add_(
        1, given.tables[0], sweep_sums("pool_nodes", given.x, None, True, x=given.x)
    )


def _unpool(given: Inputs, _: list[Tensor], grads: list[Tensor]) -> list[Tensor]:
    of_x = empty(given.x, *given.x.shape)
    sweep("unpool", of_x, out=of_x, **_gates(given, *grads))
    return [of_x]


def _allocate(given: Inputs) -> list[Tensor]:
    return [empty(given.x, *given.x.shape), norm.new_statistics(given.x, given.x.shape[3])]


def _forward(given: Inputs, outputs: list[Tensor]) -> None:
    x, (frame_gates, group_gates, weight, bias), _ = given
    (out, statistics), gates = outputs, _gates(given, frame_gates, group_gates)
    norm.measure(statistics, x, weight, bias, **gates)
    sweep("normalise", x, x=x, statistics=statistics, skip=x, relu=True, out=out, **gates)


def _backward(given: Inputs, kept: list[Tensor], grads: list[Tensor]) -> list[Tensor]:
    x, (frame_gates, group_gates, _, _), (group_of, _) = given
    terms = _gates(given, frame_gates, group_gates) | {"skip": x, "relu": True}
    of_x = empty(x, *x.shape)
    totals, of_nodes = norm.backward(grads[0], of_x, x, kept[0], True, **terms)
    terms |= {"x": x, "grad": grads[0], "statistics": kept[0], "totals": totals}
    of_frames = sweep_sums("frame_gate_grads", x, None, True, count=norm.rows_of(x), **terms)
    of_groups = torch.zeros_like(group_gates).index_add_(1, group_of, of_nodes)
    return [of_x, of_frames, of_groups, *norm.norm_grads(totals)]


pool = fused_op("pool", _allocate_sums, _pool, _unpool, results=2)
gated_norm = fused_op("gated_norm", _allocate, _forward, _backward)
