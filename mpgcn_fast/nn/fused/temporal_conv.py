"""The four temporal branches, their norm and the skip as one op.

weights: the four projections' weight [width, width] and the first three's bias, norm weight and
norm bias; the two tap matrices; the four branches' last bias, norm weight and norm bias; and at
stride 2 the skip convolution's weight and bias, and its norm's.
outputs: the result, the projections and their statistics, the branches and theirs; and at stride 2
the skip convolution's output and statistics. The tap windows are not kept.
"""

import torch
from torch import Tensor

from mpgcn_fast.nn.fused import norm
from mpgcn_fast.nn.fused.kernels import empty, product, sweep, weight_grad
from mpgcn_fast.nn.fused.registration import Inputs, fused_op
from mpgcn_fast.runtime.spec import DILATIONS, TAPS


def _stride(given: Inputs) -> int:
    return 2 if given.weights[9:] else 1


def _allocate(given: Inputs) -> list[Tensor]:
    x, stride = given.x, _stride(given)
    clips, frames, nodes, width = x.shape
    shape = (clips, (frames + stride - 1) // stride, nodes, width)
    outputs = [empty(x, *shape), empty(x, *x.shape), norm.new_statistics(x, width // 4 * 3)]
    for _ in range(stride):
        outputs += [empty(x, *shape), norm.new_statistics(x, width)]
    return outputs


def _unfold(
    given: Inputs, hidden: Tensor, statistics: Tensor, shape: torch.Size, out: Tensor | None
) -> Tensor:
    """The windows, [rows, branch, taps × quarter]."""
    clips, frames, nodes, width = shape
    windows = empty(hidden, clips * frames * nodes, len(DILATIONS), TAPS * width // 4)
    track = {
        "x": hidden,
        "statistics": statistics,
        "in_frames": hidden.shape[1],
        "stride": _stride(given),
    }
    sweep("unfold", hidden, (clips, frames, nodes, width // 4), windows=windows, out=out, **track)
    return windows


def _quarters(x: Tensor) -> tuple[Tensor, ...]:
    return x.flatten(0, 2).chunk(4, dim=1)


def _forward(given: Inputs, outputs: list[Tensor]) -> None:
    x, weights, _ = given
    project, project_bias, *hidden_norm = weights[:4]
    bias, *last_norm = weights[6:9]
    out, hidden, hidden_statistics, joined, statistics, *skip_outputs = outputs
    product(x, project.T, hidden)
    norm.measure(hidden_statistics, hidden, hidden_norm[0], hidden_norm[1], project_bias)
    windows = _unfold(given, hidden, hidden_statistics, joined.shape, joined)
    for window, taps, branch in zip(
        windows.unbind(1), weights[4:6], _quarters(joined), strict=False
    ):
        product(window, taps.T, branch)
    norm.measure(statistics, joined, last_norm[0], last_norm[1], bias)
    skip = norm.Skip(*skip_outputs or [x])
    if skip_outputs:
        skip.convolve(x[:, ::2].contiguous(), *weights[9:])
    sweep("normalise", joined, x=joined, statistics=statistics, out=out, **skip._asdict())


def _backward(given: Inputs, kept: list[Tensor], grads: list[Tensor]) -> list[Tensor]:
    (x, weights, _), (grad,) = given, grads
    hidden, hidden_statistics, joined, statistics, *skip_outputs = kept
    of_joined = empty(x, *joined.shape)
    of_skip = empty(x, *joined.shape) if skip_outputs else None
    skip = norm.Skip(*skip_outputs or [x])._asdict()
    totals, _ = norm.backward(grad, of_joined, joined, statistics, skip_out=of_skip, **skip)

    windows = _unfold(given, hidden, hidden_statistics, joined.shape, None)
    of_taps = []
    for window, taps, branch in zip(
        windows.unbind(1), weights[4:6], _quarters(of_joined), strict=False
    ):
        of_taps.append(weight_grad(branch, window))
        product(branch, taps, out=window)
    of_hidden = empty(x, *x.shape)
    track = {
        "x": hidden,
        "statistics": hidden_statistics,
        "in_frames": x.shape[1],
        "stride": _stride(given),
    }
    sweep(
        "fold",
        x,
        (*x.shape[:3], x.shape[3] // 4),
        windows=windows,
        grad=of_joined,
        out=of_hidden,
        **track,
    )
    del windows
    hidden_totals, _ = norm.backward(of_hidden, of_hidden, hidden, hidden_statistics, relu=True)

    of_skip_weights = []
    if of_skip is None:
        of_x = product(of_hidden, weights[0], out=of_joined, add=grad)
    else:
        of_skip_weights = norm.skip_grads(weight_grad(of_skip, x[:, ::2].contiguous()), totals)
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
