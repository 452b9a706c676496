"""The real CUDA sources under the sanitizers, and proof that the emulator catches faults."""

import re

import numpy as np
import pytest

from benchmarks.floors import needed_macs
from mpgcn_fast.engines.native_engine import proven_plan
from tests.builds import ROOT, PlanRun, build, run
from tests.cases import ODD_SHAPES, Case, narrow

pytestmark = pytest.mark.extended

ORDERS = ["forward", "backward", "shuffled"]
SYNCHRONISATIONS = [
    f"{file}:{number}"
    for file in sorted((ROOT / "csrc" / "cuda" / "kernels").iterdir())
    for number, line in enumerate(file.read_text().splitlines(), 1)
    if re.match(r"\s+(__syncthreads|wait_for_previous_launch)", line)
]


def plan_run(folder, case):
    return PlanRun(folder, case.spec, proven_plan(case.stored), *case.inputs)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    case = Case(narrow(20, 2, streams=("joint",), main_widths=(64, 64)), batch=1)
    return case, plan_run(tmp_path_factory.mktemp("small"), case)


@pytest.mark.parametrize(
    "shape", ["1-frames", "one-of-each", "long", "uneven-widths", "separate", "many-classes"]
)
def test_odd_shapes_under_sanitizers(shape, tmp_path):
    case = Case(ODD_SHAPES[shape], batch=1)
    case.check(
        *plan_run(tmp_path, case)("sanitized", "cuda", MPGCN_EMULATOR_ORDER="shuffled"), "fp16"
    )


def test_every_thread_order_gives_the_same_bits(small):
    case, runner = small
    results = [runner("plain", "cuda", MPGCN_EMULATOR_ORDER=order) for order in ORDERS]
    case.check(*results[0], "fp16")
    assert all(
        np.array_equal(a, b) for other in results for a, b in zip(other, results[0], strict=True)
    )


def test_streams_and_a_second_device(tmp_path):
    case = Case(narrow(streams=("bone",)), batch=3)
    case.check(*plan_run(tmp_path, case)("sanitized", "cuda-streams"), "fp16")


def test_a_thread_keeps_its_context_and_gpu_0_gets_none(tmp_path):
    case = Case(narrow(streams=("bone",)), batch=1)
    case.check(*plan_run(tmp_path, case)("plain", "cuda-contexts"), "fp16")


@pytest.mark.parametrize("place", SYNCHRONISATIONS, ids=lambda place: place.rsplit("/", 1)[1])
def test_leaving_out_any_barrier_or_wait_is_caught(small, place):
    _, runner = small
    wanted = runner("plain", "cuda")[1]

    def goes_wrong(order):
        result = runner.attempt(
            "plain", "cuda", MPGCN_EMULATOR_SKIP=place, MPGCN_EMULATOR_ORDER=order
        )
        return result.returncode != 0 or not np.array_equal(runner.output()[1], wanted)

    assert any(map(goes_wrong, ORDERS))


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("sound", ""),
        ("past-global", "heap-buffer-overflow"),
        ("past-shared", "heap-buffer-overflow"),
        ("misaligned-vector", "misaligned address"),
        ("misaligned-copy", "source is misaligned"),
        ("matrix-in-global", "outside shared memory"),
        ("divergent-warp", "not every lane"),
        ("divergent-barrier", "not every thread"),
        ("too-many-threads", "invalid configuration"),
        ("too-tall-grid", "invalid configuration"),
        ("empty-grid", "invalid configuration"),
        ("shared-not-requested", "cudaLaunchKernel failed: invalid argument"),
        ("shared-past-limit", "cudaFuncSetAttribute failed"),
        ("wrong-device", "invalid resource handle"),
        ("early-without-waiting", "did not wait"),
    ],
)
def test_planted_faults(fault, report):
    result = run(build("sanitized", "planted_faults"), fault)
    assert (result.returncode == 0) == (fault == "sound") and report in result.stderr


def test_every_runtime_call_is_checked(tmp_path):
    spec = narrow(1, 1, streams=("joint",), main_widths=(32,), main_strides=(1,))
    runner = plan_run(tmp_path, Case(spec, batch=1))
    failures = []
    while result := runner.attempt(
        "plain", "cuda", MPGCN_EMULATOR_FAIL_CALL=str(len(failures) + 1)
    ):
        if result.returncode == 0:
            break
        assert result.returncode == 1 and "unknown error" in result.stderr
        failures.append(result.stderr)
    # The run that passed was past the last call, which waits for the result.
    assert "cudaStreamSynchronize" in failures[-1] and "cudaEventRecord" in failures[-2]
    assert sum("cudaGraphLaunch" in failure for failure in failures) == 2


def test_counts_of_products_traffic_and_bank_conflicts(small, tmp_path):
    case, runner = small
    runner("plain", "cuda", MPGCN_EMULATOR_COUNTS=str(tmp_path / "counts"))
    launches = np.loadtxt(tmp_path / "counts")[-13:]  # the first thirteen are the probe's
    _, wide, _, least_passes, passes, products = launches.sum(axis=0)
    assert 1 < products * 16 * 8 * 16 / needed_macs(case.spec) < 3
    assert wide > 0 and least_passes < passes < 1.3 * least_passes
