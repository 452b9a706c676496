"""Exports: the plan, ONNX and TensorRT. `exporter.export` is the entry point."""

from mpgcn_fast.optional import optional_import
from mpgcn_fast.runtime.fusion import AnySpec
from mpgcn_fast.runtime.model_file import StoredModel


def onnx_bytes(model: StoredModel[AnySpec], precision: str, people: bool = True) -> bytes:
    """With `people`, a person head's logits are a second output."""
    optional_import("onnx", "onnx")
    from mpgcn_fast.export.onnx_model import build_onnx

    return build_onnx(model, precision, people).SerializeToString()
