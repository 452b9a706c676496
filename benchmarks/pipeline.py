"""Times what lies between the detector and the events, beside the engine alone."""

import argparse
import resource
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.harness import named_spec, processor_name, time_in_turn
from mpgcn_fast import Clip, Recognizer, Stream
from mpgcn_fast.data.clip import checked_clip
from mpgcn_fast.data.fitting import REASSIGNMENTS, occupants_of
from mpgcn_fast.data.frames import Frame, frames_of
from mpgcn_fast.data.random_clips import random_clips
from mpgcn_fast.nn.storage import untrained
from mpgcn_fast.runtime.spec import ModelSpec

PEOPLE, HOP, FPS = 25, 8, 12
FRAMES_A_TRACK = 36  # as in the paper's NBA clips: 72 frames, and two ids for each detection


def crowd(spec: ModelSpec, frames: int) -> Clip:
    random = np.random.default_rng(0)
    poses, objects = random_clips(spec.layout, replace(spec.clip, frames=frames, people=PEOPLE), 1)
    breaks = random.random((frames, PEOPLE)) < 1 / FRAMES_A_TRACK
    tracks = breaks.cumsum(axis=0) * PEOPLE + np.arange(1, PEOPLE + 1)
    scores = random.uniform(0.3, 1, tracks.shape).astype(np.float32)
    return checked_clip(spec.layout, Clip(poses[0], objects[0], tracks=tracks, scores=scores))


def feed(stream: Stream, frames: Iterator[Frame], count: int) -> None:
    for frame in islice(frames, count):
        stream.push(frame.poses, frame.objects, frame.tracks, frame.scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="nba", help=named_spec.__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--minutes", type=int, default=60, help="of detections, for the memory")
    arguments = parser.parse_args()
    spec = named_spec(arguments.model)
    print(f"{processor_name()}, {arguments.threads} threads, {PEOPLE} people, a hop of {HOP}")
    for strategy in REASSIGNMENTS:
        spec = replace(spec, clip=replace(spec.clip, reassignment=strategy))
        rates = []
        for length in (72, 2048):
            clip = crowd(spec, length)
            calls = {"": lambda: occupants_of(clip, spec.layout, spec.clip)}  # noqa: B023
            rates.append(f"{1000 * length / time_in_turn(calls, 2)['']:,.0f} frames/s in clips of {length}")
        recognizer = Recognizer(untrained(spec), "cpu", threads=arguments.threads)
        stream, frames = Stream(recognizer, FPS, (1280, 720), hop=HOP), cycle(frames_of(clip))
        feed(stream, frames, stream.window)
        batch = random_clips(spec.layout, spec.clip, 1)
        times = time_in_turn(
            {"engine": lambda: recognizer.logits(*batch), "stream": lambda: feed(stream, frames, HOP)},  # noqa: B023
            rounds=10,
        )
        share = times["engine"] / times["stream"]
        print(f"{strategy}: {', '.join(rates)}; a hop takes {times['stream']:.1f} ms, {share:.0%} of the engine's rate")

    stream = Stream(recognizer, FPS, (1280, 720), hop=stream.window)
    for minutes in (1, arguments.minutes):
        feed(stream, frames, minutes * 60 * FPS)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        print(f"after {minutes} more minutes: {pages * resource.getpagesize() / 1e6:.1f} MB resident")


if __name__ == "__main__":
    main()
