"""Makes a torch.library op, with its fake and its gradient, from a Stage."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.nn.fused.kernels import empty

Shape = tuple[int, ...]
Named = SimpleNamespace
Op = Callable[..., list[Tensor]]
_LIBRARY = torch.library.Library("mpgcn", "DEF")


class Stage(ABC):
    """One call of an op, on x [batch, frames, nodes, branches, channels] in fp32 or bf16.

    Branches are modules of one shape, side by side. All their weights come as one fp32 vector, so
    that they take one copy, and their gradients none.
    """

    def __init__(self, x: Tensor, tables: list[Tensor], sizes: list[int]) -> None:
        self.x, self.tables, self.sizes = x, tables, sizes
        self.clips, self.frames, self.nodes, self.branches, self.in_width = x.shape

    @abstractmethod
    def weight_shapes(self) -> dict[str, Shape]:
        """In the vector's order."""

    @abstractmethod
    def output_shapes(self) -> dict[str, tuple[Shape, torch.dtype]]:
        """The result, each norm's statistics, and whatever else is kept for `backward`."""

    @abstractmethod
    def forward(self, weights: Named, outputs: Named) -> None: ...

    @abstractmethod
    def backward(self, weights: Named, kept: Named, grad: Tensor, of_weights: Named) -> Tensor:
        """Fills `of_weights`, and returns the gradient of x."""

    def new(self, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        return empty(self.x, *shape, dtype=dtype)

    def name_weights(self, vector: Tensor) -> Named:
        shapes = self.weight_shapes()
        parts = _split(vector, list(shapes.values()))
        return Named(all=vector, **dict(zip(shapes, parts, strict=True)))

    def new_outputs(self) -> dict[str, Tensor]:
        shapes = self.output_shapes().items()
        return {name: self.new(*shape, dtype=dtype) for name, (shape, dtype) in shapes}


def fused_op(name: str, make: type[Stage]) -> Op:
    """The op takes (x, weights, tables, sizes), and only its first output has a gradient."""
    constants = "Tensor[] tables, int[] sizes"

    def run(x: Tensor, vector: Tensor, tables: list[Tensor], sizes: list[int]) -> list[Tensor]:
        stage = make(x.contiguous(), tables, sizes)
        outputs = stage.new_outputs()
        stage.forward(stage.name_weights(vector), Named(**outputs))
        return list(outputs.values())

    def run_backward(
        x: Tensor,
        vector: Tensor,
        tables: list[Tensor],
        sizes: list[int],
        kept: list[Tensor],
        grad: Tensor,
    ) -> list[Tensor]:
        stage, of_vector = make(x.contiguous(), tables, sizes), torch.empty_like(vector)
        named = Named(**dict(zip(list(stage.output_shapes())[1:], kept, strict=True)))
        weights, of_weights = stage.name_weights(vector), stage.name_weights(of_vector)
        with torch.autocast(x.device.type, enabled=False):
            return [stage.backward(weights, named, grad.contiguous(), of_weights), of_vector]

    forward_op = _define(
        f"{name}_forward",
        f"Tensor x, Tensor vector, {constants}",
        run,
        lambda x, _, tables, sizes: list(make(x, tables, sizes).new_outputs().values()),
    )
    backward_op = _define(
        f"{name}_backward",
        f"Tensor x, Tensor vector, {constants}, Tensor[] kept, Tensor grad",
        run_backward,
        lambda x, vector, *_: [x.new_empty(x.shape), torch.empty_like(vector)],
    )

    # register_autograd would do, but its handling of lists takes a third of a small model's step.
    class Differentiable(torch.autograd.Function):
        @staticmethod
        def forward(
            ctx: Any, tables: list[Tensor], sizes: list[int], x: Tensor, *weights: Tensor
        ) -> tuple[Tensor, ...]:
            vector = torch.cat([weight.flatten() for weight in weights])
            result, *kept = forward_op(x, vector, tables, sizes)
            ctx.constants, ctx.shapes = (tables, sizes), [weight.shape for weight in weights]
            ctx.mark_non_differentiable(*kept)
            ctx.set_materialize_grads(False)
            ctx.save_for_backward(x, vector, *kept)
            return result, *kept

        @staticmethod
        def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
            if torch.is_grad_enabled():
                raise MpgcnError(
                    "for a second derivative, run the model in `with nn.fused_ops(False):`"
                )
            if grad is None:
                return (None,) * len(ctx.needs_input_grad)
            x, vector, *kept = ctx.saved_tensors
            of_x, of_vector = backward_op(x, vector, *ctx.constants, kept, grad)
            return None, None, of_x, *_split(of_vector, ctx.shapes)

    apply: Op = Differentiable.apply
    _LIBRARY.define(f"{name}(Tensor x, Tensor[] weights, {constants}) -> Tensor[]")
    _LIBRARY.impl(
        name,
        lambda x, weights, tables, sizes: list(apply(tables, sizes, x, *weights)),
        "CompositeImplicitAutograd",
    )
    return getattr(torch.ops.mpgcn, name).default


def _split(vector: Tensor, shapes: Sequence[Shape]) -> list[Tensor]:
    parts = vector.split_with_sizes([math.prod(shape) for shape in shapes])
    return [
        part.view(shape) if len(shape) > 1 else part
        for part, shape in zip(parts, shapes, strict=True)
    ]


def _define(name: str, inputs: str, run: Op, fake: Op) -> Op:
    _LIBRARY.define(f"{name}({inputs}) -> Tensor[]")
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"mpgcn::{name}", fake, lib=_LIBRARY)
    return getattr(torch.ops.mpgcn, name).default
