"""What `evaluate` returns. Each one's `as_dict()` is what `mpgcn eval --json` prints."""

import statistics
from dataclasses import dataclass
from typing import Any

from mpgcn_fast.evaluation.event_scores import EventCounts, mean_f1
from mpgcn_fast.evaluation.scores import Scores
from mpgcn_fast.evaluation.tallies import Tally


@dataclass(frozen=True)
class ClipEvaluation:
    scores: Scores
    split: str
    fold: int | None
    backend: str

    @property
    def mca(self) -> float:
        return self.scores.mca

    def as_dict(self) -> dict[str, Any]:
        return self.scores.as_dict() | {
            "split": self.split,
            "fold": self.fold,
            "backend": self.backend,
        }


@dataclass(frozen=True)
class CrossValidation:
    folds: dict[int, Scores]
    split: str

    @property
    def mca(self) -> float:
        return statistics.mean(self.figures()["mca"])

    def figures(self) -> dict[str, list[float]]:
        """Those that every fold has, with each fold's value."""
        summaries = [scores.summary() for scores in self.folds.values()]
        shared = [name for name in summaries[0] if all(name in each for each in summaries)]
        return {name: [each[name] for each in summaries] for name in shared}

    def as_dict(self) -> dict[str, Any]:
        figures = self.figures()
        means = {name: statistics.mean(shares) for name, shares in figures.items()}
        spread = {n: statistics.stdev(shares) for n, shares in figures.items() if len(shares) > 1}
        folds = {fold: scores.as_dict() for fold, scores in self.folds.items()}
        return {**means, "spread": spread, "split": self.split, "folds": folds}


@dataclass(frozen=True)
class EventEvaluation:
    tally: Tally
    frames: int
    stages: dict[str, float]  # seconds
    backend: str
    split: str | None = None  # None for one recording with a file of labels
    folds: tuple[int, ...] = ()  # each was scored by its own model

    @property
    def classes(self) -> dict[str, EventCounts]:
        return self.tally.classes

    @property
    def total(self) -> EventCounts:
        return EventCounts.total(self.classes.values())

    @property
    def precision(self) -> float | None:
        return self.total.precision

    @property
    def recall(self) -> float | None:
        return self.total.recall

    @property
    def mean_f1(self) -> float | None:
        return mean_f1(self.classes)

    def as_dict(self) -> dict[str, Any]:
        def of(counts: EventCounts, label: str | None) -> dict[str, Any]:
            shares = {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
            return shares | counts._asdict() | self.tally.alerts(label)._asdict()

        return of(self.total, None) | {
            "mean_f1": self.mean_f1,
            "classes": {name: of(each, name) for name, each in self.classes.items()},
            "recordings": self.tally.recordings,
            "hours": self.tally.hours,
            "split": self.split,
            "folds": list(self.folds),
            "backend": self.backend,
        }
