import csv
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mpgcn_fast import MpgcnError, Recognizer, evaluate, import_dataset
from mpgcn_fast.data import Dataset
from mpgcn_fast.data.labels import read_labels
from mpgcn_fast.data.labels.times import seconds
from mpgcn_fast.model.model_file import read_model, write_model
from mpgcn_fast.skeleton import SKELETONS
from mpgcn_fast.sources.clip_file import save_clip
from tests.matches import match

CLEAN = "video,start,end,label\na.npz,1,2,pass\na.npz,4,5.5,set\nb.npz,61,62,pass\n"
INPUTS = Path(__file__).parent / "inputs"
MODEL = INPUTS / "model.safetensors"
OPTIONS = ["--skeleton=coco17", "--object=ball"]


def spans_in(path):
    videos = read_labels(path).spans.items()
    return sorted((str(video), s.start, s.end, s.label) for video, own in videos for s in own)


@pytest.fixture
def imported(mpgcn, tmp_path):
    (tmp_path / "in").mkdir()
    for name, rallies in (("a", 3), ("b", 21)):
        save_clip(tmp_path / "in" / f"{name}.npz", match(rallies)[0])

    def run(text, output="out", command=mpgcn):
        (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        given = [tmp_path / "in", "--labels", tmp_path / "labels.csv", "-o", tmp_path / output]
        report = command("import", "numpy", *given, *OPTIONS)
        return Dataset(tmp_path / output).as_clips() if command is mpgcn else report

    return run


def test_spans_become_clips_and_the_rest_background(imported):
    dataset = imported(CLEAN)
    first = [(clip.name[6:], clip.label, len(clip.clip.poses)) for clip in dataset][:6]
    assert first == [
        ("0.00-1.00", "background", 12),
        ("1.00-2.00", "pass", 12),
        ("2.00-3.00", "background", 12),
        ("3.00-4.00", "background", 12),
        ("4.00-5.50", "set", 18),
        ("5.50-6.50", "background", 12),
    ]
    assert (dataset[1].clip.poses == match(3)[0].poses[12:24]).all()
    assert {clip.source for clip in dataset} == {"a.npz", "b.npz"}
    assert dataset.info.background == "background"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace(",", ";").replace("5.5", "5,5").replace("\n", "\r\n") + ";;;\r\n",
        "Match labels, 2026\n\n" + CLEAN.upper().replace(",", "\t"),
        CLEAN.replace("5.5", '"00:05,5"').replace("61,62", "1:01,0:01:02").replace("\n", "\n\n"),
        "sep=,\nLabel, Notes, End (s), Start (s), Video\nPass,,62,61,C:\\clips\\B.npz\n"
        "set ,good,5.5,4,a\npass,,2,1,./a.npz\npass,twice,2,1,a\n",
    ],
)
def test_labels_as_spreadsheets_save_them(imported, text):
    assert imported(text, "saved").fingerprint == imported(CLEAN).fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.split("\n", 1)[1], "found no header"),
        (CLEAN.replace("5.5", "5,5"), "line 3: more cells than the header"),
        (CLEAN.replace("5.5", "3"), "line 3: the end, 3, must come after"),
        (CLEAN.replace("5.5", "1:75"), "line 3: a time must be like"),
        (CLEAN.replace("5.5", '"5,500"'), "line 3: a comma in a number could mark"),
        (CLEAN.replace("set", "\x1b[2Jset"), "line 3: the class"),
        (CLEAN.replace("set", ""), "line 3: the label is empty"),
        (CLEAN.replace("b.npz", "c.npz"), "line 4: unknown video"),
        (CLEAN.replace("61,62", "01:01:00,01:02:00"), "01:30 into 01:30:00"),
        (CLEAN.replace("1,2,", "0:01:00,0:02:00,"), "line 2: every time like 0:01:00"),
        (CLEAN.replace("set", '"set'), "line 3: a quote is not closed"),
        (CLEAN.replace("pass", '"pass'), "line 2: a quote is not closed"),
        (CLEAN.replace("set", "NaN"), "line 3: the label is 'NaN', which stands for no value"),
        (CLEAN.replace("set", "#N/A"), "line 3: the label is '#N/A'"),
        (CLEAN.replace("start", "start (beats)"), "'start (beats)' has no known unit"),
        (CLEAN.replace("start", "start_frame").replace("5.5", "0:05"), "line 3: a frame must be"),
        (CLEAN.replace("start,end", "start_frame,end_s"), "only one of its start and end"),
        (CLEAN.replace("video", "note"), "its video could be a.npz or b.npz"),
        ("video;start_ms;end_ms;label\na;1.000;2.000;set", "thousands or decimals"),
        ("video,start,finish,label\na,1,2,set", "it has start but no end"),
        (CLEAN.replace("61,62", "61,"), "line 4: pass is an instant here, and a span at"),
        (CLEAN.replace("5.5", "#REF!"), "line 3: a time must be like"),
        ("video,time,label\na,900,set", "line 2: 900 s lies beyond the end"),
        (CLEAN.encode("utf-16"), "save it as CSV in UTF-8"),
    ],
)
def test_bad_labels_are_named_and_leave_nothing(imported, mpgcn, tmp_path, text, message):
    assert message in imported(text, command=mpgcn.fails)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "labels.csv"}


