"""What the benchmarks share: one set of weights for us and the peers, and timing in turn."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from benchmarks.dense_model import random_dense_model
from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.model.presets import preset
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.nn.authors import from_authors_state
from mpgcn_fast.nn.storage import to_stored
from mpgcn_fast.skeleton import SKELETONS, Layout

Call = Callable[[], object]


class Workload:
    """The peers are handed the input streams ready made; we start from raw keypoints."""

    def __init__(self, spec: ModelSpec, batch: int) -> None:
        self.spec = spec
        self.arrays = random_clips(spec.layout, spec.clip, batch)
        self.tensors = [torch.from_numpy(array) for array in self.arrays]
        poses, objects = map(torch.from_numpy, random_clips(spec.layout, spec.clip, 2, seed=1))
        self.dense = random_dense_model(spec, poses, objects)
        self.module = from_authors_state(self.dense.state_dict(), spec)
        self.stored = to_stored(self.module)
        self.streams = self.dense.streams(*self.tensors)

    def export_dense(self, path: Path) -> Path:
        torch.onnx.export(
            self.dense, (self.streams,), path, dynamo=True, verbose=False, external_data=False
        )
        return path


def named_spec(name: str) -> ModelSpec:
    """A preset, with any of `:30x6` (frames and people), `:body25` and `:full` (links) after it."""
    base, *changes = name.split(":")
    spec = preset(base)
    for change in changes:
        if change in SKELETONS:
            objects = [item.name for item in spec.layout.objects]
            spec = replace(spec, layout=Layout.of(change, objects, spec.layout.coordinates))
        elif change == "full":
            spec = replace(spec, network=replace(spec.network, links="full"))
        else:
            frames, people = map(int, change.split("x"))
            spec = replace(spec, clip=replace(spec.clip, frames=frames, people=people))
    return spec


def require_agreement(name: str, found: ArrayLike, wanted: ArrayLike, tolerance: float) -> None:
    """A fast wrong answer is not a result."""
    error = np.linalg.norm(np.asarray(found) - np.asarray(wanted)) / np.linalg.norm(
        np.asarray(wanted)
    )
    if not error < tolerance:
        raise SystemExit(f"{name} is {error:.1e} off the reference")


def time_in_turn(
    calls: Mapping[str, Call], rounds: int = 5, seconds: float = 0.4, wait: Call = lambda: None
) -> dict[str, float]:
    """Each call's median time in ms. `wait` finishes any work that a call left queued."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(0.05)  # the last one's threads stop spinning
            call()
            wait()
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end:
                call()
                wait()
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(each) for name, each in times.items()}


def fastest_by_engine(times: Mapping[str, float]) -> dict[str, float]:
    """Names are `engine` or `engine/setting`; each engine counts at its best setting."""
    best: dict[str, float] = {}
    for name, ms in times.items():
        engine = name.partition("/")[0]
        best[engine] = min(ms, best.get(engine, ms))
    return best


def processor_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if "model name" in line), "CPU")
