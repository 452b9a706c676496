"""Opening the engine for a device."""

from typing import Protocol

from mpgcn_fast.data.clip import Floats
from mpgcn_fast.errors import MpgcnError, require_range, unknown
from mpgcn_fast.runtime.model_file import StoredModel
from mpgcn_fast.runtime.native import native
from mpgcn_fast.runtime.plan import build_plan

MAX_THREADS = 256


class Engine(Protocol):
    def describe(self) -> str: ...

    def run(
        self, poses: Floats, objects: Floats, logits: Floats, features: Floats | None
    ) -> None: ...


def resolve_device(device: str) -> str:
    name = str(device).lower()
    if name in ("auto", "cpu"):
        return "cpu"
    if name.partition(":")[0] == "cuda":
        raise MpgcnError(
            f"the device {device} is not there: this build has no CUDA engine; use cpu"
        )
    raise unknown("device", device, ("auto", "cpu", "cuda"))


def open_engine(model: StoredModel, device: str, precision: str, threads: int | None) -> Engine:
    if threads is not None:
        require_range("threads", threads, 1, MAX_THREADS)
    engine: Engine = native().cpu_engine(build_plan(model), precision, threads or 0)
    return engine
