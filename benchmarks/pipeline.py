"""Times what lies between the detector and the events, beside the engine alone."""

import argparse
import resource
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.harness import named_spec, processor_name, time_in_turn
from mpgcn_fast import Clip, Recognizer, Stream
from mpgcn_fast.cli.tables import table
from mpgcn_fast.clips.clip import checked_clip
from mpgcn_fast.clips.fitting import REASSIGNMENTS, occupants_of
from mpgcn_fast.clips.gate import settle
from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.clips.recording import Frame, Recording, frames_of
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.nn.storage import untrained

PEOPLE, HOP, FPS = 25, 8, 12
FRAMES_A_TRACK = 36  # as in the paper's NBA clips: 72 frames, and two ids for each detection


def crowd(spec: ModelSpec, frames: int) -> Clip:
    random = np.random.default_rng(0)
    poses, objects = random_clips(spec.layout, replace(spec.clip, frames=frames, people=PEOPLE), 1)
    breaks = random.random((frames, PEOPLE)) < 1 / FRAMES_A_TRACK
    tracks = (breaks.cumsum(axis=0) * PEOPLE + np.arange(1, PEOPLE + 1)).astype(np.int32)
    scores = random.uniform(0.3, 1, tracks.shape).astype(np.float32)
    return checked_clip(spec.layout, Clip(poses[0], objects[0], tracks=tracks, scores=scores))


def feed(stream: Stream, frames: Iterator[Frame], count: int) -> None:
    for frame in islice(frames, count):
        stream.push(frame.poses, frame.objects, frame.tracks, frame.scores)


def reassignment_rate(spec: ModelSpec, length: int) -> str:
    call = partial(occupants_of, crowd(spec, length), spec.layout, spec.clip)
    return f"{1000 * length / time_in_turn({'': call}, rounds=2)['']:,.0f}"


def time_the_gate(spec: ModelSpec) -> None:
    """Detections with no ids, so that it tracks them, at 25 frames a second."""
    clip = crowd(spec, 2048)
    frames = [f._replace(tracks=np.full(PEOPLE, -1, np.int32)) for f in frames_of(clip)]
    there_and_back = frames + frames[::-1]
    for minutes in (9, 90):
        coming = islice(cycle(there_and_back), minutes * 60 * 25)
        start = time.perf_counter()
        count = sum(1 for _ in settle(Recording("", spec.layout, coming, fps=25)).frames)
        rate = count / (time.perf_counter() - start)
        print(f"the gate, {minutes} minutes: {rate:,.0f} frames/s, {resident_megabytes():.1f} MB")


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="nba", help=named_spec.__doc__)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    spec = named_spec(arguments.model)
    frames, batch = cycle(frames_of(crowd(spec, 2048))), random_clips(spec.layout, spec.clip, 1)
    rows = [
        ["strategy", "frames/s, clips of 72", "of 2,048", "engine ms", "hop ms", "rate reached"]
    ]
    for strategy in reversed(REASSIGNMENTS):
        spec = replace(spec, clip=replace(spec.clip, reassignment=strategy))
        recognizer = Recognizer(untrained(spec), "cpu", threads=arguments.threads)
        stream = Stream(recognizer, FPS, (1280, 720), hop=HOP)
        feed(stream, frames, stream.window)
        calls = {
            "engine": partial(recognizer.logits, *batch),
            "hop": partial(feed, stream, frames, HOP),
        }
        engine, hop = time_in_turn(calls, rounds=10).values()
        rates = [reassignment_rate(spec, length) for length in (72, 2048)]
        rows.append([strategy, *rates, f"{engine:.1f}", f"{hop:.1f}", f"{engine / hop:.0%}"])
    print(f"{processor_name()}, {arguments.threads} threads, {PEOPLE} people, a hop of {HOP}")
    print(table(rows))
    time_the_gate(spec)
    stream = Stream(recognizer, FPS, (1280, 720), hop=stream.window)
    for name, minutes in (("a minute", 1), ("an hour more", 60)):
        feed(stream, frames, minutes * 60 * FPS)
        print(f"after {name}: {resident_megabytes():.1f} MB resident")


if __name__ == "__main__":
    main()
