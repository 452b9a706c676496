"""Datasets of whole recordings: their events, who acted, and facts about people."""

import shutil
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mpgcn_fast as api
from mpgcn_fast import Clip, MpgcnError
from mpgcn_fast.clips.gate import settle
from mpgcn_fast.clips.recording import Recording
from mpgcn_fast.data import (
    Dataset,
    DatasetInfo,
    Fact,
    LabelledClip,
    LabelledEvent,
    Layout,
    write_dataset,
)
from mpgcn_fast.data.learnt import remember
from mpgcn_fast.data.lots import TEST_BELOW, VALIDATION_BELOW, lot_of
from mpgcn_fast.data.simulate_matches import TRACKS, write_matches
from mpgcn_fast.data.splits import split_clips
from mpgcn_fast.sources.pose_files import table
from mpgcn_fast.sources.pose_files.common import Hints
from tests.jumping import LAYOUT, jumping

POINTS = Layout.of("point")
INFO = DatasetInfo(POINTS, ("run", "kick"), recordings=True)
PLAYERS = ("1,Home", "2,Home", "3,AWAY")
STORED = Path(__file__).parent / "formats" / "3" / "dataset"


def write_play(path, frames=range(50), players=PLAYERS, columns="track,team"):
    """Player n is at x = 100 n + the frame's number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [
        f"{frame},{who},{100 * place + frame},{ord(path.name[0])}.5,{frame + 1},2"
        for frame in frames
        for place, who in enumerate(players, 1)
    ]
    path.write_text("\n".join([f"frame,{columns},x,y,ball_x,ball_y", *rows]))
    return path


@pytest.fixture
def imported(tmp_path):
    def run(labels, fps=10, **options):
        if not (tmp_path / "in").exists():
            write_play(tmp_path / "in" / "a.csv")
        (tmp_path / "labels.csv").write_text(labels)
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        given = {"labels": tmp_path / "labels.csv", "fps": fps, **options}
        return api.import_dataset("csv", tmp_path / "in", tmp_path / "out", **given)

    return run


def walking(seed, frames=40):
    steps = np.random.default_rng(seed).uniform(0, 0.1, (frames, 2, 1, 2))
    return Clip(steps.cumsum(axis=0) + np.array([10, 30])[:, None, None], fps=10)


def test_a_recording_is_stored_whole_with_its_events(imported, tmp_path):
    write_play(tmp_path / "in" / "a.csv", range(20, 70))
    write_play(tmp_path / "in" / "calm.csv")
    dataset = imported(
        "video,start,end,label,track\na,3,4.5,Run,1\na,3,4.5,run,3.0\na,4.25,,kick,\n"
        "a,4,5,press,NaN\ncalm,,,background,"
    )
    assert dataset.info.recordings and dataset.names() == ("a.csv", "calm.csv")
    assert dataset.events(0) == (
        LabelledEvent(10, 25, "run", 1),
        LabelledEvent(10, 25, "run", 3),
        LabelledEvent(20, 30, "press"),
        LabelledEvent(22.5, 22.5, "kick"),
    )
    assert dataset.events(1) == () and dataset.timed_events(0)[2] == LabelledEvent(2, 3, "press")
    assert (dataset.start_time(0), dataset.instant_classes) == (2, ("kick",))
    clip = dataset.clip(0)
    assert clip.poses[:, 1, 0, 0].tolist() == [*range(220, 270)] and not clip.poses.flags.owndata
    assert dataset.info.facts == (Fact("team", ("away", "home")),)
    assert clip.facts == {1: {"team": "home"}, 2: {"team": "home"}, 3: {"team": "away"}}
    again = write_dataset(tmp_path / "again", dataset.info, dataset)
    assert [again.events(0), again.start_time(0)] == [dataset.events(0), 2]


@pytest.mark.parametrize(
    "labels",
    [
        "video,time,label\na,0,kick\na,1.2,kick",
        "Video;Time (s);Event\nA.csv;0,0;Kick\nA.csv;0:01,2;Kick",
        "timestamp_ms,label\n0,kick\n1200,kick",
        "frame,label\n0,kick\n12,kick",
        "frame_idx,time,label\n0,0,kick\n36,1.2,kick",
        "onset,label\n0,kick\n1.2,kick",
        "start,end,label\n0,0,kick\n1.2,NaN,kick",
        "time,duration,label\n0,0,kick\n1.2,,kick",
    ],
)
def test_instants(imported, labels):
    assert imported(labels).events(0) == tuple(LabelledEvent(t, t, "kick") for t in (0, 12))


def test_an_instant_is_a_clip_of_two_seconds_centred_on_it(imported):
    clips = imported("time,label\n0.3,kick\n4.5,kick").as_clips()
    assert clips.names() == ("a.csv@0.00-1.30", "a.csv@1.30-3.30", "a.csv@3.50-5.50")
    assert [each.label for each in clips] == ["kick", "background", "kick"]
    assert clips.clip(0).poses[:, 0, 0, 0].tolist() == [0] * 7 + [*range(100, 113)]
    assert clips.clip(2).poses[:, 0, 0, 0].tolist() == [*range(135, 150)] + [0] * 5
    assert clips.as_clips() is clips and not clips.clip(1).poses.flags.owndata


def test_events_where_nobody_is_seen_get_empty_frames(imported, tmp_path, caplog):
    write_play(tmp_path / "in" / "a.csv", range(20, 40))
    dataset = imported("time,label\n1,kick\n3,kick\n4.5,kick")
    assert [event.start for event in dataset.events(0)] == [0, 20, 35]
    assert dataset.start_time(0) == 1 and len(dataset.clip(0).poses) == 36
    assert "no model can find: kick at 1 s of a.csv, kick at 4.5 s" in caplog.text


def test_a_long_recording_is_joined_from_pieces_in_little_memory(imported, tmp_path, monkeypatch):
    monkeypatch.setattr("mpgcn_fast.data.gathering.PIECE_FRAMES", 64)
    monkeypatch.setattr("mpgcn_fast.data.gathering.MAX_CLIP_FRAMES", 2500)
    path = write_play(tmp_path / "in" / "a.csv", range(2000))
    path.write_text(path.read_text() + "\n1999,9,Home,5,5,2000,2")
    imported("time,label\n1,kick")  # so that what it imports is not counted
    tracemalloc.start()
    dataset = imported("time,label,track\n199.9,kick,9")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    clip = dataset.clip(0)
    assert clip.poses[:, 0, 0, 0].tolist() == [*range(100, 2100)] and peak < 8e6
    assert (clip.tracks[0].tolist(), clip.tracks[-1].tolist()) == ([1, 2, 3, -1], [1, 2, 3, 9])
    with pytest.raises(MpgcnError, match="too many for one recording"):
        imported("time,label\n300,kick")


@pytest.mark.parametrize(
    ("players", "track", "x"),
    [
        (("Ann,a", "Bo Li,a", "Cy,b"), " BO  li", 210),
        (("7,home", "8,home", "7,away"), "Away/7", 310),
        (("7,home", "8,home", "7,away"), "8", 210),
        (("07,a", "08,a", "09,b"), "9", 310),
    ],
)
def test_a_track_is_named_as_its_table_spells_it(imported, tmp_path, players, track, x):
    write_play(tmp_path / "in" / "a.csv", players=players)
    dataset = imported(f"time,label,track\n1,kick,{track}")
    clip, (event,) = dataset.clip(0), dataset.events(0)
    assert clip.poses[10, clip.tracks[10] == event.track, 0, 0].tolist() == [x]


def test_an_unknown_or_doubtful_track_is_refused(imported, tmp_path):
    write_play(tmp_path / "in" / "a.csv", players=("7,home", "7,away"))
    with pytest.raises(MpgcnError, match=r"line 2: a\.csv: it has no track '9'; its tracks are aw"):
        imported("time,label,track\n1,kick,9")
    with pytest.raises(MpgcnError, match="could be away/7 or home/7"):
        imported("time,label,track\n1,kick,7")


def test_tracks_and_facts_follow_a_users_tracker(imported):
    dataset = imported("time,label,track\n1,kick,3", tracker=lambda: lambda f: 4 - f.tracks)
    assert dataset.events(0)[0].track == 1
    assert [dataset.clip(0).facts[track]["team"] for track in (1, 3)] == ["away", "home"]


def test_tracks_and_facts_follow_people_who_change_rows(tmp_path):
    poses = jumping().poses[:40, :2].copy()
    poses[20:] = poses[20:, ::-1].copy()
    clip = Clip(poses, fps=10, facts={0: {"Team": " A "}, 1: {"team": "b"}})
    given = LabelledClip("a", clip, events=(LabelledEvent(30, 30, "kick", track=0),))
    dataset = write_dataset(tmp_path / "d", replace(INFO, layout=LAYOUT), [given])
    assert dataset.clip(0).tracks[30].tolist() == [1, 0] and dataset.events(0)[0].track == 1
    assert dataset.clip(0).facts == {0: {"team": "a"}, 1: {"team": "b"}}


@pytest.mark.parametrize(("origin", "size"), [(0, 0.01), (-14, 1)])
def test_a_court_keeps_its_places_and_ids(tmp_path, caplog, origin, size):
    """One player crosses (-10, -10), (-1, -1) and the origin, and two others change places."""
    places = np.array([[[n + 1, n + 1], [5, 6], [6, 6]] for n in range(20)]) * size + origin
    places[10:, 1:] = places[10:, :0:-1].copy()
    rows = [f"{n},{who + 1},{x},{y}" for n in range(20) for who, (x, y) in enumerate(places[n])]
    (tmp_path / "a.csv").write_text("\n".join(["frame,track,x,y", *rows]))
    clip = api.import_dataset("csv", tmp_path / "a.csv", tmp_path / "d", fps=10).clip(0)
    np.testing.assert_allclose(clip.poses[:, :, 0], places, atol=1e-5)
    assert (clip.tracks == [1, 2, 3]).all() and clip.poses.any(axis=(2, 3)).all()
    assert not caplog.text


def test_usual_facts_are_found_and_others_asked_for(imported, tmp_path, caplog):
    players = ("1,GK,Home,left,x", "2,FW,Home,right,y", "3,FW,Away,,y", "ball,,ball,,")
    write_play(
        tmp_path / "in" / "a.csv", players=players, columns="id,Position,Team Name,Foot,class"
    )
    dataset = imported("time,label\n1,kick", fact="foot")
    assert dataset.info.facts == (
        Fact("team", ("away", "home")),
        Fact("foot", ("left", "right")),
        Fact("position", ("fw", "gk")),
    )
    assert dataset.clip(0).facts[3] == {"team": "away", "position": "fw"}
    assert "unused columns: class" in caplog.text
    recording = settle(table.read(tmp_path / "in" / "a.csv", Hints(facts=("team",))))
    assert recording.facts == {1: {"team": "home"}, 2: {"team": "home"}, 3: {"team": "away"}}
    assert Recording.of_clip("a", POINTS, recording.whole()).facts == recording.facts


@pytest.mark.parametrize(
    ("players", "said", "refusal"),
    [
        ([f"{n},r{n}" for n in range(17)], "over 16 values", "role has 17 values"),
        (["1,Kick", "2,other"], "hold a class's name", None),
        (["1,a", "2,a"], "same for everybody", None),
        (["1,", "2,"], "unused columns: role", "no row has both a track and a role"),
    ],
)
def test_a_usual_fact_that_will_not_do_is_left_out(
    imported, tmp_path, caplog, players, said, refusal
):
    write_play(tmp_path / "in" / "a.csv", players=players, columns="track,role")
    assert imported("time,label\n1,kick").info.facts == () and said in caplog.text
    if refusal:
        with pytest.raises(MpgcnError, match=refusal):
            imported("time,label\n1,kick", fact="role")
    else:
        assert imported("time,label\n1,kick", fact="role").info.facts[0].name == "role"


def test_a_fact_must_be_fixed_and_in_every_file(imported, tmp_path, caplog):
    write_play(tmp_path / "in" / "a.csv")
    path = write_play(tmp_path / "in" / "b.csv")
    path.write_text(path.read_text().replace("\n30,2,Home", "\n30,2,Away"))
    labels = "video,time,label\na,1,kick\nb,1,kick"
    assert imported(labels).info.facts == () and "change within a track" in caplog.text
    with pytest.raises(MpgcnError, match=r"b\.csv: the team of track 2 is both away and home"):
        imported(labels, fact="team")
    with pytest.raises(MpgcnError, match=r"a\.csv: it has no column foot"):
        imported(labels, fact="foot")


def test_at_most_four_facts(imported, tmp_path, caplog):
    players, columns = ("1,a,a,a,a,a", "2,b,b,b,b,b"), "track,side,role,team,position,squad"
    write_play(tmp_path / "in" / "a.csv", players=players, columns=columns)
    facts = imported("time,label\n1,kick").info.facts
    assert [fact.name for fact in facts] == ["team", "position", "role", "side"]
    assert "not taken as facts: squad" in caplog.text
    with pytest.raises(MpgcnError, match="may have 4 facts"):
        imported("time,label\n1,kick", fact=columns.split(",")[1:])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"events": [LabelledEvent(3, 2, "run")]}, "not within its 40 frames"),
        ({"events": [LabelledEvent(41, 41, "run")]}, "not within its 40 frames"),
        ({"events": [LabelledEvent(-50, 5, "run")]}, "not within its 40 frames"),
        ({"events": [LabelledEvent(np.nan, 5, "run")]}, "not within its 40 frames"),
        ({"events": [LabelledEvent(1, 2, "rum")]}, "unknown class 'rum'"),
        ({"events": [LabelledEvent(1, 2, "run", 5)]}, "unknown track 5"),
        ({"events": [LabelledEvent(1, 2, "run"), LabelledEvent(3, 3, "run")]}, "both instants and"),
        ({"label": "run"}, "give run as an event"),
        ({"clip": replace(walking(0), facts={"team": "a"})}, "by track id"),
    ],
)
def test_bad_recordings_from_python(tmp_path, changes, message):
    with pytest.raises(MpgcnError, match=message):
        write_dataset(tmp_path / "d", INFO, [replace(LabelledClip("a", walking(0)), **changes)])
    assert not any(tmp_path.iterdir())


def test_drawn_validation_is_by_source_and_leaves_every_class(tmp_path):
    names = [f"match{number}" for number in range(20)]
    drawn = [n for n, name in enumerate(names) if TEST_BELOW <= lot_of(name) < VALIDATION_BELOW]

    def recordings():
        for row in range(40):
            labels = ["run", "kick"][: 1 + (row == 2 * drawn[0])]
            events = tuple(LabelledEvent(5, 15, label) for label in labels)
            yield LabelledClip(str(row), walking(row), source=names[row // 2], events=events)

    dataset = write_dataset(tmp_path / "d", INFO, recordings())
    held = split_clips(dataset, None)["val"].tolist()
    assert held and held == [2 * source + half for source in drawn[1:] for half in (0, 1)]
    clips = dataset.as_clips()
    assert {int(clips.name(i).split("@")[0]) for i in split_clips(clips, None)["val"]} == set(held)


def test_a_trimmed_copy_cannot_lie_in_another_split(imported, tmp_path):
    write_play(tmp_path / "in" / "a.csv")
    write_play(tmp_path / "in" / "again.csv", range(40))
    with pytest.raises(MpgcnError, match="have the same content"):
        imported("video,start,end,label,split\na,1,2,run,train\nagain,1,2,run,test")


def test_simulated_matches_and_what_inspect_says(mpgcn, tmp_path):
    dataset = write_matches(tmp_path / "d", train=2, val=1, test=1, seconds=30)
    clip = dataset.clip(0)
    for event in dataset.events(0):
        if event.label != "landing":
            touch = slice(int(event.start) + 5, int(event.start) + 8)
            apart = np.linalg.norm(clip.poses[touch, :, 10] - clip.objects[touch], axis=-1)
            assert (
                TRACKS[apart.min(axis=0, where=apart > 0, initial=np.inf).argmin()] == event.track
            )
    report = mpgcn("inspect", dataset.path, "--sheet", tmp_path / "sheet.png")
    lines = [" ".join(line.split()) for line in report.splitlines()]
    assert {"recordings 4, 2.0 minutes in all", "each person's team a, b"} <= set(lines)
    landings = [sum(e.label == "landing" for e in dataset.events(row)) for row in range(4)]
    assert f"landing {sum(landings[:2])} {landings[2]} {landings[3]} an instant" in lines
    assert "background" not in report and (tmp_path / "sheet.png").exists()


def test_version_3_opens_and_shows_damage(tmp_path):
    dataset = Dataset(STORED)
    assert dataset.events(1) == (
        LabelledEvent(5, 20, "run", 1),
        LabelledEvent(5, 20, "run", 3),
        LabelledEvent(12.5, 12.5, "kick"),
    )
    assert (dataset.start_time(1), dataset.clip(1).facts[3]) == (2, {"team": "away"})
    assert dataset.as_clips().names()[-3:] == (
        "b.csv@2.50-4.00",
        "b.csv@2.25-4.25",
        "b.csv@4.20-6.00",
    )
    assert remember(dataset, np.arange(2)).files
    for name in ("events", "facts", "cuts", "clocks"):
        path = shutil.copytree(STORED, tmp_path / name) / f"{name}.bin"
        path.write_bytes(path.read_bytes()[::-1])
        with pytest.raises(MpgcnError, match="is damaged"):
            Dataset(tmp_path / name)
