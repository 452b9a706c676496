"""The four temporal branches, their norm and the skip as one op.

weights: the four projections' weight [width, width] and the first three's bias, norm weight and
norm bias; the two tap matrices; the four branches' last bias, norm weight and norm bias; and at
stride 2 the skip convolution's weight and bias, and its norm's.
tables: none; or for taps that read only the past, a vector as long as the dilation and the
fields of a Presence.
outputs: the result, the projections and their statistics, the branches' statistics; and at stride 2
the skip convolution's output and statistics. Backward makes the windows and branches again.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from mpgcn_fast.model.spec import DILATIONS, TAPS
from mpgcn_fast.nn.fused import norm
from mpgcn_fast.nn.fused.kernels import empty, every_other_frame, product, sweep, weight_grad
from mpgcn_fast.nn.fused.registration import Inputs, fused_op


def _stride(given: Inputs) -> int:
    return 2 if given.weights[9:] else 1


def _allocate(given: Inputs) -> list[Tensor]:
    x, stride = given.x, _stride(given)
    clips, frames, nodes, width = x.shape
    shape = (clips, (frames + stride - 1) // stride, nodes, width)
    outputs = [empty(x, *shape), empty(x, *x.shape)]
    outputs += [norm.new_statistics(x, width // 4 * 3), norm.new_statistics(x, width)]
    return outputs + ([empty(x, *shape), norm.new_statistics(x, width)] if stride > 1 else [])


def _track(given: Inputs, hidden: Tensor, statistics: Tensor) -> dict[str, Any]:
    fields = {"x": hidden, "statistics": statistics, "stride": _stride(given)}
    if not given.tables:
        return fields | {"in_frames": hidden.shape[1], "dilation": 1}
    spacing, *presence = given.tables
    fields |= zip(("present", "places", "packed_frames"), presence, strict=False)
    return fields | {"in_frames": presence[0].shape[1], "dilation": len(spacing)}


def _taps(
    given: Inputs, windows: Tensor, joined: Tensor
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each convolving branch's windows, matrix and quarter of the output."""
    return zip(
        windows.unbind(1), given.weights[4:6], joined.flatten(0, 2).chunk(4, 1), strict=False
    )


def _run_branches(given: Inputs, hidden: Tensor, statistics: Tensor, joined: Tensor) -> Tensor:
    """Fills `joined`, and returns the windows: [rows, branch, taps × quarter]."""
    clips, frames, nodes, width = joined.shape
    windows = empty(hidden, clips * frames * nodes, len(DILATIONS), TAPS * width // 4)
    grid = (clips, frames, nodes, width // 4)
    sweep("unfold", hidden, grid, windows=windows, out=joined, **_track(given, hidden, statistics))
    for window, taps, branch in _taps(given, windows, joined):
        product(window, taps.T, branch)
    return windows


def _forward(given: Inputs, outputs: list[Tensor]) -> None:
    x, weights, _ = given
    out, hidden, hidden_statistics, statistics, *skip_outputs = outputs
    product(x, weights[0].T, hidden)
    norm.measure(hidden_statistics, hidden, weights[2], weights[3], conv_bias=weights[1])
    _run_branches(given, hidden, hidden_statistics, joined=out)
    norm.measure(statistics, out, weights[7], weights[8], conv_bias=weights[6])
    skip = norm.Skip(*skip_outputs or [x])
    if skip_outputs:
        skip.convolve(every_other_frame(x), *weights[9:])
    sweep("normalise", out, x=out, statistics=statistics, out=out, **skip._asdict())


def _backward(given: Inputs, kept: list[Tensor], grads: list[Tensor]) -> list[Tensor]:
    (x, weights, _), (grad,) = given, grads
    hidden, hidden_statistics, statistics, *skip_outputs = kept
    joined = empty(x, *grad.shape)
    windows = _run_branches(given, hidden, hidden_statistics, joined)
    of_joined, of_skip = joined, empty(x, *grad.shape) if skip_outputs else None
    skip = norm.Skip(*skip_outputs or [x])._asdict()
    totals, _ = norm.backward(grad, of_joined, joined, statistics, skip_out=of_skip, **skip)

    of_taps = []
    for window, taps, branch in _taps(given, windows, of_joined):
        of_taps.append(weight_grad(branch, window))
        product(branch, taps, out=window)
    of_hidden, track = empty(x, *x.shape), _track(given, hidden, hidden_statistics)
    grid = (*x.shape[:3], x.shape[3] // 4)
    sweep("fold", x, grid, windows=windows, grad=of_joined, out=of_hidden, **track)
    del windows
    hidden_totals, _ = norm.backward(of_hidden, of_hidden, hidden, hidden_statistics, relu=True)

    of_skip_weights = []
    if of_skip is None:
        of_x = product(of_hidden, weights[0], out=of_joined, add=grad)
    else:
        of_skip_weights = norm.skip_grads(weight_grad(of_skip, every_other_frame(x)), totals)
        of_x = product(of_hidden, weights[0], empty(x, *x.shape))
        of_x[:, ::2] += product(of_skip, weights[9], out=of_joined)
    of_project = [
        weight_grad(of_hidden, x),
        torch.zeros_like(weights[1]),
        *norm.norm_grads(hidden_totals),
    ]
    of_last = [torch.zeros_like(weights[6]), *norm.norm_grads(totals)]
    return [of_x, *of_project, *of_taps, *of_last, *of_skip_weights]


temporal_conv = fused_op("temporal_conv", _allocate, _forward, _backward)
