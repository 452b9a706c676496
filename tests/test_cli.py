import json
import re
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.data import Clip, Dataset, DatasetInfo, LabelledClip, simulate, write_dataset
from mpgcn_fast.evaluation.scores import Scores, top_accuracy
from mpgcn_fast.model.presets import preset
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.sources.clip_file import save_clip
from mpgcn_fast.training.paper_tables import TABLES
from mpgcn_fast.training.start import Request, start_run
from tests.builds import succeed
from tests.conftest import TINY


def test_eval(mpgcn, trained, rallies):
    result = json.loads(mpgcn("eval", trained / "model.safetensors", rallies.path, "--json"))
    assert result["clips"] == 30 and result["mca"] > 0.85
    assert np.sum(result["confusion"], axis=1).tolist() == [5] * 6
    assert json.loads(mpgcn("eval", trained, trained, rallies.path, "--json")) == result
    assert "true \\ predicted" in mpgcn("eval", trained, rallies.path, "--split=val")


def test_scores():
    scores = Scores(("a", "b", "absent"), np.array([[9, 0, 0], [1, 0, 0], [0, 0, 0]]))
    assert (scores.mca, scores.mpca, scores.mmca) == (0.9, 0.5, None)
    assert (scores.precision, scores.recall) == ([0.9, None, None], [1.0, 0.0, None])
    assert replace(scores, merged_classes=(("b", "a"),)).mmca == 1
    assert scores.commonest == ("a", 0.9)
    assert top_accuracy(np.array([1, 2, 6]), np.tile(np.arange(7.0), (3, 1))) == 2 / 3


def test_eval_matches_classes_by_name_and_refuses_other_data(mpgcn, trained, rallies, tmp_path):
    def rewritten(name, **changes):
        return write_dataset(tmp_path / name, replace(simulate.INFO, **changes), rallies).path

    reordered = rewritten("reordered", classes=simulate.INFO.classes[::-1])
    assert mpgcn("eval", trained, reordered) == mpgcn("eval", trained, rallies.path)
    hockey = rewritten("hockey", layout=Layout.of("coco17", ["puck"]))
    assert "puck), but the model needs coco17" in mpgcn.fails("eval", trained, hockey)


