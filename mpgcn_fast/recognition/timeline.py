"""From a recording to its events."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.files import require_outputs
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.notes import say
from mpgcn_fast.options import PathLike, optional_path
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.inputs import ModelInput
from mpgcn_fast.recognition.runner import Runner
from mpgcn_fast.recognition.stream import Stream
from mpgcn_fast.stopwatch import Stopwatch

if TYPE_CHECKING:
    from mpgcn_fast.viz.overlay import Overlay


CHUNK_FRAMES = 192  # that a continuous model takes from a file at once


class Timeline(Iterator[Event]):
    """Yields each event soon after it ends, in constant memory.

    Ctrl-C ends a live source. If one fails, the events so far come first, and then the error.
    """

    def __init__(
        self,
        recognizer: Runner,
        source: ModelInput,
        window: int | None,
        hop: int | None,
        threshold: float | None,
        render: PathLike | None,
        on_start: Callable[[Event], object] | None = None,
    ) -> None:
        self._on_start, self._spec = on_start, recognizer.spec
        self._render, self._source, self._stopwatch = optional_path(render), source, Stopwatch()
        if self._render:
            from mpgcn_fast.viz.fonts import require_fonts

            require_outputs(self._render)
            require_fonts(recognizer.spec.classes)
        self.recording = recording = source.recording(self._stopwatch, bool(render))
        self.frames = 0  # so far
        self.start = self.end = 0.0  # the first and the latest frame's times
        is_continuous = isinstance(recognizer.spec, ContinuousSpec)
        if is_continuous and (render or not (hop or recording.live)):
            hop = None if render else CHUNK_FRAMES  # a frame is drawn as soon as it has been scored
        with concerning(recording.name):
            self._stream = Stream(
                recognizer,
                recording.fps,
                recording.frame_size,
                window=window,
                hop=hop,
                threshold=threshold,
                stopwatch=self._stopwatch,
            )
        if recording.fps and not recognizer.spec.clip.fps and not (window or is_continuous):
            say(
                f"The model knows no frame rate, so a window is {self._stream.window} of these "
                f"frames ({self._stream.window / recording.fps:.2f} s); --window sets another."
            )
        self._events = self._run()

    @property
    def unit(self) -> str:
        return "seconds" if self.recording.fps else "frames"

    @property
    def stages(self) -> dict[str, float]:
        """The seconds that each has taken so far."""
        return dict(self._stopwatch.seconds)

    def __next__(self) -> Event:
        return self._on_the_sources_clock(next(self._events))

    def _on_the_sources_clock(self, event: Event) -> Event:
        if self.recording.fps:
            return event
        step = self.recording.source_fps  # above 1 where a file holds every nth frame
        announced = event.announced and event.announced * step
        return replace(event, start=event.start * step, end=event.end * step, announced=announced)

    def _tell_starts(self) -> None:
        if self._on_start:
            for event in self._stream.started:
                self._on_start(self._on_the_sources_clock(event))

    def close(self) -> None:
        """Stops early, and keeps what has been rendered."""
        self._events.close()

    def _run(self) -> Generator[Event, None, None]:
        recording, fault = self.recording, None
        with ExitStack() as stack:
            overlay = self._open_overlay(stack, self._render) if self._render else None
            try:
                yield from self._pushed(overlay)
            except GeneratorExit:
                return
            except (KeyboardInterrupt, MpgcnError) as error:
                if not (recording.live and self._source.video):
                    raise
                fault = str(error) if isinstance(error, MpgcnError) else self._source.video.fault
            if not (self.frames or recording.live):
                raise MpgcnError(f"{recording.name} has no frames")
            last_events = self._stream.finish()
            self._tell_starts()
            if overlay:
                self._caption(overlay, last_events)
        yield from last_events
        recording.notes.add(self._stream.notes)
        recording.notes.say(recording.name)
        if fault:
            raise MpgcnError(fault)

    def _pushed(self, overlay: "Overlay | None") -> Iterator[Event]:
        recording, stream = self.recording, self._stream
        hidden = recording.live or None
        frames = recording.timed_frames()
        from tqdm import tqdm  # only here, since it would slow the start of every prediction

        with tqdm(
            frames, total=recording.length, unit=" frames", leave=False, disable=hidden
        ) as bar:
            for time, frame in bar:
                self.start = self.start if self.frames else time
                self.frames, self.end = self.frames + 1, time
                before = stream.latest if overlay else None
                try:
                    events = stream.push_settled(frame, recording.facts)
                except MpgcnError as error:
                    raise MpgcnError(f"{recording.name}: {error}") from None
                if overlay:
                    with self._stopwatch.stage("rendering"):
                        overlay.add(time, frame)
                        if stream.latest is not before or stream.started or events:
                            self._caption(overlay, events)
                self._tell_starts()
                yield from events

    def _open_overlay(self, stack: ExitStack, path: Path) -> "Overlay":
        from mpgcn_fast.recognition.captions import Captions
        from mpgcn_fast.viz.overlay import overlay

        self._captions = Captions(self._spec) if isinstance(self._spec, ContinuousSpec) else None
        return stack.enter_context(overlay(self.recording, path, self._spec, self._captions))

    def _caption(self, overlay: "Overlay", ended: list[Event]) -> None:
        window = self._stream.latest
        if self._captions:
            actions = window.prediction.actions if window and window.prediction else {}
            self._captions.tell(self._stream.started, ended, actions)
        elif window:
            seen, text = window.prediction, ""
            if seen and seen.score >= self._stream.thresholds.get(seen.label, 0):
                text = f"{seen.label} {seen.score:.0%}"
            overlay.caption(window.middle, text, window.slots)
