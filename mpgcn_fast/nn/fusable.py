"""Modules that train as one fused op, alone or side by side with others of their shape."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from mpgcn_fast.nn.fused.dispatch import fused_type
from mpgcn_fast.nn.layers import Norm

OCTET = 8  # the kernels take channels eight at a time


class Fusable(nn.Module, ABC):
    @abstractmethod
    def norms(self) -> list[nn.Module]:
        """In the order of the op's statistics."""

    @abstractmethod
    def fused_weights(self) -> list[list[Tensor]]:
        """In the op's order. Each inner list is what one branch has between the other branches'."""

    @abstractmethod
    def fused_op(self, x: Tensor, weights: list[Tensor], *tables: Tensor) -> list[Tensor]: ...

    def fused_type(self, x: Tensor) -> torch.dtype | None:
        """The type that its op would compute in, or None where that does not apply."""
        return fused_type(x, self.norms()) if self.training else None

    def run_fused(self, x: Tensor, dtype: torch.dtype, *tables: Tensor) -> Tensor:
        return side_by_side([self], x.to(dtype).unsqueeze(3), *tables).squeeze(3)


def side_by_side(modules: Sequence[Fusable], x: Tensor, *tables: Tensor) -> Tensor:
    """Runs each module on its own branch of x [batch, frames, nodes, branches, channels]."""
    each = [module.fused_weights() for module in modules]
    weights = [weight for runs in zip(*each, strict=True) for run in runs for weight in run]
    result, *kept = modules[0].fused_op(x, weights, *tables)
    for branch, module in enumerate(modules):
        for norm, statistics in zip(module.norms(), kept, strict=False):
            cast(Norm, norm).track(statistics[-2, branch], statistics[-1, branch])
    return result