def test_an_existing_dataset_is_safe(imported, mpgcn, tmp_path):
    before = imported(CLEAN).fingerprint
    assert "already exists" in imported(CLEAN.replace("set", "x"), command=mpgcn.fails)
    assert Dataset(tmp_path / "out").fingerprint == before


def test_times():
    assert [*map(seconds, ["83.5", "1:23,5", "0:01:23.5", "75:00", "9 s"])] == [
        *[83.5] * 3,
        4500,
        9,
    ]
    for text in ("", "-1", "1:2:3:4", "1,234.5", "nan"):
        with pytest.raises(MpgcnError, match="a time must be"):
            seconds(text)


def test_our_own_escaping_is_read_back(tmp_path):
    (tmp_path / "l.csv").write_text("video,start,end,label\na,0,1,'=spike\n")
    assert spans_in(tmp_path / "l.csv") == [("a", 0, 1, "=spike")]


def test_class_folders(mpgcn, rallies, tmp_path):
    for number in range(60):
        rally = rallies[number]
        folder = tmp_path / "in" / rally.label.title() / f"match {number // 6}"
        folder.mkdir(parents=True)
        save_clip(folder / "clip.npz", rally.clip)
        (folder / "._clip.npz").write_text("left by macOS")
    command = ["import", "numpy", tmp_path / "in", "-o", tmp_path / "out", *OPTIONS]
    save_clip(tmp_path / "in" / "loose.npz", rally.clip)
    assert "loose.npz is in no class folder" in mpgcn.fails(*command)
    (tmp_path / "in" / "loose.npz").unlink()
    mpgcn(*command, "--mirror", "Left_Set:right_set")
    dataset = Dataset(tmp_path / "out")
    tested = [clip.source for clip in dataset if clip.split == "test"]
    assert (len(tested), len(set(tested))) == (6, 1)
    assert dataset.info.mirrored_classes == (("left_set", "right_set"),)
    assert (
        dataset[0].label == "left_pass" and (dataset[0].clip.poses == rallies.clip(0).poses).all()
    )


@pytest.fixture
def cut(tmp_path, caplog):
    """Imports tables of one person, whose nose's x is 1000 more than the frame's number."""
    joints = SKELETONS["coco17"].joints
    header = ",".join(f"{joint}_x,{joint}_y" for joint in joints)

    def run(labels, recordings, fps=10, root="in", name="labels.csv"):
        for file, frames in recordings.items():
            lines = [f"frame,track,{header}"] + [
                f"{n},1," + ",".join(f"{1000 + n + 3 * j},{100 + 9 * j}" for j in range(17))
                for n in frames
            ]
            (tmp_path / "in" / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / file).write_text("\n".join(lines))
        if labels:
            (tmp_path / name).write_text(labels, encoding="utf-8")
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        caplog.clear()
        given = labels and tmp_path / name
        dataset = import_dataset("csv", tmp_path / root, tmp_path / "out", labels=given, fps=fps)
        return dataset.as_clips()

    return run


def frames_of(dataset):
    """Each labelled clip's class and frames, with None for an empty one."""
    return [
        (each.label, [int(x) - 1000 if x else None for x in each.clip.poses[:, 0, 0, 0]])
        for each in dataset
        if each.label != "background"
    ]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("start (frames),end (frames)", "6,12"),
        ("start_frame,end_frame", "6,12"),
        ("Frame Start,Frame End", "6.0,12.0"),
        ("startFrame,end", "6,12"),
        ("start_frame_idx,duration", "6,6"),
        ("start_ms,stop_ms", "600,1200"),
        ("Start time (in milliseconds),End time [µs]", "600,1.2e6"),
        ("start [min],end [min]", "0.01,0.02"),
        ("onset,offset", "0.6,0:01.2"),
        ("start_frame,end_frame,start_s,end_s", "18,36,0.6,1.2"),
        ("t_start,t_end,start_x", "0.6,1.2,5"),
    ],
)
def test_the_header_gives_the_unit(cut, header, times):
    dataset = cut(f"video,{header},label\na,{times},jump", {"a.csv": range(30)})
    assert frames_of(dataset) == [("jump", [*range(6, 12)])]
    assert {len(each.clip.poses) for each in dataset} == {6}


