"""Our fused CPU and CUDA engines, which run a plan."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.devices import resolve_device
from mpgcn_fast.engines.engine import Engine, Steps, StepScores
from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.lowering.plan import Probe, build_plan, plan_spec, with_probe
from mpgcn_fast.lowering.probe import probe_clip
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.model.spec import ModelSpec
from mpgcn_fast.native import native

if TYPE_CHECKING:
    from torch import Tensor

MAX_THREADS = 256


class NativeEngine(Engine):
    """`core` is an engine of the native module."""

    def __init__(self, core: Any, spec: ModelSpec, device: str, precision: str) -> None:
        self._core, self.spec, self.device, self.precision = core, spec, device, precision
        self.gives = spec.outputs

    def describe(self) -> str:
        return self._core.describe()

    def run(
        self,
        poses: Floats,
        objects: Floats,
        logits: Floats,
        features: Floats | None = None,
        person_logits: Floats | None = None,
    ) -> None:
        self._core.run(poses, objects, logits, features, person_logits)


class CudaEngine(NativeEngine):
    def device_logits(self, poses: "Tensor", objects: Any, check: bool) -> "Tensor":
        from mpgcn_fast.engines.device_tensors import enqueue_logits  # it imports torch

        return enqueue_logits(self._core, self.device, self.spec, poses, objects, check)


class NativeStepEngine(Engine):
    """For a continuous model. `core` is a StepEngine of the native module."""

    def __init__(self, core: Any, spec: ContinuousSpec, device: str, precision: str) -> None:
        self._core, self.spec, self.device, self.precision = core, spec, device, precision
        self.gives = spec.outputs

    def describe(self) -> str:
        return self._core.describe()

    def make_past(self) -> Any:
        return self._core.make_past()

    def advance(self, cameras: Sequence[Steps]) -> list[StepScores]:
        return [StepScores(*scores) for scores in self._core.advance(cameras)]


def require_threads(threads: int | None) -> None:
    if threads is not None:
        require_range("threads", threads, 1, MAX_THREADS)


def proven_plan(model: StoredModel[Any]) -> bytearray:
    """The plan with its probe, whose logits come from the CPU engine in fp32."""
    plan = build_plan(model)
    if isinstance(model.spec, ContinuousSpec):  # its CUDA engine asks the CPU engine as it loads
        return plan
    probe = Probe(*probe_clip(model), np.empty((1, len(model.spec.classes)), np.float32))
    native().cpu_engine(plan, "fp32", 0).run(*probe)
    return with_probe(plan, probe)


def open_native(
    model: StoredModel[Any], device: str, precision: str | None, threads: int | None
) -> Engine:
    device = resolve_device(device, precision)
    plan = build_plan(model) if device == "cpu" else proven_plan(model)
    return open_plan(plan, device, precision, threads)


def open_plan(
    plan: bytes | bytearray, device: str, precision: str | None, threads: int | None
) -> Engine:
    require_threads(threads)
    device = resolve_device(device, precision)
    precision = (precision or ("fp32" if device == "cpu" else "fp16")).lower()
    if device != "cpu" and precision != "fp16":
        raise MpgcnError(f"the CUDA engine runs in fp16, not {precision}; use the CPU for that")
    spec, module = plan_spec(plan), native()
    if isinstance(spec, ContinuousSpec):
        if device == "cpu":
            core = module.cpu_step_engine(plan, precision, threads or 0)
        else:
            core = module.cuda_step_engine(plan, int(device.removeprefix("cuda:")))
        return NativeStepEngine(core, spec, device, precision)
    if device == "cpu":
        return NativeEngine(
            module.cpu_engine(plan, precision, threads or 0), spec, device, precision
        )
    return CudaEngine(
        module.CudaEngine(plan, int(device.removeprefix("cuda:"))), spec, device, precision
    )
