"""A TensorRT engine, and the companion file that says what it is.

The engine itself stays a plain one that trtexec and DeepStream can load. torch supplies the device
memory and the stream.
"""

import hashlib
import threading
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.devices import parse_device
from mpgcn_fast.engines.engine import Steps
from mpgcn_fast.engines.foreign import ForeignEngine
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.lowering.plan import Probe
from mpgcn_fast.lowering.probe import PROBE_TOLERANCE, ChunkProbe, probe_error
from mpgcn_fast.lowering.tensorrt_library import TensorRT
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.fusion import AnySpec
from mpgcn_fast.model.model_file import read_tensors, write_tensors
from mpgcn_fast.model.version_1 import scale_of_confidences, with_confidence_scale
from mpgcn_fast.schema import parse

FORMAT_VERSION = 3
_AGAIN = "run `mpgcn export` again on this machine"


@dataclass(frozen=True)
class EngineInfo:
    model: AnySpec
    precision: str
    route: str
    max_batch: int
    tensorrt: str
    gpu: str | None  # None if it was built with no GPU, and so is unchecked
    fingerprint: str
    max_frames: int | None = None  # in a continuous model's chunk

    def require_runnable(self, content: bytes, library: TensorRT) -> None:
        if fingerprint(content) != self.fingerprint:
            raise MpgcnError(
                "it is damaged, or its .meta file is another engine's; copy both again"
            )
        if library.version != self.tensorrt:
            raise MpgcnError(
                f"it was built by {self.tensorrt}, and this is {library.version}; {_AGAIN}"
            )

    def require_gpu(self, gpu: str) -> None:
        if self.gpu not in (None, gpu):
            raise MpgcnError(f"it was built for {self.gpu}, and this is {gpu}; {_AGAIN}")

    def require_batch(self, clips: int) -> None:
        if clips > self.max_batch:
            raise MpgcnError(
                f"this engine takes at most {self.max_batch} clips at once, got {clips}; pass "
                "fewer, or export it with a larger --max-batch"
            )


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def describe_gpu(index: int) -> str:
    import torch

    if index >= torch.cuda.device_count():
        raise MpgcnError(f"an engine needs a GPU, and torch does not see cuda:{index}")
    return "{} (sm_{}{})".format(
        torch.cuda.get_device_name(index), *torch.cuda.get_device_capability(index)
    )


def companion_of(path: Path) -> Path:
    return path.with_name(path.name + ".meta")


def write_companion(path: Path, info: EngineInfo, probe: Probe | ChunkProbe) -> None:
    """`path` is the engine's."""
    write_tensors(companion_of(path), "engine", FORMAT_VERSION, asdict(info), probe._asdict())


def read_companion(path: Path) -> tuple[EngineInfo, Probe | ChunkProbe]:
    with concerning(
        f"it needs {companion_of(path).name}, which the export wrote beside it", TypeError
    ):
        version, header, arrays = read_tensors(companion_of(path), "engine", FORMAT_VERSION)
        info = parse(EngineInfo, header)
        probe = ChunkProbe(**arrays) if isinstance(info.model, ContinuousSpec) else Probe(**arrays)
    if version == 1:  # its probe was drawn to match the input norms' statistics
        scale = scale_of_confidences(probe.poses[..., info.model.layout.axes :])
        info = replace(info, model=with_confidence_scale(info.model, scale))
    return info, probe


class TensorRTEngine(ForeignEngine):
    def __init__(self, library: TensorRT, content: bytes, info: EngineInfo, index: int) -> None:
        info.require_runnable(content, library)
        info.require_gpu(describe_gpu(index))
        import torch

        self.library, self.info, self.spec = library, info, info.model
        self.device, self.precision = f"cuda:{index}", info.precision
        self.gives = info.model.outputs if isinstance(info.model, ContinuousSpec) else ("logits",)
        self.max_batch, self.max_frames = info.max_batch, info.max_frames
        if info.route == "plugin":
            library.plugin_creator()
        with torch.cuda.device(index):
            self._stream = torch.cuda.Stream()
            self._runtime = library.module.Runtime(library.logger)
            self._engine = self._runtime.deserialize_cuda_engine(content)
            self._context = (
                None if self._engine is None else self._engine.create_execution_context()
            )
        if self._context is None:
            raise library.failure(f"TensorRT cannot load it; {_AGAIN}")
        self._turn = threading.Lock()

    @staticmethod
    def load(path: Path, device: str) -> "TensorRTEngine":
        info, probe = read_companion(path)
        kind, index = parse_device(device)
        if kind == "cpu":
            raise MpgcnError("an engine runs only on a GPU; for the CPU load the model or its plan")
        engine = TensorRTEngine(TensorRT.find(), path.read_bytes(), info, index or 0)
        if isinstance(probe, ChunkProbe):
            steps = Steps(engine.make_past(), probe.poses, probe.objects, probe.facts)
            logits = engine.advance([steps])[0].logits.reshape(1, -1)
        else:
            logits = np.empty_like(probe.logits)
            engine.run(probe.poses, probe.objects, logits, None)
        if not (error := probe_error(logits, probe.logits.reshape(1, -1))) < PROBE_TOLERANCE:
            raise MpgcnError(
                f"it failed its probe ({error:.1e} off), so it will not serve; {_AGAIN}"
            )
        return engine

    def describe(self) -> str:
        return f"{self.info.tensorrt}, {self.info.route} route"

    def _compute(self, inputs: dict[str, Floats], wanted: list[str]) -> list[Floats]:
        import torch

        clips, context = len(inputs["poses"]), self._context
        assert context is not None
        self.info.require_batch(clips)
        with self._turn, torch.cuda.device(self.device), torch.cuda.stream(self._stream):
            tensors = {
                name: torch.tensor(array, device=self.device) for name, array in inputs.items()
            }
            accepted = [
                context.set_input_shape(name, tuple(t.shape)) for name, t in tensors.items()
            ]
            if not all(accepted):
                raise self.library.failure("TensorRT does not take input of this shape")
            for name in self.gives:
                tensors[name] = tensors["poses"].new_empty(tuple(context.get_tensor_shape(name)))
            accepted += [
                context.set_tensor_address(name, t.data_ptr()) for name, t in tensors.items()
            ]
            if not (all(accepted) and context.execute_async_v3(self._stream.cuda_stream)):
                raise self.library.failure("TensorRT could not run the engine")
            return [tensors[name].cpu().numpy() for name in wanted]
