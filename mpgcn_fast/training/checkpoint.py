"""`checkpoint.safetensors`: all that a run needs to go on after an epoch."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from mpgcn_fast.errors import concerning
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.girn_spec import GirnSpec
from mpgcn_fast.model.model_file import StoredModel, Tensors, read_tensors, write_tensors
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.model.version_1 import learnt_confidence_scale, with_confidence_scale
from mpgcn_fast.nn.storage import Module, to_stored
from mpgcn_fast.schema import parse
from mpgcn_fast.training.config import Config
from mpgcn_fast.training.step import Step

TrainedSpec = ModelSpec | GirnSpec | ContinuousSpec
FORMAT_VERSION = 3
FILE_NAME = "checkpoint.safetensors"
_TRAINING_HEADS = ("solo_heads.", "mirror_heads")  # of an objective, and not of its model


@dataclass(frozen=True)
class EpochMetrics:
    epoch: int
    seconds: float
    train_loss: float
    train_mca: float | None
    val_loss: float | None = None
    val_mca: float | None = None
    val_mpca: float | None = None
    val_clips: int = 0
    val_f1: float | None = None  # of a continuous model, which has no accuracy


@dataclass(frozen=True)
class Progress:
    spec: TrainedSpec
    config: Config
    history: tuple[EpochMetrics, ...] = ()


@dataclass(frozen=True, eq=False)
class Checkpoint:
    progress: Progress
    tensors: Tensors  # the weights by name, and the optimizer's as `<parameter>/<key>`

    @property
    def model(self) -> StoredModel[TrainedSpec]:
        return StoredModel(self.progress.spec, self.tensors)

    def restore(self, step: Step) -> None:
        """Give a step the optimizer's state, and the weights that are not the model's."""
        parameters = dict(step.objective.named_parameters())
        for name, array in self.tensors.items():
            owner, slash, key = name.partition("/")
            if slash:
                parameter = parameters[owner]
                step.optimizer.state[parameter][key] = torch.tensor(array, device=parameter.device)
            elif name.startswith(_TRAINING_HEADS):
                parameters[name].data.copy_(torch.from_numpy(array))


def write_checkpoint(run: Path, progress: Progress, model: Module, step: Step | None) -> None:
    """`step` is that of the stage in progress, or None between stages."""
    tensors = to_stored(model).weights
    if step:
        for name, parameter in step.objective.named_parameters():
            if name.startswith(_TRAINING_HEADS):
                tensors[name] = parameter.detach().cpu().numpy()
            for key, value in step.optimizer.state.get(parameter, {}).items():
                tensors[f"{name}/{key}"] = value.cpu().numpy()
    write_tensors(
        run / FILE_NAME, "checkpoint", FORMAT_VERSION, asdict(progress), tensors, replace=True
    )


def read_checkpoint(run: Path) -> Checkpoint:
    with concerning(run / FILE_NAME):
        version, header, tensors = read_tensors(run / FILE_NAME, "checkpoint", FORMAT_VERSION)
        progress = parse(Progress, header)
        if version == 1:
            scale = learnt_confidence_scale(progress.spec, tensors)
            spec = with_confidence_scale(progress.spec, scale)
            progress = replace(progress, spec=spec, config=replace(progress.config, clip=spec.clip))
        return Checkpoint(progress, tensors)
