"""One optimisation step. On a GPU it replays as a CUDA graph, and never waits for the device."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.native import cpu_has_bf16
from mpgcn_fast.nn.fused.dispatch import fused_ops
from mpgcn_fast.nn.layers import NORM_MOMENTUM, norms_moved_together, set_norm_momentum
from mpgcn_fast.training.cluster import Cluster
from mpgcn_fast.training.config import Recipe
from mpgcn_fast.training.muon import Muon

# torch asks for this many eager steps before a distributed one is captured.
STEPS_BEFORE_CAPTURE = 11
Batch = Sequence[NDArray[Any]]  # what an objective takes, each with the clips first


def resolve_precision(precision: str, device: torch.device) -> str:
    if device.type == "cuda":
        has_bf16 = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        has_bf16 = cpu_has_bf16()
    if precision == "bf16" and not has_bf16:
        raise MpgcnError(f"the device {device} has no bf16 arithmetic; use train.precision=fp32")
    return "bf16" if precision != "fp32" and has_bf16 else "fp32"


def learning_rate(recipe: Recipe, progress: float) -> float:
    """A linear rise from 0, then the schedule, as `progress` goes from 0 to 1."""
    if progress < recipe.warmup:
        return recipe.learning_rate * progress / recipe.warmup
    if recipe.schedule == "constant":
        return recipe.learning_rate
    fallen = (progress - recipe.warmup) / (1 - recipe.warmup)
    return recipe.learning_rate * (1 + math.cos(math.pi * fallen)) / 2


class Step:
    def __init__(self, objective: nn.Module, recipe: Recipe, cluster: Cluster) -> None:
        self.recipe, self.device = recipe, cluster.device
        self.precision = resolve_precision(recipe.precision, self.device)
        self.totals = torch.zeros(3, device=self.device)  # summed loss, clips right, clips
        self._stream = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: list[Tensor] = []
        self._eager_steps = 0
        # A graph reads the rate from device memory; a plain number would be frozen into it.
        self._rate = torch.zeros((), device=self.device)
        self.optimizer = _optimizer(objective, recipe, self._rate)
        self.objective = self._synchronised = objective
        if cluster.processes > 1:
            with torch.cuda.stream(self._stream):  # capture needs it made off the default stream
                self._synchronised = DistributedDataParallel(objective, broadcast_buffers=False)

    def __call__(self, batch: Batch, number: int, total: int) -> None:
        """Take step `number`, counted from 0, of a stage of `total`."""
        self._rate.fill_(learning_rate(self.recipe, number / total))
        if number <= 1 / NORM_MOMENTUM:
            # True variances are far below the initial 1, which would take 100 steps to forget.
            set_norm_momentum(self.objective, max(NORM_MOMENTUM, 1 / (number + 1)))
        tensors = [torch.from_numpy(array) for array in batch]
        if self._stream is None:
            self._optimise(*tensors)
        else:
            self._on_gpu(tensors, self._stream)

    def measure_norms(self, batches: Iterable[Batch]) -> None:
        """Replace the norms' running statistics by their mean over `batches`."""
        for number, batch in enumerate(batches, 1):
            set_norm_momentum(self.objective, 1 / number)
            with torch.no_grad():
                self._forward(self.objective, *(torch.from_numpy(a).to(self.device) for a in batch))

    def close(self) -> None:
        """A graph that holds NCCL work must go before its process group, or leaving that hangs."""
        if self._graph is not None:
            self._graph.reset()
            self._graph = None

    def _on_gpu(self, tensors: list[Tensor], stream: torch.cuda.Stream) -> None:
        self._inputs = self._inputs or [torch.empty_like(t, device=self.device) for t in tensors]
        for fixed, tensor in zip(self._inputs, tensors, strict=True):
            fixed.copy_(tensor.pin_memory(), non_blocking=True)
        if self._eager_steps < STEPS_BEFORE_CAPTURE:
            self._eager_steps += 1
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._optimise(*self._inputs)
            torch.cuda.current_stream().wait_stream(stream)
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            self.optimizer.zero_grad()
            with torch.cuda.graph(self._graph, stream=stream):
                self._optimise(*self._inputs)
        self._graph.replay()

    def _forward(self, objective: nn.Module, *batch: Tensor) -> tuple[Tensor, Tensor]:
        mixed = self.precision == "bf16"
        autocast = torch.autocast(self.device.type, torch.bfloat16, mixed, cache_enabled=False)
        with autocast, fused_ops(self.recipe.fused), norms_moved_together():
            return objective(*batch)

    def _optimise(self, *batch: Tensor) -> None:
        self.optimizer.zero_grad()
        loss, right = self._forward(self._synchronised, *batch)
        loss.backward()
        self.optimizer.step()
        self.totals[0] += loss.detach() * len(batch[0])
        self.totals[1] += right
        self.totals[2] += len(batch[0])


def _optimizer(model: nn.Module, recipe: Recipe, rate: Tensor) -> torch.optim.Optimizer:
    if recipe.optimizer == "muon":
        return Muon(model, rate, recipe.weight_decay)
    parameters = list(model.parameters())
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(
            parameters,
            rate,
            momentum=0.9,
            nesterov=True,
            weight_decay=recipe.weight_decay,
            fused=True,
        )
    if recipe.optimizer == "adam":
        return torch.optim.Adam(
            parameters, rate, weight_decay=recipe.weight_decay, fused=True, capturable=rate.is_cuda
        )
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, rate, fused=True, capturable=rate.is_cuda)
