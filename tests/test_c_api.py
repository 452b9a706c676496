import platform
import re
from dataclasses import replace

import numpy as np
import pytest

from mpgcn_fast.clips.fitting import REASSIGNMENTS
from mpgcn_fast.engines.native_engine import proven_plan
from tests.builds import ROOT, TOOLCHAINS, build, run, succeed
from tests.cases import LAYOUTS, Case, narrow
from tests.conftest import need_programs
from tests.continuous import model_of
from tests.goldens import golden, relative_error

pytestmark = pytest.mark.extended

CROSS = [option for option in TOOLCHAINS["aarch64"] if "static" not in option]


@pytest.mark.parametrize("target", ["host", "aarch64"])
def test_the_example_meets_a_golden_against_the_installed_library(target, tmp_path):
    options, qemu = ["-GNinja"], []
    if target == "aarch64":
        if platform.machine() == target:
            pytest.skip("that is the host")
        need_programs("aarch64-linux-gnu-g++", "qemu-aarch64")
        options, qemu = options + CROSS, ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    library, prefix, example = (
        ROOT / "build" / f"library-{target}",
        tmp_path / "prefix",
        tmp_path / "example",
    )
    succeed("cmake", "-S", ROOT, "-B", library, "-DMPGCN_CUDA=0", *options)
    succeed("cmake", "--build", library)
    succeed("cmake", "--install", library, "--prefix", prefix)
    succeed(
        "cmake",
        "-S",
        ROOT / "examples" / "c_api",
        "-B",
        example,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        *options,
    )
    succeed("cmake", "--build", example)

    gold = golden("volleyball")
    (tmp_path / "plan").write_bytes(proven_plan(gold.stored))
    (tmp_path / "clip").write_bytes(gold.poses[0].tobytes() + gold.objects[0].tobytes())
    command = [*qemu, example / "recognise", tmp_path / "plan", tmp_path / "clip"]
    logits, label = succeed(*command).splitlines()
    assert relative_error(np.array(logits.split(), float), gold["logits"][0]) < 1e-5
    assert label == gold.spec.classes[gold["logits"][0].argmax()]
    assert "built without CUDA" in run(*command, "cuda").stderr


def test_the_header_is_c():
    header = ROOT / "csrc" / "include" / "mpgcn" / "mpgcn.h"
    assert succeed("cc", "-std=c99", "-pedantic", "-Werror", "-fsyntax-only", "-xc", header) == ""


def test_every_function_and_status(tmp_path):
    case = Case(narrow(layout=LAYOUTS[-2], streams=("joint",)))
    (tmp_path / "plan").write_bytes(proven_plan(case.stored))
    (tmp_path / "continuous").write_bytes(proven_plan(model_of("points")))
    program = build("sanitized", "c_api_check")
    cache = {"XDG_CACHE_HOME": str(tmp_path)}  # for the tiles that it times
    assert succeed(program, tmp_path / "plan", tmp_path / "continuous", env=cache) == "ok\n"


@pytest.mark.parametrize("rounds", [4_000, pytest.param(150_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("version", [1, 2, "continuous"])
def test_a_damaged_plan_is_never_a_crash_or_a_huge_allocation(version, rounds, tmp_path):
    if version == 1:
        plan = ROOT / "tests" / "formats" / "1" / "model.mpgcn"
        rounds //= 4  # it is a larger model
    elif version == "continuous":
        plan = tmp_path / "plan"
        plan.write_bytes(proven_plan(model_of("points")))
        rounds //= 4
    else:
        spec = narrow(3, 2, streams=("joint", "bone-motion"), main_widths=(32,), main_strides=(2,))
        plan = tmp_path / "plan"
        plan.write_bytes(proven_plan(Case(spec).stored))
    limit = {"ASAN_OPTIONS": "max_allocation_size_mb=8"}
    report = succeed(build("sanitized", "fuzz_plan"), plan, rounds, env=limit)
    accepted, refused = map(int, re.findall(r"\d+", report))
    assert accepted > rounds / 50 and refused > rounds / 2


def stress(tmp_path, toolchain, calls, reassignment="tracks", *launcher):
    spec = narrow(
        3, 3, LAYOUTS[-2], streams=("joint", "bone"), main_widths=(32,), main_strides=(2,)
    )
    spec = replace(spec, clip=replace(spec.clip, reassignment=reassignment))
    return stress_model(tmp_path, Case(spec).stored, toolchain, calls, *launcher)


def stress_model(tmp_path, model, toolchain, calls, *launcher):
    (tmp_path / "plan").write_bytes(proven_plan(model))
    pages = succeed(*launcher, build(toolchain, "stress"), tmp_path / "plan", calls)
    return [4096 * int(count) for count in pages.split()]


@pytest.mark.parametrize("reassignment", REASSIGNMENTS)
def test_random_detections_under_sanitizers(tmp_path, reassignment):
    assert len(stress(tmp_path, "sanitized", 3_000, reassignment)) == 2


def test_threads_share_a_model_under_thread_sanitizer(tmp_path):
    # GCC 12's runtime cannot start in the wide random address space of newer kernels.
    assert len(stress(tmp_path, "threads", 1_500, "tracks", "setarch", "-R")) == 2


@pytest.mark.parametrize("toolchain", ["sanitized", "threads"])
def test_threads_share_a_continuous_model_under_sanitizers(tmp_path, toolchain):
    assert len(stress_model(tmp_path, model_of("boxes"), toolchain, 800, "setarch", "-R")) == 2


def test_memory_is_flat_over_100_000_calls(tmp_path):
    early, late = stress(tmp_path, "plain", 100_000)
    assert late - early < 1 << 20
