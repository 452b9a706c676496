"""From videos to events, through a user's own detector and through MoveNet."""

import json
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import mpgcn_fast as api
from mpgcn_fast import MpgcnError, People, Recognizer
from mpgcn_fast.data import Dataset
from mpgcn_fast.sources.detectors import cache
from mpgcn_fast.sources.video import decoding
from mpgcn_fast.sources.video.background import in_background
from mpgcn_fast.sources.video.decoding import Video
from tests.builds import ROOT, succeed
from tests.conftest import need_module
from tests.videos import SIZE, TwoBalls, WhiteBoxes, pictures, write_video

pytestmark = pytest.mark.usefixtures("pyav")
HOPS = ((2, 4), (8, 10))  # seconds


def hopping(path, seed=0, seconds=12, **options):
    def jumps(number):
        return any(10 * start <= number < 10 * end for start, end in HOPS)

    return write_video(path, pictures(10 * seconds, seed, jumps), **options)


@pytest.fixture(scope="module")
def folder(pyav, tmp_path_factory):
    """Labelled videos, their dataset, a model, and a video that it has not seen."""
    folder, rows = tmp_path_factory.mktemp("hops"), "video,start,end,label,split\n"
    for seed in range(3):
        hopping(folder / "videos" / f"{seed}.mp4", seed)
        rows += "".join(f"{seed},{start},{end},hop,train\n" for start, end in HOPS)
    (folder / "labels.csv").write_text(rows)
    api.extract(folder / "videos", folder / "data", labels=folder / "labels.csv", pose=WhiteBoxes())
    settings = {"train.validation": False, "train.batch_size": 6}
    for run, model in (("run", "mpgcn"), ("continuous", None)):
        options = {"model": model, "width": "small", "epochs": 20, "set": settings, "device": "cpu"}
        api.train(folder / "data", folder / run, **options)
    hopping(folder / "unseen.mp4", 9)
    return folder


@pytest.fixture(scope="module", params=["run", "continuous"])
def recognizer(folder, request):
    return Recognizer.load(folder / request.param, "cpu")


def assert_the_hops(events, hops=HOPS):
    assert [event.label for event in events] == ["hop"] * len(hops)
    assert np.array([(e.start, e.end) for e in events]) == pytest.approx(np.array(hops), abs=0.9)


def test_a_video_gives_its_events_and_a_drawing(recognizer, folder, tmp_path):
    timeline = recognizer.timeline(
        folder / "unseen.mp4", pose=WhiteBoxes(), render=tmp_path / "o.mp4"
    )
    assert_the_hops(list(timeline))
    assert timeline.frames == 120 and {"decoding", "pose estimation"} < set(timeline.stages)
    drawn, plain = (
        [picture.rgb(SIZE).astype(int) for picture in Video(path).pictures]
        for path in (tmp_path / "o.mp4", folder / "unseen.mp4")
    )
    hopping, standing = (np.abs(drawn[at] - plain[at]).max(axis=2) for at in (30, 60))
    assert len(drawn) == 120 and np.median(standing) < 12
    assert hopping[12:26, 12:90].max() > 100 and standing[48:53, 52:68].max() > 60  # label; outline


def test_a_short_run_answers_as_it_did_in_training(folder):
    """Rigid boxes have no bone motion, and that stream's norms magnify any stale statistic."""
    assert api.evaluate(folder / "run", folder / "data", split="train").mca == 1


