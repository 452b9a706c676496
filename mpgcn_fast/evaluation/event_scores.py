"""How well found events match labelled ones. All times are in one unit, usually seconds."""

import statistics
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mpgcn_fast.data.spans import Timed, class_name

OVERLAP = 0.3
TOLERANCE = 0.5  # seconds
_ROUNDING = 1e-4  # so that five frames at ten a second are within half a second


class Truth(NamedTuple):
    start: float
    end: float
    label: str


class EventCounts(NamedTuple):
    labelled: int = 0
    predicted: int = 0
    matched: int = 0

    @staticmethod
    def total(each: Iterable["EventCounts"]) -> "EventCounts":
        return EventCounts(*map(sum, zip(*each, strict=True)))

    @property
    def precision(self) -> float | None:
        return self.matched / self.predicted if self.predicted else None

    @property
    def recall(self) -> float | None:
        return self.matched / self.labelled if self.labelled else None

    @property
    def f1(self) -> float | None:
        both = self.labelled + self.predicted
        return 2 * self.matched / both if both else None


def match_events(
    events: Sequence[Timed],
    labels: Sequence[Timed],
    least_overlap: float = OVERLAP,
    tolerance: float = TOLERANCE,
) -> dict[str, EventCounts]:
    """By class, for one recording. `pair_events` has the rules."""
    truths = distinct(labels)
    pairs = pair_events(events, truths, least_overlap, tolerance)
    labelled = Counter(truth.label for truth in truths)
    predicted = Counter(class_name(event.label) for event in events)
    matched = Counter(truths[place].label for place in pairs.values())
    return {
        label: EventCounts(labelled[label], predicted[label], matched[label])
        for label in sorted(labelled | predicted)
    }


def summed(recordings: Iterable[Mapping[str, EventCounts]]) -> dict[str, EventCounts]:
    by_class: dict[str, list[EventCounts]] = {}
    for classes in recordings:
        for label, counts in classes.items():
            by_class.setdefault(label, []).append(counts)
    return {label: EventCounts.total(by_class[label]) for label in sorted(by_class)}


def mean_f1(classes: Mapping[str, EventCounts]) -> float | None:
    """Over the classes that were labelled or found."""
    each = [counts.f1 for counts in classes.values() if counts.f1 is not None]
    return statistics.mean(each) if each else None


def distinct(labels: Iterable[Timed]) -> list[Truth]:
    """Sorted. Rows that differ only in who acted are one event."""
    return sorted({Truth(each.start, each.end, class_name(each.label)) for each in labels})


def pair_events(
    events: Sequence[Timed],
    truths: Sequence[Truth],
    least_overlap: float = OVERLAP,
    tolerance: float = TOLERANCE,
    any_class: bool = False,
) -> dict[int, int]:
    """As many pairs as can be made, one to one, from places in `events` to the sorted `truths`.

    An event suits a labelled span of its class if their intersection over their union reaches
    `least_overlap`, and a labelled instant if its middle is within `tolerance`.
    """
    starts = [truth.start for truth in truths]
    longest = max((truth.end - truth.start for truth in truths), default=0)
    reach, suitable = tolerance + _ROUNDING, []
    for number, event in enumerate(events):
        label, middle = class_name(event.label), (event.start + event.end) / 2
        first = bisect_left(starts, event.start - max(longest, reach))
        for place in range(first, bisect_right(starts, event.end + reach)):
            truth = truths[place]
            if truth.label != label and not any_class:
                continue
            if truth.start == truth.end:
                if (apart := abs(middle - truth.start)) <= reach:
                    suitable.append((apart / reach, number, place))
            elif (shared := min(truth.end, event.end) - max(truth.start, event.start)) > 0:
                overlap = shared / (max(truth.end, event.end) - min(truth.start, event.start))
                if overlap >= least_overlap:
                    suitable.append((1 - overlap, number, place))
    return _most_pairs([(number, place) for _, number, place in sorted(suitable)])


def _most_pairs(suitable: list[tuple[int, int]]) -> dict[int, int]:
    """The best pairs are taken first, and changed only where that makes room for one more."""
    options: dict[int, list[int]] = {}
    truth_of: dict[int, int] = {}
    event_of: dict[int, int] = {}
    for event, truth in suitable:
        options.setdefault(event, []).append(truth)
        if event not in truth_of and truth not in event_of:
            truth_of[event], event_of[truth] = truth, event
    for unpaired in sorted(options.keys() - truth_of.keys()):
        wanted_by: dict[int, int] = {}
        queue, free = deque([unpaired]), None
        while queue and free is None:
            event = queue.popleft()
            for truth in options[event]:
                if truth not in wanted_by:
                    wanted_by[truth] = event
                    if truth not in event_of:
                        free = truth
                        break
                    queue.append(event_of[truth])
        while free is not None:
            event = event_of[free] = wanted_by[free]
            given_up = truth_of.get(event)
            truth_of[event], free = free, given_up
    return truth_of
