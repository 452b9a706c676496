"""This process's device, and its place among the others that torchrun started."""

import gc
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor, nn

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.runtime.devices import driver_gpus, parse_device


@dataclass(frozen=True)
class Cluster:
    device: torch.device
    rank: int = 0
    processes: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes and prints."""
        return self.rank == 0

    def total(self, values: Tensor) -> Tensor:
        values = values.to(self.device, copy=True)
        if self.processes > 1:
            dist.all_reduce(values)
        return values.cpu()

    def adopt_leaders_statistics(self, model: nn.Module) -> None:
        """Each process's norms see other clips; the leader's are the ones that are kept."""
        if self.processes > 1:
            for name, tensor in model.state_dict().items():
                if ".running_" in name:
                    dist.broadcast(tensor, 0)

    def barrier(self) -> None:
        self.total(torch.zeros(1))


@contextmanager
def join_cluster(device_name: str) -> Iterator[Cluster]:
    processes = int(os.environ.get("WORLD_SIZE", "1"))
    device = choose_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if processes == 1:
        yield Cluster(device)
        return
    os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "0")  # or no step can be captured
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Cluster(device, dist.get_rank(), processes)
    finally:
        # If DistributedDataParallel is the group's last owner, it destroys the group while holding
        # the GIL, and deadlocks with a gloo thread that wants it.
        gc.collect()
        dist.destroy_process_group()


def choose_device(name: str) -> torch.device:
    kind, index = parse_device(name)
    found = 0 if kind == "cpu" else torch.cuda.device_count()
    if kind == "auto" and not found and driver_gpus():
        warnings.warn(
            "training on the CPU: there is a GPU, but install a CUDA build of torch to use it",
            stacklevel=2,
        )
    if kind != "cuda" and not found:
        return torch.device("cpu")
    if index is None:
        index = int(os.environ.get("LOCAL_RANK", "0"))
    if index >= found:
        raise MpgcnError(
            f"the device cuda:{index} is not there: torch sees {found} GPUs; use --device cpu"
        )
    return torch.device("cuda", index)
