"""The continuous model gives the same scores however it is run."""

import numpy as np
import pytest
import torch

from mpgcn_fast import MpgcnError, Recognizer
from mpgcn_fast.engines.engine import Steps
from mpgcn_fast.engines.loading import open_model
from mpgcn_fast.native import native
from mpgcn_fast.nn import continuous, fused_ops
from mpgcn_fast.nn.storage import from_stored
from tests.continuous import SPECS, assert_alike, engine_scores, model_of, scene, torch_scores
from tests.goldens import relative_error
from tests.test_fused_ops import Recorder, assert_same_but_for_flips

EVERY_MODEL = pytest.mark.parametrize("name", SPECS)


@EVERY_MODEL
@pytest.mark.parametrize(("instruction_set", "precision", "usable"), native().instruction_sets())
def test_the_engine_agrees_with_torch(name, instruction_set, precision, usable, monkeypatch):
    if not usable:
        pytest.skip(f"this processor lacks {instruction_set} in {precision}")
    monkeypatch.setenv("MPGCN_ISA", instruction_set)
    model, arrays = model_of(name), scene(SPECS[name], 180, seed=1)
    found = engine_scores(open_model(model, "cpu", precision, 2), arrays, [1000])
    assert_alike(found, torch_scores(model, arrays), 2e-4 if precision == "fp32" else 0.1)


@EVERY_MODEL
def test_chunks_of_any_length_and_any_threads_give_the_same_bits(name):
    model, arrays = model_of(name), scene(SPECS[name], 600, people=12, seed=2)
    whole = engine_scores(open_model(model, "cpu", None, 1), arrays, [1000])
    for lengths in ([1], [7, 1, 40, 2]):
        assert_alike(engine_scores(open_model(model, "cpu", None, 3), arrays, lengths), whole, 0)


@EVERY_MODEL
def test_cameras_in_a_batch_are_scored_as_if_alone(name):
    engine = open_model(model_of(name), "cpu", None, 2)
    cameras = [scene(SPECS[name], 6 * (n + 1), people=n % 7 + 1, seed=n) for n in range(20)]
    together = engine.advance([Steps(engine.make_past(), *arrays) for arrays in cameras])
    for arrays, scores in zip(cameras, together, strict=True):
        np.testing.assert_array_equal(scores.logits, engine_scores(engine, arrays, [1])[0])


@EVERY_MODEL
def test_the_order_of_people_and_empty_slots_change_nothing(name):
    recognizer = Recognizer(model_of(name), "cpu")
    poses, objects, facts = (array[None] for array in scene(SPECS[name], 90, people=6))
    poses[:, :, 5] = 0
    order = [3, 5, 0, 4, 5, 2, 1]
    shuffled = recognizer.logits(poses[:, :, order], objects, facts=facts[:, :, order])
    assert_alike([shuffled], [recognizer.logits(poses, objects, facts=facts)], 2e-4)


@EVERY_MODEL
def test_a_score_depends_on_its_context_and_nothing_else(name):
    spec, engine = SPECS[name], open_model(model_of(name), "cpu", None, 1)
    stride, context = spec.network.stride, spec.context_frames
    arrays, other = (scene(spec, context + 20 * stride, seed=seed) for seed in (3, 4))
    for array, replacement in zip(other[:2], arrays[:2], strict=True):
        array[10 * stride : 10 * stride + context] = replacement[10 * stride :][:context]
    step = 9 + context // stride
    scores, changed = (engine_scores(engine, each, [50])[0] for each in (arrays, other))
    np.testing.assert_array_equal(scores[step], changed[step])
    assert not np.allclose(scores[step + 1], changed[step + 1])


@pytest.mark.parametrize("name", ["points", "skeletons"])
@pytest.mark.parametrize("packs", [False, True])
def test_the_fused_ops_give_the_gradients_of_the_standard_ones(name, packs, monkeypatch):
    monkeypatch.setattr(continuous, "WORTH_PACKING", packs)

    def gradients(fused, seeds):
        scenes = zip(*(scene(SPECS[name], 36, seed=seed) for seed in seeds), strict=True)
        module = from_stored(model_of(name)).train()
        torch.manual_seed(0)
        with fused_ops(fused), Recorder() as recorder:
            group, people = module.logits(*(torch.from_numpy(np.array(each)) for each in scenes))
        (group.square().sum() + people.square().sum()).backward()
        assert fused == bool(recorder.calls)
        return torch.cat([parameter.grad.flatten() for parameter in module.parameters()])

    batches = [(seed, seed + 1) for seed in (1, 3, 5, 7)]
    assert_same_but_for_flips(
        [relative_error(gradients(True, seeds), gradients(False, seeds)) for seeds in batches]
    )


@EVERY_MODEL
def test_packing_those_who_are_present_changes_no_score(name, monkeypatch):
    monkeypatch.setattr(continuous, "WORTH_PACKING", 1)
    batch = [
        torch.from_numpy(np.array(each))
        for each in zip(*(scene(SPECS[name], 90, seed=s) for s in (5, 6)), strict=True)
    ]
    module = from_stored(model_of(name))
    wanted = module(*batch)
    module.training = True  # but not its norms
    torch.testing.assert_close(module(*batch), wanted, atol=1e-4, rtol=1e-4)


def test_bad_chunks_are_refused_and_leave_the_past_as_it_was():
    engine, arrays = open_model(model_of("boxes"), "cpu", None, 1), scene(SPECS["boxes"], 20)
    past, stranger = engine.make_past(), open_model(model_of("boxes"), "cpu", None, 1)
    good = Steps(past, *arrays)
    for cameras, message in (
        ([good, good], "twice"),
        ([good, Steps(stranger.make_past(), *arrays)], "another model"),
        ([Steps(past, *(array[:3] for array in arrays))], "multiple of 2"),
        ([good._replace(poses=arrays[0] * np.nan)], "NaN"),
        ([Steps(past, *scene(SPECS["boxes"], 20, people=13))], "up to 12 people"),
    ):
        with pytest.raises(MpgcnError, match=message):
            engine.advance(cameras)
    np.testing.assert_array_equal(
        engine.advance([good])[0].logits, engine_scores(engine, arrays, [1])[0]
    )
