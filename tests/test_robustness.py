"""What a new model ignores in its input, what it doubts, and how sure it is."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.accuracy.boosting import boosting_accuracy
from benchmarks.accuracy.distortions import DISTORTIONS, distorted
from benchmarks.accuracy.scoring import calibration_error, robustness
from mpgcn_fast import Clip, MpgcnError, Recognizer, Stream
from mpgcn_fast.clips.fitting import ClipFormat, fit_clip
from mpgcn_fast.data import DatasetInfo, LabelledClip, write_dataset
from mpgcn_fast.data.default_format import can_be_mended
from mpgcn_fast.model.familiar import Familiar
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.sources.clip_file import save_clip
from mpgcn_fast.training.calibration import best_factor
from mpgcn_fast.training.faults import with_faults
from mpgcn_fast.training.start import Request, start_run
from tests.continuous import model_of, scene

BOX = np.float32([[0, 0], [-1, -2], [1, -2], [1, 2], [-1, 2]])


@pytest.fixture(scope="module")
def recognizer(trained):
    return Recognizer.load(trained, "cpu")


@pytest.fixture(scope="module")
def unseen(rallies):
    return [rallies.clip(index) for index in range(150, 180)]


def shaken(clip):
    noise = np.random.default_rng(0).normal(0, 150, (*clip.poses.shape[:2], 1, 2))
    return replace(clip, poses=np.float32(clip.poses + noise * (clip.poses != 0)))


@pytest.mark.parametrize("name", ["shifted", "cropped", "letterboxed", "reordered"])
def test_another_framing_gives_the_same_logits(recognizer, unseen, name):
    wanted = recognizer.logits(*recognizer.prepare(unseen))
    changed = distorted(unseen, 2, DISTORTIONS[name])
    assert any((a.poses != b.poses).any() for a, b in zip(changed, unseen, strict=True))
    np.testing.assert_allclose(recognizer.logits(*recognizer.prepare(changed)), wanted, atol=0.01)


def test_no_distortion_costs_much(recognizer, rallies):
    figures = robustness({None: recognizer}, rallies)
    assert min(figures[name] for name in DISTORTIONS) >= figures["as given"] - 0.07 > 0.8
    assert figures["called unfamiliar"] == 0
    assert boosting_accuracy(rallies, None, 0) > 0.4


def test_a_stray_joint_is_replaced_from_the_frame_before():
    layout, poses = Layout.of("box"), np.tile(BOX + 50, (4, 1, 1, 1))
    wild = poses.copy()
    wild[2, 0, 3] = 900

    def fitted(mend):
        clip = Clip(wild, np.zeros((4, 0, 2), np.float32))
        return fit_clip(clip, layout, ClipFormat(4, 1, mend=mend)).poses

    assert np.array_equal(fitted(True), poses) and np.array_equal(fitted(False), wild)


@pytest.mark.parametrize(("reach", "is_mended"), [(1, True), (20, False)])
def test_a_long_tail_is_no_stray(tmp_path, reach, is_mended):
    body = BOX * [[1], [1], [1], [1], [reach]] + 100
    clips = [LabelledClip(str(n), Clip(body[None, None] + n), "ab"[n % 2]) for n in range(8)]
    dataset = write_dataset(tmp_path / "data", DatasetInfo(Layout.of("box"), ("a", "b")), clips)
    assert can_be_mended(dataset, np.arange(8)) == is_mended


def test_a_continuous_model_takes_a_stray_as_missing():
    stored = model_of("boxes")
    stored = replace(stored, spec=replace(stored.spec, clip=replace(stored.spec.clip, mend=True)))
    poses = scene(stored.spec, 20)[0][:, :1, :1] + BOX * 10 + 5

    def latest(corner):
        stream = Stream(Recognizer(stored, "cpu"), 20)
        poses[15, 0, 2] = corner
        for frame in poses:
            stream.push(frame, tracks=[7])
        return stream.latest.prediction, str(stream.notes)

    (wild, said), (lost, _) = latest(90_000), latest(0)
    assert wild == lost and "stray joints" in said


def test_someone_who_stands_still_loses_the_slot():
    walker = np.arange(6, dtype=np.float32)[:, None, None, None] + BOX + 50
    poses = np.concatenate([np.tile(BOX * 2 + 20, (6, 1, 1, 1)), walker], axis=1)
    clip, layout = Clip(poses, np.zeros((6, 0, 2), np.float32)), Layout.of("box")
    assert [fit_clip(clip, layout, ClipFormat(6, 1, mend=m)).slots() for m in (False, True)] == [
        {0: 0},
        {1: 0},
    ]


def test_faults_change_a_copy_and_repeat_with_the_seed(rallies):
    clip, layout = rallies.clip(0), rallies.info.layout
    before = clip.poses.copy()
    first, second = (with_faults(clip, layout, 1, np.random.default_rng(1)) for _ in range(2))
    assert np.array_equal(clip.poses, before) and np.array_equal(first.poses, second.poses)
    assert first.poses.shape[1] == before.shape[1] + 1
    assert not first.poses[:, :-1][~before.any(axis=(2, 3))].any()
    assert 0 < np.median(np.abs(first.poses[:, :-1] - before)) < 10


def test_unfamiliar_input_is_named_and_scored_evenly(recognizer, trained, unseen, mpgcn, tmp_path):
    clip = replace(shaken(unseen[0]), tracks=np.tile(np.arange(4) * 3 + 5, (12, 1)))
    answer = recognizer.predict(clip)
    assert "motion" in answer.unfamiliar and answer.trust == 0
    assert answer.score == pytest.approx(1 / 6)
    save_clip(tmp_path / "clip.npz", clip)
    assert "unlike the training clips in its motion" in mpgcn(
        "predict", trained, tmp_path / "clip.npz"
    )

    stream = Stream(recognizer, 12, threshold=0.01)
    for frame in zip(clip.poses, clip.objects, clip.tracks, strict=True):
        stream.push(*frame)
    assert stream.finish() == [] and "unlike the training clips" in str(stream.notes)


def test_a_familiar_range_is_checked():
    with pytest.raises(MpgcnError, match="rising range"):
        Familiar((1, 1, 1, 1), (0, 2, 2, 2))


def test_calibration_finds_the_factor_that_made_the_labels():
    random = torch.Generator().manual_seed(0)
    logits = 3 * torch.randn(3000, 4, generator=random)
    labels = torch.multinomial((logits / 2).softmax(1), 1, generator=random)[:, 0]
    assert best_factor(logits, labels) == pytest.approx(0.5, rel=0.1)
    assert best_factor(logits[:3], logits[:3].argmax(1)) < 1.5  # three clips prove little
    assert calibration_error([0.9, 0.9, 0.6, 0.6], [1, 1, 0, 1]) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("overrides", "widths"),
    [((), (32, 64)), (("network.main_strides=[1, 1, 1, 1]",), (64, 64, 128, 128))],
)
def test_few_clips_get_a_small_network_unless_its_blocks_are_set(rallies, overrides, widths):
    assert start_run(rallies, Request(overrides=overrides))[0].spec.network.main_widths == widths
