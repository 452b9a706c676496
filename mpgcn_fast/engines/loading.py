"""Opening a model or any of its exports."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mpgcn_fast.engines.engine import Engine
from mpgcn_fast.engines.foreign import require_precision
from mpgcn_fast.engines.fusion_engine import FusionEngine
from mpgcn_fast.engines.native_engine import open_native, open_plan, require_threads
from mpgcn_fast.engines.onnx_engine import OnnxEngine
from mpgcn_fast.engines.tensorrt_engine import TensorRTEngine
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.lowering.plan import read_plan
from mpgcn_fast.model.continuous_fusion import ContinuousFusionSpec
from mpgcn_fast.model.fusion import FusionSpec
from mpgcn_fast.model.members import fuse, members_of
from mpgcn_fast.model.model_file import StoredModel, read_model, require_sane_file
from mpgcn_fast.model.weighting import require_shares

EXPORT_SUFFIXES = (".mpgcn", ".onnx", ".engine")


def require_source_model(path: Path) -> Path:
    if path.suffix.lower() in EXPORT_SUFFIXES and not path.is_dir():
        raise MpgcnError(f"{path} is an export already; give its model.safetensors")
    return path


def read_fused(paths: Sequence[Path], weights: Sequence[float]) -> StoredModel[Any]:
    """By default each model's weight is 1."""
    shares = tuple(map(float, weights)) or (1.0,) * len(paths)
    require_shares(shares, len(paths))
    return fuse([read_model(require_source_model(path)) for path in paths], shares)


def open_model(
    model: StoredModel[Any], device: str, precision: str | None, threads: int | None
) -> Engine:
    if model.spec.has_plan:
        return open_native(model, device, precision, threads)
    if isinstance(model.spec, FusionSpec | ContinuousFusionSpec):
        members = [open_model(each, device, precision, threads) for _, each in members_of(model)]
        return FusionEngine(model.spec, members)
    require_threads(threads)

    from mpgcn_fast.engines.torch_engine import TorchEngine  # the only models that need torch

    return TorchEngine(model, device, precision, threads)


def open_file(path: Path, device: str, precision: str | None, threads: int | None) -> Engine:
    suffix = path.suffix.lower()
    if suffix not in EXPORT_SUFFIXES or path.is_dir():
        model = read_model(path)
        with concerning(path):
            return open_model(model, device, precision, threads)
    with concerning(path):
        require_sane_file(path)
        if suffix == ".mpgcn":
            return open_plan(read_plan(path), device, precision, threads)
        engine = (
            OnnxEngine(path, device, threads)
            if suffix == ".onnx"
            else TensorRTEngine.load(path, device)
        )
        require_precision(precision, engine.precision)
        return engine
