"""`train`: from the options of `mpgcn train` to one run, or to one for each fold."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mpgcn_fast.data.splits import fold_folder, folds_of
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError, unknown
from mpgcn_fast.model.model_file import FILE_NAME
from mpgcn_fast.options import PathLike, optional_path, several

Settings = str | Sequence[str] | Mapping[str, Any]  # "train.epochs=30", or {"train.epochs": 30}
_CHOICES = {"model": ("continuous", "mpgcn", "girn"), "width": ("small", "medium", "full")}


@dataclass(frozen=True)
class TrainedRun:
    folder: Path
    models: tuple[Path, ...]  # one, or one for each fold

    @property
    def model(self) -> Path:
        return self.models[0]


def train(
    dataset: PathLike | Dataset,
    output: PathLike,
    *,
    preset: str | None = None,
    config: PathLike | None = None,
    model: str | None = None,
    width: str | None = None,
    fold: int | str | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    set: Settings = (),
    init: PathLike | None = None,
    resume: bool = False,
    device: str = "auto",
) -> TrainedRun:
    """`mpgcn train`. docs/training.md has the options."""
    data, folder = dataset if isinstance(dataset, Dataset) else Dataset(dataset), Path(output)
    for name, value in (("model", model), ("width", width)):
        if value not in (None, *_CHOICES[name]):
            raise unknown(name, value, _CHOICES[name])
    if isinstance(fold, str) and fold != "all":
        raise MpgcnError(f"--fold must be a number or all, got {fold!r}")
    if fold == "all" and not folds_of(data):
        raise MpgcnError(f"{data.path} has no folds, so leave out --fold")

    # A mistyped path has been reported before torch loads.
    from mpgcn_fast.training.start import Request
    from mpgcn_fast.training.trainer import train_each

    request = Request(
        preset=preset,
        config=optional_path(config),
        overrides=overrides_of(set, epochs=epochs, seed=seed),
        init=optional_path(init),
        resume=resume,
        device=device,
        model=model,
        width=width,
    )
    if isinstance(fold, str):
        runs = {folder / fold_folder(k): replace(request, fold=k) for k in folds_of(data)}
    else:
        runs = {folder: replace(request, fold=fold)}
    train_each(data, runs)
    return TrainedRun(folder, tuple(run / FILE_NAME for run in runs))


def overrides_of(settings: Settings, **of_training: int | None) -> tuple[str, ...]:
    if isinstance(settings, Mapping):
        settings = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    shorthands = [f"train.{key}={value}" for key, value in of_training.items() if value is not None]
    return (*several(settings), *shorthands)
