"""Tables of poses: their columns, clocks, row orders and cells."""

import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from mpgcn_fast import MpgcnError, import_dataset
from mpgcn_fast.clips.gate import settle
from mpgcn_fast.data.default_format import default_format
from mpgcn_fast.sources.pose_files import table
from mpgcn_fast.sources.pose_files.common import Hints
from mpgcn_fast.sources.pose_files.tables import files
from tests.conftest import TINY, need_module
from tests.jumping import MODEL
from tests.pose_writers import COCO, MEDIAPIPE

CASES = MODEL.with_name("poses")


@pytest.fixture(autouse=True)
def polars():
    return need_module("polars")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = content
        if isinstance(content, str):
            (path := tmp_path / "in.csv").write_text(content, "utf-8")
        recording = settle(table.read(path, Hints.of(**options)))
        return recording, recording.whole()

    return read


def with_columns(case, names, cells):
    header, *rows = (CASES / case).read_text().splitlines()
    return "\n".join([f"{header},{names}", *(f"{row},{cells}" for row in rows)])


def test_a_ball_and_joints_at_minus_one_are_missing(read):
    given = np.genfromtxt(CASES / "ball.csv", delimiter=",", skip_header=1).reshape(4, 3, -1)
    _, clip = read(CASES / "ball.csv")
    points = np.concatenate([clip.poses.reshape(4, 3, -1), clip.objects.repeat(3, axis=1)], axis=2)
    assert (given == -1).any()
    np.testing.assert_allclose(points, given[..., 2:].clip(0), atol=1e-4)


def test_likelihoods_are_confidences(read):
    _, clip = read(CASES / "likelihood.csv")
    assert {COCO[joint] for joint in np.argwhere(np.isclose(clip.poses[..., 2], 0.01))[:, 2]} in (
        {"left_wrist"},
        {"right_wrist"},
    )


def test_player_ids_are_tracks(read):
    assert (read(CASES / "player_id.csv")[1].tracks == [11, 22, 33]).all()


def test_mediapipe_columns_give_cocos_joints_in_pixels(read):
    recording, clip = read(CASES / "mediapipe.csv", frame_size="1280x720")
    assert str(recording.layout) == "coco17 (17 joints, xyc; no objects)"
    assert clip.poses[0, 0, 0].tolist() == pytest.approx([0.197 * 1280, 0.499 * 720, 0.9])
    assert {"nose_z", "left_heel_x"} <= set(recording.notes.names["unused columns"])
    _, whole = read(CASES / "mediapipe.csv", frame_size="1280x720", skeleton="mediapipe33")
    assert np.array_equal(whole.poses[:, :, [*map(MEDIAPIPE.index, COCO)]], clip.poses)


def test_mediapipes_world_landmarks_stay_in_metres(read):
    points = np.random.default_rng(0).uniform(-1, 1, (33, 3)).round(2)
    points[24] = -points[23]
    header = ",".join(f"x{n},y{n},z{n}" for n in range(33))
    recording, clip = read(f"{header}\n{','.join(map(str, points.ravel()))}", frame_size="640x480")
    assert recording.layout.coordinates == "xyz"
    np.testing.assert_allclose(clip.poses[0, 0, 0], points[0], atol=1e-6)


@pytest.mark.parametrize(("place", "coordinates"), [(0.5, "xyc"), (4200, "xyz")])
def test_depth_beside_a_visibility_is_kept_unless_it_is_mediapipes(read, place, coordinates):
    header = ",".join(f"{joint}_{end}" for joint in COCO for end in ("x", "y", "z", "visibility"))
    recording, _ = read(f"frame,{header}\n0" + f",{place},0.4,0.3,1" * 17, frame_size="640x480")
    assert recording.layout.coordinates == coordinates


def test_only_what_is_played_with_is_an_object_unasked(read):
    extra = "bbox_x,bbox_y,vx,vy,ball_vel_x,ball_vel_y,neck_x,neck_y,cone_x,cone_y"
    text = with_columns("player_id.csv", f"{extra},puck_x,puck_y", "1,2,1,2,1,2,1,2,3,4,5,6")
    recording, clip = read(text)
    assert recording.layout.points[17:] == ("puck",) and clip.objects[0].tolist() == [[5, 6, 1]]
    assert list(recording.notes.names["unused columns"]) == extra.split(",")
    assert read(text, object="marker=cone")[1].objects[0].tolist() == [[3, 4, 1]]


def test_an_empty_score_is_the_mean_confidence(read):
    _, clip = read(with_columns("player_id.csv", "score", "0.5").removesuffix("0.5"))
    assert clip.scores[3].tolist() == pytest.approx([0.5, 0.5, clip.poses[3, 2, :, 2].mean()])


