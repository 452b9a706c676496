"""Any model as ONNX. A fusion is its members' graphs side by side, and their weighted sum."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from mpgcn_fast.lowering.onnx_builder import OPSET, Builder, Value
from mpgcn_fast.lowering.onnx_metadata import METADATA_KEY, metadata_text
from mpgcn_fast.lowering.onnx_mpgcn import mpgcn_outputs
from mpgcn_fast.lowering.onnx_traced import continuous_outputs, girn_outputs
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.fusion import AnySpec
from mpgcn_fast.model.members import members_of
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.version import __version__

IR_VERSION = 8
_WRITERS: dict[str, Callable[..., list[Value]]] = {
    "mpgcn": mpgcn_outputs,
    "girn": girn_outputs,
    "continuous": continuous_outputs,
}
Shapes = Mapping[str, tuple[int | str, ...]]


def build_onnx(model: StoredModel[AnySpec], precision: str, people: bool) -> ModelProto:
    spec, builder = model.spec, Builder()
    shapes: Shapes = spec.input_shapes
    steps: tuple[str, ...] = ()
    slots: int | str = spec.clip.people
    if isinstance(spec, ContinuousSpec):
        shapes, steps, slots = spec.chunk_shapes("frames", "people"), ("steps",), "people"
    outputs: dict[str, tuple[int | str, ...]] = {"logits": (*steps, len(spec.classes))}
    if people and spec.person_classes:
        outputs["person_logits"] = (*steps, slots, len(spec.person_classes))
    inputs = [Value(builder, name, _type_of(name)) for name in shapes]
    members = [
        (share, _WRITERS[member.spec.kind](member, precision, len(outputs), *inputs))
        for share, member in members_of(model)
    ]
    for place, name in enumerate(outputs):
        first, *rest = (logits[place] * share for share, logits in members)
        sum(rest, first)
        builder.nodes[-1].output[0] = name

    graph = helper.make_graph(
        builder.nodes, "mpgcn", _declared(shapes), _declared(outputs), builder.constants
    )
    result = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
    )
    result.producer_name, result.producer_version = "mpgcn-fast", __version__
    helper.set_model_props(result, {METADATA_KEY: metadata_text(spec, precision)})
    return result


def _type_of(name: str) -> np.dtype[Any]:
    return np.dtype(np.int32 if name == "facts" else np.float32)


def _declared(shapes: Shapes) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(_type_of(name)), ["batch", *shape]
        )
        for name, shape in shapes.items()
    ]
