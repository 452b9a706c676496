"""Times the continuous model on a GPU: batches of live cameras, and a long chunk.

`engine` is the native call alone, with the host's input terms and both copies. `Stream` adds the
gate, the slots and the events, through Python.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks.continuous import Live, continuous_spec, recording
from benchmarks.harness import require_agreement, time_in_turn
from mpgcn_fast import Recognizer
from mpgcn_fast.cli.tables import table
from mpgcn_fast.engines.engine import Engine, Steps
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.nn.storage import untrained
from mpgcn_fast.training.recordings import WIDTHS

CHECKED_STEPS = 8


def chunk_of(engine: Engine, frames: int, people: int) -> Steps:
    clip = recording(frames, people)
    assert clip.objects is not None
    no_facts = np.empty((frames, people, 0), np.int32)
    return Steps(engine.make_past(), clip.poses, clip.objects, no_facts)


def time_streams(
    model: StoredModel[ContinuousSpec], cameras: list[int], people: int, steps: int, seconds: float
) -> list[list[object]]:
    gpu, stride = Recognizer(model, "cuda"), model.spec.network.stride
    found, wanted = (
        engine.advance([chunk_of(engine, CHECKED_STEPS * stride, people)])[0].logits
        for engine in (gpu.engine, Recognizer(model, "cpu").engine)
    )
    require_agreement("the CUDA engine", found, wanted, 0.02)

    timed = partial(time_in_turn, rounds=3, seconds=seconds)
    rows: list[list[object]] = [[gpu.backend, "engine, ms", "Stream, ms", "frames/s, engine"]]
    for count in cameras:
        batch = [chunk_of(gpu.engine, stride, people) for _ in range(count)]
        live = Live(gpu, people, count)
        engine_ms, stream_ms = timed(
            {"engine": partial(gpu.engine.advance, batch), "Stream": partial(live.run, stride)}
        ).values()
        rate = 1000 * count * stride / engine_ms
        rows.append(
            [f"batch of {count} live steps", f"{engine_ms:.3f}", f"{stream_ms:.3f}", f"{rate:,.0f}"]
        )
    chunk = [chunk_of(gpu.engine, steps * stride, people)]
    (engine_ms,) = timed({"engine": partial(gpu.engine.advance, chunk)}).values()
    rate = 1000 * steps * stride / engine_ms
    return [*rows, [f"chunk of {steps} steps", f"{engine_ms:.3f}", "", f"{rate:,.0f}"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", choices=WIDTHS, default="full")
    parser.add_argument("--cameras", type=int, nargs="+", default=[1, 16, 64])
    parser.add_argument("--people", type=int, default=12)
    parser.add_argument("--steps", type=int, default=1000, help="of the chunk")
    options = parser.parse_args()
    model = untrained(continuous_spec(options.width))
    print(table(time_streams(model, options.cameras, options.people, options.steps, seconds=0.3)))


if __name__ == "__main__":
    main()
