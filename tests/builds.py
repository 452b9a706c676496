"""Builds the native test programs on first use. Ninja makes later runs quick."""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

import numpy as np
import pybind11

ROOT = Path(__file__).parent.parent
WHEELS = Path(sysconfig.get_path("purelib"))
TOOLCHAINS = {
    "plain": [
        "-DMPGCN_PYTHON=ON",
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
    ],
    "sanitized": [
        "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all "
        "--param=asan-use-after-return=0"  # its fake stacks do not follow fibers
    ],
    "threads": ["-DCMAKE_CXX_FLAGS_RELEASE=-O1 -g1 -fsanitize=thread"],
    "aarch64": [
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
        "-DCMAKE_EXE_LINKER_FLAGS=-static",
    ],
}


def run(*command, env=None, timeout=900, **options):
    """Runs a program with this Python's own tools (cmake, ninja, torchrun) on the path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | (env or {})
    return subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        env=environment,
        timeout=timeout,
        **options,
    )


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cuda_program(name):
    """From the path, NVIDIA's wheels or the toolkit. The bare name, if it is in none."""
    folders = [*WHEELS.glob("nvidia/cu*/bin"), "/usr/local/cuda/bin"]
    return shutil.which(name) or shutil.which(name, path=":".join(map(str, folders))) or name


@cache
def build(toolchain, target):
    options = ["-GNinja", "-DMPGCN_TESTS=ON", "-DMPGCN_CUDA=0", *TOOLCHAINS[toolchain]]
    key = hashlib.sha256(repr([sys.executable, *options]).encode()).hexdigest()[:8]
    folder = ROOT / "build" / f"tests-{toolchain}-{key}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel workers share the folder
        succeed("cmake", "-S", ROOT, "-B", folder, *options)
        succeed("cmake", "--build", folder, "--target", target, "--parallel", os.cpu_count())
    return next((folder / "tests" / "native").glob(f"{target}*"))


@cache
def emulated_module():
    """mpgcn_native, with the CUDA sources compiled against the emulator."""
    spec = importlib.util.spec_from_file_location(
        "mpgcn_emulated", build("plain", "mpgcn_emulated")
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class PlanRun:
    """A plan and its input on disk, for tests/native/run_plan.cpp."""

    def __init__(self, folder, spec, plan, poses, objects):
        self.spec, self.clips = spec, len(poses)
        self.files = [folder / name for name in ("plan", "poses", "objects", "output")]
        for file, content in zip(
            self.files, (plan, poses.tobytes(), objects.tobytes()), strict=False
        ):
            file.write_bytes(content)

    def attempt(self, toolchain, mode, **env):
        qemu = ["qemu-aarch64"] if toolchain == "aarch64" else []
        env = {"MPGCN_CUDA_TUNE": "0"} | env
        return run(*qemu, build(toolchain, "run_plan"), mode, *self.files, env=env)

    def __call__(self, toolchain, mode, **env):
        """The logits and the features."""
        self.result = self.attempt(toolchain, mode, **env)
        assert self.result.returncode == 0, self.result.stderr
        return self.output()

    def output(self):
        logits, features = np.split(
            np.fromfile(self.files[3], np.float32), [self.clips * len(self.spec.classes)]
        )
        return logits.reshape(self.clips, -1), features.reshape(
            self.clips, *self.spec.feature_shape
        )
