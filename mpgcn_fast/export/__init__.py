"""Exports: the plan, ONNX and TensorRT. `exporter.export` is the entry point."""

from mpgcn_fast.optional import optional_import
from mpgcn_fast.runtime.model_file import StoredModel


def onnx_bytes(model: StoredModel, precision: str) -> bytes:
    optional_import("onnx")
    from mpgcn_fast.export.onnx_model import build_onnx

    return build_onnx(model, precision).SerializeToString()