@pytest.mark.parametrize(
    ("column", "stamps", "start"),
    [
        ("time", "2 2.04 2.08 2.12", 2),
        ("time (ms)", "2000 2040 2080 2120", 2),
        ("Time [min]", "1 1.000666667 1.001333333 1.002", 60),
        ("timestamp", "2000 2040 2080 2120", 2),
        ("t_us", "0 40000 80000 120000", 0),
        ("timestamp", "1714586400.00 1714586400.04 1714586400.08 1714586400.12", 0),
        ("timestamp", " ".join(str(1714586400 * 10**9 + n * 4 * 10**7) for n in range(4)), 0),
        ("time", "1:01:00 1:01:00.04 1:01:00.08 1:01:00.12", 3660),
        ("time", " ".join(f"2024-05-01T18:30:00.{n * 4:02}+02:00" for n in range(4)), 0),
    ],
)
def test_time_stamps(tmp_path, column, stamps, start):
    rows = [f"{stamp},{x},5" for x, stamp in enumerate(stamps.split(), 1)]
    (tmp_path / "in.csv").write_text("\n".join([f"{column},x,y", *reversed(rows)]))
    recording = settle(table.read(tmp_path / "in.csv", Hints()))
    frames = list(recording.frames)
    assert recording.fps == pytest.approx(25, abs=0.01)
    assert [f.poses[0, 0, 0] for f in frames] == [1, 2, 3, 4] and frames[0].time == start


def test_stamps_beside_frame_numbers_give_the_rate(read):
    def text(stamp):
        return "frame,timestamp,x,y\n" + "\n".join(f"{n},{stamp(n)},1,2" for n in range(90))

    assert read(text(lambda n: round(n * 1000 / 30)))[1].fps == pytest.approx(30, abs=0.01)
    for stamp in (lambda n: n // 30, lambda n: 600 - n / 30, lambda n: "late"):
        recording, clip = read(text(stamp))
        assert clip.fps is None and str(recording.notes).endswith("unused columns: timestamp")


def test_parquet_has_its_own_types(read, polars, tmp_path):
    for kind in (polars.Duration("ms"), polars.Datetime("ms", "UTC")):
        columns = {"time": polars.Series([0, 40, 80]).cast(kind), "x": [1, 2, None], "y": [4] * 3}
        polars.DataFrame(columns | {"tags": [[1]] * 3}).write_parquet(tmp_path / "[1].parquet")
        _, clip = read(tmp_path / "[1].parquet")
        assert clip.fps == 25 and clip.poses[:, 0, 0, 0].tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1,5 −2,25", [1.5, -2.25]),
        ("1.250 980.500", [1.25, 980.5]),
        ("1,250 3,5", [1.25, 3.5]),
        ("1.250,5 3", [1250.5, 3]),
        ("1,250.5 1,300", [1250.5, 1300]),
        ("1\xa0250,5 1'300", [1250.5, 1300]),
    ],
)
def test_numbers_as_spreadsheets_write_them(read, cells, values):
    rows = [f"{frame};7;{cell};1" for frame, cell in enumerate(cells.split(" "))]
    text = "\n".join(["Match 1;;;", "Frame;ID;X (m);Y (m)", "# a note", ";;;", *rows, " "])
    assert read(text)[1].poses[:, 0, 0, 0].tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('frame,x,y\n0,"1,250",2', "line 2: the mark in 1,250 .x. could be for thousands"),
        ("frame;x;y\n0;980;2\n1;1.020;2", "line 3: the mark in 1.020"),
        ("t (ms);x;y\n1.000;1,5;2\n1.040;1,5;2", "line 2: the mark in 1.000"),
        ("time,x,y\n45413.77083,1,2\n45413.77084,1,2", "in no stated unit"),
        ("frame,x,y\n0,1,5,2,5", "line 2: more cells than the header"),
        ("frame,x,y\n\n0,1,2\n,1,2", "line 4: its frame or time is empty"),
        ("frame,x,y\n0.5,1,2", "line 2: the frame must be a whole number"),
        ("frame,x,y\ninf,1,2", "line 2: frame must be a number"),
        ('frame,id,x,y\n0,"a,1,2\n1,a,1,2', "a quote is never closed"),
        ('frame,x,y,note\n0,1,2,"a\n1,1,2,b\n2,1,2,c"', "line 2: a quoted cell holds whole rows"),
        ("frame,x,y,X\n0,1,2,3", "two columns named x"),
        ("id,x,y\n0,1,2", "name one `frame` or `time"),
        ("time,x,y\n0,1,2\n1,1,2\n2,1,2", "time rises by 1, in no stated unit"),
        ("time,id,x,y\n0,1,1,2\n.01,2,3,4\n.1,1,1,2\n.11,2,3,4", "stamped at different times"),
        ("frame,id,x,y\n0,1,1,2\n1,1,1,2\n0,1,5,6", "one person is in two places at frame 0"),
        ("video,frame,x,y\na,0,1,2\nb,0,5,6", "several videos"),
        ("frame,paw_x,paw_y\n0,1,2", "paw.*give --skeleton"),
    ],
)
def test_what_is_in_doubt_is_refused(read, text, message):
    with pytest.raises(MpgcnError, match=f"in.csv.*{message}"):
        read(text)


