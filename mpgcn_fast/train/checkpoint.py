"""`checkpoint.safetensors`: all that a run needs to go on after an epoch."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from mpgcn_fast.errors import concerning
from mpgcn_fast.nn.mpgcn import MPGCN
from mpgcn_fast.nn.storage import to_stored
from mpgcn_fast.runtime.model_file import StoredModel, Tensors, read_tensors, write_tensors
from mpgcn_fast.runtime.spec import ModelSpec
from mpgcn_fast.schema import parse
from mpgcn_fast.train.config import Config

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.safetensors"


@dataclass(frozen=True)
class EpochMetrics:
    epoch: int
    seconds: float
    train_loss: float
    train_mca: float
    val_loss: float | None = None
    val_mca: float | None = None
    val_mpca: float | None = None
    val_clips: int = 0


@dataclass(frozen=True)
class Progress:
    spec: ModelSpec
    config: Config
    history: tuple[EpochMetrics, ...] = ()


@dataclass(frozen=True, eq=False)
class Checkpoint:
    progress: Progress
    tensors: Tensors  # the model's by name, and the optimizer's as `<parameter>/<key>`

    @property
    def model(self) -> StoredModel:
        return StoredModel(self.progress.spec, self.tensors)

    def restore_optimizer(self, model: MPGCN, optimizer: torch.optim.Optimizer) -> None:
        parameters = dict(model.named_parameters())
        for name, array in self.tensors.items():
            owner, slash, key = name.partition("/")
            if slash:
                parameter = parameters[owner]
                optimizer.state[parameter][key] = torch.tensor(array, device=parameter.device)


def write_checkpoint(
    run: Path, progress: Progress, model: MPGCN, optimizer: torch.optim.Optimizer
) -> None:
    tensors = to_stored(model).weights
    for name, parameter in model.named_parameters():
        for key, value in optimizer.state.get(parameter, {}).items():
            tensors[f"{name}/{key}"] = value.cpu().numpy()
    write_tensors(run / FILE_NAME, "checkpoint", FORMAT_VERSION, asdict(progress), tensors)


def read_checkpoint(run: Path) -> Checkpoint:
    with concerning(run / FILE_NAME):
        header, tensors = read_tensors(run / FILE_NAME, "checkpoint", FORMAT_VERSION)
        return Checkpoint(parse(Progress, header), tensors)
