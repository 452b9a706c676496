"""From a stored MP-GCN to its list of stages, with norms folded and edges packed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.graph import PARTITION_COUNT, Graph
from mpgcn_fast.lowering.stages import (
    LOGITS,
    PERSON_LOGITS,
    Affine,
    AttentionGate,
    Edges,
    GraphConv,
    InputStream,
    Join,
    Keypoints,
    Linear,
    MultiScaleTemporal,
    Offsets,
    Partition,
    PlainTemporal,
    PooledHead,
    Pooling,
    Relu,
    Stage,
)
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.model.spec import DILATIONS, NORM_EPSILON, PLAIN_TAPS, TAPS, BlockShape, ModelSpec

MOTION_OFFSETS = (1, 2)


class WeightReader:
    """Reads the weights whose names start with `prefix`."""

    def __init__(self, model: StoredModel[Any], prefix: str = "") -> None:
        self.model, self.prefix = model, prefix

    def tensor(self, name: str, *shape: int) -> Floats:
        return self.model.weight(self.prefix + name, *shape).astype(np.float32, copy=False)

    def linear(self, name: str, in_width: int, width: int) -> Linear:
        return Linear(
            self.tensor(f"{name}.weight", width, in_width).T, self.tensor(f"{name}.bias", width)
        )

    def norm(self, name: str, width: int) -> Affine:
        weight, bias, mean, variance = (
            self.tensor(f"{name}.{leaf}", width).astype(np.float64)
            for leaf in ("weight", "bias", "running_mean", "running_var")
        )
        if variance.min() < 0:
            raise MpgcnError(f"the weight {self.prefix}{name}.running_var is negative")
        scale = weight / np.sqrt(variance + NORM_EPSILON)
        return Affine(scale.astype(np.float32), (bias - mean * scale).astype(np.float32))

    def normed(self, name: str, norm: str, in_width: int, width: int) -> Linear:
        return self.linear(name, in_width, width).then(self.norm(norm, width))


def stages_of(model: StoredModel[ModelSpec]) -> list[Stage]:
    """Each comes after its inputs, and has the name of its torch module where there is one."""
    spec, network, weights = model.spec, model.spec.network, WeightReader(model)
    spread_over: Pooling = "clip" if network.scaling == "spread" else "nothing"
    keypoints = Keypoints("keypoints", (), "fp32", spread_over, network.mask_missing)
    stages: list[Stage] = [keypoints]

    def add_blocks(prefix: str, shapes: list[BlockShape]) -> str:
        folds: dict[str, Callable[..., Stage]] = {
            "spatial": partial(fold_spatial, graph=spec.graph),
            "temporal": _fold_plain if network.temporal == "plain" else fold_multi_scale,
            "attention": _fold_attention,
        }
        for index, shape in enumerate(shapes):
            for part, fold in folds.items():
                name = f"{prefix}.{index}.{part}"
                stages.append(fold(name, stages[-1].name, WeightReader(model, f"{name}."), shape))
        return stages[-1].name

    branches = []
    for branch, stream in enumerate(network.streams):
        offsets = MOTION_OFFSETS if stream.endswith("motion") else ()
        norm = weights.norm(f"input_norms.{branch}", 2 * spec.layout.channels)
        stages.append(InputStream(stream, (keypoints.name,), "fp32", stream, offsets, norm))
        branches.append(add_blocks(f"branches.{branch}", spec.branch_blocks))
    stages.append(Join("joined", tuple(branches), "16-bit"))
    features = add_blocks("main", spec.main_blocks)

    def add_head(name: str, module: str, classes: int, each_person: bool) -> None:
        classifier = weights.linear(module, network.main_widths[-1], classes)
        stages.append(PooledHead(name, (features,), "fp32", "clip", each_person, classifier))

    add_head(LOGITS, "classifier", len(spec.classes), each_person=False)
    if spec.person_classes:
        add_head(PERSON_LOGITS, "person_classifier", len(spec.person_classes), each_person=True)
    return stages


def _centred(taps: int, dilation: int = 1) -> Offsets:
    return tuple((tap - taps // 2) * dilation for tap in range(taps))


def _fold_plain(name: str, source: str, weights: WeightReader, shape: BlockShape) -> Stage:
    width = shape.width
    return PlainTemporal(
        name,
        (source,),
        "16-bit",
        stride=shape.stride,
        tap_offsets=_centred(PLAIN_TAPS),
        taps=weights.normed("taps", "norm", PLAIN_TAPS * width, width),
        skip=weights.normed("skip.0", "skip.1", width, width) if shape.stride > 1 else None,
    )


def fold_multi_scale(
    name: str, source: str, weights: WeightReader, shape: BlockShape
) -> MultiScaleTemporal:
    width, quarter = shape.width, shape.width // 4
    norm = weights.norm("norm", width)
    project = weights.normed("project", "project_norm", width, 3 * quarter)
    plain = weights.linear("plain", width, quarter).then(norm.part(3 * quarter, quarter))
    skip = None
    if shape.stride == 1:
        project = Linear(
            np.hstack([project.weight, plain.weight]), np.hstack([project.bias, plain.bias])
        )
    else:  # the plain branch and the skip read the same frames, so they are one product
        skip = weights.normed("skip.0", "skip.1", width, width)
        skip.weight[:, 3 * quarter :] += plain.weight
        skip.bias[3 * quarter :] += plain.bias
    taps = tuple(
        weights.linear(f"taps.{branch}", TAPS * quarter, quarter).then(
            norm.part(branch * quarter, quarter)
        )
        for branch in range(len(DILATIONS))
    )
    return MultiScaleTemporal(
        name,
        (source,),
        "16-bit",
        stride=shape.stride,
        tap_offsets=tuple(_centred(TAPS, dilation) for dilation in DILATIONS),
        pool_offsets=_centred(TAPS),
        project=project,
        taps=taps,
        pool=norm.part(2 * quarter, quarter),
        skip=skip,
    )


def _fold_attention(name: str, source: str, weights: WeightReader, shape: BlockShape) -> Stage:
    spec, width = weights.model.spec, shape.width
    if spec.network.attention == "none":
        return Relu(name, (source,), "16-bit")
    hidden = width // spec.network.reduction
    return AttentionGate(
        name,
        (source,),
        "16-bit",
        pools_over="clip",
        group_of=np.array(spec.group_of),
        squeeze=weights.normed("squeeze", "squeeze_norm", width, hidden),
        frame_gate=weights.linear("frame_gate", hidden, width),
        group_gate=weights.linear("group_gate", hidden, width),
        norm=weights.norm("norm", width),
    )


def fold_spatial(
    name: str, source: str, weights: WeightReader, shape: BlockShape, graph: Graph
) -> GraphConv:
    in_width, width, _ = shape
    strengths = (graph.weight * weights.tensor("importance", len(graph.weight))).astype(np.float32)
    project = weights.linear("project", in_width, PARTITION_COUNT * width)
    norm = weights.norm("norm", width)
    node_bias = np.tile(norm.shift, (graph.nodes, 1))
    partitions = []
    if in_width != width:
        skip = weights.normed("skip.0", "skip.1", in_width, width)
        nodes = np.arange(graph.nodes)
        partitions.append(Partition(nodes, nodes, np.ones(graph.nodes, np.float32), skip.weight))
        node_bias += skip.bias
    for number in range(PARTITION_COUNT):
        if (edges := graph.partition == number).any():
            columns = slice(number * width, (number + 1) * width)
            matrix = project.weight[:, columns] * norm.scale
            partitions.append(
                Partition(graph.source[edges], graph.target[edges], strengths[edges], matrix)
            )
            arriving = np.bincount(graph.target[edges], strengths[edges], graph.nodes)
            node_bias += np.outer(arriving, project.bias[columns] * norm.scale)
    # Those that reach the most nodes come first, so that most nodes can stop early.
    partitions.sort(key=lambda partition: -np.count_nonzero(np.bincount(partition.targets)))
    return GraphConv(
        name,
        (source,),
        "16-bit",
        edges=_pack_edges(partitions, graph.nodes),
        weight=np.array([partition.matrix for partition in partitions]),
        node_bias=node_bias,
        identity_skip=in_width == width,
    )


def _pack_edges(partitions: list[Partition], nodes: int) -> Edges:
    cells = np.concatenate([p.targets * len(partitions) + k for k, p in enumerate(partitions)])
    order = np.argsort(cells, kind="stable")
    return Edges(
        np.searchsorted(cells[order], np.arange(nodes * len(partitions) + 1)),
        np.concatenate([partition.sources for partition in partitions])[order],
        np.concatenate([partition.weights for partition in partitions])[order],
    )
