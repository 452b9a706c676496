"""Recognition over detections that come one frame at a time."""

import math
from collections.abc import Sequence

from numpy.typing import ArrayLike

from mpgcn_fast.clips.clip import (
    Facts,
    checked_facts,
    checked_tracks,
    require_video_facts,
    shaped_arrays,
)
from mpgcn_fast.clips.fitting import MAX_WINDOW
from mpgcn_fast.clips.recording import Frame
from mpgcn_fast.errors import require_range
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.notes import Notes, SaidOnce
from mpgcn_fast.recognition.events import Event, Window
from mpgcn_fast.recognition.runner import Runner
from mpgcn_fast.recognition.sliding import SlidingWindow
from mpgcn_fast.recognition.stepping import Stepper, advance_all
from mpgcn_fast.recognition.watching import Told, Watch
from mpgcn_fast.stopwatch import Stopwatch


class Stream:
    """Turns one camera's frames into events, in constant memory. For one thread.

    `window` and `hop` count the stream's own frames. A model of clips slides a window that by
    default lasts as long as a training clip did, moves on by an eighth of that, and has a
    `threshold` of 0.5. A continuous model has no window and a threshold for each class; it answers
    at each of its steps, or with a `hop` that seldom.
    """

    def __init__(
        self,
        recognizer: Runner,
        fps: float | None = None,
        frame_size: tuple[int, int] | None = None,
        *,
        window: int | None = None,
        hop: int | None = None,
        threshold: float | None = None,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        require_video_facts(frame_size, fps)
        for name, frames in (("the window", window), ("the hop", hop)):
            if frames is not None:
                require_range(name, frames, 1, MAX_WINDOW)
        spec, watch = recognizer.spec, Watch(fps, frame_size, window, hop, threshold)
        self.stopwatch = stopwatch or Stopwatch()
        self._watcher = (
            Stepper(recognizer.engine, spec, watch, self.stopwatch)
            if isinstance(spec, ContinuousSpec)
            else SlidingWindow(recognizer, watch, self.stopwatch)
        )
        self.window, self.hop = self._watcher.window, self._watcher.hop
        self.thresholds = self._watcher.thresholds
        self.threshold = min(self.thresholds.values())
        self.started: list[Event] = []  # those that the last push, step or finish first told of
        self._layout, self._once, self._is_due = spec.layout, SaidOnce(), False

    @property
    def latest(self) -> Window | None:
        return self._watcher.latest

    @property
    def notes(self) -> Notes:
        """What has been changed in the input so far, or left out."""
        return self._watcher.notes()

    def push(
        self,
        poses: ArrayLike,
        objects: ArrayLike | None = None,
        tracks: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        time: float | None = None,
        facts: Facts | None = None,
    ) -> list[Event]:
        """Takes poses [people, N, C] and objects [n, C]. Returns the events that have now ended.

        `tracks` has each person's id, or -1. With none, rows are people unless their motion shows
        otherwise. `time` is in seconds; by default the frame follows the last. `facts` are by id,
        or by row: {7: {"team": "home"}}.
        """
        self.add(poses, objects, tracks, scores, time, facts)
        return Stream.step([self])[0]

    def add(
        self,
        poses: ArrayLike,
        objects: ArrayLike | None = None,
        tracks: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        time: float | None = None,
        facts: Facts | None = None,
    ) -> None:
        """The first half of `push`. The frame waits for `Stream.step`."""
        poses, objects = shaped_arrays(self._layout, poses, objects, {"people": None})
        tracks, scores = checked_tracks(poses.shape[:1], tracks, scores)
        if time is not None:
            require_range("a frame's time", time, 0, math.inf)
        frame = Frame(poses, objects, tracks, scores, time=time)
        if self._watcher.add(frame, checked_facts(facts) if facts else {}, settled=False):
            self._is_due = True
            self._once.say(self.notes, "the stream")

    @staticmethod
    def step(streams: Sequence["Stream"]) -> list[list[Event]]:
        """Each stream's ended events. A continuous model takes all its cameras in one batch."""
        advance_all([s._watcher for s in streams if s._is_due and isinstance(s._watcher, Stepper)])
        return [stream._announce(stream._watcher.tell()) for stream in streams]

    def push_settled(self, frame: Frame, facts: Facts) -> list[Event]:
        """`push`, for a frame of a recording that has passed the gate."""
        self._is_due = self._watcher.add(frame, facts, settled=True)
        return Stream.step([self])[0] if self._is_due else self._announce(Told([], []))

    def finish(self) -> list[Event]:
        """The events that were still going on. A stream shorter than a window counts as one."""
        return self._announce(self._watcher.finish())

    def _announce(self, told: Told) -> list[Event]:
        self.started, self._is_due = told.started, False
        return told.ended
