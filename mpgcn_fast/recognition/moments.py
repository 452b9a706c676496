"""One moment of a recording, and who mattered to a continuous model's score there."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Floats, Ids
from mpgcn_fast.clips.recording import Recording
from mpgcn_fast.clips.slots import SlotFrames, Stretch
from mpgcn_fast.engines.engine import Engine, Steps
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.recognition.stepping import Scored, Stepper, advance_all, probabilities
from mpgcn_fast.recognition.watching import Watch
from mpgcn_fast.stopwatch import Stopwatch
from mpgcn_fast.viz.moment import Influence

SECONDS_AROUND = 4.0  # that are shown, before the moment and after it
FURTHEST_SECONDS = 0.5  # from the time that was asked for
MOST_PEOPLE = 64  # each costs a pass over the stretch
HOP = 192


class Moment(NamedTuple):
    stretch: Stretch  # around it, with all that its scores depend on
    step: int  # of the stretch
    label: int


class _Best(NamedTuple):
    rank: float
    step: int  # counted from the recording's first
    label: int


class _Search:
    """Keeps only the latest frames, and those around the best step so far."""

    def __init__(self, spec: ContinuousSpec, label: int | None, at: float | None) -> None:
        self._spec, self._label, self._at = spec, label, at
        self._stride, self._around = spec.network.stride, _steps_around(spec)
        self._thresholds = np.array([rule.threshold for rule in spec.rules])
        self._recent: Stretch | None = None
        self._steps = 0
        self.best: _Best | None = None
        self.moment: Moment | None = None

    @property
    def is_over(self) -> bool:
        if self._at is None or self._recent is None:
            return False
        ahead = self._spec.look_ahead_frames + self._around * self._stride
        return len(self._recent.times) > ahead and self._recent.times[-1 - ahead] > self._at

    def add(self, new: Stretch, logits: Floats) -> None:
        stride, spec = self._stride, self._spec
        recent = self._recent.then(new) if self._recent else new
        self._steps += len(logits)
        first = self._steps - len(recent.ids) // stride  # the step at which `recent` starts
        steps = np.arange(self._steps - len(logits), self._steps)
        frames = _spoken_of(spec, steps - first)
        ranks, labels = self._ranks(logits, recent.times[frames.clip(0)])
        ranks[(frames < 0) | (recent.ids[frames.clip(0)] < 0).all(axis=1)] = -np.inf
        top = int(ranks.argmax())
        if ranks[top] > (self.best.rank if self.best else -np.inf):
            self.best = _Best(float(ranks[top]), int(steps[top]), int(labels[top]))
        before = self._around + spec.context_frames // stride
        if self.best and steps[0] <= self.best.step + self._around:
            step = self.best.step - first
            start, end = max(step - before, 0), step + self._around + 1
            stretch = recent.part(slice(start * stride, end * stride))
            self.moment = Moment(stretch, step - start, self.best.label)
        self._recent = recent.part(slice(-(before + self._around) * stride, None))

    def _ranks(self, logits: Floats, times: NDArray[np.float64]) -> tuple[NDArray[np.float64], Ids]:
        """A class that reaches its threshold comes before any that does not."""
        reached = probabilities(logits) >= self._thresholds
        strengths = np.arctan(logits.astype(np.float64)) + math.pi * reached
        labels = strengths.argmax(1) if self._label is None else np.full(len(logits), self._label)
        if self._at is None:
            return strengths[np.arange(len(labels)), labels], labels
        return -np.abs(times - self._at), labels


def find_moment(
    engine: Engine, spec: ContinuousSpec, recording: Recording, label: int | None, at: float | None
) -> Moment:
    """The one `at` a time, or else that of the highest score. It reads the recording once."""
    if recording.live:
        raise MpgcnError(f"{recording.name} is live, so it has no whole; give a file")
    search, unit = _Search(spec, label, at), 1 if recording.fps else recording.source_fps

    def take(scored: Scored) -> None:
        chunk = scored.chunk
        times = np.array([stepper.time_of(number) for number in chunk.numbers.tolist()]) * unit
        frames = SlotFrames(chunk.poses, chunk.objects, chunk.facts)
        search.add(Stretch(frames, chunk.ids, times), scored.scores.logits)

    with concerning(recording.name):
        watch = Watch(recording.fps, recording.frame_size, None, HOP, None)
        stepper = Stepper(engine, spec, watch, Stopwatch(), take)
    for frame in recording.frames:
        with concerning(recording.name):
            if stepper.add(frame, recording.facts, settled=True):
                advance_all([stepper])
                stepper.tell()
        if search.is_over:
            break
    else:
        stepper.finish()
    recording.notes.add(stepper.notes())
    recording.notes.say(recording.name)
    if search.best is None or search.moment is None:
        raise MpgcnError(f"there is nobody in {recording.name}")
    furthest = FURTHEST_SECONDS * (1 if recording.fps else spec.rate * unit)
    if at is not None and -search.best.rank > furthest:
        raise MpgcnError(f"{recording.name} has nobody at {at:g}; choose another --at")
    return search.moment


def influence_on(engine: Engine, spec: ContinuousSpec, moment: Moment) -> Influence:
    """Scores the stretch again without each person, and without each object."""
    stretch, (poses, objects, facts) = moment.stretch, moment.stretch.frames
    stride = spec.network.stride
    steps = np.arange(max(moment.step - _steps_around(spec), 0), len(poses) // stride)
    steps = steps[_spoken_of(spec, steps) >= 0]
    frames, step = _spoken_of(spec, steps), moment.step - int(steps[0])

    def logits(poses: Floats, objects: Floats) -> Floats:
        (scores,) = engine.advance([Steps(engine.make_past(), poses, objects, facts)])
        return scores.logits[steps, moment.label]

    def losses(others: list[Floats]) -> Floats:
        return np.maximum(whole - np.reshape(others, (-1, len(steps))), 0).T

    nearest_first = np.argsort(np.abs(np.arange(len(poses)) - frames[step]), kind="stable")
    near = stretch.ids[nearest_first[: 2 * _steps_around(spec) * stride]]
    people = [*dict.fromkeys(near[near >= 0].tolist())][:MOST_PEOPLE]
    whole, items = logits(poses, objects), np.arange(objects.shape[1])[:, None]
    of_people = losses(
        [logits(poses * (stretch.ids != who)[..., None, None], objects) for who in people]
    )
    of_objects = losses([logits(poses, objects * (items != item)) for item in items])
    order = np.argsort(-of_people[step], kind="stable")
    shown = stretch.part(slice(frames[0], frames[-1] + 1, stride))
    ranked = [people[place] for place in order]
    return Influence(shown, step, probabilities(whole), ranked, of_people[:, order], of_objects)


def _steps_around(spec: ContinuousSpec) -> int:
    return math.ceil(SECONDS_AROUND * spec.rate / spec.network.stride)


def _spoken_of(spec: ContinuousSpec, steps: NDArray[np.int64]) -> NDArray[np.int64]:
    """The frames that steps' scores are for."""
    return (steps + 1) * spec.network.stride - 1 - spec.look_ahead_frames
