"""The two ops on either side of person attention's small MLP.

pool: no weights; outputs the fp32 sums over nodes [B, T, C] and over frames [B, V, C].
gated_norm: ReLU(BN(x · frame gate · node gate) + x). Its weights are those two gates and the norm's
weight and bias; it outputs the result and the statistics. The gated tensor is never stored.
"""

import torch
from torch import Tensor

from mpgcn_fast.nn.fused import norm
from mpgcn_fast.nn.fused.kernels import empty, sweep, sweep_sums
from mpgcn_fast.nn.fused.registration import Inputs, fused_op


def _allocate_sums(given: Inputs) -> list[Tensor]:
    clips, frames, nodes, width = given.x.shape
    return [empty(given.x, clips, rows, width, dtype=torch.float32) for rows in (frames, nodes)]


def _pool(given: Inputs, outputs: list[Tensor]) -> None:
    for name, sums in zip(("pool_frames", "pool_nodes"), outputs, strict=True):
        sweep(name, given.x, x=given.x, sums=sums, run_frames=given.x.shape[1])


def _unpool(given: Inputs, _: list[Tensor], grads: list[Tensor]) -> list[Tensor]:
    of_x = empty(given.x, *given.x.shape)
    sweep("unpool", of_x, frame_gates=grads[0], node_gates=grads[1], out=of_x)
    return [of_x]


def _allocate(given: Inputs) -> list[Tensor]:
    return [empty(given.x, *given.x.shape), norm.new_statistics(given.x, given.x.shape[3])]


def _forward(given: Inputs, outputs: list[Tensor]) -> None:
    x, (frame_gates, node_gates, weight, bias), _ = given
    out, statistics = outputs
    norm.measure(statistics, x, weight, bias, frame_gates=frame_gates, node_gates=node_gates)
    gates = {"frame_gates": frame_gates, "node_gates": node_gates}
    sweep("normalise", x, x=x, statistics=statistics, skip=x, relu=True, out=out, **gates)


def _backward(given: Inputs, kept: list[Tensor], grads: list[Tensor]) -> list[Tensor]:
    x, (frame_gates, node_gates, _, _), _ = given
    terms = {"frame_gates": frame_gates, "node_gates": node_gates, "skip": x, "relu": True}
    of_x = empty(x, *x.shape)
    totals, of_nodes = norm.backward(grads[0], of_x, x, kept[0], True, **terms)
    terms |= {
        "x": x,
        "grad": grads[0],
        "statistics": kept[0],
        "totals": totals,
        "count": norm.rows_of(x),
    }
    of_frames = sweep_sums("frame_gate_grads", x, None, True, **terms)
    return [of_x, of_frames, of_nodes, *norm.norm_grads(totals)]


pool = fused_op("pool", _allocate_sums, _pool, _unpool, results=2)
gated_norm = fused_op("gated_norm", _allocate, _forward, _backward)
