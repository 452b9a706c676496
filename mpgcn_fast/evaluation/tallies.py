"""What timelines got right and wrong, added up over recordings."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mpgcn_fast.data.spans import Timed, class_name
from mpgcn_fast.evaluation.event_scores import EventCounts, Truth, distinct, pair_events
from mpgcn_fast.recognition.events import Event

SECONDS_AN_HOUR = 3600


class Alerts(NamedTuple):
    """How a timeline would serve as an alarm. None where the labels cannot tell."""

    false_alarms_an_hour: float | None  # found events that match none, in an hour of recording
    calm_time_flagged: float | None  # the share of the time outside all labelled spans
    median_delay: float | None  # seconds from a labelled start to the alert that matches it


class Extent(NamedTuple):
    start: float
    end: float
    in_seconds: bool  # or else in frames


class Tally:
    def __init__(self, instants: Collection[str]) -> None:
        """`instants` are the classes that have no length."""
        self._instants = set(map(class_name, instants))
        self.recordings = 0
        # Events by their labelled and their found class. None stands for no event.
        self.confusion = Counter[tuple[str | None, str | None]]()
        self._delays = defaultdict[str | None, list[float]](list)  # None: of any class
        self._flagged = defaultdict[str | None, float](float)
        self._length, self._calm, self._in_seconds = 0.0, 0.0, True

    def add(
        self,
        events: Sequence[Event],
        labels: Sequence[Timed],
        extent: Extent,
        overlap: float,
        tolerance: float,
    ) -> None:
        truths = distinct(labels)
        pairs = pair_events(events, truths, overlap, tolerance)
        for number, place in pairs.items():
            truth, announced = truths[place], events[number].announced
            self.confusion[truth.label, truth.label] += 1
            if announced is not None:
                for label in (truth.label, None):
                    self._delays[label].append(announced - truth.start)
        matched = set(pairs.values())
        missed = [truth for place, truth in enumerate(truths) if place not in matched]
        false = [event for number, event in enumerate(events) if number not in pairs]
        # No two of these that suit each other are of one class, or they would have been matched.
        mistaken = pair_events(false, missed, overlap, tolerance, any_class=True)
        for number, event in enumerate(false):
            labelled = missed[mistaken[number]].label if number in mistaken else None
            self.confusion[labelled, class_name(event.label)] += 1
        for place in set(range(len(missed))) - set(mistaken.values()):
            self.confusion[missed[place].label, None] += 1
        self._add_times(events, truths, extent)
        self.recordings += 1

    @property
    def hours(self) -> float | None:
        return self._length / SECONDS_AN_HOUR if self._in_seconds else None

    @property
    def classes(self) -> dict[str, EventCounts]:
        labelled, found = Counter[str | None](), Counter[str | None]()
        for (truth, event), count in self.confusion.items():
            labelled[truth] += count
            found[event] += count
        return {
            name: EventCounts(labelled[name], found[name], self.confusion[name, name])
            for name in sorted(filter(None, labelled | found))
        }

    def alerts(self, label: str | None = None) -> Alerts:
        """Of one class, or of all."""
        classes = {name: each for name, each in self.classes.items() if label in (None, name)}
        counts, delays = EventCounts.total(classes.values()), self._delays[label]
        has_spans = not classes or not self._instants.issuperset(classes)
        return Alerts(
            (counts.predicted - counts.matched) / self.hours if self.hours else None,
            self._flagged[label] / self._calm if has_spans and self._calm else None,
            statistics.median(delays) if delays and self._in_seconds else None,
        )

    def _add_times(self, events: Sequence[Event], truths: list[Truth], extent: Extent) -> None:
        busy, length = _covered(truths, extent), extent.end - extent.start
        self._length, self._calm = self._length + length, self._calm + length - busy
        self._in_seconds &= extent.in_seconds
        spans = [each for each in distinct(events) if each.label not in self._instants]
        for label in {None, *(span.label for span in spans)}:
            own = [span for span in spans if label in (None, span.label)]
            self._flagged[label] += _covered([*truths, *own], extent) - busy


def _covered(spans: Iterable[Truth], extent: Extent) -> float:
    """The time within the extent that lies in any of them."""
    total, reached = 0.0, extent.start
    for span in sorted(spans):
        start, end = max(span.start, reached), min(span.end, extent.end)
        if end > start:
            total, reached = total + end - start, end
    return total
