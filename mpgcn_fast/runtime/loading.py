"""Opening a model or any of its exports."""

from pathlib import Path

from mpgcn_fast.errors import concerning
from mpgcn_fast.runtime.engines import Opened, open_model, open_plan
from mpgcn_fast.runtime.foreign import require_precision
from mpgcn_fast.runtime.model_file import read_model, require_sane_file
from mpgcn_fast.runtime.onnx_engine import OnnxEngine
from mpgcn_fast.runtime.tensorrt_engine import TensorRTEngine

EXPORT_SUFFIXES = (".mpgcn", ".onnx", ".engine")


def open_file(path: Path, device: str, precision: str | None, threads: int | None) -> Opened:
    suffix = path.suffix.lower()
    if suffix not in EXPORT_SUFFIXES or path.is_dir():
        model = read_model(path)
        with concerning(path):
            return open_model(model, device, precision, threads)
    with concerning(path):
        require_sane_file(path)
        if suffix == ".mpgcn":
            return open_plan(path.read_bytes(), device, precision, threads)
        engine = (
            OnnxEngine(path, device, threads)
            if suffix == ".onnx"
            else TensorRTEngine.load(path, device)
        )
        require_precision(precision, engine.precision)
        return Opened(engine.spec, engine, engine.device, engine.precision)
