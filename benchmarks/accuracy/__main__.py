"""Trains and scores the models of docs/accuracy.md. A second call resumes the first."""

import argparse
import statistics
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import mpgcn_fast as mpgcn
from benchmarks.accuracy.alarms import highest_alarms
from benchmarks.accuracy.boosting import boosting_accuracy
from benchmarks.accuracy.datasets import dataset_of, with_few_labels
from benchmarks.accuracy.scoring import robustness
from mpgcn_fast.cli import reports
from mpgcn_fast.cli.tables import percent, table
from mpgcn_fast.data import Dataset
from mpgcn_fast.data.splits import folds_of
from mpgcn_fast.evaluation.results import EventEvaluation

BOOSTING, FEW_LABELS = "boosting", "few-labels"
LABELS_OF_A_CLASS = (2, 5, 10)
# Each row's options for `train`.
OF_CLIPS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "all-clips": {"set": "train.validation=false"},
    "girn": {"model": "girn"},
    BOOSTING: {},
}
_AS_THE_AUTHORS = ["clip.length_rule=resample", "clip.slots=left-to-right"]
_ONE_FRAME = ["clip.frames=1", "network.streams=[joint, bone]"]
_TWO_PEOPLE = ["clip.frames=16", "clip.people=2", "clip.frame_height=null"]
ROWS: dict[str, dict[str, dict[str, Any]]] = {
    "volleyball": OF_CLIPS
    | {"authors": {"preset": "nba", "epochs": 30, "set": _AS_THE_AUTHORS + _ONE_FRAME}},
    "sbu": OF_CLIPS
    | {"authors": {"preset": "nba", "epochs": 40, "set": _AS_THE_AUTHORS + _TWO_PEOPLE}}
    | {FEW_LABELS: {}},
    "fights": OF_CLIPS,
    "football": {
        "defaults": {},
        "no-look-ahead": {"set": "network.look_ahead=0"},
        "windows": {"model": "mpgcn", "width": "small", "epochs": 6},
    },
    "fight-recordings": {"defaults": {}, "windows": {"model": "mpgcn", "epochs": 20}},
}
Figures = dict[str, float]


def figures_of(name: str, row: str, seed: int, data: Path, output: Path) -> Figures:
    dataset, run = dataset_of(name, data, output), output / "runs" / f"{name}-{row}-{seed}"
    folds: list[int | None] = [*folds_of(dataset)] or [None]
    if row == BOOSTING:
        return {"accuracy": statistics.mean(boosting_accuracy(dataset, k, seed) for k in folds)}
    if row == FEW_LABELS:
        return {
            f"{count} a class": _accuracy_with_few(dataset, count, seed, run / str(count))
            for count in LABELS_OF_A_CLASS
        }
    fold = "all" if folds_of(dataset) else None
    trained = mpgcn.train(dataset, run, fold=fold, seed=seed, resume=True, **ROWS[name][row])
    result = mpgcn.evaluate(run, dataset, timeline=dataset.info.recordings)
    print(reports.of_evaluation(result))
    if isinstance(result, EventEvaluation):
        shares = {"mean F1": result.mean_f1, "precision": result.precision, "recall": result.recall}
        return {figure: share or 0.0 for figure, share in shares.items()}
    figures = {"accuracy": result.mca}
    if row == "defaults":
        models = dict(zip(folds, map(mpgcn.Recognizer.load, trained.models), strict=True))
        figures |= robustness(models, dataset)
        if name == "fights":
            figures |= highest_alarms(models.values(), data, dataset)
    return figures


def _accuracy_with_few(dataset: Dataset, count: int, seed: int, folder: Path) -> float:
    few = with_few_labels(dataset, count, seed, folder / "dataset")
    mpgcn.train(few, folder / "run", seed=seed, resume=True, set="train.validation=false")
    return mpgcn.evaluate(folder / "run", few).as_dict()["mca"]


def _table(title: str, by_seed: Mapping[int, Figures]) -> str:
    rows = [[title, *(f"seed {seed}" for seed in by_seed), "mean"]]
    for figure in next(iter(by_seed.values())):
        shares = [figures[figure] for figures in by_seed.values()]
        rows.append([figure, *map(percent, [*shares, statistics.mean(shares)])])
    return table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every_row = [*dict.fromkeys(row for rows in ROWS.values() for row in rows)]
    parser.add_argument("data", type=Path, metavar="DATA", help="see docs/accuracy.md")
    parser.add_argument("output", type=Path, help="a folder for the datasets and the runs")
    parser.add_argument("--sets", nargs="+", choices=ROWS, default=[*ROWS])
    parser.add_argument("--rows", nargs="+", choices=every_row, default=every_row)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    wanted = [(name, row) for name in options.sets for row in ROWS[name] if row in options.rows]
    if not wanted:
        parser.error("none of these sets has any of these rows")
    for name, row in wanted:
        with redirect_stdout(sys.stderr):  # so that the tables are all the output
            by_seed = {
                seed: figures_of(name, row, seed, options.data, options.output)
                for seed in options.seeds
            }
        print(_table(f"{name}, {row}", by_seed), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
