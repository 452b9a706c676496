"""Ultralytics' real model class on real video files, with untrained weights."""

import json
import os
import re
import shlex
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mpgcn_fast import MpgcnError
from mpgcn_fast.cli import main
from mpgcn_fast.data import Dataset
from mpgcn_fast.model.model_file import read_model
from mpgcn_fast.sources.detectors.libraries import ultralytics
from mpgcn_fast.sources.detectors.yolo import Yolo
from mpgcn_fast.sources.video.decoding import Video
from tests.builds import ROOT
from tests.conftest import TINY
from tests.videos import SIZE, pictures, untrained_detector, write_video

pytestmark = pytest.mark.usefixtures("video_extra")


@pytest.fixture(scope="module")
def weights(video_extra, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    untrained_detector("yolo11n-pose.yaml", folder / "pose.pt", ["person"])
    untrained_detector("yolo11n.yaml", folder / "ball.pt", ["Volleyball", "net"])
    return folder


@pytest.fixture(scope="module")
def detectors(weights):
    return [
        f"--pose={weights}/pose.pt",
        f"--detector={weights}/ball.pt",
        "--object=ball",
        "--image-size=96",
    ]


@pytest.fixture(scope="module")
def run(detectors, tmp_path_factory):
    """Videos in class folders, their dataset, and a model."""
    folder = tmp_path_factory.mktemp("extracted")
    for seed in range(6):
        write_video(
            folder / "videos" / ("walk", "Run")[seed % 2] / f"{seed}.mp4", pictures(8, seed)
        )
    assert main(["extract", str(folder / "videos"), "-o", str(folder / "data"), *detectors]) == 0
    assert (
        main(["train", str(folder / "data"), "-o", str(folder / "run"), "--epochs=1", *TINY]) == 0
    )
    return folder


def test_the_dataset_keeps_raw_detections_and_the_model_its_detectors(run):
    dataset = Dataset(run / "data")
    clip = dataset.clip(0)
    assert dataset.info.classes == ("run", "walk") and (clip.fps, clip.frame_size) == (10, SIZE)
    assert (
        clip.poses.shape[1] > 1 and (clip.tracks == clip.tracks[0]).all() and clip.tracks.min() > 0
    )
    assert clip.objects.all() and 0.8 < clip.scores.min() < 1
    assert read_model(run / "run").spec.detectors == dataset.info.detectors
    assert dataset.info.detectors.objects[0].class_name == "Volleyball"


def test_predict_uses_the_models_detectors_renders_and_sends_nothing(
    mpgcn, run, tmp_path, monkeypatch
):
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", attempts.append)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *given: attempts.append(given))
    video = write_video(tmp_path / "long.mp4", pictures(30), fps=20)
    result = json.loads(
        mpgcn("predict", run / "run", video, "--json", "--render", tmp_path / "out.mp4")
    )
    assert (result["events"][0]["start"], result["events"][-1]["end"]) == (0, 1.5)
    assert {"decoding", "pose estimation", "object detection"} < set(result["stages"])
    drawn, plain = (list(Video(path).pictures) for path in (tmp_path / "out.mp4", video))
    assert (
        len(drawn) == 30 and np.abs(drawn[9].rgb(SIZE).astype(int) - plain[9].rgb(SIZE)).max() > 100
    )
    assert not attempts and not ultralytics("utils.events").events.enabled


def test_other_weights_or_none_are_refused(mpgcn, run, trained, weights, tmp_path):
    video = run / "videos" / "walk" / "0.mp4"
    assert "does not know a detector for it" in mpgcn.fails("predict", trained, video)
    shutil.copy(run / "run" / "model.safetensors", tmp_path)
    shutil.copy(weights / "ball.pt", tmp_path / "pose.pt")
    assert "not the file that the model's data" in mpgcn.fails("predict", tmp_path, video)
    command = ["extract", video, "-o", tmp_path / "d", "--image-size=64"]
    assert "not a pose model" in mpgcn.fails(*command, "--pose", weights / "ball.pt")
    command += ["--pose", weights / "pose.pt", "--detector", weights / "ball.pt"]
    assert "cannot find a 'puck', only Volleyball, net" in mpgcn.fails(*command, "--object=puck")


def test_weights_never_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(MpgcnError, match="cannot be run"):
        Yolo(tmp_path / "trap.pt", "cpu", 64, 0.1)
    assert not (tmp_path / "ran").exists()


def test_an_exported_detector_with_a_fixed_batch(weights, tmp_path):
    """ONNX stands in for a TensorRT engine, which takes the same path but needs a GPU."""
    source = shutil.copy(weights / "pose.pt", tmp_path)
    export = (
        ultralytics("models")
        .YOLO(source)
        .export(format="onnx", imgsz=(64, 96), batch=2, simplify=False)
    )
    images = list(pictures(3))
    found, wanted = (Yolo(Path(path), "cpu", 96, 0.1).results(images) for path in (export, source))
    assert [len(result) for result in found] == [len(result) for result in wanted] != [0] * 3


def test_weights_in_a_folder_with_an_apostrophe(weights, tmp_path):
    for folder, name in (("women's", "pose.pt"), ("womens", "ball.pt")):
        (tmp_path / folder).mkdir()
        shutil.copy(weights / name, tmp_path / folder / "best.pt")
    assert Yolo(tmp_path / "women's" / "best.pt", "cpu", 64, 0.1).task == "pose"


def test_the_guides_commands(mpgcn, weights, tmp_path, monkeypatch):
    """Each as written, with options added to make it small."""
    guide = (ROOT / "docs" / "your-own-sport.md").read_text()
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"`([\w/.]+)`:\n\n```\w*\n(.*?)```", guide, re.S):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    for seed, name in enumerate(("match1", "match2", "match3", "final")):
        write_video(tmp_path / "videos" / f"{name}.mp4", pictures(60, seed), fps=4)
    for part in ("train", "val"):
        for kind in ("images", "labels"):
            (tmp_path / "objects" / kind / part).mkdir(parents=True)
        for number, image in enumerate(pictures(2)):
            Image.fromarray(image).save(f"objects/images/{part}/{number}.jpg")
            (tmp_path / f"objects/labels/{part}/{number}.txt").write_text("0 0.2 0.5 0.1 0.4\n")
    shutil.copy(weights / "pose.pt", "yolo11s-pose.pt")
    shutil.copy(weights / "ball.pt", "yolo11s.pt")
    smaller = {"extract": ["--image-size=96"], "train": ["--epochs=1", *TINY]}

    ran = []
    for block in re.findall(r"```sh\n(.*?)```", guide, re.S):
        for line in block.replace("\\\n", "").splitlines():
            program, *words = shlex.split(line, comments=True)
            if program == "yolo":
                tiny = "epochs=1 imgsz=64 workers=0 plots=False amp=False" * ("train" in words)
                ultralytics("cfg").entrypoint(" ".join([program, *words, tiny]))
            elif program == "mpgcn":
                mpgcn(*words, *smaller.get(words[0], []))
            ran.append(f"{program} {words[0]}")
    assert {"yolo detect", "mpgcn extract", "mpgcn train", "mpgcn export", "mpgcn predict"} < set(
        ran
    )
    assert (tmp_path / "final.csv").read_text().startswith("start,end,label,score")
