"""Training a continuous model on whole recordings."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import mpgcn_fast as api
from mpgcn_fast import Clip, MpgcnError, Recognizer
from mpgcn_fast.data import DatasetInfo, LabelledClip, Layout, write_dataset
from mpgcn_fast.data.store import LabelledEvent
from mpgcn_fast.model.model_file import read_model
from mpgcn_fast.training import thresholds
from mpgcn_fast.training.checkpoint import read_checkpoint
from mpgcn_fast.training.run_folder import RunLog
from tests.builds import ROOT, succeed
from tests.conftest import need_gpu

CLASSES = ("dash left", "dash right", "turn", "background")
TINY = {
    "network.main_widths": [32, 32],
    "network.main_dilations": [1, 2],
    "network.scene_widths": [32],
    "network.scene_dilations": [2],
    "network.look_ahead": 0.5,
    "clip.frames": 50,
    "train.checkpoint_seconds": 0,
}


def match(seed, split):
    """Now and then one of three players dashes for 1.5 s, and sometimes the ball turns."""
    random, frames = np.random.default_rng(seed), 400
    steps, ball, events = (
        random.normal(0, 0.03, (frames, 3, 1, 2)),
        np.full((frames, 1, 2), 0.2),
        [],
    )
    for start in range(20, frames - 40, 45):
        who, way = random.integers(3), random.integers(2)
        steps[start : start + 15, who, 0, 0] += 0.6 * (2 * way - 1)
        events.append(LabelledEvent(start, start + 15, CLASSES[way], 10 + int(who)))
        if way:
            turn = start + int(random.integers(3, 35))
            ball[turn:] *= -1
            events.append(LabelledEvent(turn, turn, "turn"))
    poses = random.uniform(30, 70, (3, 1, 2)) + steps.cumsum(0)
    tracks = np.tile(np.arange(10, 13), (frames, 1))
    clip = Clip(poses, 50.05 + ball.cumsum(0), fps=10, tracks=tracks)
    return LabelledClip(
        f"match{seed}", clip, split=split, source=f"match{seed}", events=tuple(events)
    )


def dataset_of(path, matches):
    info = DatasetInfo(
        Layout.of("point", ["ball"]), CLASSES, background="background", recordings=True
    )
    return write_dataset(path, info, matches)


@pytest.fixture(scope="module")
def matches(tmp_path_factory):
    splits = ["train"] * 8 + ["val"] * 3 + ["test"]
    return dataset_of(tmp_path_factory.mktemp("matches") / "data", map(match, range(12), splits))


def train(dataset, run, epochs=2, settings=None, **options):
    return api.train(
        dataset, run, epochs=epochs, set=TINY | (settings or {}), device="cpu", **options
    ).model


@pytest.fixture(scope="module")
def model(matches):
    return train(matches, matches.path.parent / "run", epochs=25)


def same_models(*runs):
    first, second = map(read_model, runs)
    same = [np.array_equal(first.weights[name], second.weights[name]) for name in first.weights]
    return all(same) and first.spec.rules == second.spec.rules


def test_it_learns_spans_instants_and_who_even_where_a_mirror_changes_the_label(model):
    unseen = match(99, "test")
    found = sorted(Recognizer.load(model, "cpu").timeline(unseen.clip), key=lambda e: e.start)
    assert [event.label for event in found] == [event.label for event in unseen.events]
    for event, truth in zip(found, unseen.events, strict=True):
        assert (event.start, event.end) == pytest.approx(
            (truth.start / 10, truth.end / 10), abs=0.31
        )
        assert (event.start == event.end) == (truth.label == "turn")
        assert event.tracks == (() if truth.track is None else (truth.track,))


@pytest.mark.gpu
def test_a_captured_step_learns_on_a_gpu_whose_engine_then_serves(matches, tmp_path):
    need_gpu()
    learnt = api.train(matches, tmp_path / "run", epochs=25, set=TINY, device="cuda").model
    assert api.evaluate(learnt, matches, device="cuda").mean_f1 > 0.9


def test_the_model_keeps_what_the_labels_say_of_each_class(model):
    spec = read_model(model).spec
    assert spec.classes == CLASSES[:3] and spec.person_classes == CLASSES[:2]
    assert [rule.instant for rule in spec.rules] == [False, False, True]
    assert [rule.excludes for rule in spec.rules] == [
        ("dash right", "turn"),
        ("dash left",),
        ("dash left",),
    ]
    assert spec.court.centre == pytest.approx((50, 50), abs=8)


def test_eval_scores_the_test_recordings(model, matches):
    assert api.evaluate(model, matches).mean_f1 == 1


def test_a_whole_clip_gets_the_label_of_its_event(model):
    recognizer, unseen = Recognizer.load(model, "cpu"), match(99, "test")
    for frames, label in ((18, "background"), (45, unseen.events[0].label)):
        ball = np.broadcast_to(50 + 0.2 * np.arange(frames)[:, None, None], (frames, 1, 2))
        part = Clip(unseen.clip.poses[:frames], ball, fps=10)
        assert recognizer.predict(part).label == label


def test_a_stopped_run_resumes_exactly_and_the_test_is_never_read(matches, tmp_path, monkeypatch):
    whole, record = train(matches, tmp_path / "whole", 3), RunLog.record

    def stopping(log, history):
        if len(history) == 2:
            raise KeyboardInterrupt
        record(log, history)

    other = dataset_of(tmp_path / "data", [*list(matches)[:-1], match(50, "test")])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunLog, "record", stopping)
        train(other, tmp_path / "stopped", 3)
    assert len(read_checkpoint(tmp_path / "stopped").progress.history) == 1
    assert same_models(
        whole, api.train(other, tmp_path / "stopped", resume=True, device="cpu").model
    )


@pytest.mark.extended
def test_two_processes_train_and_choose_thresholds(matches, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    settings = [f"--set={name}={value}" for name, value in TINY.items()]
    command = [*torchrun, "--local-addr=127.0.0.1", ROOT / "tools" / "train.py", matches.path]
    assert "on 2 x cpu" in succeed(
        *command, *settings, "--epochs=30", "--device=cpu", "-o", tmp_path / "run"
    )
    assert api.evaluate(tmp_path / "run", matches).mean_f1 > 0.9


def test_fine_tuning_keeps_the_court_and_the_classes_that_stay(model, matches, tmp_path):
    def renamed(each):
        events = [replace(e, label="spin") if e.label == "turn" else e for e in each.events]
        return replace(each, events=tuple(events))

    info = replace(matches.info, classes=("spin", *CLASSES[:2], "background"))
    other = write_dataset(tmp_path / "data", info, [renamed(match(n, "train")) for n in (70, 71)])
    tuned = api.train(other, tmp_path / "run", init=model, epochs=1, device="cpu").model
    assert read_model(tuned).spec.court == read_model(model).spec.court
    found = Recognizer.load(tuned, "cpu").timeline(match(99, "test").clip)
    wanted = [event.label for event in match(99, "test").events if event.label != "turn"]
    assert [event.label for event in found if event.label != "spin"] == wanted


def test_settings_choose_the_kind_of_model_or_are_refused(matches, rallies, tmp_path):
    for_clips = {"network.links": "none", "network.branch_widths": [32]}
    run = api.train(
        matches, tmp_path / "clips", epochs=1, width="small", set=for_clips, device="cpu"
    )
    assert read_model(run.model).spec.kind == "mpgcn"
    with pytest.raises(MpgcnError, match="crop is for --model mpgcn"):
        train(matches, tmp_path / "run", settings={"augment.crop": 0.2}, model="continuous")
    with pytest.raises(MpgcnError, match="sees only"):
        train(matches, tmp_path / "run", settings={"network.look_ahead": 5})
    with pytest.raises(MpgcnError, match="holds clips"):
        api.train(rallies, tmp_path / "run", model="continuous")


def test_a_threshold_follows_many_events_and_not_a_few():
    def counts(labelled, best):
        matched = labelled * np.exp(-np.square((thresholds.THRESHOLDS - best) / 0.2))
        return np.stack(
            np.broadcast_arrays(labelled, labelled, matched.round(), 0, 0, 0, 1), axis=1
        )

    every = np.stack([counts(4000, 0.7), counts(4000, 0.2), counts(1, 0.85), counts(0, 0)], axis=1)
    chosen = thresholds.THRESHOLDS[thresholds.best_places(every, [True] * 4)]
    assert chosen.tolist() == [0.7, 0.2, 0.35, 0.3]


def test_a_threshold_that_flags_all_the_time_loses_although_it_matches_every_span():
    always, nearly_right = (
        [900, 900, 900, 500, 1000, 500, 1000],
        [900, 1000, 850, 500, 510, 490, 1000],
    )
    counts = np.where(thresholds.THRESHOLDS[:, None, None] < 0.6, always, nearly_right)
    assert thresholds.THRESHOLDS[thresholds.best_places(counts, [False])] > 0.6
