"""Scores, explanations and reproduced tables as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mpgcn_fast.cli.tables import duration, mean_and_spread, percent, table
from mpgcn_fast.evaluation.event_scores import EventCounts
from mpgcn_fast.evaluation.results import ClipEvaluation, CrossValidation, EventEvaluation
from mpgcn_fast.evaluation.scores import Scores

if TYPE_CHECKING:  # these import torch
    from mpgcn_fast.recognition.explaining import Explained
    from mpgcn_fast.training.reproducing import Reproduction

PEOPLE_SHOWN = 5
MOST_CLASSES_SHOWN = 30
NAMES = {
    "mca": "accuracy",
    "mpca": "mean per-class accuracy",
    "mmca": "merged accuracy",
    "top5": "top-5 accuracy",
    "imca": "individual accuracy",
}


def of_scores(scores: Scores) -> str:
    lines = table([(NAMES[name], percent(share)) for name, share in scores.summary().items()])
    if scores.people:
        action, share = scores.people.commonest
        lines += f" (always {action}: {percent(share)})"
    if len(scores.classes) > MOST_CLASSES_SHOWN:
        return f"{lines}\nThere are too many classes to show each; --json has them."
    numbers = range(1, len(scores.classes) + 1)
    rows = zip(
        numbers, scores.classes, scores.confusion, scores.precision, scores.recall, strict=True
    )
    matrix = [
        ["true \\ predicted", *numbers, "precision", "recall"],
        *([f"{n} {name}", *counts, *map(percent, shares)] for n, name, counts, *shares in rows),
    ]
    return f"{lines}\n\n{table(matrix)}"


def of_evaluation(result: ClipEvaluation | CrossValidation | EventEvaluation) -> str:
    if isinstance(result, ClipEvaluation):
        fold = f" of fold {result.fold}" if result.fold else ""
        title = f"{result.scores.clips:,} {result.split} clips{fold} ({result.backend})"
        return f"{title}\n{of_scores(result.scores)}"
    if isinstance(result, CrossValidation):
        figures = result.figures()
        rows: list[list[object]] = [["fold", "clips", *(NAMES[name] for name in figures)]]
        for number, scores in result.folds.items():
            rows.append([number, scores.clips, *(percent(scores.summary()[n]) for n in figures)])
        return table([*rows, ["mean", "", *map(mean_and_spread, figures.values())]])
    return _of_events(result)


def _of_events(result: EventEvaluation) -> str:
    tally = result.tally
    rows: list[list[object]] = [
        [
            "",
            *EventCounts._fields,
            "precision",
            "recall",
            "F1",
            "false/hour",
            "calm flagged",
            "delay",
        ]
    ]
    for name, counts in [*result.classes.items(), (None, result.total)]:
        hourly, calm, delay = tally.alerts(name)
        shares = map(percent, (counts.precision, counts.recall, counts.f1))
        rate = "–" if hourly is None else f"{hourly:,.1f}"
        late = "–" if delay is None else f"{delay:.2f} s"
        rows.append([name or "all events", *counts, *shares, rate, percent(calm), late])
    lines = [table(rows), "", f"mean F1  {percent(result.mean_f1)}"]
    if result.split:
        folds = f" of fold {', '.join(map(str, result.folds))}" if result.folds else ""
        length = f", {duration(tally.hours * 3600)}" if tally.hours else ""
        title = f"{tally.recordings:,} {result.split} recordings{folds}{length} ({result.backend})"
        lines.insert(0, title)
    return "\n".join(lines)


def of_explanation(result: Explained) -> str:
    if result.time is not None:
        people = [[p.ids[0], percent(p.activation)] for p in result.people[:PEOPLE_SHOWN]]
        title = f"{result.label} ({result.score:.0%}) at {result.time:.2f}"
        return f"{title}\n{table([['track', 'share'], *people])}"
    rows = [["person", "track" if result.has_tracks else "index", "activation", "attention"]]
    for person in result.people[:PEOPLE_SHOWN]:
        shares = map(percent, (person.activation, person.attention))
        rows.append([str(person.slot + 1), " ".join(map(str, person.ids)), *shares])
    return f"{result.label} ({result.score:.0%})\n{table(rows, text_columns=2)}"


def of_reproduction(result: Reproduction, name: str, dataset: object) -> str:
    rows = [[f"Table {name}", "ours", "paper"]]
    for row in result.rows:
        ours = row.lacking or mean_and_spread(row.accuracies)
        rows.append([row.name, ours, "–" if row.paper is None else f"{row.paper}%"])
    used = "our defaults" if result.recipe == "ours" else "the paper's recipe"
    lines = [
        table(rows),
        "",
        f"Ours: {used} on the {result.split} clips of {dataset}; seeds {[*result.seeds]}.",
    ]
    if data := result.other_data:
        lines.append(f"The paper's figures are for its {data} data, so compare only the trends.")
    return "\n".join(lines)
