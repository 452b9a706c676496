"""The benchmarks' logic, and as much of the GPU ones as runs without a GPU. Nothing is timed."""

import argparse
import copy
import gc
import importlib.util
import sys
import time

import numpy as np
import pytest
import torch

from benchmarks import gpu_inference, gpu_streams, training
from benchmarks.continuous import continuous_spec
from benchmarks.floors import needed_macs
from benchmarks.harness import Workload, fastest_by_engine, named_spec, require_agreement
from mpgcn_fast import Recognizer
from mpgcn_fast.nn.storage import untrained
from tests.builds import ROOT
from tests.cases import narrow


@pytest.mark.parametrize(
    ("name", "gmacs"),
    [("nba", 7.3), ("volleyball", 1.9), ("volleyball-weak", 4.1), ("kinetics", 11.2)],
)
def test_the_arithmetic_floor(name, gmacs):
    assert needed_macs(named_spec(name)) / 1e9 == pytest.approx(gmacs, rel=0.03)


def test_a_peer_counts_at_its_best_and_only_if_it_is_right():
    assert fastest_by_engine({"a": 3, "a/other": 2, "b": 5}) == {"a": 2, "b": 5}
    with pytest.raises(SystemExit, match="off the reference"):
        require_agreement("peer", [1, 2], [1, 3], 0.01)


@torch.no_grad()
def test_the_gpu_benchmarks_peers_and_kernel_table(emulator):
    work = Workload(narrow(), 2)
    wanted = Recognizer(work.stored, "cpu").logits(*work.arrays)
    calls = gpu_inference.peer_calls(work, ["eager"], "cpu")
    assert len(calls) == 2
    for name, call in calls.items():
        require_agreement(name, call().float().numpy(), wanted, 0.05)
    kernels = [row[0] for row in gpu_inference.kernel_rows(work, 1e12, 1e12, repeats=1)[1:]]
    assert kernels == ["spread", "stream", *["block", "sums", "gate"] * 3, "pool", "classify"]


def test_the_gpu_benchmark_of_streams_runs(emulator):
    rows = gpu_streams.time_streams(untrained(continuous_spec("small")), [2], 1, 3, seconds=1e-3)
    assert [row[0] for row in rows[1:]] == ["batch of 2 live steps", "chunk of 3 steps"]


@pytest.mark.parametrize("contender", ["ours", "eager"])
def test_a_training_benchmarks_step_trains_the_whole_model(contender, monkeypatch):
    work = Workload(narrow(), 2)
    monkeypatch.setattr(training, "Workload", lambda *_: work)
    options = argparse.Namespace(
        model="volleyball:3x2",
        batch=2,
        precision="fp32",
        device="cpu",
        threads=torch.get_num_threads(),
    )
    step = training.make_step(contender, options)
    model = work.module if contender == "ours" else work.dense
    matrices = {name: p for name, p in model.named_parameters() if p.ndim > 1}
    before = copy.deepcopy(matrices)
    step()
    for name, matrix in matrices.items():
        assert matrix.grad.any() and matrix.isfinite().all(), name
        assert not torch.equal(matrix, before[name]), name


def test_peak_memory_counts_the_steps_and_not_their_setting_up(monkeypatch):
    def peak(setting_up, stepping):
        def make_step(*_):
            np.ones(setting_up, np.uint8)
            return lambda: np.ones(stepping, np.uint8)

        monkeypatch.setattr(training, "make_step", make_step)
        return training.peak_gigabytes("ours", argparse.Namespace(device="cpu"))

    gc.collect()
    idle = peak(0, 0)
    assert peak(400_000_000, 200_000_000) - idle == pytest.approx(0.2, abs=0.05)


def test_one_failing_step_of_gpu_check_does_not_hide_the_others(tmp_path, monkeypatch, capsys):
    spec = importlib.util.spec_from_file_location("gpu_check", ROOT / "tools" / "gpu_check.py")
    tool = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tool)

    def step(name, code, seconds=60):
        return tool.Step(name, [sys.executable, "-c", code], seconds, "batch")

    steps = [
        [
            step("broken", "raise SystemExit('no luck')"),
            tool.Step("absent", ["no-such-tool"], 9, ""),
        ],
        [step("stuck", "import time; time.sleep(600)", 0)],
        [step("sound", "print('batch 1: fine')")],
    ]
    monkeypatch.setattr(tool, "phases", lambda: steps)
    monkeypatch.setattr(sys, "argv", ["gpu_check", "--logs", str(tmp_path)])
    assert tool.main() == 1
    rows = capsys.readouterr().out.splitlines()[-4:]
    assert [row.split()[1] for row in rows] == ["FAILED", "FAILED", "TIMED", "ok"]
    assert "no luck" in rows[0] and "batch 1: fine" in rows[3]
    assert tool.run_step(steps[2][0], tmp_path, time.monotonic()).outcome == "no time"
