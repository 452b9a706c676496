"""Makes a torch.library op, with its fake and its gradient, from three plain functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Inputs(NamedTuple):
    x: Tensor  # [batch, frames, nodes, channels], fp32 or bf16
    weights: list[Tensor]  # whatever else has a gradient, fp32
    tables: list[Tensor]  # indices

    def contiguous(self) -> "Inputs":
        return Inputs(
            self.x.contiguous(), [weight.contiguous() for weight in self.weights], self.tables
        )


Op = Callable[[Tensor, list[Tensor], list[Tensor]], list[Tensor]]


def fused_op(
    name: str,
    allocate: Callable[[Inputs], list[Tensor]],
    forward: Callable[[Inputs, list[Tensor]], None],
    backward: Callable[[Inputs, list[Tensor], list[Tensor]], list[Tensor]],
    results: int = 1,
) -> Op:
    """`allocate` makes the outputs, and `forward` fills them.

    The first `results` outputs have gradients, and the rest are kept for `backward(inputs, kept,
    grads)`, which returns the gradients of x and of each weight.
    """
    inputs = "Tensor x, Tensor[] weights, Tensor[] tables"

    @torch.library.custom_op(f"mpgcn::{name}", mutates_args=(), schema=f"({inputs}) -> Tensor[]")
    def op(x: Tensor, weights: list[Tensor], tables: list[Tensor]) -> list[Tensor]:
        given = Inputs(x, weights, tables).contiguous()
        outputs = allocate(given)
        forward(given, outputs)
        return outputs

    schema = f"({inputs}, Tensor[] kept, Tensor[] grads) -> Tensor[]"

    @torch.library.custom_op(f"mpgcn::{name}_backward", mutates_args=(), schema=schema)
    def backward_op(
        x: Tensor,
        weights: list[Tensor],
        tables: list[Tensor],
        kept: list[Tensor],
        grads: list[Tensor],
    ) -> list[Tensor]:
        with torch.autocast(x.device.type, enabled=False):
            return backward(
                Inputs(x, weights, tables).contiguous(), kept, [grad.contiguous() for grad in grads]
            )

    def save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
        x, weights, tables = inputs
        ctx.weights, ctx.tables = len(weights), len(tables)
        ctx.results = [(result.shape, result.dtype) for result in output[:results]]
        ctx.mark_non_differentiable(*output[results:])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, *weights, *tables, *output[results:])

    def differentiate(ctx: Any, grads: list[Tensor | None]) -> tuple[Any, ...]:
        x, *rest = ctx.saved_tensors
        weights, rest = rest[: ctx.weights], rest[ctx.weights :]
        given = [
            x.new_zeros(shape, dtype=dtype) if grad is None else grad
            for grad, (shape, dtype) in zip(grads, ctx.results, strict=False)
        ]
        of_x, *of_weights = backward_op(x, weights, rest[: ctx.tables], rest[ctx.tables :], given)
        return of_x, of_weights, [None] * ctx.tables

    op.register_fake(lambda *given: allocate(Inputs(*given)))
    op.register_autograd(differentiate, setup_context=save)
    backward_op.register_fake(lambda x, weights, *_: [t.new_empty(t.shape) for t in (x, *weights)])
    return getattr(torch.ops.mpgcn, name).default
