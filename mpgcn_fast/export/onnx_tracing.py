"""ONNX from the torch modules, for the models that have no plan."""

import logging
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from mpgcn_fast.data.random_clips import random_clips
from mpgcn_fast.nn.classifier import Classifier
from mpgcn_fast.nn.storage import from_stored
from mpgcn_fast.optional import optional_import
from mpgcn_fast.runtime.fusion import AnySpec
from mpgcn_fast.runtime.model_file import StoredModel

OPSET = 18  # the lowest that torch writes


class _Outputs(nn.Module):
    def __init__(self, model: Classifier, count: int) -> None:
        super().__init__()
        self.model, self.count = model, count

    def forward(self, poses: Tensor, objects: Tensor | None = None) -> tuple[Tensor | None, ...]:
        return tuple(self.model.logits(poses, objects))[: self.count]


def trace_onnx(model: StoredModel[AnySpec], precision: str, outputs: list[str]) -> Any:
    optional_import("onnxscript", "onnx")
    module, names = from_stored(model), [*model.spec.input_shapes]
    if precision == "fp16":
        module.halve()
    clips = random_clips(model.spec.layout, model.spec.clip, 3)[: len(names)]
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # they are about torch's insides; the export is checked
        program = torch.onnx.export(
            _Outputs(module, len(outputs)).eval(),
            tuple(map(torch.from_numpy, clips)),
            input_names=names,
            output_names=outputs,
            opset_version=OPSET,
            dynamic_shapes={name: {0: batch} for name in names},
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    for part in (
        proto.graph,
        *proto.graph.node,
        *proto.graph.value_info,
        *proto.graph.input,
        *proto.graph.output,
    ):
        del part.metadata_props[:]  # stack traces, with this machine's paths in them
    return proto
