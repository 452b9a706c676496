"""Files that a release wrote keep opening. Never rewrite those in formats/; add a folder."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import mpgcn_fast as api
from mpgcn_fast import MpgcnError, Recognizer, nn
from mpgcn_fast.data import Dataset, write_dataset
from mpgcn_fast.data.batches import fit_batch
from mpgcn_fast.data.learnt import remember
from mpgcn_fast.data.splits import split_clips
from mpgcn_fast.engines.tensorrt_engine import read_companion
from mpgcn_fast.model.model_file import read_model, write_model
from mpgcn_fast.model.version_1 import scale_of_confidences
from tests.conftest import need_module

FORMATS = Path(__file__).parent / "formats"
# Version 1 files, from confidences of 50 to 100. The checkpoint is two epochs short of the model.
PER_CENT = Path(__file__).parent / "inputs" / "per_cent_version_1"


@pytest.fixture(params=["1", "2"])
def folder(request):
    return FORMATS / request.param


def stored_scores(folder):
    return pytest.approx(json.loads((folder / "prediction.json").read_text())["scores"], abs=1e-5)


@pytest.mark.parametrize("name", ["run/model.safetensors", "model.mpgcn", "model.onnx"])
def test_models_give_the_same_scores(folder, name):
    if name.endswith(".onnx"):
        need_module("onnxruntime")
    rally = Dataset(folder / "dataset")[7]
    assert (rally.name, rally.label, rally.split) == ("rally-7", "right_pass", "test")
    assert Recognizer.load(folder / name, "cpu").predict(rally.clip).scores == stored_scores(folder)


def test_the_torch_module_gives_them_too(folder):
    recognizer = Recognizer.load(folder / "run", "cpu")
    batch = map(torch.from_numpy, recognizer.prepare([Dataset(folder / "dataset").clip(7)]))
    scores = nn.load(folder / "run")(*batch).softmax(1)[0].tolist()
    assert dict(zip(recognizer.classes, scores, strict=True)) == stored_scores(folder)


def test_a_run_resumes(folder, mpgcn, tmp_path):
    shutil.copy(folder / "run" / "checkpoint.safetensors", tmp_path)
    mpgcn("train", folder / "dataset", "-o", tmp_path, "--resume", "--device=cpu")
    result = mpgcn(
        "predict", tmp_path, folder / "dataset", "--clip=rally-7", "--json", "--device=cpu"
    )
    assert json.loads(result)["scores"] == stored_scores(folder)


def test_an_engines_companion_opens(folder):
    info, probe = read_companion(folder / "model.engine")
    assert info.model == Recognizer.load(folder / "run", "cpu").spec
    assert probe.logits.shape == (1, 6)


def test_girn_a_fusion_and_raw_detections_open(folder):
    dataset = Dataset(folder / "detections")
    assert dataset.info.detectors.pose.path == "pose.pt" and dataset.clip(0).tracks.max() == 4
    wanted = json.loads((folder / "others.json").read_text())
    for name, scores in wanted.items():
        found = Recognizer.load(folder / name, "cpu").predict(dataset.clip(0)).scores
        assert found == pytest.approx(scores, abs=1e-5)
    assert len(wanted) == 2


@pytest.mark.parametrize("name", ["run", "model.mpgcn"])
def test_a_continuous_model_gives_the_same_scores(name):
    folder = FORMATS / "3"
    recording = Dataset(folder / "dataset").clip(0)
    assert Recognizer.load(folder / name, "cpu").predict(recording).scores == stored_scores(folder)


def reframed_rally():
    """Far from where the model learnt it, with a stray joint and a lost one."""
    clip = Dataset(FORMATS / "2" / "dataset").clip(7)
    poses = np.array(clip.poses)
    poses[4, 0, 9, :2] += 5000
    poses[6, 1, 3] = 0
    poses[..., 0] += 700 * poses.any(axis=3)
    return replace(clip, poses=poses)


@pytest.mark.parametrize("name", ["model.safetensors", "model.mpgcn"])
def test_a_model_that_centres_mends_and_doubts_gives_the_same_scores(name):
    folder = FORMATS / "3" / "clips"
    recognizer, clip = Recognizer.load(folder / name, "cpu"), reframed_rally()
    assert recognizer.predict(clip).scores == stored_scores(folder)
    frozen = replace(clip, poses=np.repeat(clip.poses[:1], len(clip.poses), axis=0))
    assert recognizer.predict(frozen).unfamiliar == ("motion",)


def test_a_continuous_run_resumes(tmp_path):
    """Its checkpoint is one epoch short of its model."""
    folder = FORMATS / "3"
    shutil.copy(folder / "run" / "checkpoint.safetensors", tmp_path)
    run = api.train(folder / "dataset", tmp_path, resume=True, device="cpu")
    found = Recognizer.load(run.model, "cpu").predict(Dataset(folder / "dataset").clip(0)).scores
    assert found == pytest.approx(stored_scores(folder).expected, abs=0.02)


def test_version_2_marks_and_lots_are_still_made_the_same_way(tmp_path):
    stored = Dataset(FORMATS / "2" / "dataset")
    assert np.array_equal(write_dataset(tmp_path / "d", stored.info, stored).lots, stored.lots)
    memory = remember(stored, split_clips(stored, None)["train"])
    assert memory.poses and memory == read_model(FORMATS / "2" / "run").spec.origin.memory


def test_a_version_1_dataset_keeps_its_splits_and_shows_damage(tmp_path):
    splits = split_clips(Dataset(PER_CENT / "dataset"), None)
    assert (splits["val"].tolist(), splits["test"].tolist()) == ([4, 5, 12, 13], [16, 17, 18, 19])
    poses = shutil.copytree(PER_CENT / "dataset", tmp_path / "d") / "poses.bin"
    poses.write_bytes(poses.read_bytes()[:-400] + bytes(400))
    with pytest.raises(MpgcnError, match="is damaged"):
        Dataset(tmp_path / "d")


def test_a_version_1_model_keeps_its_checks_and_hands_them_on(tmp_path):
    old, model = Dataset(FORMATS / "1" / "dataset"), read_model(FORMATS / "1" / "run")
    origin = replace(model.spec.origin, fold=2)
    write_model(tmp_path / "m", replace(model, spec=replace(model.spec, origin=origin)))
    other = write_dataset(tmp_path / "d", old.info, list(old)[1:])
    tuned = api.train(other, tmp_path / "run", init=tmp_path / "m", epochs=1, device="cpu").model
    for path in (tmp_path / "m", tuned):
        with pytest.raises(MpgcnError, match="was trained for fold 2"):
            api.evaluate(path, old)


@pytest.mark.parametrize(
    ("confidences", "scale"),
    [
        ([0, 0.5, 1], 1),
        ([0.9] * 500 + [-999], 1),
        ([0.9] * 5000 + [-999], 1),
        ([60, 80, 95], 100),
        ([0] * 99 + [80], 100),
        ([0, 2, 2, 2], 2.3),
    ],
)
def test_the_scale_that_version_1_confidences_had(confidences, scale):
    assert scale_of_confidences(np.array(confidences)) == pytest.approx(scale)


@pytest.mark.parametrize("name", ["model.safetensors", "model.mpgcn", "again.mpgcn", "again.onnx"])
def test_a_model_that_learnt_per_cent_gives_the_same_logits(name, tmp_path):
    if name.endswith(".onnx"):
        need_module("onnxruntime")
    path = PER_CENT / name
    if not path.exists():
        path = api.export(PER_CENT / "model.safetensors", tmp_path / name).path
    recognizer, dataset = Recognizer.load(path, "cpu"), Dataset(PER_CENT / "dataset")
    shares, per_cent = dataset.clip(19), dataset.stored_clip(19)
    assert 0.5 <= shares.poses[..., 2].min() < shares.poses[..., 2].max() <= 1
    wanted = json.loads((PER_CENT / "logits.json").read_text())
    for logits in recognizer.logits(*recognizer.prepare([shares, per_cent])):
        assert logits.tolist() == pytest.approx(wanted, abs=1e-4)


def test_its_companion_has_the_scale_and_its_run_resumes(tmp_path):
    assert read_companion(PER_CENT / "model.engine")[0].model.clip.confidence_scale == 100
    dataset = Dataset(PER_CENT / "dataset")
    shutil.copy(PER_CENT / "checkpoint.safetensors", tmp_path)
    resumed = read_model(api.train(dataset, tmp_path, resume=True, device="cpu").model)
    assert resumed.spec.clip.confidence_scale == 100 and resumed.spec.origin.memory
    # Another CPU rounds differently, so the bits are checked where they go in.
    fitted = fit_batch(dataset, np.array([19]), replace(resumed.spec.clip, slots="given"))
    assert np.array_equal(fitted.poses[0], dataset.stored_clip(19).poses)
    for name, wanted in read_model(PER_CENT / "model.safetensors").weights.items():
        if not re.search("running_|num_batches", name):  # a short run measures those at its end
            np.testing.assert_allclose(resumed.weights[name], wanted, rtol=1e-2, atol=1e-2)
