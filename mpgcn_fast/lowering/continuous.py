"""From a stored continuous model to its stages, and to the record that says how it is fed."""

from dataclasses import replace
from typing import Any

import numpy as np

from mpgcn_fast.graph import Graph
from mpgcn_fast.lowering.folding import WeightReader, fold_multi_scale, fold_spatial
from mpgcn_fast.lowering.stages import (
    LOGITS,
    PERSON_LOGITS,
    Affine,
    Edges,
    GraphConv,
    InputTerms,
    Join,
    Keypoints,
    Meeting,
    Offsets,
    PooledHead,
    PoolPeople,
    Relu,
    Stage,
)
from mpgcn_fast.model.continuous import CausalShape, ContinuousSpec
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.model.spec import DILATIONS, TAPS, BlockShape
from mpgcn_fast.model.terms import FORMS


def continuous_stages(model: StoredModel[ContinuousSpec]) -> list[Stage]:
    spec, weights = model.spec, WeightReader(model)
    keypoints = Keypoints("keypoints", (), "fp32", "nothing", masked=True)
    stages: list[Stage] = [keypoints]

    def add_block(name: str, graph: Graph, shape: CausalShape) -> None:
        stages.extend(_fold_block(model, name, stages[-1].name, graph, shape))

    branches = []
    for branch, (terms, width) in enumerate(zip(spec.inputs, spec.input_widths, strict=True)):
        table = np.array([(FORMS.index(term.form), term.point, term.anchor) for term in terms])
        norm = Affine(*(weights.tensor(f"input_norms.{branch}.{n}", width) for n in Affine._fields))
        stages.append(InputTerms(f"terms.{branch}", (keypoints.name,), "fp32", table, norm))
        for index, shape in enumerate(spec.branch_blocks(width)):
            add_block(f"branches.{branch}.{index}", spec.graph, shape)
        branches.append(stages[-1].name)
    stages.append(Join("joined", tuple(branches), "16-bit"))
    for index, shape in enumerate(spec.main_blocks):
        if index:
            stages.append(_meeting(model, f"meetings.{index - 1}", stages[-1].name, shape.in_width))
        add_block(f"main.{index}", spec.graph, shape)
    people = stages[-1].name
    stages.append(PoolPeople("scene", (people,), "16-bit"))
    for index, shape in enumerate(spec.scene_blocks):
        add_block(f"scene.{index}", spec.scene_graph, shape)

    network = spec.network
    head = weights.linear("classifier", network.scene_widths[-1], len(spec.classes))
    stages.append(PooledHead(LOGITS, (stages[-1].name,), "fp32", "frame", False, head))
    if spec.person_classes:
        head = weights.linear(
            "person_classifier", network.main_widths[-1], len(spec.person_classes)
        )
        stages.append(PooledHead(PERSON_LOGITS, (people,), "fp32", "frame", True, head))
    return stages


def continuous_record(spec: ContinuousSpec) -> dict[str, Any]:
    """csrc/plan/continuous.cpp reads it."""
    rules = spec.rule_fields
    pairs = [(label, other) for label, rule in enumerate(rules) for other in rule["excludes"]]
    court = (
        {f"court.{name}": np.float32(v) for name, v in vars(spec.court).items()}
        if spec.court
        else {}
    )
    return {
        **{name: spec.feed_fields[name] for name in ("stride", "look_ahead", "absence", "context")},
        "rate": float(spec.rate),
        "facts": tuple(fact.name for fact in spec.facts),
        **{f"values.{number}": fact.values for number, fact in enumerate(spec.facts)},
        **court,
        **{
            name: [r[name] for r in rules]
            for name in ("instant", "threshold", "gap", "person_class")
        },
        "excludes": np.array(pairs, np.int64).reshape(-1, 2),
    }


def _fold_block(
    model: StoredModel[ContinuousSpec], name: str, source: str, graph: Graph, shape: CausalShape
) -> list[Stage]:
    def past(dilation: int) -> Offsets:
        return tuple((tap + 1 - TAPS) * dilation * shape.dilation for tap in range(TAPS))

    sizes = BlockShape(shape.in_width, shape.width, stride=1)
    in_space, in_time = f"{name}.spatial", f"{name}.temporal"
    spatial = fold_spatial(in_space, source, WeightReader(model, f"{in_space}."), sizes, graph)
    temporal = fold_multi_scale(in_time, in_space, WeightReader(model, f"{in_time}."), sizes)
    return [
        _as_one_partition(spatial) if graph.nodes == 1 else spatial,
        replace(temporal, tap_offsets=tuple(map(past, DILATIONS)), pool_offsets=past(1)),
        Relu(name, (in_time,), "16-bit"),
    ]


def _as_one_partition(conv: GraphConv) -> GraphConv:
    """A lone node's loop and its skip convolution read the same row, so they are one product."""
    weight = sum(partition.weights[0] * partition.matrix for partition in conv.partitions())
    loop = Edges(np.array([0, 1]), np.array([0]), np.ones(1, np.float32))
    return replace(conv, edges=loop, weight=np.array([weight]))


def _meeting(model: StoredModel[ContinuousSpec], name: str, source: str, width: int) -> Meeting:
    weights = WeightReader(model, f"{name}.")
    has_own_gate = model.spec.graph.nodes > 1
    return Meeting(
        name,
        (source,),
        "16-bit",
        squeeze=weights.linear("squeeze", width, width),
        frame_gate=weights.linear("frame_gate", width, width),
        message=weights.linear("message", width, width),
        person_gate=weights.tensor("person_gate.weight", width, width).T if has_own_gate else None,
    )
