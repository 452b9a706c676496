"""A continuous model on a stream: each step is computed once, and events come as they happen."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mpgcn_fast.clips.clip import Facts, Floats, Ids, ids_of
from mpgcn_fast.clips.feed import Chunk, FactReader
from mpgcn_fast.clips.recording import Frame
from mpgcn_fast.engines.engine import Engine, Steps, StepScores
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.native import native
from mpgcn_fast.notes import Notes
from mpgcn_fast.recognition.events import Event, Window
from mpgcn_fast.recognition.prediction import Prediction
from mpgcn_fast.recognition.watching import Told, Watch
from mpgcn_fast.stopwatch import Stopwatch

MOST_WAITING_STEPS = 256  # past these a stream computes by itself, so its memory stays constant
LEAST_ACTION = 0.5


class Scored(NamedTuple):
    chunk: Chunk
    scores: StepScores


def event_finder(spec: ContinuousSpec, threshold: float | None = None) -> Any:
    core = native()
    rules = [core.EventRule(**fields) for fields in spec.rule_fields]
    finder = core.EventFinder(core.FeedFormat(**spec.feed_fields), rules, len(spec.person_classes))
    if threshold is not None:
        finder.set_threshold(threshold)
    return finder


def probabilities(logits: Floats) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2


class Stepper:
    def __init__(
        self,
        engine: Engine,
        spec: ContinuousSpec,
        watch: Watch,
        stopwatch: Stopwatch,
        on_scored: Callable[[Scored], None] | None = None,
    ) -> None:
        if watch.window is not None:
            raise MpgcnError(
                "this model is continuous, so it has no window; leave that out, or train with "
                "--model mpgcn"
            )
        core, size = native(), map(int, watch.frame_size or (0, 0))
        self._feed = core.Feed(core.FeedFormat(**spec.feed_fields), watch.fps or 0, *size)
        self.time_of, self._on_scored = self._feed.time_of, on_scored
        self._finder = event_finder(spec, watch.threshold)
        self._engine, self._past, self._spec = engine, engine.make_past(), spec
        self._stopwatch, self._notes = stopwatch, Notes()
        self._facts = FactReader(spec.facts, self._notes)
        self._last_people: tuple[bytes, Ids] | None = None

        pace = watch.fps / spec.clip.fps if watch.fps and spec.clip.fps else 1
        step = spec.network.stride * pace  # in the stream's frames
        self.window = round(spec.context_frames * pace)
        self.hop = watch.hop or max(round(step), 1)
        self._due_steps = max(int(watch.hop / step), 1) if watch.hop else 1
        self.thresholds = {
            name: rule.threshold if watch.threshold is None else watch.threshold
            for name, rule in zip(spec.classes, spec.rules, strict=True)
        }
        self._told = Told([], [])
        self._scored: Scored | None = None
        self._latest: Window | None = None

    def notes(self) -> Notes:
        notes = Notes()
        notes.count_all(self._feed.changes())
        notes.add(self._notes)
        return notes

    def add(self, frame: Frame, facts: Facts, settled: bool) -> bool:
        """Returns whether steps are due."""
        with self._stopwatch.stage("slots and windows"):
            time = -1 if frame.time is None else frame.time
            known = self._facts_of(frame, facts, settled) if self._spec.facts else None
            steps = self._feed.push(
                frame.poses, frame.objects, frame.scores, frame.tracks, known, time, settled
            )
        if steps >= MOST_WAITING_STEPS:
            advance_all([self])
            return True
        return steps >= self._due_steps

    def tell(self) -> Told:
        told, self._told = self._told, Told([], [])
        return told

    def finish(self) -> Told:
        self._feed.finish()
        advance_all([self])
        self._keep(self._finder.finish())
        return self.tell()

    @property
    def latest(self) -> Window | None:
        """The latest step, which speaks of the time that lies the look-ahead back."""
        if self._scored is not None:
            self._latest, self._scored = self._window_of(self._scored), None
        return self._latest

    def _facts_of(self, frame: Frame, facts: Facts, are_fixed: bool) -> Ids:
        ids = ids_of(frame.tracks, frame.poses)
        who = ids.tobytes()
        if not (are_fixed and self._last_people and self._last_people[0] == who):
            self._last_people = who, self._facts.of_people(ids, facts)
        return self._last_people[1]

    def _take(self, scored: Scored) -> None:
        chunk, scores = self._scored = scored
        self._keep(self._finder.add(chunk.ids, chunk.numbers, *scores, self._feed.covered))
        if self._on_scored:
            self._on_scored(scored)

    def _keep(self, found: Any) -> None:
        time_of, classes = self._feed.time_of, self._spec.classes
        for events, kept in zip((found.started, found.ended), self._told, strict=True):
            for e in events:
                start, end, announced = map(time_of, (e.start, e.end, e.announced))
                kept.append(
                    Event(start, end, classes[e.label], e.score, announced, tuple(e.tracks))
                )

    def _window_of(self, scored: Scored) -> Window | None:
        (chunk, (logits, of_people)), spec = scored, self._spec
        if (frame := int(chunk.numbers[-1]) - spec.look_ahead_frames) < 0:
            return None
        slots = {who: slot for slot, who in enumerate(chunk.ids[-1].tolist()) if who >= 0}
        first = frame - spec.network.stride // 2
        start, end = map(self._feed.time_of, (max(first, 0), first + spec.network.stride))
        if not self._finder.answered:
            return Window(start, end, None, slots)
        actions = {}
        if of_people is not None:
            shares = probabilities(of_people[-1])
            actors = [who for who, slot in slots.items() if shares[slot].max() >= LEAST_ACTION]
            actions = {who: spec.person_classes[shares[slots[who]].argmax()] for who in actors}
        scores = dict(zip(spec.classes, probabilities(logits[-1]).tolist(), strict=True))
        return Window(start, end, Prediction.of_events(scores, self.thresholds, actions), slots)


def advance_all(steppers: Sequence[Stepper]) -> None:
    """Computes the steps that wait, in one call for each engine."""
    by_engine: dict[int, list[Stepper]] = {}
    for stepper in dict.fromkeys(steppers):
        if stepper._feed.steps:
            by_engine.setdefault(id(stepper._engine), []).append(stepper)
    for group in by_engine.values():
        with group[0]._stopwatch.stage("recognition"):
            chunks = [Chunk(*each._feed.take()) for each in group]
            pairs = list(zip(group, chunks, strict=True))
            cameras = [Steps(each._past, c.poses, c.objects, c.facts) for each, c in pairs]
            for (each, chunk), scores in zip(pairs, group[0]._engine.advance(cameras), strict=True):
                each._take(Scored(chunk, scores))
