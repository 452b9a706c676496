"""Which of a continuous model's events a rendered frame shows."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.viz.overlay import Caption

READING_SECONDS = 1.0  # the least for which a caption stays
PEAK_SECONDS = 0.5  # that an instant's score takes to fall again
LONGEST_WAIT_SECONDS = 2.0  # for an event's end, beyond the look-ahead


class Captions:
    """A frame must wait `delay` seconds, by when its events have been told."""

    def __init__(self, spec: ContinuousSpec) -> None:
        pause = max(rule.gap for rule in spec.rules) + PEAK_SECONDS
        ahead = (spec.look_ahead_frames + spec.network.stride) / spec.rate
        self.delay = ahead + min(pause, LONGEST_WAIT_SECONDS)
        self._instants = {n for n, r in zip(spec.classes, spec.rules, strict=True) if r.instant}
        self._events: dict[tuple[str, float | None], Event] = {}

    def tell(
        self, started: Iterable[Event], ended: Iterable[Event], actions: Mapping[int, str]
    ) -> None:
        """`actions` are the latest, which name the people of the spans that still go on."""
        going_on = [e if e.label in self._instants else replace(e, end=math.inf) for e in started]
        self._events |= {(event.label, event.announced): event for event in (*going_on, *ended)}
        for key, event in self._events.items():
            if event.end == math.inf:
                actors = tuple(who for who, action in actions.items() if action == event.label)
                self._events[key] = replace(event, tracks=actors or event.tracks)

    def between(self, time: float, next_time: float) -> list[Caption]:
        """Those of a frame, which lasts until the next. Frames must come in order."""
        self._events = {
            key: event
            for key, event in self._events.items()
            if time < max(event.end, event.start + READING_SECONDS)
        }
        middle = (time + next_time) / 2
        return [
            Caption(e.label, e.score, e.tracks) for e in self._events.values() if e.start < middle
        ]
