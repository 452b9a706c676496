"""Opening the engine for a device."""

from typing import Protocol

import numpy as np

from mpgcn_fast.data.clip import Floats
from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.runtime.model_file import StoredModel
from mpgcn_fast.runtime.native import native
from mpgcn_fast.runtime.plan import Probe, build_plan, with_probe
from mpgcn_fast.runtime.probe import probe_clip

MAX_THREADS = 256


class Engine(Protocol):
    def describe(self) -> str: ...

    def run(
        self, poses: Floats, objects: Floats, logits: Floats, features: Floats | None
    ) -> None: ...


def proven_plan(model: StoredModel) -> bytearray:
    """The plan with its probe, whose logits come from the CPU engine in fp32."""
    plan = build_plan(model)
    probe = Probe(*probe_clip(model), np.empty((1, len(model.spec.classes)), np.float32))
    native().cpu_engine(plan, "fp32", 0).run(*probe)
    return with_probe(plan, probe)


def open_engine(model: StoredModel, device: str, precision: str, threads: int | None) -> Engine:
    """`device` is `cpu` or `cuda:N`."""
    if threads is not None:
        require_range("threads", threads, 1, MAX_THREADS)
    if device == "cpu":
        return native().cpu_engine(build_plan(model), precision, threads or 0)
    if precision != "fp16":
        raise MpgcnError(
            f"the CUDA engine runs in fp16, not {precision}; fp32 and bf16 need the CPU"
        )
    return native().CudaEngine(proven_plan(model), int(device.removeprefix("cuda:")))
