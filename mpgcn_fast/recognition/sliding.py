"""A model of clips on a stream: a window slides, and its answers are merged into events."""

from typing import Any

from mpgcn_fast.clips.clip import Facts, head_count
from mpgcn_fast.clips.fitting import Fitted, native_fitting, note_head_count
from mpgcn_fast.clips.recording import Frame
from mpgcn_fast.native import native
from mpgcn_fast.notes import Notes
from mpgcn_fast.recognition.events import Event, Window
from mpgcn_fast.recognition.runner import Runner
from mpgcn_fast.recognition.watching import Told, Watch
from mpgcn_fast.stopwatch import Stopwatch


class SlidingWindow:
    def __init__(self, recognizer: Runner, watch: Watch, stopwatch: Stopwatch) -> None:
        spec, size = recognizer.spec, map(int, watch.frame_size or (0, 0))
        fitting = native_fitting(spec.layout, spec.clip)
        self._frames = native().Window(
            fitting, watch.fps or 0, *size, watch.window or 0, watch.hop or 0
        )
        background = spec.classes.index(spec.background) if spec.background in spec.classes else -1
        self._merger = native().EventMerger(background)
        if watch.threshold is not None:
            self._merger.threshold = watch.threshold
        self._recognizer, self._rate, self._stopwatch = recognizer, watch.fps or 1, stopwatch
        self.window: int = self._frames.length
        self.hop: int = self._frames.hop
        self.thresholds: dict[str, float] = dict.fromkeys(spec.classes, self._merger.threshold)
        self.latest: Window | None = None
        self._most_people = 0
        self._ended: list[Event] = []

    def notes(self) -> Notes:
        notes = Notes()
        notes.count_all(self._frames.gate.changes())
        notes.count_all(self._merger.changes())
        note_head_count(notes, self._most_people, self._recognizer.spec.clip)
        return notes

    def add(self, frame: Frame, facts: Facts, settled: bool) -> bool:
        """Returns whether there is something new to tell."""
        with self._stopwatch.stage("slots and windows"):
            time = -1 if frame.time is None else frame.time
            due = self._frames.push(
                frame.poses, frame.objects, frame.scores, frame.tracks, time, settled
            )
        if due:
            if len(frame.poses) > self._most_people:
                self._most_people = max(self._most_people, head_count(frame.poses))
            self._recognise()
        return due

    def tell(self) -> Told:
        """A window's events are known only once they are over, so they start and end at once."""
        ended, self._ended = self._ended, []
        return Told(ended, ended)

    def finish(self) -> Told:
        if self._frames.flush():
            self._recognise()
        self._keep(self._merger.finish())
        return self.tell()

    def _recognise(self) -> None:
        with self._stopwatch.stage("slots and windows"):
            fitted = Fitted(*self._frames.fit())
            slots = fitted.slots()
        logits, prediction = None, None
        if fitted.occupied:
            with self._stopwatch.stage("recognition"):
                logits, prediction = self._recognizer.classify(fitted, slots)
        start, end = self._frames.frames()
        self.latest = Window(start / self._rate, end / self._rate, prediction, slots)
        self._keep(self._merger.add(start, end, logits, prediction.trust if prediction else 1))

    def _keep(self, in_frames: list[Any]) -> None:
        rate, classes = self._rate, self._recognizer.classes
        for e in in_frames:
            now = (self._frames.frames()[1] - 1) / rate
            self._ended.append(Event(e.start / rate, e.end / rate, classes[e.label], e.score, now))
