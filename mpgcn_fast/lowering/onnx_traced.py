"""GIRN and the continuous model in ONNX, traced from their torch modules."""

import logging
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from mpgcn_fast.clips.random_clips import random_clips
from mpgcn_fast.lowering.onnx_builder import OPSET, Value
from mpgcn_fast.lowering.probe import probe_chunk
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.girn_spec import GirnSpec
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.nn.continuous import ContinuousMPGCN
from mpgcn_fast.nn.storage import from_stored
from mpgcn_fast.optional import optional_import


class _SumsAsProducts(TorchFunctionMode):
    """A sum along edges would be a ScatterND that adds, which TensorRT does not have."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.index_add and not kwargs:
            sums, axis, targets, values = args
            if axis == max(sums.ndim - 2, 0):
                edges = torch.arange(sums.shape[axis])[:, None] == targets
                return sums + edges.to(values.dtype) @ values
        return func(*args, **(kwargs or {}))


class _Outputs(nn.Module):
    def __init__(self, model: Any, count: int) -> None:
        super().__init__()
        self.model, self.count = model, count

    def forward(self, **inputs: Tensor) -> tuple[Tensor | None, ...]:
        with _SumsAsProducts():
            return tuple(self.model.logits(**inputs))[: self.count]


def girn_outputs(
    model: StoredModel[GirnSpec], precision: str, count: int, *inputs: Value
) -> list[Value]:
    """The group's logits, then the people's. In fp16, all but g stays fp32."""
    module, spec = from_stored(model), model.spec
    if precision == "fp16":
        module.get_submodule("relations.g").half()
    clips = dict(zip(("poses", "objects"), random_clips(spec.layout, spec.clip, 3), strict=True))
    return _traced(_Outputs(module, count), clips, dict.fromkeys(clips, 1), inputs)


def continuous_outputs(
    model: StoredModel[ContinuousSpec], precision: str, count: int, *inputs: Value
) -> list[Value]:
    """Each step's logits, then the people's, for any batch, steps and people."""
    module = from_stored(model)
    if precision == "fp16":
        _halve_blocks(module)
    # Sizes that are not 1, and that differ, so that the tracer takes none of them for fixed.
    chunks = probe_chunk(model.spec, cameras=2, steps=11, people=5)._asdict()
    return _traced(_Outputs(module, count), chunks, {"poses": 3, "objects": 2, "facts": 3}, inputs)


def _halve_blocks(module: ContinuousMPGCN) -> None:
    """The input terms, their norms and the classifiers stay fp32."""

    def cast(dtype: torch.dtype, _: nn.Module, given: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(each.to(dtype) for each in given)

    heads = [head for head in module.classifiers() if head is not None]
    for head in heads:
        head.register_forward_pre_hook(partial(cast, torch.float32))
    for part in module.children():
        if part not in (module.terms, module.input_norms, *heads):
            for layer in part.half().modules():
                layer.register_forward_pre_hook(partial(cast, torch.float16))


def _traced(
    module: _Outputs,
    examples: Mapping[str, NDArray[Any]],
    free_axes: Mapping[str, int],
    inputs: tuple[Value, ...],
) -> list[Value]:
    """`free_axes` says how many of each input's leading axes may have any size."""
    optimizer = optional_import("onnxscript", "onnx").optimizer
    tensors = {value.name: torch.from_numpy(examples[value.name]) for value in inputs}
    shapes = torch.export.ShapesCollection()
    for name, tensor in tensors.items():
        shapes[tensor] = dict.fromkeys(range(free_axes[name]), torch.export.Dim.DYNAMIC)
    for library in ("torch.onnx", "onnx_ir", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # they are about torch's insides; the export is checked
        program = torch.onnx.export(
            module.eval(),
            kwargs=tensors,
            input_names=[*tensors],
            opset_version=OPSET,
            dynamic_shapes=shapes.dynamic_shapes(module, (), tensors),
            dynamo=True,
            verbose=False,
            optimize=False,  # it takes adding 1e-12 for adding nothing, and then 0 / 0 follows
        )
    assert program is not None
    optimizer.inline(program.model)
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    return inputs[0].builder.include(program.model_proto.graph)