@pytest.mark.parametrize("fps", [10, 29.97, None])
def test_frames_are_the_sources_own(cut, fps):
    dataset = cut("start_frame,end_frame,label\n22,41,jump", {"a.csv": range(0, 100, 5)}, fps)
    assert frames_of(dataset) == [("jump", [25, 30, 35, 40])]


def test_whole_minutes_need_their_unit(cut):
    dataset = cut("start (hh:mm:ss),end,label\n0:01:00,0:02:00,jump", {"a.csv": range(130)}, 1)
    assert frames_of(dataset) == [("jump", [*range(60, 120)])]


def test_a_label_stays_on_its_frames_where_nobody_is_seen(cut, caplog):
    labels = "start,end,label\n2,4,sit\n9.8,10.2,wave\n16.9,17.1,jump\n18.5,19.5,jump"
    assert frames_of(cut(labels, {"a.csv": range(100, 170)})) == [
        ("wave", [None, None, 100, 101]),
        ("jump", [169, None]),
    ]
    (line,) = caplog.messages
    assert "sit at 2 to 4 s" in line and "jump at 18.5 to 19.5 s" in line
    assert "classes with no clip, which a model cannot learn: sit" in line


@pytest.mark.parametrize("more", ["", "\n10001,10002,wave"])
def test_labels_on_another_clock_are_refused(cut, more):
    with pytest.raises(MpgcnError, match="line 2: 2 to 4 s lies before the first frame"):
        cut(f"start,end,label\n2,4,jump{more}", {"a.csv": range(100_000, 100_200)})


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Recordings of a jump at 2–4 s, a wave at 12–14 s and a jump at 16–18 s, with labels."""
    folder = tmp_path_factory.mktemp("cases")
    shutil.unpack_archive(INPUTS / "labels.tar.xz", folder)
    return folder


@pytest.mark.parametrize(
    ("format", "source", "labels", "clips", "note"),
    [
        ("alphapose", "late.json", "late.csv", "12.00-14.00 16.00-18.00", "jump at 2 to 4 s"),
        ("alphapose", "short.json", "short.csv", "2.00-4.00 12.00-14.00 16.00-18.00", "at 18.5"),
        ("alphapose", "short.json", "frames.csv", "0.20-1.20", ""),
        ("openpose", "gap", "labels.csv", "2.00-4.00 12.00-14.00", "50 frames missing"),
    ],
)
def test_recordings_with_gaps(cases, tmp_path, caplog, format, source, labels, clips, note):
    dataset = import_dataset(format, cases / source, tmp_path, labels=cases / labels, fps=10)
    labelled = [each for each in dataset.as_clips() if each.label != "background"]
    assert " ".join(each.name.split("@")[1] for each in labelled) == clips
    assert note in caplog.text
    if source == "gap":
        predict = Recognizer.load(MODEL).predict
        assert [predict(tmp_path, clip=each.name).label for each in labelled] == ["jump", "wave"]


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("rate", [[], ["--fps=10"]])
def test_our_own_events_read_back(mpgcn, cases, tmp_path, rate, step):
    people = json.loads((cases / "short.json").read_text())
    for person in people:
        person["image_id"] = f"{int(person['image_id'].split('.')[0]) * step}.jpg"
    poses, events = tmp_path / "a.json", tmp_path / "events.csv"
    poses.write_text(json.dumps(people))
    rate = [f"--fps={10 * step}" for _ in rate]
    stored, model = read_model(MODEL), tmp_path / "m.safetensors"
    spec = replace(stored.spec, clip=replace(stored.spec.clip, fps=10 if rate else None))
    write_model(model, replace(stored, spec=spec))
    mpgcn("predict", model, poses, "-o", events, *rate)
    result = json.loads(mpgcn("eval", model, poses, "--labels", events, "--json", *rate))
    assert (result["labelled"], result["precision"], result["recall"]) == (3, 1, 1)
    mpgcn("import", "alphapose", poses, "--labels", events, "-o", tmp_path / "out", *rate)
    (wave,) = (each for each in Dataset(tmp_path / "out").as_clips() if each.label == "wave")
    start = float(wave.name.split("@")[1].split("-")[0]) / (1 if rate else 10)
    assert start == pytest.approx(12, abs=0.5)


TWO_DAYS = "video,start,end,label\nday1/cam.csv,0,0.2,jump\nday2/cam.csv,1,1.2,wave"


def test_namesakes_stay_apart(cut):
    days = {"day1/cam.csv": range(20), "day2/cam.csv": range(20)}
    assert frames_of(cut(TWO_DAYS, days)) == [("jump", [0, 1]), ("wave", [10, 11])]
    with pytest.raises(MpgcnError, match=r"line 3: unknown video 'day2/cam\.csv'"):
        cut(TWO_DAYS, {}, root="in/day1")
    with pytest.raises(MpgcnError, match=r"home/cam\.mp4 and away/cam\.mp4 could both be"):
        videos = TWO_DAYS.replace("day1", "home").replace("day2", "away").replace("csv", "mp4")
        cut(videos, {}, root="in/day1")


@pytest.mark.parametrize("folders", [("day1", "day2"), ("home", "away")])
def test_namesakes_stay_apart_in_a_timelines_score(cases, tmp_path, folders):
    own, other = (tmp_path / folder / "cam.json" for folder in folders)
    for path in (own, other):
        path.parent.mkdir()
        shutil.copy(cases / "short.json", path)
    labels, header = tmp_path / "labels.csv", "video,start,end,label\n"
    labels.write_text(f"{header}{folders[1]}/cam.json,6,8,wave\n{folders[0]}/cam.json,2,4,jump")
    assert evaluate(MODEL, own, labels=labels, fps=10).total == (1, 3, 1)
    labels.write_text(f"{header}{folders[1]}/cam.json,6,8,wave")
    with pytest.raises(MpgcnError, match="has no row for"):
        evaluate(MODEL, own, labels=labels, fps=10)


def test_names_stay_text_and_nothing_is_dropped_unsaid(cut, caplog):
    labels = (
        "video,start,end,label,source,coder\n# first half, by Ann\n"
        '#1.mp4,0,1,lay-up,final,"A,\nB"\n'
        '"1,234",1,2,Lay Up,final\n"1,234",3,3,whistle'
    )
    dataset = cut(labels, {"#1.csv": range(30), "1,234.csv": range(31), "c.csv": range(9)})
    assert {label for label, _ in frames_of(dataset)} == {"lay-up", "lay up", "whistle"}
    assert {each.source for each in dataset} == {"final"}
    (line,) = (line for line in caplog.messages if "unused columns: coder" in line)
    for part in ("'lay up' and 'lay-up'", "no row for them: c.csv"):
        assert part in line


def test_files_and_folders_that_are_not_read_are_named(cut, tmp_path, caplog):
    for name in ("jump/b.xlsx", "rest/a.xlsx", "rest/b.xlsx", "jump/.DS_Store"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(b"PK")
    assert len(cut(None, {"jump/a.csv": range(9)})) == 1
    assert caplog.messages[0].endswith("not read as tables of poses: jump/b.xlsx, rest")


def test_a_class_may_be_named_like_a_split(cut):
    dataset = cut(None, {"training/monday/a.csv": range(9), "match/friday/a.csv": range(10)})
    assert dataset.info.classes == ("match", "training")
    with pytest.raises(MpgcnError, match="could be a split or a class"):
        cut(None, {"training/match/b.csv": range(11)})


def test_an_option_of_timelines_cannot_apply_to_a_dataset(mpgcn, trained, rallies):
    assert "--threshold is for a" in mpgcn.fails("eval", trained, rallies.path, "--threshold=0.9")


# Two videos of 10 s play one after another, and the observation's clock starts at 100 s.
OBSERVED = [("a.mp4", 1, 2.5, "jump"), ("a.mp4", 4, 4, "clap")]
OBSERVED += [("a.mp4", 9, 10, "wave"), ("b.mp4", 0, 2, "wave")]
EVENTS = [(101, "jump", "START"), (102.5, "jump", "STOP"), (104, "clap", "POINT")]
EVENTS += [(109, "wave", "START"), (112, "wave", "STOP")]
FACTS = "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Behavior type"
FACT = "one,player #1:a.mp4;b.mp4|player #2:c.mp4,100.0,10.000;10.000|20.000,Ann"
BORIS = {
    "aggregated.csv": f"{FACTS},Start (s),Stop (s),Media file name\n"
    f"{FACT},jump,STATE,101.000,102.500,a.mp4\n{FACT},clap,POINT,104.000,104.000,a.mp4\n"
    f"{FACT},wave,STATE,109.000,112.000,a.mp4",
    "tabular.csv": f"{FACTS},Time\n"
    + "\n".join(f"{FACT},{code},{status},{time}" for time, code, status in EVENTS),
    "project.boris": json.dumps(
        {
            "behaviors_conf": {
                code: {"code": code, "type": "Point event" if code == "clap" else "State event"}
                for _, code, _ in EVENTS
            },
            "observations": {
                "one": {
                    "type": "MEDIA",
                    "file": {"1": ["a.mp4", "b.mp4"], "2": ["c.mp4"]},
                    "media_info": {"length": {"a.mp4": 10.0, "b.mp4": 10.0}},
                    "time offset": 100.0,
                    "events": [[time, "Ann", code, "", ""] for time, code, _ in EVENTS],
                }
            },
        }
    ),
}


@pytest.mark.parametrize("name", BORIS)
def test_boris(cut, tmp_path, caplog, name):
    dataset = cut(BORIS[name], {"a.csv": range(100), "b.csv": range(99)}, name=name)
    assert spans_in(tmp_path / name) == OBSERVED
    assert frames_of(dataset)[1::2] == [("clap", [*range(30, 50)]), ("wave", [*range(20)])]
    assert "modifiers: Ann" in caplog.text


def test_boris_before_version_8(tmp_path):
    path, header = tmp_path / "events.tsv", "Time\tMedia file path\tSubject\tBehavior\tStatus\n"
    above = "Observation id\tone\n\nPlayer #1\ta.mp4\nTime offset (s)\t100\n"
    rows = [f"{time}\ta.mp4\t\t{code}\t{status}\n" for time, code, status in EVENTS]
    path.write_text(above + header + "".join(rows[:3]))
    assert spans_in(path) == OBSERVED[:2]
    for text, message in (
        (above + header + "".join(rows[:4]), "wave starts at 109 s of one and never stops"),
        (above + header + rows[1], "line 6: jump needs a START"),
        (above + "Player #1\tb.mp4\n" + header + "".join(rows), "give the .boris project"),
    ):
        path.write_text(text)
        with pytest.raises(MpgcnError, match=message):
            read_labels(path)


@pytest.mark.parametrize("form", ["json", "min.json", "csv"])
@pytest.mark.parametrize(
    ("value", "data"),
    [
        ({"ranges": [{"start": 3, "end": 5}], "timelinelabels": ["Jump"]}, {}),
        ({"ranges": [{"start": 5, "end": 10}], "timelinelabels": ["Jump"]}, {"fps": 20}),
        ({"start": 0.2, "end": 0.5, "channel": 0, "labels": ["Jump"]}, {}),
    ],
)
@pytest.mark.parametrize(
    "link",
    [
        "/data/upload/1/3d3ad63e-my_match.mp4",
        "/data/local-files/?d=videos/my%20match.mp4",
        "<video src='/static/my match.mp4' muted/>",
        "https://example.org/my%20match.mp4?signature=1",
    ],
)
def test_label_studio(cut, form, value, data, link):
    data, text = data | {"video": link}, io.StringIO()
    short = data | {"id": 1, "annotator": 1, "annotation_id": 7}
    if form == "json":
        result = [{"from_name": "actions", "type": "labels", "value": value}]
        annotations = [{"result": result}, {"result": result * 2, "was_cancelled": True}]
        json.dump([{"id": 1, "data": data, "annotations": annotations}], text)
    elif form == "min.json":
        json.dump([short | {"actions": [value]}], text)
    else:
        csv.writer(text).writerows([[*short, "label"], [*short.values(), json.dumps([value])]])
    dataset = cut(text.getvalue(), {"my match.csv": range(20)}, name=f"export.{form}")
    assert frames_of(dataset) == [("jump", [2, 3, 4])]


def test_an_empty_class_list_and_a_repeated_key_are_refused(tmp_path):
    np.savez(tmp_path / "all.npz", poses=np.ones((2, 9, 1, 17, 2)), labels=[0, 1])
    (tmp_path / "classes.txt").touch()
    (tmp_path / "own.yaml").write_text("joints: [a, b]\nbones: [[a, b]]\ncentre: a\nbones: []")
    for options, message in (
        ({"skeleton": "coco17", "classes": tmp_path / "classes.txt"}, "is empty"),
        ({"skeleton": tmp_path / "own.yaml"}, "'bones' appears twice"),
    ):
        with pytest.raises(MpgcnError, match=message):
            import_dataset("numpy", tmp_path / "all.npz", tmp_path / "out", **options)
