"""Times the continuous model at the paper's sizes, beside `nba` in windows at the default hop.

Both go through the calls that users make: `Stream.push` for live frames, and `timeline`.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from benchmarks.harness import processor_name
from benchmarks.pipeline import resident_megabytes
from mpgcn_fast import Clip, Recognizer, Stream
from mpgcn_fast.cli.tables import table
from mpgcn_fast.clips.clip import Floats, Ids
from mpgcn_fast.clips.fitting import MAX_PEOPLE, ClipFormat
from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.model.continuous import ContinuousSpec, EventRule
from mpgcn_fast.model.presets import preset
from mpgcn_fast.nn.storage import untrained
from mpgcn_fast.training.recordings import WIDTHS

FPS, FRAME_SIZE = 30, (1280, 720)
LIVE_FRAMES, RECORDING_FRAMES = 216, 1440
DAY_FRAMES, LOOP_FRAMES = 24 * 3600 * FPS, 900
NBA = preset("nba")


def continuous_spec(width: str = "full", stride: int = 3) -> ContinuousSpec:
    """With the input and the classes of `nba`. A stride of 3 is the default at this rate."""
    rules = (EventRule(),) * len(NBA.classes)
    form = ClipFormat(LIVE_FRAMES, MAX_PEOPLE, fps=FPS)
    return ContinuousSpec(
        NBA.layout, NBA.classes, form, replace(WIDTHS[width], stride=stride), rules
    )


def recording(frames: int, people: int) -> Clip:
    poses, objects = random_clips(NBA.layout, ClipFormat(frames, people), 1)
    tracks = np.tile(np.arange(10, 10 + people, dtype=np.int32), (frames, 1))
    return Clip(poses[0], objects[0], FRAME_SIZE, FPS, tracks=tracks)


def frames_of(clip: Clip) -> Iterator[tuple[Floats, Floats, Ids]]:
    assert clip.objects is not None and clip.tracks is not None
    return cycle(zip(clip.poses, clip.objects, clip.tracks, strict=True))


class Live:
    """Some cameras, each past its first window."""

    def __init__(self, recognizer: Recognizer, people: int, cameras: int = 1) -> None:
        self._streams = [Stream(recognizer, FPS, FRAME_SIZE) for _ in range(cameras)]
        self._frames = frames_of(recording(LOOP_FRAMES, people))
        self.times: list[float] = []
        self.run(NBA.clip.frames)
        self.times.clear()

    def run(self, count: int) -> None:
        for frame in islice(self._frames, count):
            start = time.perf_counter()
            for stream in self._streams:
                stream.add(*frame)
            Stream.step(self._streams)
            self.times.append(1000 * (time.perf_counter() - start) / len(self._streams))


def compare(models: dict[str, Recognizer], people: int, rounds: int) -> list[list[object]]:
    """A row for each model; the first is the one to beat."""
    live = {name: Live(recognizer, people) for name, recognizer in models.items()}
    clip, whole = recording(RECORDING_FRAMES, people), {name: list[float]() for name in models}
    for round_ in range(rounds):
        for name, recognizer in models.items():
            live[name].run(LIVE_FRAMES)
            if round_ == 0 or recognizer.spec.kind == "continuous":
                start = time.perf_counter()
                list(recognizer.timeline(clip))
                whole[name].append(1000 * (time.perf_counter() - start) / RECORDING_FRAMES)
    means = {name: (np.mean(live[name].times), np.median(whole[name])) for name in models}
    slow_live, slow_whole = next(iter(means.values()))
    return [
        [
            *(name, people, f"{each:.2f}", f"{slow_live / each:.1f}x"),
            f"{np.percentile(live[name].times, 99):.1f}",
            *(f"{offline:.2f}", f"{slow_whole / offline:.1f}x"),
        ]
        for name, (each, offline) in means.items()
    ]


def run_a_day(hours: float) -> None:
    """One half-minute over and over with new ids, so the scores must repeat."""
    recognizer = Recognizer(untrained(continuous_spec("small")), "cpu", threads=1)
    stream, clip = Stream(recognizer, FPS, threshold=0.01), recording(LOOP_FRAMES, 2)
    clip.poses[-FPS * 2 :] = 0
    first, events = None, 0
    for loop in range(round(hours * DAY_FRAMES / 24 / LOOP_FRAMES)):
        for poses, objects, tracks in islice(frames_of(clip), LOOP_FRAMES - 3 * FPS):
            events += len(stream.push(poses, objects, tracks + 2 * loop))
        assert stream.latest and stream.latest.prediction
        scores = np.array([stream.latest.prediction.scores[name] for name in NBA.classes])
        late = stream.latest.start - loop * LOOP_FRAMES / FPS
        for poses, objects, tracks in islice(frames_of(clip), LOOP_FRAMES - 3 * FPS, LOOP_FRAMES):
            events += len(stream.push(poses, objects, tracks + 2 * loop))
        first = first or (scores, late)
        if (seconds := (loop + 1) * LOOP_FRAMES // FPS) % (6 * 3600) == 0 or seconds == 600:
            print(
                f"{seconds / 3600:5.2f} h: {events:,} events, scores off by "
                f"{np.abs(scores - first[0]).max():.0e}, the clock by "
                f"{abs(late - first[1]):.0e} s, {resident_megabytes():.1f} MB"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[12, 3])
    parser.add_argument("--strides", type=int, nargs="+", default=[3])
    parser.add_argument("--cameras", type=int, nargs="*", default=[16])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision")
    parser.add_argument("--hours", type=float, help="only run a stream for this long")
    options = parser.parse_args()
    if options.hours:
        return run_a_day(options.hours)
    stored = {"nba in windows": untrained(NBA)}
    stored |= {f"stride {n}": untrained(continuous_spec(stride=n)) for n in options.strides}
    models = {name: Recognizer(each, "cpu", options.precision) for name, each in stored.items()}
    name, continuous = list(models.items())[1]
    print(f"{processor_name()}: {continuous.backend}; ms a frame")
    rows: list[list[object]] = [["", "people", "live", "lead", "slowest in 100", "whole", "lead"]]
    for people in options.people:
        rows += compare(models, people, options.rounds)
    print(table(rows))
    for cameras in options.cameras:
        many = Live(continuous, options.people[0], cameras)
        many.run(NBA.clip.frames)
        print(f"{name}, {cameras} cameras in a batch: {np.mean(many.times):.2f} for each")


if __name__ == "__main__":
    main()
