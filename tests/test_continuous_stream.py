"""A continuous model through Stream and timeline: its feed, its clock and its events."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mpgcn_fast import Clip, MpgcnError, Recognizer, Stream
from mpgcn_fast.clips.feed import PIECE_FRAMES, feed_clip
from mpgcn_fast.model.continuous import EventRule
from mpgcn_fast.native import native
from mpgcn_fast.recognition.whole import ScoredPiece, events_in, score_clip
from tests.continuous import SPECS, model_of, scene

IDS = np.array([40, 7, 12, 90, 3], np.int32)
FACTS = {int(who): {"Team": ("Away", "Home")[row % 2]} for row, who in enumerate(IDS)}


def clip_of(name, frames=300, seed=0):
    poses, objects, _ = scene(SPECS[name], frames, seed=seed)
    tracks = np.tile(IDS, (frames, 1))
    return Clip(poses, objects, fps=SPECS[name].clip.fps, tracks=tracks, facts=FACTS)


def watch(name, clip, frames=None, stream=None):
    """The scores by time, and the events as they started and as they ended."""
    stream = stream or Stream(Recognizer(model_of(name), "cpu", threads=1), clip.fps)
    scores, started, ended = {}, [], []
    for at in range(len(clip.poses)) if frames is None else frames:
        arrays = (clip.poses[at], clip.objects[at], clip.tracks[at])
        ended += stream.push(*arrays, time=at / clip.fps, facts=clip.facts)
        started += stream.started
        if stream.latest and stream.latest.prediction:
            scores[round(stream.latest.middle, 4)] = stream.latest.prediction.scores
    ended += stream.finish()
    return scores, started + stream.started, ended


@pytest.mark.parametrize("name", ["points", "skeletons", "boxes"])
def test_a_timeline_has_the_events_of_a_live_stream_and_each_is_told_twice(name):
    clip, starts = clip_of(name), []
    _, started, ended = watch(name, clip)
    offline = list(Recognizer(model_of(name), "cpu").timeline(clip, on_start=starts.append))
    assert len(ended) > 2
    assert offline == ended
    assert starts == started
    assert sorted((e.label, e.announced) for e in started) == sorted(
        (e.label, e.announced) for e in ended
    )
    look_ahead = SPECS[name].network.look_ahead
    assert all(0 <= e.announced - e.start <= look_ahead + 0.11 for e in ended if e.end > e.start)


@pytest.mark.parametrize("name", ["points", "skeletons"])
def test_reordering_and_renumbering_people_changes_no_bit(name):
    clip, random = clip_of(name), np.random.default_rng(0)
    order = random.permuted(np.tile(np.arange(5), (300, 1)), axis=1)
    other = replace(
        clip,
        poses=np.take_along_axis(clip.poses, order[..., None, None], 1),
        tracks=1000 - np.take_along_axis(clip.tracks, order, 1),
        facts={1000 - who: own for who, own in FACTS.items()},
    )
    (scores, _, events), (other_scores, _, other_events) = watch(name, clip), watch(name, other)
    assert other_scores == scores
    assert any(event.tracks for event in events)
    assert other_events == [
        replace(e, tracks=tuple(1000 - who for who in e.tracks)) for e in events
    ]


@pytest.mark.parametrize("name", ["points", "skeletons", "boxes"])
def test_frames_beyond_the_look_ahead_change_nothing(name):
    clip, spec = clip_of(name), SPECS[name]
    other = replace(
        clip, poses=np.concatenate([clip.poses[:120], clip_of(name, seed=1).poses[120:]])
    )
    scores, changed = watch(name, clip)[0], watch(name, other)[0]
    first = min(time for time in scores if scores[time] != changed.get(time))
    earliest = 120 / spec.rate - spec.network.look_ahead
    assert earliest <= first <= earliest + (spec.network.stride + 1) / spec.rate


def walkers(frames, fps):
    """Two people at a steady speed, so that a frame between two others is known."""
    seconds = np.arange(frames)[:, None, None, None] / fps
    poses = (np.array([[[100, 100]], [[300, 50]]]) + seconds * [[[20, 10]], [[-10, 20]]]).astype(
        np.float32
    )
    return Clip(poses, poses[:, 0] + 5, fps=fps, tracks=np.tile(IDS[:2], (frames, 1)), facts=FACTS)


@pytest.mark.parametrize(
    ("fps", "dropped"), [(10, {20, 33, 41}), (25, set()), (60, {7, 8, 100}), (4, set())]
)
def test_another_rate_and_dropped_frames_give_the_same_scores(fps, dropped):
    wanted, clip = watch("points", walkers(61, 10))[0], walkers(6 * fps + 1, fps)
    found = watch("points", clip, sorted(set(range(6 * fps + 1)) - dropped))[0]
    assert len(found) >= 20
    for time, scores in found.items():
        assert scores == pytest.approx(wanted[time], abs=2e-3)


def test_after_a_gap_of_days_or_a_finish_a_stream_starts_afresh():
    clip = clip_of("points", 80)
    scores, _, events = watch("points", clip)
    for finishes in (False, True):
        stream, later = Stream(Recognizer(model_of("points"), "cpu"), 10), []
        for start in (0, 1e6):
            for at in range(80):
                arrays = (clip.poses[at], clip.objects[at], IDS)
                later += stream.push(*arrays, time=start + at / 10, facts=FACTS)
            assert stream.latest.prediction.scores == scores[round(stream.latest.middle - start, 4)]
            later += stream.finish() if finishes else []
        later += stream.finish()
        assert not [event for event in later if 9 < event.end < 1e6 - 1]
        again = [(e.label, round(e.end - 1e6, 3)) for e in later if e.start > 1e6 + 1]
        assert again == [(e.label, round(e.end, 3)) for e in events if e.start > 1]


def test_many_cameras_step_together_as_they_would_alone():
    recognizer, clips = (
        Recognizer(model_of("skeletons"), "cpu"),
        [clip_of("skeletons", 120, n) for n in range(3)],
    )
    streams, found = [Stream(recognizer, 30) for _ in clips], [[], [], []]
    for at in range(120):
        for stream, clip in zip(streams, clips, strict=True):
            stream.add(clip.poses[at], clip.objects[at], IDS)
        for own, ended in zip(found, Stream.step(streams), strict=True):
            own += ended
    for own, stream, clip in zip(found, streams, clips, strict=True):
        assert own + stream.finish() == list(recognizer.timeline(clip)) != []


def test_slots_are_used_again_and_those_past_the_limit_are_told_of():
    spec, clip = SPECS["boxes"], clip_of("boxes", 400)
    broken = replace(
        clip, tracks=clip.tracks + 100 * (np.arange(400, dtype=np.int32) // 40)[:, None]
    )
    ids = next(feed_clip(native().FeedFormat(**spec.feed_fields), (), broken)).chunk.ids
    assert ids.shape[1] <= 10
    assert ((ids >= 0).sum(1) == clip.poses.any(axis=(2, 3)).sum(1)).all()

    stream = Stream(Recognizer(model_of("boxes"), "cpu"), 20)
    crowd = np.arange(1, 15, dtype=np.float32)[:, None, None] * 100 + clip.poses[0, :1]
    for _ in range(2):
        stream.push(crowd, tracks=np.arange(100, 114), scores=np.linspace(0.2, 0.9, 14))
    assert set(stream.latest.slots) == set(range(102, 114))
    assert "4 poses left out, past the limit" in str(stream.notes)


@pytest.mark.parametrize(
    ("facts", "message"),
    [(None, "team, which is 'away' or 'home', and none"), ({40: {"team": "red"}}, "not 'red'")],
)
def test_facts_that_the_model_needs_are_asked_for(facts, message):
    recognizer, clip = Recognizer(model_of("points"), "cpu"), replace(walkers(20, 10), facts=facts)
    for call in (recognizer.predict, lambda clip: list(recognizer.timeline(clip))):
        with pytest.raises(MpgcnError, match=message):
            call(clip)


def events_of(shares, rules, occupied=True):
    """`shares` is [frames, classes], at a frame a step and with no look-ahead."""
    spec, shares = SPECS["points"], np.clip(shares, 1e-4, 1 - 1e-4)
    spec = replace(spec, rules=rules, network=replace(spec.network, look_ahead=0))
    ids = np.where(np.broadcast_to(occupied, len(shares)), 1, -1).astype(np.int32)[:, None]
    logits = np.log(shares / (1 - shares)).astype(np.float32)
    found = events_in([ScoredPiece(ids, np.arange(len(ids)), logits, None, len(ids))], spec)
    return sorted((round(e.start, 2), round(e.end, 2), e.label) for e in found)


def test_each_class_has_its_own_threshold_kind_and_gap():
    shares = np.zeros((60, 3))
    shares[9:13, 0] = [0.3, 0.8, 0.8, 0.01]
    shares[14, 0] = 0.7  # within the gap, so the same instant
    shares[40, 0] = 0.5  # under its threshold
    shares[5:30, 1] = [0.25, 0.35, *[0.25] * 8, 0, 0, *[0.4] * 13]
    shares[8:20, 2] = 0.9
    shares[12:14, 2] = 0
    rules = (EventRule(True, 0.6, 0.5), EventRule(False, 0.3, 0.2), EventRule(False, 0.5, 0.1))
    wanted = [(6, 30, "rest"), (8, 12, "scrum"), (10.5, 10.5, "kick"), (14, 20, "scrum")]
    assert events_of(shares, rules) == wanted


def test_there_is_no_event_where_there_is_nobody():
    rules = (EventRule(), EventRule(threshold=1), EventRule(threshold=1))
    assert events_of(np.full((40, 3), 0.9), rules, np.arange(40) < 10) == [(0, 13, "kick")]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_classes_that_exclude_each_other_never_overlap(seed, gap):
    names = SPECS["points"].classes
    rules = tuple(EventRule(n == "kick", 0.6, gap, tuple(set(names) - {n})) for n in names)
    events = events_of(np.random.default_rng(seed).random((80, 3)), rules)
    assert len(events) > 3
    assert all(first[1] <= second[0] for first, second in combinations(events, 2))


def test_training_finds_the_events_of_a_timeline_in_a_recording_of_several_pieces():
    recognizer, clip = Recognizer(model_of("boxes"), "cpu"), clip_of("boxes", 2 * PIECE_FRAMES + 1)
    pieces = score_clip(recognizer.engine, recognizer.spec, clip)
    found = [(e.start / 20, e.end / 20, e.score) for e in events_in(pieces, recognizer.spec)]
    assert len(pieces) == 3
    assert found == [(e.start, e.end, e.score) for e in recognizer.timeline(clip)] != []


def test_a_team_that_is_spelt_otherwise_is_refused_but_one_referee_is_not(caplog):
    recognizer, clip = Recognizer(model_of("points"), "cpu"), clip_of("points", 30)
    referee = {**FACTS, 40: {"team": "referee"}}
    list(recognizer.timeline(replace(clip, facts=referee)))
    assert "not one that the model knows" in caplog.text
    with pytest.raises(MpgcnError, match="not 'hosts'"):
        list(
            recognizer.timeline(
                replace(clip, facts=FACTS | {who: {"team": "hosts"} for who in (7, 90)})
            )
        )
