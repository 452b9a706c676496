"""What nvcc makes of the kernels. None of this needs a GPU."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.cuda_counts import GPUS, count_launches, longest_product_loop, total
from mpgcn_fast.engines.native_engine import proven_plan
from mpgcn_fast.model.presets import preset
from mpgcn_fast.native import native
from mpgcn_fast.nn.storage import untrained
from tests.builds import ROOT, WHEELS, cuda_program, run, succeed
from tests.cases import narrow
from tests.conftest import need

pytestmark = pytest.mark.extended


def cuda_tool(name):
    need(shutil.which(cuda_program(name)), name, "MPGCN_REQUIRE_NVCC")
    return cuda_program(name)


@pytest.fixture
def disassembler():
    cuda_tool("nvcc"), cuda_tool("nvdisasm")


@pytest.mark.parametrize("architecture", ["sm_87", "sm_90"])
@pytest.mark.parametrize(
    "source", sorted(ROOT.glob("csrc/cuda/*/*.cu")), ids=lambda file: file.name
)
def test_no_kernel_spills(source, architecture, tmp_path):
    options = ["-std=c++17", "-O3", f"-arch={architecture}", "-Xptxas=-v", "-Werror=all-warnings"]
    result = run(
        cuda_tool("nvcc"), *options, f"-I{ROOT}/csrc", "-cubin", source, "-o", tmp_path / "k"
    )
    assert result.returncode == 0, result.stderr
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", result.stderr)) == {"0"}


@pytest.mark.parametrize("gpu", GPUS)
def test_the_machine_code_does_the_emulators_products(
    disassembler, emulator, monkeypatch, tmp_path, gpu
):
    spec = narrow(9, 2, streams=("joint",), main_widths=(64, 96))
    walked = [each.a_clip.products for each in count_launches(spec, gpu, 1)]
    monkeypatch.setenv("MPGCN_EMULATOR_GPU", gpu)
    monkeypatch.setenv("MPGCN_EMULATOR_COUNTS", str(tmp_path / "counts"))
    native().CudaEngine(proven_plan(untrained(spec)), 0)  # which runs its probe
    assert walked == list(np.loadtxt(tmp_path / "counts")[:, -1]) and sum(walked) > 0


@pytest.mark.slow
@pytest.mark.parametrize("gpu", GPUS)
def test_an_nba_clip_keeps_to_its_budget(disassembler, gpu):
    launches = count_launches(preset("nba"), gpu, 64)
    assert total(launches).instructions <= 45e6 and total(launches).weight_bytes <= 150e6
    assert max(longest_product_loop(each.kernel) for each in launches) <= 32


def test_the_installed_module_has_tensor_core_code():
    cuda_tool("nvcc")
    path = {"NVDISASM_PATH": str(Path(cuda_tool("nvdisasm")).parent)}
    listing = succeed(cuda_tool("cuobjdump"), "-sass", native().__file__, env=path)
    kernels = [
        part for part in listing.split("Function : ") if "block_kernel" in part.split("\n")[0]
    ]
    assert kernels
    for kernel in kernels:
        assert all(name in kernel for name in ("HMMA.16816.F32", "LDSM.16.M88.4", "LDG.E.128"))


def test_the_emulators_fragments_are_cutes(tmp_path):
    nvcc, headers = cuda_tool("nvcc"), WHEELS / "cutlass_library" / "source" / "include"
    need(headers.is_dir(), "the nvidia-cutlass wheel", "MPGCN_REQUIRE_NVCC")
    source = ROOT / "tests" / "native" / "cute_layouts.cu"
    succeed(nvcc, "-std=c++17", f"-I{headers}", source, "-o", tmp_path / "layouts")
    assert re.fullmatch(r"0 of [1-9]\d+ differ\n", succeed(tmp_path / "layouts"))


@pytest.mark.parametrize(
    ("wanted", "built"),
    [
        ("", "80-real;87-real;90"),
        ("8.7", "87-real"),
        ("7.5;8.6 9.0a 12.0+PTX", "86-real;90-real;120"),
        ("75", "80-real;87-real;90"),
        ("110", "110-real"),
        ("Turing;Ampere", "80-real;86"),
    ],
)
def test_architecture_lists(wanted, built, tmp_path):
    script = tmp_path / "try.cmake"
    script.write_text(
        f"cmake_minimum_required(VERSION 3.22)\ninclude({ROOT}/cmake/cuda_architectures.cmake)\n"
        f'mpgcn_architectures("{wanted}" out)\nmessage(STATUS "${{out}}")'
    )
    assert succeed("cmake", "-P", script) == f"-- {built}\n"