@pytest.mark.parametrize("gap", [3, 8, 11, 15, 19, 25])
def test_a_gap_makes_no_event(recognizer, gap):
    """This model has never seen people vanish, which is a bigger move than a hop."""
    poses = np.array([WhiteBoxes.poses(image) for image in pictures(80)], np.float32)
    poses = np.pad(poses, [(0, 0)] * 3 + [(0, 1)], constant_values=1)
    poses[30 - gap // 2 :][:gap] = 0  # they turn at 30, so they come back where they left
    assert list(recognizer.timeline(api.Clip(poses, fps=10))) == []


def test_a_model_asks_for_the_users_own_detector_again(recognizer, folder):
    with pytest.raises(MpgcnError, match="your own 'white boxes'; pass that again as pose="):
        recognizer.timeline(folder / "unseen.mp4")


def test_pictures_are_scaled_for_a_model_and_its_answers_back(folder, tmp_path):
    small = WhiteBoxes()
    small.name, small.longest_side = "small", 96
    found = api.extract(
        folder / "unseen.mp4", tmp_path / "d", pose=small, object="ball", detector=TwoBalls()
    )
    clip = found.dataset.clip(0)
    assert clip.poses[0, ..., :2] == pytest.approx(
        np.array(WhiteBoxes.poses(next(pictures(1)))), abs=2
    )
    assert (clip.objects == np.float32([20, 30, 0.6])).all() and (clip.tracks == [1001, 1002]).all()
    assert found.dataset.info.detectors.objects[0].class_name == "Volleyball"


def test_a_users_own_tracker(folder, tmp_path):
    def by_side():
        return lambda frame: np.where(frame.poses[:, 0, 0] < 96, 7, 9)

    found = api.extract(folder / "unseen.mp4", tmp_path / "d", pose=WhiteBoxes(), tracker=by_side)
    assert (found.dataset.clip(0).tracks == [7, 9]).all()


@pytest.mark.parametrize(
    ("results", "message"),
    [([], "gave 0 results for 4"), ([People(np.ones((1, 17, 3)))] * 4, "5 joints, 2 or 3")],
)
def test_a_wrong_detector_is_named(folder, tmp_path, results, message):
    class Wrong(WhiteBoxes):
        def __call__(self, images):
            return results

    with pytest.raises(MpgcnError, match=f"white boxes.*{message}"):
        api.extract(folder / "unseen.mp4", tmp_path / "d", pose=Wrong())
    with pytest.raises(MpgcnError, match="a callable with a `name`"):
        api.extract(folder / "unseen.mp4", tmp_path / "d", pose=lambda images: [])


def test_nothing_is_detected_twice(folder, tmp_path):
    videos, model = tmp_path / "videos", WhiteBoxes()
    hopping(videos / "a.mp4", seconds=5)
    (tmp_path / "labels.csv").write_text("video,start,end,label\na,2,4,hop\n")
    whole = api.extract(videos, tmp_path / "1", pose=model).dataset
    api.extract(videos, tmp_path / "2", pose=model, labels=tmp_path / "labels.csv", fps=12)
    left = api.extract(videos, tmp_path / "3", pose=model, court="0,0 96,0 96,128 0,128").dataset
    assert model.seen == 50 and (whole.clip(0).poses.shape[1], left.clip(0).poses.shape[1]) == (
        2,
        1,
    )
    (videos / "a.mp4").rename(videos / "renamed.mp4")
    hopping(videos / "b.mp4", 1, seconds=3)
    assert api.extract(videos, tmp_path / "4", pose=model).detected_frames == 30
    hopping(videos / "b.mp4", 2, seconds=3)  # the same name with other content
    assert api.extract(videos, tmp_path / "5", pose=model).detected_frames == 30


def test_a_bad_video_and_an_interruption_lose_nothing(tmp_path, monkeypatch):
    hopping(tmp_path / "in" / "a" / "good.mp4", seconds=4)
    (tmp_path / "in" / "a" / "bad.mp4").write_text("not a video")
    monkeypatch.setattr(cache, "PART_FRAMES", 8)
    whole = api.extract(tmp_path / "in", tmp_path / "whole" / "d", pose=WhiteBoxes())
    assert len(whole.dataset) == 1 and "bad.mp4 is damaged or not a video" in whole.left_out[0]
    with pytest.raises(KeyboardInterrupt):
        api.extract(tmp_path / "in", tmp_path / "d", pose=WhiteBoxes(limit=28))
    assert not (tmp_path / "d").exists()
    resumed = api.extract(tmp_path / "in", tmp_path / "d", pose=WhiteBoxes())
    assert resumed.detected_frames == 40 - 24
    assert resumed.dataset.fingerprint == whole.dataset.fingerprint


@pytest.mark.extended
def test_torchrun_shares_the_videos(folder, tmp_path):
    """Each process waits in its first video until the other has one too."""
    (tmp_path / "job.py").write_text(
        f"""
import os, pathlib, time
import mpgcn_fast as api
from tests.videos import WhiteBoxes

here, rank = pathlib.Path({str(tmp_path)!r}), os.environ["RANK"]

class Meeting(WhiteBoxes):
    def __call__(self, images):
        (here / f"started-{{rank}}").touch()
        while len([*here.glob("started-*")]) < 2:
            time.sleep(0.01)
        return super().__call__(images)

labels = {str(folder / "labels.csv")!r}
found = api.extract({str(folder / "videos")!r}, here / "d", labels=labels, pose=Meeting())
(here / f"frames-{{rank}}").write_text(str(found.detected_frames))
"""
    )
    launch = [
        "torchrun",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
    ]
    succeed(
        *launch,
        "--local-addr=127.0.0.1",
        tmp_path / "job.py",
        env={"PYTHONPATH": str(ROOT)},
        timeout=120,
    )
    assert sorted(int(file.read_text()) for file in tmp_path.glob("frames-*")) == [120, 240]
    assert Dataset(tmp_path / "d").fingerprint == Dataset(folder / "data").fingerprint


def test_a_live_source_drops_frames_and_a_file_does_not():
    made = threading.Event()

    def numbers():
        yield from range(100)
        made.set()

    live = in_background(numbers(), 1, drop=True)
    first = next(live)
    assert made.wait(30) and {first, *live} == {first, 99}
    assert list(in_background(numbers(), 3)) == list(range(100))


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://user:secret@127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_file_over_http_gives_every_frame_and_its_password_stays_private(recognizer, tmp_path):
    hopping(tmp_path / "v.mkv", 9)
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as address:
        timeline = recognizer.timeline(f"{address}/v.mkv", pose=WhiteBoxes())
        assert_the_hops(list(timeline))
        with pytest.raises(MpgcnError, match="cannot be opened") as error:
            Video(f"{address}/gone.mkv?key=secret")
    assert timeline.frames == 120 and "secret" not in str(error.value)


def test_a_local_playlist_reaches_no_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        segment = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "v.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{segment}\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(MpgcnError, match="not a video"):
            Video(tmp_path / "v.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def camera(content, connections):
    """Serves a stream with no length. Each connection ends with a `drop` or a `stall`."""
    coming = list(connections)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not coming:
                return self.send_error(503)
            ending = coming.pop(0)
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(content)
                if ending == "stall":
                    self.rfile.read()  # until the client gives up

        def log_message(self, *_):
            pass

    return serving(Handler)


@pytest.fixture
def every_frame(monkeypatch):
    """The server sends faster than real time, so nothing may be dropped for lack of time."""
    monkeypatch.setattr(
        "mpgcn_fast.sources.detectors.detection.in_background",
        lambda items, ahead, drop: in_background(items, ahead),
    )


@pytest.mark.parametrize("ending", ["drop", "stall"])
def test_a_live_source_reconnects_reports_the_gap_and_never_ends_as_a_success(
    recognizer, tmp_path, monkeypatch, caplog, every_frame, ending
):
    monkeypatch.setattr(decoding, "TIMEOUT_SECONDS", 1.0)
    monkeypatch.setattr(decoding, "RETRY_SECONDS", 0.05)
    content = hopping(tmp_path / "v.nut", seconds=6).read_bytes()
    events = []
    with camera(content, [ending, "drop"]) as address:
        timeline = recognizer.timeline(address, pose=WhiteBoxes(), reconnect=0.5)
        with pytest.raises(MpgcnError, match=r"was lost at .* not back within 0.5 s") as error:
            for event in timeline:
                events.append(event)
    assert timeline.frames == 120 and [event.label for event in events] == ["hop", "hop"]
    assert timeline.end > 11.8 + (ending == "stall")  # the gap takes its time
    assert events[0].start < 3 < events[0].end < events[1].start < timeline.end - 3 < events[1].end
    assert "reconnecting" in caplog.text and "a gap of" in caplog.text
    assert "secret" not in caplog.text + str(error.value)


@pytest.mark.parametrize(("ending", "status"), [("stall", 0), ("drop", 1)])
def test_live_events_are_on_disk_as_they_happen(folder, tmp_path, ending, status):
    """SIGTERM ends it, as a success only if the source is up."""
    script = (
        "import sys, mpgcn_fast.recognition.inputs as i\n"
        "import mpgcn_fast.sources.detectors.detection as d\n"
        "from mpgcn_fast.cli import main\n"
        "from tests.videos import WhiteBoxes\n"
        "choice, background = i.DetectorChoice, d.in_background\n"
        "i.DetectorChoice = lambda _, *rest: choice(WhiteBoxes(), *rest)\n"
        "d.in_background = lambda items, ahead, drop: background(items, ahead)\n"
        "sys.exit(main(sys.argv[1:]))"
    )
    output, content = tmp_path / "events.csv", hopping(tmp_path / "v.nut", seconds=10).read_bytes()
    with camera(content, [ending]) as address:
        command = [sys.executable, "-c", script, "predict", folder / "run", address, "-o", output]
        with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not (output.exists() and "hop" in output.read_text()):
                time.sleep(0.02)
            if ending == "drop":
                next(line for line in process.stderr if "reconnecting" in line)
            process.send_signal(signal.SIGTERM)
            report = process.communicate(timeout=60)[1]
    assert process.returncode == status, report
    assert output.read_text().count("hop") >= 1 + (ending == "drop")


@pytest.fixture
def movenet(real_data):
    need_module("ai_edge_litert")
    return real_data / "detectors" / "movenet_multipose_lightning.tflite"


def test_the_trained_detector_finds_and_follows_three_people(real_data, movenet, tmp_path):
    video = real_data / "videos" / "three_people.mp4"
    script = (
        "import sys; sys.modules.update(ultralytics=None, cv2=None, torch=None)\n"
        "from mpgcn_fast.cli import main; sys.exit(main(sys.argv[1:]))"
    )
    succeed(
        sys.executable,
        "-c",
        script,
        "extract",
        video,
        "-o",
        tmp_path / "d",
        "--pose",
        movenet,
        cwd=ROOT,
    )
    clip = Dataset(tmp_path / "d").clip(0)
    assert (clip.poses.shape, clip.fps, clip.frame_size) == ((100, 3, 17, 3), 60, (1088, 1920))
    assert np.unique(clip.tracks, return_counts=True)[1].tolist() == [100] * 3
    each = np.take_along_axis(clip.poses, clip.tracks.argsort(axis=1)[..., None, None], axis=1)
    shoulders, hips, ankles = (
        each[:, :, first : first + 2, :2].mean(axis=2) for first in (5, 11, 15)
    )
    assert (shoulders[..., 1] < hips[..., 1]).all() and (hips[..., 1] < ankles[..., 1]).all()
    assert np.abs(np.diff(hips, axis=0)).max() < 100  # nobody jumps to another's place


def test_movenet_from_the_command_line_to_a_timeline(mpgcn, real_data, movenet, tmp_path):
    video, run = real_data / "videos" / "three_people.mp4", tmp_path / "run"
    weights = shutil.copy(movenet, tmp_path / "movenet.tflite")
    (tmp_path / "labels.csv").write_text("video,start,end,label\nthree_people,0.5,1,step\n")
    given = ["--labels", tmp_path / "labels.csv", "--pose", weights, "--image-size=160"]
    mpgcn("extract", video, "-o", tmp_path / "d", *given)
    mpgcn("train", tmp_path / "d", "-o", run, "--width=small", "--set=train.validation=false")
    shutil.move(weights, run)  # as on another machine
    (event,) = json.loads(mpgcn("predict", run, video, "--json"))["events"]
    assert event["label"] == "step" and event["start"] < 0.75 < event["end"]
    (tmp_path / "other.tflite").write_text("not a model")
    assert "cannot be run" in mpgcn.fails(
        "predict", run, video, "--pose", tmp_path / "other.tflite"
    )


@pytest.mark.extended
def test_the_example_of_a_users_own_model(folder, tmp_path, monkeypatch, capsys):
    arguments = [folder / "videos", folder / "labels.csv", folder / "unseen.mp4", tmp_path]
    monkeypatch.setattr(sys, "argv", ["own_detector.py", *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / "own_detector.py"), run_name="__main__")
    found = re.findall(r"([\d.]+) to +([\d.]+) s +hop", capsys.readouterr().out)
    assert np.array(found, float) == pytest.approx(np.array(HOPS), abs=0.9)
