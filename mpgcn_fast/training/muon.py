"""Muon (Jordan et al., 2024): momentum, with each weight matrix's update made orthogonal.

torch has one from 2.9 on, but it works on one matrix at a time and in bf16, which most CPUs lack.
"""

from typing import Any

import torch
from torch import Tensor, nn

from mpgcn_fast.nn.torch_internals import lerp_each, multiply_each, subtract_from_each

MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS, NEWTON_SCHULZ = 5, (3.4445, -4.775, 2.0315)
ADAM_SIZE = 0.2  # the root mean square of an update, so that one rate suits both kinds
RATE_FACTOR = 3  # orthogonal updates bear a higher rate than the rest


class Muon(torch.optim.AdamW):
    """AdamW takes the vectors and the classifiers."""

    def __init__(self, model: nn.Module, rate: Tensor, weight_decay: float) -> None:
        self._by_shape: dict[torch.Size, list[nn.Parameter]] = {}
        heads, vectors = list[Tensor](), list[Tensor]()
        for name, parameter in model.named_parameters():
            if parameter.ndim == 2 and "classifier" not in name:
                self._by_shape.setdefault(parameter.shape, []).append(parameter)
            else:
                (heads if parameter.ndim > 1 else vectors).append(parameter)
        groups: list[dict[str, Any]] = [{"params": heads}, {"params": vectors, "weight_decay": 0.0}]
        super().__init__(
            groups, rate, weight_decay=weight_decay, fused=True, capturable=rate.is_cuda
        )
        self._rate, self._weight_decay = rate, weight_decay

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for matrices in self._by_shape.values():
            for matrix in matrices:
                matrix.grad = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = super().step(closure)
        rate = RATE_FACTOR * self._rate
        for shape, alike in self._by_shape.items():
            if not (matrices := [matrix for matrix in alike if matrix.grad is not None]):
                continue
            grads: list[Any] = [matrix.grad for matrix in matrices]
            for matrix in matrices:
                if not self.state[matrix]:
                    self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            momenta = [self.state[matrix]["momentum"] for matrix in matrices]
            lerp_each(momenta, grads, 1 - MOMENTUM)
            ahead = torch.stack(grads).lerp_(torch.stack(momenta), MOMENTUM)
            updates = _orthogonal(ahead) * (rate * ADAM_SIZE * max(shape) ** 0.5)
            weights: list[Tensor] = [*matrices]
            multiply_each(weights, 1 - rate * self._weight_decay)
            subtract_from_each(weights, updates.unbind())
        return loss


def _orthogonal(matrices: Tensor) -> Tensor:
    """Each with its singular values brought near 1."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-9)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear
        )
    return x.mT if is_tall else x
