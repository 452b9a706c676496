"""Exports: the plan, ONNX and TensorRT. `exporter.export` is the entry point."""

import json
from dataclasses import asdict

from mpgcn_fast import __version__
from mpgcn_fast.optional import optional_import
from mpgcn_fast.runtime.fusion import AnySpec
from mpgcn_fast.runtime.members import members_of
from mpgcn_fast.runtime.model_file import StoredModel
from mpgcn_fast.runtime.onnx_engine import FORMAT_VERSION, METADATA_KEY


def onnx_bytes(model: StoredModel[AnySpec], precision: str, people: bool = True) -> bytes:
    """With `people`, a person head's logits are a second output."""
    onnx, spec = optional_import("onnx", "onnx"), model.spec
    outputs: dict[str, tuple[int, ...]] = {"logits": (len(spec.classes),)}
    if people and spec.person_classes:
        outputs["person_logits"] = (spec.clip.people, len(spec.person_classes))
    if all(member.spec.has_plan for _, member in members_of(model)):
        from mpgcn_fast.export.onnx_model import build_onnx

        proto = build_onnx(model, precision, outputs)
    else:
        from mpgcn_fast.export.onnx_tracing import trace_onnx

        proto = trace_onnx(model, precision, [*outputs])
    proto.producer_name, proto.producer_version = "mpgcn-fast", __version__
    header = {"format_version": FORMAT_VERSION, "precision": precision, "model": asdict(spec)}
    onnx.helper.set_model_props(proto, {METADATA_KEY: json.dumps(header)})
    return proto.SerializeToString()