def test_a_model_is_never_scored_on_clips_it_learnt(mpgcn, rallies, tmp_path):
    folded = (replace(clip, split="train", fold=n // 60 + 1) for n, clip in enumerate(rallies))
    dataset, run = write_dataset(tmp_path / "d", simulate.INFO, folded).path, tmp_path / "run"
    mpgcn(
        "train", dataset, "-o", run, "--fold=2", "--epochs=1", "--set=train.validation=false", *TINY
    )
    assert json.loads(mpgcn("eval", run, dataset, "--json"))["fold"] == 2
    again = write_dataset(tmp_path / "again", simulate.INFO, list(Dataset(dataset))[1:]).path
    assert json.loads(mpgcn("eval", run, again, "--json"))["fold"] == 2
    assert "has learnt the test clips of fold 1" in mpgcn.fails("eval", run, dataset, "--fold=1")
    assert "validation clips too" in mpgcn.fails("eval", run, dataset, "--split=val")
    assert "no fold 7" in mpgcn.fails("eval", run, dataset, "--fold=7")
    assert "has learnt" in mpgcn.fails("train", dataset, "-o", tmp_path / "tuned", "--init", run)


def test_predict(mpgcn, trained, rallies, tmp_path):
    rally = rallies[len(rallies) - 1]
    save_clip(tmp_path / "clip.npz", rally.clip)
    result = json.loads(mpgcn("predict", trained, tmp_path / "clip.npz", "--json"))
    assert result["label"] == rally.label
    assert mpgcn("predict", trained, rallies.path, "--clip", rally.name).startswith(rally.label)
    np.save(tmp_path / "body25.npy", np.ones((9, 2, 25, 2)))
    assert "body25.npy: poses must have shape" in mpgcn.fails(
        "predict", trained, tmp_path / "body25.npy"
    )
    assert "--clip rally-0" in mpgcn.fails("predict", trained, rallies.path)
    assert "gone.npz" in mpgcn.fails("predict", trained, tmp_path / "gone.npz")


def test_inspect_bench_and_doctor(mpgcn, trained, rallies, monkeypatch):
    assert "SIMULATED" in mpgcn("inspect", rallies.path)
    assert "left_spike" in mpgcn("inspect", trained)
    monkeypatch.setattr("mpgcn_fast.diagnostics.benching.SECONDS", 0)
    assert json.loads(mpgcn("bench", trained, "--batch=3", "--json"))["batch"] == 3
    assert "agrees with the torch model" in mpgcn("doctor")


def test_a_missing_core_is_explained(mpgcn, trained, rallies, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpgcn_native", None)
    assert "run `pip install .`" in mpgcn.fails("eval", trained, rallies.path)


def test_demo(mpgcn, tmp_path):
    said = mpgcn("demo", "-o", tmp_path / "demo", "--epochs=2")
    assert "data is simulated" in said and said.count("epoch 2/2") == 2  # of both models
    for picture in ("prediction.png", "timeline.png"):
        assert (tmp_path / "demo" / picture).read_bytes().startswith(b"\x89PNG")


def test_help_imports_nothing_heavy():
    script = "import sys, mpgcn_fast.cli as c; c.build_parser(); print('numpy' in sys.modules)"
    assert succeed(sys.executable, "-c", script) == "False\n"


def test_cross_validation(mpgcn, rallies, tmp_path):
    folded = (replace(clip, split="train", fold=n // 90 + 1) for n, clip in enumerate(rallies))
    dataset, run = write_dataset(tmp_path / "d", simulate.INFO, folded).path, tmp_path / "run"
    mpgcn("train", dataset, "-o", run, "--fold=all", "--epochs=2", *TINY)
    result = json.loads(mpgcn("eval", run, dataset, "--json"))
    each = [json.loads(mpgcn("eval", run, dataset, "--json", "--fold", k))["mca"] for k in (1, 2)]
    assert result["mca"] == pytest.approx(np.mean(each))
    assert result["spread"]["mca"] == pytest.approx(np.std(each, ddof=1))
    assert "±" in mpgcn("eval", run, dataset)


def test_outside_scores(mpgcn, trained, rallies, tmp_path):
    def accuracy(*options):
        return json.loads(mpgcn("eval", trained, rallies.path, "--json", *options))["mca"]

    own = accuracy("--save-scores", tmp_path / "own.csv")
    assert accuracy("--scores", tmp_path / "own.csv", "--weights", 0, 1) == own
    names = simulate.INFO.classes[::-1]
    rows = [
        ";".join([c.name, *("0,5" if n == "left_set" else "0,1" for n in names)]) for c in rallies
    ]
    file = tmp_path / "rgb.csv"
    file.write_text("\n".join([";".join(["Clip", *names]).upper(), *rows]))
    assert accuracy("--scores", file, "--weights", 1, 100) == 1 / 6
    assert "1 weights for 2" in mpgcn.fails(
        "eval", trained, rallies.path, "--scores", file, "--weights=1"
    )
    file.write_text("\n".join([";".join(["clip", *names]), *rows[:-1]]))
    assert "such as rally-179" in mpgcn.fails("eval", trained, rallies.path, "--scores", file)


def test_pictures(mpgcn, trained, rallies, tmp_path):
    files = [tmp_path / name for name in ("c.png", "t.png", "s.png", "e.png", "e.gif")]
    mpgcn("eval", trained, rallies.path, "--confusion", files[0], "--tsne", files[1])
    mpgcn("inspect", rallies.path, "--sheet", files[2])
    for file in files[3:]:
        assert "left_spike" in mpgcn(
            "explain", trained, rallies.path, "--clip=rally-178", "-o", file
        )
    assert [Image.open(file).format for file in files] == [*["PNG"] * 4, "GIF"]
    assert Image.open(files[4]).n_frames == 6
    assert "must end in" in mpgcn.fails("explain", trained, rallies.path, "-o", tmp_path / "e.txt")


def test_inspect_finds_what_is_wrong_with_a_dataset(mpgcn, rallies, tmp_path):
    def spoiled(number, labelled):
        clip = replace(labelled.clip, objects=labelled.clip.objects * 0 + number % 4)
        return replace(labelled, clip=clip, source=f"match {number // 40}")

    path = write_dataset(tmp_path / "d", simulate.INFO, map(spoiled, range(180), rallies)).path
    report = " ".join(mpgcn("inspect", path, "--people=3").split())
    assert "dropped 25.0% of them, with 3 slots" in report
    assert "ball missing 25.0%" in report and "frames a track 12 " in report
    assert "videos in several splits 1: match 3 (train, test)" in report


def test_reproduce_prints_ours_beside_the_papers(mpgcn, rallies, tmp_path):
    command = ["reproduce", "5", rallies.path, "-o", tmp_path, "--epochs=1", *TINY]
    report = mpgcn(*command)
    rows = [re.split(r"\s\s+", line) for line in report.splitlines()[1:7]]
    assert [row[2] for row in rows] == ["65.83%", "69.21%", "69.51%", "73.06%", "72.94%", "75.96%"]
    assert [row[1] == "needs a net" for row in rows] == [False] * 3 + [True, False, True]
    assert "compare only the trends" in report
    assert mpgcn(*command) == report  # from the finished runs


@pytest.mark.parametrize("name", TABLES)
def test_every_row_of_a_table_is_a_model(name, tmp_path):
    for number, part in enumerate(TABLES[name]):
        paper = preset(part.preset)
        poses, objects = random_clips(paper.layout, paper.clip, 1)
        clip = LabelledClip("a", Clip(poses[0], objects[0], (1280, 720)), paper.classes[0])
        info = DatasetInfo(paper.layout, paper.classes, ("stand",))
        dataset = write_dataset(tmp_path / str(number), info, [clip])
        specs = [
            start_run(
                dataset, Request("girn" if row.girn else part.preset, None, run, width="small")
            )[1]
            for row in part.rows
            for run in row.runs
            if not row.one_person
        ]
        assert len(set(specs)) == len(specs) > 0


def test_ctrl_c_stops_training_cleanly(rallies, tmp_path):
    command = [sys.executable, "-m", "mpgcn_fast", "train", rallies.path, "-o", tmp_path, *TINY]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=heed, **pipes) as process:
        next(line for line in process.stdout if line.startswith("epoch"))
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("interrupted\n", 130)
    assert not list(tmp_path.glob(".*")) and (tmp_path / "checkpoint.safetensors").exists()
