"""`bench`: timing a model on this machine."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.errors import require_range
from mpgcn_fast.lowering.probe import USUAL_PEOPLE, probe_chunk
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.presets import preset
from mpgcn_fast.options import PathLike, refuse_given
from mpgcn_fast.recognition.recognizer import Recognizer
from mpgcn_fast.recognition.stream import Stream

SECONDS = 2.0
LEAST_CALLS = 3
LOOP_STEPS = 32  # that a stream is fed over and over


@dataclass(frozen=True)
class Timing:
    backend: str
    batch: int
    ms: float  # the median
    clips_per_second: float
    calls: int


@dataclass(frozen=True)
class StreamTiming:
    """Of one frame from each of `batch` cameras, from their detections to their events."""

    backend: str
    batch: int
    people: int
    ms: float  # the median step, shared among its frames
    slowest_ms: float  # the slowest frame in a hundred
    frames_per_second: float  # of all the cameras
    calls: int


def bench(
    model: PathLike | None = None,
    *,
    batch: int = 1,
    people: int | None = None,
    device: str = "auto",
    precision: str | None = None,
    threads: int | None = None,
) -> Timing | StreamTiming:
    """`mpgcn bench`. With no model it times an untrained `nba`."""
    require_range("--batch", batch, 1, 1024)
    if model:
        recognizer = Recognizer.load(model, device, precision, threads)
    else:
        from mpgcn_fast.nn.storage import untrained

        recognizer = Recognizer(untrained(preset("nba")), device, precision, threads)
    if isinstance(recognizer.spec, ContinuousSpec):
        return _bench_streams(recognizer, recognizer.spec, batch, people)
    refuse_given({"people": people}, "is for a continuous model; this one's number is fixed")
    clips = random_clips(recognizer.spec.layout, recognizer.spec.clip, batch)
    recognizer.logits(*clips)
    times = _times(lambda: recognizer.logits(*clips))
    seconds = statistics.median(times)
    return Timing(recognizer.backend, batch, 1000 * seconds, batch / seconds, len(times))


def _bench_streams(
    recognizer: Recognizer, spec: ContinuousSpec, cameras: int, people: int | None
) -> StreamTiming:
    people = min(USUAL_PEOPLE, spec.clip.people) if people is None else people
    require_range("--people", people, 1, spec.clip.people)
    poses, objects, indices = probe_chunk(spec, 1, LOOP_STEPS, people).part(0)
    facts = {
        who: {fact.name: fact.values[index] for fact, index in zip(spec.facts, own, strict=True)}
        for who, own in enumerate(indices[0])
    }
    streams, tracks = [Stream(recognizer, spec.clip.fps) for _ in range(cameras)], np.arange(people)
    there_and_back = cycle([*range(len(poses)), *reversed(range(len(poses)))])  # so nobody jumps

    def add_frame() -> None:
        frame = next(there_and_back)
        for stream in streams:
            stream.add(poses[frame], objects[frame], tracks, facts=facts)

    def push_frame() -> None:
        add_frame()
        Stream.step(streams)

    for _ in range(spec.context_frames):  # an export takes longer once it has a whole past
        add_frame()
    Stream.step(streams)
    times = np.reshape(_times(push_frame, spec.network.stride), (-1, spec.network.stride))
    seconds, slowest = float(np.median(times.mean(axis=1))), float(np.percentile(times, 99))
    return StreamTiming(
        recognizer.backend,
        cameras,
        people,
        1000 * seconds,
        1000 * slowest,
        cameras / seconds,
        times.size,
    )


def _times(call: Callable[[], object], multiple: int = 1) -> list[float]:
    """Seconds, for a `multiple` of calls."""
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end or len(times) < LEAST_CALLS or len(times) % multiple:
        call()
        times.append(time.perf_counter() - start)
    return times
