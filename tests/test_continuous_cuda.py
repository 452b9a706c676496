"""The continuous model's CUDA engine. A test that takes `cuda` runs emulated, and on any GPU."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from mpgcn_fast import MpgcnError
from mpgcn_fast.engines.engine import Steps
from mpgcn_fast.engines.loading import open_model
from tests.builds import ROOT
from tests.continuous import SPECS, assert_alike, engine_scores, model_of, scene, torch_scores

BARRIERS = [
    f"{file}:{number}"
    for file in sorted((ROOT / "csrc" / "cuda" / "continuous").glob("*.cu"))
    for number, line in enumerate(file.read_text().splitlines(), 1)
    if re.match(r"\s+__syncthreads", line)
]


def on_gpu(model):
    return open_model(model, "cuda", None, None)


def steps_of(name, steps, **options):
    return scene(SPECS[name], steps * SPECS[name].network.stride, **options)


def changed(model, name, change):
    return replace(model, weights=model.weights | {name: change(model.weights[name])})


@pytest.mark.parametrize("name", SPECS)
def test_steps_agree_with_torch_and_any_chunks_give_the_same_bits(cuda, name):
    people, steps = (12, 3000) if cuda == "gpu" else (3, 40)
    engine, arrays = on_gpu(model_of(name)), steps_of(name, steps, people=people, seed=1)
    whole = engine_scores(engine, arrays, [steps])
    assert_alike(whole, torch_scores(model_of(name), arrays), 0.02)
    for lengths in ([1], [7, 1, 17, 2]):
        assert_alike(engine_scores(engine, arrays, lengths), whole, 0)


@pytest.mark.parametrize("name", ["points", "boxes"])
def test_cameras_in_a_batch_are_scored_as_if_alone(cuda, name):
    engine, stride = on_gpu(model_of(name)), SPECS[name].network.stride
    cameras = [steps_of(name, 12, people=n % 4 + 1, seed=n) for n in range(18)]
    pasts, parts = [engine.make_past() for _ in cameras], []
    for start, end in ((0, 9), (9, 10), (10, 11), (11, 12)):
        frames = slice(start * stride, end * stride)
        batch = [Steps(p, *(a[frames] for a in c)) for p, c in zip(pasts, cameras, strict=True)]
        parts.append([scores.logits for scores in engine.advance(batch)])
    del pasts, batch  # so that their memory is used again, as they left it
    for arrays, together in list(zip(cameras, np.concatenate(parts, 1), strict=True))[::5]:
        np.testing.assert_array_equal(together, engine_scores(engine, arrays, [12])[0])


def test_threads_share_a_step_engine(cuda):
    engine = on_gpu(model_of("points"))

    def logits(seed):
        return engine_scores(engine, steps_of("points", 12, seed=seed), [1, 3])[0]

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(logits, range(3))), list(map(logits, range(3))))


@pytest.mark.parametrize("place", BARRIERS, ids=lambda place: place.rsplit("/", 1)[1])
def test_the_probe_catches_any_barrier_that_is_left_out(emulator, monkeypatch, place):
    monkeypatch.setenv("MPGCN_EMULATOR_SKIP", place)
    with pytest.raises(MpgcnError, match="failed its probe"):
        for order in ("forward", "backward"):
            monkeypatch.setenv("MPGCN_EMULATOR_ORDER", order)
            on_gpu(model_of("points"))


def test_the_probe_refuses_weights_that_fp16_cannot_hold(cuda):
    model = changed(model_of("points"), "meetings.0.squeeze.weight", lambda weight: weight * -1e7)
    open_model(model, "cpu", None, 1).make_past()
    with pytest.raises(MpgcnError, match="failed its probe"):
        on_gpu(model)


def test_an_overflow_in_one_person_is_reported(cuda):
    engine, arrays = on_gpu(model_of("skeletons")), steps_of("skeletons", 10, people=2)
    arrays[0][:, 1, :, 2] = 1e6  # a confidence, which unlike a position is not compressed
    with pytest.raises(MpgcnError, match="overflowed"):
        engine_scores(engine, arrays, [1])
