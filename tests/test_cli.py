import json
import sys
from dataclasses import replace

import numpy as np

from mpgcn_fast.data import Dataset, simulate, write_dataset
from mpgcn_fast.data.clip_file import save_clip
from mpgcn_fast.recognition.evaluation import Scores
from mpgcn_fast.skeleton import Layout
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
    assert (scores.mca, scores.mpca) == (0.9, 0.5)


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
    monkeypatch.setattr("mpgcn_fast.cli.benching.SECONDS", 0)
    assert json.loads(mpgcn("bench", trained, "--batch=3", "--json"))["batch"] == 3
    assert "agrees with the torch model" in mpgcn("doctor")


def test_a_missing_core_is_explained(mpgcn, trained, rallies, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpgcn_native", None)
    assert "run `pip install .`" in mpgcn.fails("eval", trained, rallies.path)


def test_demo(mpgcn, tmp_path):
    assert "data is simulated" in mpgcn("demo", "-o", tmp_path / "demo", "--epochs=1")
    assert (tmp_path / "demo" / "prediction.png").read_bytes().startswith(b"\x89PNG")


def test_help_imports_nothing_heavy():
    script = "import sys, mpgcn_fast.cli as c; c.build_parser(); print('numpy' in sys.modules)"
    assert succeed(sys.executable, "-c", script) == "False\n"
