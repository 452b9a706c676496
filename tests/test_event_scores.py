"""Scoring timelines."""

import json
import shutil
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

import mpgcn_fast as api
from mpgcn_fast import Event, MpgcnError, Recognizer, Stream
from mpgcn_fast.data import DatasetInfo, LabelledClip, LabelledEvent, write_dataset
from mpgcn_fast.data.learnt import remember
from mpgcn_fast.evaluation.event_scores import match_events, mean_f1, summed
from mpgcn_fast.evaluation.tallies import Extent, Tally
from mpgcn_fast.model.model_file import read_model, write_model
from mpgcn_fast.sources.clip_file import save_clip
from tests.conftest import need_module
from tests.jumping import EVENTS, FPS, LAYOUT, MODEL, jumping

INFO = DatasetInfo(LAYOUT, ("jump", "wave"), recordings=True)


def instants(*times, label="kick"):
    return [Event(time, time, label, 1) for time in times]


def test_an_instant_matches_within_the_tolerance():
    assert match_events(instants(13.7, 20.6), instants(13.2, 20)) == {"kick": (2, 2, 1)}
    assert match_events(instants(13.7), instants(13.2), tolerance=0.2) == {"kick": (1, 1, 0)}
    spans = [Event(0, 10, "Kick", 1), Event(19, 29, "Kick", 1)]
    assert match_events(spans, instants(5.2, 20)) == {"kick": (2, 2, 1)}
    assert match_events(instants(1), instants(1, label="b")) == {"b": (1, 0, 0), "kick": (0, 1, 0)}


def test_no_pair_is_lost_to_a_nearer_one():
    assert match_events(instants(1.4, 1.9), instants(1, 1.5))["kick"].matched == 2
    for found, labelled in np.random.default_rng(0).uniform(0, 3, (100, 2, 5)):
        near = np.abs(found[:, None] - labelled) <= 0.5001
        most = near[range(5), np.array([*permutations(range(5))])].sum(axis=1).max()
        assert match_events(instants(*found), instants(*labelled))["kick"].matched == most


def test_several_people_make_one_event_and_recordings_add_up():
    labels = [LabelledEvent(1, 3, "run", track) for track in (4, 5)]
    first = match_events([Event(1, 3, "run", 1)], labels)
    total = summed([first, match_events(instants(1), instants(1, 5, 9))])
    assert total == {"kick": (3, 1, 1), "run": (1, 1, 1)} and mean_f1(total) == 0.75


def test_false_alarms_calm_time_delay_and_confusion():
    labels = [LabelledEvent(100, 200, "fight"), LabelledEvent(150, 300, "run"), *instants(900, 950)]
    found = [
        Event(80, 200, "fight", 1, announced=103),
        Event(160, 300, "fight", 1, announced=161),
        Event(1000, 1060, "run", 1, announced=1001),
        Event(899, 901, "kick", 1, announced=901),
    ]
    tally = Tally(instants=["kick"])
    tally.add(found, labels, Extent(0, 1800, in_seconds=True), overlap=0.3, tolerance=0.5)
    assert tally.classes == {"fight": (1, 2, 1), "kick": (2, 1, 1), "run": (1, 1, 0)}
    assert tally.alerts("fight") == (2, 20 / 1600, 3) and tally.alerts("kick") == (0, None, 1)
    assert tally.alerts() == (4, 80 / 1600, 2)
    wrong = {pair for pair in tally.confusion if pair[0] != pair[1]}
    assert wrong == {("run", "fight"), (None, "run"), ("kick", None)}


def test_a_windowed_event_is_announced_when_push_returns_it():
    clip, stream, told = jumping(), Stream(Recognizer.load(MODEL), FPS), []
    for frame, poses in enumerate(clip.poses):
        told += [(event, frame / FPS) for event in stream.push(poses)]
    assert told and all(event.announced == pytest.approx(time) for event, time in told)


def recording(seed, **place):
    """Its waves are labelled as instants."""
    events = [
        LabelledEvent(*(np.array([a, b] if label == "jump" else [(a + b) / 2] * 2) * FPS), label)
        for a, b, label in EVENTS
    ]
    clip = replace(jumping(seed), fps=FPS)
    return LabelledClip(f"match{seed}", clip, events=tuple(events), start_time=7, **place)


