"""`reproduce`: training the rows of a table of the papers."""

import re
import statistics
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mpgcn_fast.data.published.people import read_people
from mpgcn_fast.data.splits import folds_of
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.data.writing import write_import
from mpgcn_fast.errors import unknown
from mpgcn_fast.evaluation.answers import scores_of
from mpgcn_fast.model.presets import preset
from mpgcn_fast.options import PathLike, optional_path
from mpgcn_fast.recognition.recognizer import Recognizer
from mpgcn_fast.training.defaults import GIRN_PRESET
from mpgcn_fast.training.paper_tables import TABLES, Row, Table
from mpgcn_fast.training.running import Settings, overrides_of
from mpgcn_fast.training.start import Request
from mpgcn_fast.training.trainer import train_one


@dataclass(frozen=True)
class ReproducedRow:
    name: str
    paper: float | None  # accuracy in per cent
    accuracies: tuple[float, ...]  # ours, for each seed
    lacking: str | None  # why there are none


@dataclass(frozen=True)
class Reproduction:
    rows: tuple[ReproducedRow, ...]
    recipe: str
    split: str
    seeds: tuple[int, ...]
    other_data: str | None  # the paper's, if that is not what was trained on


class _Asked(NamedTuple):
    overrides: tuple[str, ...]
    seeds: Sequence[int]
    split: str
    device: str


def reproduce(
    table: str | int,
    dataset: PathLike,
    output: PathLike | None = None,
    *,
    recipe: str | None = None,
    seeds: Sequence[int] = (0,),
    split: str = "test",
    set: Settings = (),
    epochs: int | None = None,
    device: str = "auto",
) -> Reproduction:
    """`mpgcn reproduce`. docs/models.md has the tables."""
    if (parts := TABLES.get(str(table).lower())) is None:
        raise unknown("table", table, TABLES)
    if recipe not in (None, "paper", "ours"):
        raise unknown("recipe", recipe, ("paper", "ours"))
    data = Dataset(dataset).as_clips()
    own = [part for part in parts if _is_the_papers_data(data, part)]
    part, recipe = (own or parts)[0], recipe or ("paper" if own else "ours")
    folder = optional_path(output) or Path("runs") / f"{data.path.resolve().name}-{recipe}"
    asked, rows = _Asked(overrides_of(set, epochs=epochs), seeds, split, device), []
    for row in part.rows:
        accuracies, lacking = [], _lacking(data, row)
        if lacking is None:
            with redirect_stdout(sys.stderr):
                print(f"\n{row.name}")
                preset_name = None if recipe == "ours" else GIRN_PRESET if row.girn else part.preset
                accuracies = _accuracies(data, row, preset_name, folder, asked)
        rows.append(ReproducedRow(row.name, row.paper, tuple(accuracies), lacking))
    return Reproduction(tuple(rows), recipe, split, tuple(seeds), None if own else part.preset)


def _is_the_papers_data(dataset: Dataset, part: Table) -> bool:
    paper, info = preset(part.preset), dataset.info
    same_points = (info.layout.points, info.layout.channels) == (
        paper.layout.points,
        paper.layout.channels,
    )
    return (
        same_points
        and len(info.classes) == len(paper.classes)
        and dataset.rows["frames"].min() >= paper.clip.frames
    )


def _lacking(dataset: Dataset, row: Row) -> str | None:
    if missing := [name for name in row.objects or () if name not in dataset.info.layout.points]:
        return f"needs a {missing[0]}"
    return "needs person labels" if row.one_person and not dataset.info.person_classes else None


def _accuracies(
    dataset: Dataset, row: Row, preset_name: str | None, folder: Path, asked: _Asked
) -> list[float]:
    """For each seed, the mean over any folds. A run that exists already is resumed or reused."""
    common = asked.overrides
    if row.one_person:
        path = folder / f"people-{dataset.fingerprint}"
        dataset = Dataset(path) if path.exists() else write_import(path, read_people(dataset))
        common = (
            "clip.people=1",
            "network.partitions=centripetal",
            "train.batch_size=192",
            *common,
        )

    def accuracy(seed: int, fold: int | None) -> float:
        models = []
        for settings in row.runs:
            words = ["girn"] * row.girn + ["people"] * row.one_person + [*settings]
            name = re.sub(r"[^a-z0-9=-]+", "_", " ".join(words)).replace("network_", "").strip("_")
            run = folder / (name or "plain") / f"seed-{seed}{f'-fold-{fold}' if fold else ''}"
            overrides = (*common, *settings, f"train.seed={seed}")
            kind = "girn" if row.girn else "mpgcn"
            request = Request(preset_name, None, overrides, fold, None, True, asked.device, kind)
            models.append(Recognizer.load(train_one(dataset, run, request), asked.device))
        return scores_of(models, dataset, asked.split, fold).mca

    folds: list[int | None] = [*folds_of(dataset)] or [None]
    return [statistics.mean(accuracy(seed, fold) for fold in folds) for seed in asked.seeds]
