"""What `evaluate` returns. Each one's `as_dict()` is what `mpgcn eval --json` prints."""

import statistics
from dataclasses import dataclass
from typing import Any

from mpgcn_fast.evaluation.event_scores import EventCounts
from mpgcn_fast.evaluation.scores import Scores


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
    classes: dict[str, EventCounts]
    frames: int
    stages: dict[str, float]  # seconds

    @property
    def total(self) -> EventCounts:
        return EventCounts.total(self.classes.values())

    @property
    def precision(self) -> float | None:
        return self.total.precision

    @property
    def recall(self) -> float | None:
        return self.total.recall

    def as_dict(self) -> dict[str, Any]:
        def of(counts: EventCounts) -> dict[str, Any]:
            return {"precision": counts.precision, "recall": counts.recall, **counts._asdict()}

        return of(self.total) | {"classes": {name: of(each) for name, each in self.classes.items()}}