@pytest.fixture(scope="module")
def matches(tmp_path_factory):
    given = [recording(0), recording(1, split="test"), recording(2, split="test")]
    return write_dataset(tmp_path_factory.mktemp("matches") / "d", INFO, given)


def test_a_dataset_of_recordings_is_scored_by_its_timelines(mpgcn, matches, tmp_path):
    need_module("matplotlib")
    command = ["eval", MODEL, matches.path, "--timeline"]
    result = json.loads(mpgcn(*command, "--json", "--confusion", tmp_path / "c.png"))
    assert [result[key] for key in ("labelled", "precision", "recall", "mean_f1")] == [6, 1, 1, 1]
    assert (result["recordings"], result["hours"]) == (2, pytest.approx(40 / 3600))
    assert result["false_alarms_an_hour"] == 0 and 2 < result["classes"]["jump"]["median_delay"] < 5
    assert (tmp_path / "c.png").exists() and "2 test recordings" in mpgcn(*command)
    assert api.evaluate(MODEL, matches, timeline=True, overlap=1).recall < 1
    assert api.evaluate(MODEL, matches).scores.clips > 6


def test_a_labelled_recording_takes_instants(tmp_path):
    save_clip(tmp_path / "a.npz", recording(1).clip)
    (tmp_path / "labels.csv").write_text("time,label\n13.9,wave")
    given = (MODEL, tmp_path / "a.npz")
    for tolerance, matched in ((None, 0), (1.5, 1)):
        result = api.evaluate(*given, labels=tmp_path / "labels.csv", tolerance=tolerance)
        assert result.classes["wave"] == (1, 1, matched)


def test_a_learnt_recording_is_not_scored(matches, tmp_path):
    stored = read_model(MODEL)
    origin = replace(stored.spec.origin, memory=remember(matches, np.array([1])))
    write_model(tmp_path / "m", replace(stored, spec=replace(stored.spec, origin=origin)))
    with pytest.raises(MpgcnError, match=r"has learnt 1 of the 2 test recordings .*match1"):
        api.evaluate(tmp_path / "m", matches, timeline=True)


def test_folds_add_up(tmp_path):
    dataset = write_dataset(tmp_path / "d", INFO, [recording(k, fold=k) for k in (1, 2)])
    for fold in (1, 2):
        (tmp_path / "run" / f"fold-{fold}").mkdir(parents=True)
        shutil.copy(MODEL, tmp_path / "run" / f"fold-{fold}")
    both, one = (api.evaluate(tmp_path / "run", dataset, timeline=True, fold=k) for k in (None, 2))
    assert (both.folds, both.total.labelled, one.folds, one.total.labelled) == ((1, 2), 6, (2,), 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeline": True, "tsne": "a.png"}, "--tsne is for a score of clips"),
        ({"timeline": True, "fps": 5}, "--fps is for a recording with --labels"),
        ({"timeline": True, "tolerance": -1}, "--tolerance must be from 0"),
        ({"tolerance": 1}, "--tolerance is for a timeline, so add --timeline"),
    ],
)
def test_options_that_cannot_apply(matches, options, message):
    with pytest.raises(MpgcnError, match=message):
        api.evaluate(MODEL, matches, **options)


def test_a_timeline_is_drawn(tmp_path):
    need_module("matplotlib")
    from matplotlib.image import imread

    from mpgcn_fast.viz.timeline import FOUND, draw_timeline

    def found_pixels(name, found):
        truth = [LabelledEvent(1, 3, "$run$"), *instants(5)]
        draw_timeline(found, truth, ["$run$", "kick", "background"], tmp_path / name)
        colour = [*bytes.fromhex(FOUND[1:])]
        return ((imread(tmp_path / name)[..., :3] * 255).round() == colour).all(axis=-1).sum()

    bar = [Event(1, 3, "$run$", 1)]
    assert (
        found_pixels("a.png", []) < found_pixels("b.png", instants(5)) < found_pixels("c.png", bar)
    )
