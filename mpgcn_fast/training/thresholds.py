"""Choosing each class's threshold on the validation recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.data.spans import Timed, class_name
from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.engines.engine import Engine
from mpgcn_fast.evaluation.event_scores import TOLERANCE, EventCounts, Truth, match_events
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.recognition.whole import events_in, score_clip

THRESHOLDS = np.arange(2, 20) / 20
SPAN_THRESHOLD = 0.5
# With calibrated scores the best threshold is half the best F1. An instant's peak is a little
# lower than its probability, since its time is uncertain.
SHARE_OF_F1 = 0.4
USUAL_F1, USUAL_EVENTS = 0.75, 2  # what a class is taken to score until its events say otherwise
INSTANT_THRESHOLD = round(SHARE_OF_F1 * USUAL_F1, 2)
PULL = 10  # towards those thresholds; it weakens as a class has more events
NEIGHBOURLINESS = 0.07  # each threshold shares in the results of those this near

# [thresholds, classes, 7]: an EventCounts, the same three in frames, and all the frames
Counts = NDArray[np.int64]


def count_events(engine: Engine, spec: ContinuousSpec, dataset: Dataset, clips: Indices) -> Counts:
    counts = np.zeros((len(THRESHOLDS), len(spec.classes), 7), np.int64)
    columns = {class_name(name): place for place, name in enumerate(spec.classes)}
    for index in clips.tolist():
        clip = dataset.clip(index)
        scored = score_clip(engine, spec, clip)
        frames, pace = scored[-1].covered, spec.rate / clip.fps if clip.fps and spec.clip.fps else 1
        labels = [Truth(e.start * pace, e.end * pace, e.label) for e in dataset.events(index)]
        counts[..., -1] += frames
        for row, threshold in zip(counts, THRESHOLDS.tolist(), strict=True):
            found = events_in(scored, spec, threshold)
            for name, own in match_events(found, labels, tolerance=TOLERANCE * spec.rate).items():
                true, flagged = (_in_spans(each, name, frames) for each in (labels, found))
                times = np.sum([true, flagged, true & flagged], axis=1)
                row[columns[name], :-1] += np.concatenate([own, times])
    return counts


def _in_spans(events: Sequence[Timed], name: str, frames: int) -> NDArray[np.bool_]:
    inside = np.zeros(frames, bool)
    for event in events:
        if class_name(event.label) == name:
            inside[round(event.start) : round(event.end)] = True
    return inside


def best_places(counts: Counts, instant: Sequence[bool]) -> NDArray[np.intp]:
    """Each class's, among THRESHOLDS. The plain best on a few events would be mostly luck."""
    labelled, predicted, matched, true, flagged, both, frames = counts.transpose(2, 0, 1) * 1.0
    f1, events = 2 * matched / np.maximum(labelled + predicted, 1), labelled[0]
    # Flagging all the time matches any long span, but does not correlate with it.
    spread = np.sqrt(true * (frames - true) * flagged * (frames - flagged))
    correlation = (both * frames - true * flagged) / np.maximum(spread, 1)
    quality = np.where(instant, f1, (f1 + correlation) / 2)
    closeness = np.exp(-0.5 * np.square((THRESHOLDS[:, None] - THRESHOLDS) / NEIGHBOURLINESS))
    smoothed = closeness @ quality / closeness.sum(1, keepdims=True)
    likely_f1 = (events * smoothed.max(0) + USUAL_EVENTS * USUAL_F1) / (events + USUAL_EVENTS)
    strayed = THRESHOLDS[:, None] - np.where(instant, SHARE_OF_F1 * likely_f1, SPAN_THRESHOLD)
    return (smoothed - PULL * np.square(strayed) / np.sqrt(events + 1)).argmax(0)


def best_mean_f1(spec: ContinuousSpec, counts: Counts) -> float | None:
    places = best_places(counts, [rule.instant for rule in spec.rules])
    chosen = counts[places, np.arange(len(places)), : len(EventCounts._fields)].tolist()
    each = [f1 for own in chosen if (f1 := EventCounts(*own).f1) is not None]
    return float(np.mean(each)) if each else None


def with_best_thresholds(spec: ContinuousSpec, counts: Counts) -> ContinuousSpec:
    places = best_places(counts, [rule.instant for rule in spec.rules])
    chosen = zip(spec.rules, THRESHOLDS[places].tolist(), strict=True)
    return replace(spec, rules=tuple(replace(rule, threshold=value) for rule, value in chosen))