def test_teams_may_share_numbers_and_the_ball_may_have_a_row(read):
    rows = ["0,7,home,1,2", "0,,football,5,6", "0,7,away,3,4", "0,7,away,3,4"]
    recording, clip = read("\n".join(["frameId,jersey_number,team,x,y", *rows]))
    assert clip.poses[0, :, 0].tolist() == [[3, 4], [1, 2]] and len(set(clip.tracks[0])) == 2
    assert clip.objects.tolist() == [[[5, 6]]] and "1 repeated rows" in str(recording.notes)


def test_an_id_that_only_numbers_the_rows_is_no_track(read):
    recording, clip = read("id,frame,x,y\n" + "\n".join(f"{n + 5},{n},3,4" for n in range(9)))
    assert len(np.unique(clip.tracks)) == 1 and "unused columns: id" in str(recording.notes)


def test_names_that_look_alike_are_one_person_and_a_total_is_nobody(read):
    rows = ["Zoë Li,0,1,2", "ZOE\u0308\xa0 Li,1,1,2", "Total,1,2,4"]
    _, clip = read("\n".join(["player,frame,x,y", *rows]))
    assert clip.tracks.shape == (2, 1) and clip.tracks[0] == clip.tracks[1]


@pytest.mark.parametrize("empty_rows", [True, False])
def test_a_clip_with_one_detection_keeps_its_empty_frames(read, empty_rows):
    frames = [f"{n},," for n in range(19)] * empty_rows
    _, clip = read("\n".join(["frame,x,y", *frames, "19,3,4"]), fps=10)
    assert clip.poses.any(axis=(1, 2, 3)).tolist() == [False] * 19 + [True]


def test_empty_files_and_unused_columns_are_named_once(tmp_path, caplog):
    (clips := tmp_path / "clips" / "jump").mkdir(parents=True)
    (clips / "a.csv").write_text("frame,x,y\n")
    (clips / "b.csv").touch()
    for name in "cd":
        (clips / f"{name}.csv").write_text(with_columns("player_id.csv", "speed", name))
    dataset = import_dataset("csv", clips.parent, tmp_path / "out")
    assert [clip.name for clip in dataset] == ["jump/c.csv", "jump/d.csv"]
    assert "empty, and left out: jump/a.csv, jump/b.csv" in caplog.text
    assert caplog.text.count("speed") == 1


def write_tracking(path, frames):
    rows = (
        f"{frame},{player},{'ab'[player % 2]},{player * 4 + frame / 1000},{player + 1},50,20\n"
        for frame in range(frames)
        for player in range(22)
    )
    path.write_text("frame,track,team,x,y,ball_x,ball_y\n" + "".join(rows))
    return path


def test_tracking_tables_keep_all_their_players(tmp_path, caplog):
    """There are enough of them for other formats to be read in forked processes."""
    (tmp_path / "plays").mkdir()
    for play in range(33):
        write_tracking(tmp_path / "plays" / f"{play}.csv", 5 + play)
    dataset = import_dataset("csv", tmp_path / "plays", tmp_path / "out", fps=10)
    assert str(dataset.info.layout) == "point (1 joints, xy; ball)"
    assert (dataset.clip(0).tracks == np.arange(22)).all() and "columns" not in caplog.text
    assert [fact.name for fact in dataset.info.facts] == ["team"]
    assert default_format(dataset, np.arange(33)).people == 22


def test_the_real_football(real_data, tmp_path):
    subprocess.run([sys.executable, real_data / "football/unpack.py", tmp_path / "all"], check=True)
    (tmp_path / "plays").mkdir()
    for play in sorted((tmp_path / "all").iterdir())[:20]:
        shutil.move(play, tmp_path / "plays")
    for each in import_dataset("csv", tmp_path / "plays", tmp_path / "out", fps=10):
        assert set(np.unique(each.clip.tracks)) - {-1} == set(range(1, 23))


def test_rows_in_order_are_read_in_flat_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 50_000)

    def peak(frames):
        path = write_tracking(tmp_path / "in.csv", frames)
        tracemalloc.start()
        people = [0, 0]
        for frame in table.read(path, Hints()).frames:
            people[len(frame.poses) == 22] += 1
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert people == [0, frames]
        return most

    assert peak(3000) < 1.5 * peak(300)


def test_a_models_own_skeleton_reads_a_table(mpgcn, tmp_path):
    case = CASES / "own-skeleton"
    import_dataset("csv", case / "clips", tmp_path / "d", skeleton=case / "three.yaml")
    options = ["--epochs=1", "--set=train.validation=false", *TINY]
    mpgcn("train", tmp_path / "d", "-o", tmp_path / "run", *options)
    given = ["predict", tmp_path / "run", case / "clips/jump/0.csv", "--fps=10"]
    assert mpgcn(*given) == mpgcn(*given, "--skeleton", case / "three.yaml")
