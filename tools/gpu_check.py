#!/usr/bin/env python3
"""Build, test, sanitize and benchmark on a GPU machine, with no network, in under eight minutes.

It uses this Python's torch, pytest, hypothesis, pybind11, cmake and ninja, and installs nothing.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "gpu-check"
TOTAL_SECONDS = 465
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
SANITIZED_TESTS = (
    "each_kernel or long or uneven-widths or separate or (statistics_match and not widest)"
    " or cameras_in_a_batch"
)


class Step(NamedTuple):
    name: str
    command: list[str]
    seconds: int
    summary: str  # matches the lines of its log that are worth repeating


class Result(NamedTuple):
    name: str
    outcome: str
    seconds: float
    lines: list[str]


def phases() -> list[list[Step]]:
    """Steps of one phase run side by side. A benchmark has the GPU to itself."""
    build = [
        sys.executable,
        "setup.py",
        "build_ext",
        "--inplace",
        f"--build-temp={BUILD}/cmake",
    ]
    passed = r"^(FAILED|ERROR) |\d+ (passed|failed)"
    tests = [*PYTEST, "-m", "gpu and not slow", "-k"]
    checks = [
        Step("tests", [*tests, "not test_compile and not continuous"], 160, passed),
        Step("continuous", [*tests, "continuous"], 160, passed),
        Step("torch-compile", [*tests, "test_compile"], 160, passed),
    ]
    for tool in ("memcheck", "racecheck"):
        sanitizer = [
            *("env", "MPGCN_CUDA_TUNE=0"),  # timing would repeat every launch many times
            "compute-sanitizer",
            f"--tool={tool}",
            "--error-exitcode=1",
            "--kernel-name=kns=mpgcn",
        ]
        checks.append(
            Step(
                tool,
                [*sanitizer, *PYTEST, "-m", "gpu", "-k", SANITIZED_TESTS],
                130,
                f"SUMMARY|{passed}",
            )
        )

    def benchmark(name: str, seconds: int, module: str, *options: str) -> list[Step]:
        return [
            Step(
                name,
                [sys.executable, "-m", f"benchmarks.{module}", *options],
                seconds,
                r"^batch |^chunk |MAC/s",
            )
        ]

    training = ("training", "nba", "--device=cuda", "--precision=bf16")
    return [
        [Step("build", build, 150, "Building the CUDA engine|error")],
        checks,
        benchmark("inference", 80, "gpu_inference", "--peers", "eager", "graph"),
        benchmark("streams", 40, "gpu_streams"),
        benchmark("training", 70, *training, "--peers", "eager"),
        # Compiling the peers takes minutes. These get the time that is left; --only gives them all.
        benchmark(
            "inference-compiled", TOTAL_SECONDS, "gpu_inference", "--batches", "1", "64", "16"
        ),
        benchmark("training-compiled", TOTAL_SECONDS, *training),
    ]


def run_step(step: Step, logs: Path, deadline: float) -> Result:
    start = time.monotonic()
    if deadline - start < 5:
        return Result(step.name, "no time", 0, [])
    environment = os.environ | {
        "PATH": os.pathsep.join(
            [str(Path(sys.executable).parent), os.environ["PATH"], "/usr/local/cuda/bin"]
        ),
        "PYTHONUNBUFFERED": "1",
        "OMP_NUM_THREADS": "4",
        "MPGCN_CUDA": "1",
        "MPGCN_REQUIRE_GPU": "1",
    }
    log = logs / f"{step.name}.log"
    with log.open("w") as file:
        try:
            process = subprocess.Popen(
                step.command,
                cwd=ROOT,
                env=environment,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        except OSError as error:
            return Result(step.name, "FAILED", 0, [str(error)])
        try:
            outcome = "FAILED" if process.wait(min(step.seconds, deadline - start)) else "ok"
        except subprocess.TimeoutExpired:
            outcome = "TIMED OUT"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    lines = log.read_text(errors="replace").splitlines()
    summary = [line for line in lines if re.search(step.summary, line)]
    return Result(step.name, outcome, time.monotonic() - start, summary[-5:] or lines[-1:])


def _is_extra(result: Result) -> bool:
    return result.name.endswith("-compiled") and result.outcome != "FAILED"


def main() -> int:
    every_step = [step.name for phase in phases() for step in phase]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, default=BUILD / "logs", help="default: %(default)s")
    parser.add_argument("--only", nargs="+", choices=every_step, default=every_step)
    arguments = parser.parse_args()
    arguments.logs.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + TOTAL_SECONDS
    results: list[Result] = []
    with ThreadPoolExecutor() as pool:
        for phase in phases():
            steps = [step for step in phase if step.name in arguments.only]
            for result in pool.map(lambda step: run_step(step, arguments.logs, deadline), steps):
                print(f"{result.name}: {result.outcome}", flush=True)
                results.append(result)
    print(f"\nlogs are in {arguments.logs}")
    for name, outcome, seconds, lines in results:
        print(
            f"{name:18} {outcome:9} {seconds:4.0f} s  "
            + f"\n{'':37}".join(line[:170] for line in lines)
        )
    return int(any(result.outcome != "ok" and not _is_extra(result) for result in results))


if __name__ == "__main__":
    sys.exit(main())
