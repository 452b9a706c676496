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
# With calibrated scores the best threshold is half the best F1. An instant's peak is a little
# lower than its probability, since its time is uncertain.
SHARE_OF_F1 = 0.4
USUAL_F1, USUAL_EVENTS = 0.75, 2  # what a class is taken to score until its events say otherwise
USUAL_THRESHOLD = round(SHARE_OF_F1 * USUAL_F1, 2)
PULL = 10  # towards that threshold; it weakens as a class has more events
NEIGHBOURLINESS = 0.07  # each threshold shares in the results of those this near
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
    """Each class's, among THRESHOLDS. The plain best on a few events would be mostly luck."""
    labelled, predicted, matched = counts.transpose(2, 0, 1)
    f1, events = 2 * matched / np.maximum(labelled + predicted, 1), labelled[0]
    closeness = np.exp(-0.5 * np.square((THRESHOLDS[:, None] - THRESHOLDS) / NEIGHBOURLINESS))
    smoothed = closeness @ f1 / closeness.sum(1, keepdims=True)
    likely_f1 = (events * smoothed.max(0) + USUAL_EVENTS * USUAL_F1) / (events + USUAL_EVENTS)
    strayed = np.square(THRESHOLDS[:, None] - SHARE_OF_F1 * likely_f1)
    return (smoothed - PULL * strayed / np.sqrt(events + 1)).argmax(0)


def best_mean_f1(counts: Counts) -> float | None:
    chosen = counts[best_places(counts), np.arange(counts.shape[1])].tolist()
    each = [f1 for own in chosen if (f1 := EventCounts(*own).f1) is not None]
    return float(np.mean(each)) if each else None


def with_best_thresholds(spec: ContinuousSpec, counts: Counts) -> ContinuousSpec:
    chosen = zip(spec.rules, THRESHOLDS[best_places(counts)].tolist(), strict=True)
    return replace(spec, rules=tuple(replace(rule, threshold=value) for rule, value in chosen))
