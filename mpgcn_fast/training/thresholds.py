"""Choosing each class's threshold on the validation recordings."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.data.spans import class_name
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.engines.engine import Engine
from mpgcn_fast.evaluation.event_scores import TOLERANCE, EventCounts, Truth, match_events
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.recognition.whole import events_in, score_clip

THRESHOLDS = np.arange(2, 19) / 20
USUAL_THRESHOLD = 0.4  # where there is nothing to choose on
# A few events say little, so a class also gets this many at the rate of all classes together, and
# each threshold shares in its neighbours' results.
BORROWED_EVENTS, NEIGHBOURLINESS = 20, 0.07
Counts = NDArray[np.int64]  # [thresholds, classes, the fields of EventCounts]


def count_events(engine: Engine, spec: ContinuousSpec, dataset: Dataset, clips: Indices) -> Counts:
    counts = np.zeros((len(THRESHOLDS), len(spec.classes), len(EventCounts._fields)), np.int64)
    columns = {class_name(name): place for place, name in enumerate(spec.classes)}
    for index in clips.tolist():
        clip = dataset.clip(index)
        scored = score_clip(engine, spec, clip)
        pace = spec.clip.fps / clip.fps if clip.fps and spec.clip.fps else 1
        labels = [Truth(e.start * pace, e.end * pace, e.label) for e in dataset.events(index)]
        for row, threshold in zip(counts, THRESHOLDS.tolist(), strict=True):
            found = events_in(scored, spec, threshold)
            for name, own in match_events(found, labels, tolerance=TOLERANCE * spec.rate).items():
                row[columns[name]] += own
    return counts


def best_places(counts: Counts) -> NDArray[np.intp]:
    """Each class's, among THRESHOLDS."""
    labelled, predicted, matched = counts.transpose(2, 0, 1)
    events = labelled + predicted
    overall = 2 * matched.sum(1, keepdims=True) / np.maximum(events.sum(1, keepdims=True), 1)
    f1 = (2 * matched + BORROWED_EVENTS * overall) / (events + BORROWED_EVENTS)
    closeness = np.exp(-0.5 * np.square((THRESHOLDS[:, None] - THRESHOLDS) / NEIGHBOURLINESS))
    smoothed = closeness @ f1 / closeness.sum(1, keepdims=True)
    return (smoothed - 0.01 * np.abs(THRESHOLDS - USUAL_THRESHOLD)[:, None]).argmax(0)


def best_mean_f1(counts: Counts) -> float | None:
    chosen = counts[best_places(counts), np.arange(counts.shape[1])].tolist()
    each = [f1 for own in chosen if (f1 := EventCounts(*own).f1) is not None]
    return float(np.mean(each)) if each else None


def with_best_thresholds(spec: ContinuousSpec, counts: Counts) -> ContinuousSpec:
    chosen = zip(spec.rules, THRESHOLDS[best_places(counts)].tolist(), strict=True)
    return replace(spec, rules=tuple(replace(rule, threshold=value) for rule, value in chosen))
