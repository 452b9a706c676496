"""The stages that a folded network is a list of. docs/plan.md says what each one computes.

A plan holds their fields under these names, and csrc/plan/stages.h has the same types.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.model.spec import Stream

Indices = NDArray[np.int64]
Offsets = tuple[int, ...]  # in input frames, from the frame of the output
Precision = Literal["fp32", "16-bit"]
Pooling = Literal["nothing", "frame", "clip"]

LOGITS = "logits"
PERSON_LOGITS = "person_logits"


class Affine(NamedTuple):
    scale: Floats
    shift: Floats

    def part(self, start: int, count: int) -> "Affine":
        return Affine(self.scale[start : start + count], self.shift[start : start + count])


class Linear(NamedTuple):
    weight: Floats  # [in, out]
    bias: Floats

    def then(self, norm: Affine) -> "Linear":
        return Linear(self.weight * norm.scale, self.bias * norm.scale + norm.shift)


class Edges(NamedTuple):
    """Those into node v in partition k are starts[v * partitions + k] up to the next start."""

    starts: Indices
    sources: Indices
    weights: Floats


class Partition(NamedTuple):
    sources: Indices
    targets: Indices
    weights: Floats
    matrix: Floats  # [in, out]


@dataclass(frozen=True)
class Stage:
    kind: ClassVar[str]
    name: str  # of the stage, and of the value that it gives
    inputs: tuple[str, ...]
    precision: Precision  # the narrowest in which an engine may compute it


@dataclass(frozen=True)
class Keypoints(Stage):
    """The clip's points, divided by their spread unless that pools over nothing."""

    kind = "keypoints"
    pools_over: Pooling
    masked: bool  # whether whatever touches a missing point is zero


@dataclass(frozen=True)
class InputStream(Stage):
    kind = "input_stream"
    stream: Stream
    tap_offsets: Offsets  # the frames that a motion is measured to
    norm: Affine


@dataclass(frozen=True)
class GraphConv(Stage):
    """Sums along each partition's edges, their products, the skip and a ReLU."""

    kind = "graph_conv"
    edges: Edges
    weight: Floats  # [partitions, in, out]
    node_bias: Floats  # [nodes, out]
    identity_skip: bool  # otherwise the skip convolution is one of the partitions

    def partitions(self) -> list[Partition]:
        starts, sources, weights = self.edges
        cells = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        targets, numbers = np.divmod(cells, len(self.weight))
        chosen = [numbers == number for number in range(len(self.weight))]
        return [
            Partition(sources[edges], targets[edges], weights[edges], matrix)
            for edges, matrix in zip(chosen, self.weight, strict=True)
        ]


@dataclass(frozen=True)
class MultiScaleTemporal(Stage):
    """Convolutions, a max-pool and a plain projection side by side, plus the skip."""

    kind = "multi_scale_temporal"
    stride: int
    tap_offsets: tuple[Offsets, ...]  # for each convolution
    pool_offsets: Offsets
    project: Linear  # to the convolutions, the max-pool and, at stride 1, the plain branch
    taps: tuple[Linear, ...]
    pool: Affine
    skip: Linear | None  # with a stride; the plain branch is folded into it


@dataclass(frozen=True)
class PlainTemporal(Stage):
    """One convolution, plus the skip."""

    kind = "plain_temporal"
    stride: int
    tap_offsets: Offsets
    taps: Linear
    skip: Linear | None


@dataclass(frozen=True)
class AttentionGate(Stage):
    """ReLU(x · (1 + frame gate · group gate · norm.scale) + norm.shift)."""

    kind = "attention_gate"
    pools_over: Pooling  # for a group's gate
    group_of: Indices  # for each node that one attention spans
    squeeze: Linear
    frame_gate: Linear
    group_gate: Linear
    norm: Affine


@dataclass(frozen=True)
class Relu(Stage):
    kind = "relu"


@dataclass(frozen=True)
class Join(Stage):
    """Its inputs' channels side by side."""

    kind = "join"


@dataclass(frozen=True)
class PooledHead(Stage):
    """A classifier of the mean over everybody's nodes, or over each person's."""

    kind = "pooled_head"
    pools_over: Pooling
    each_person: bool
    classifier: Linear


@dataclass(frozen=True)
class InputTerms(Stage):
    """What a continuous model reads of each joint, padded with zeros, and its norm."""

    kind = "input_terms"
    terms: Indices  # a row for each: its form, its point and its anchor
    norm: Affine


@dataclass(frozen=True)
class Meeting(Stage):
    """x · sigmoid(frame gate + person gate) + message, from the maximum over a step's people."""

    kind = "meeting"
    squeeze: Linear
    frame_gate: Linear
    message: Linear
    person_gate: Floats | None


@dataclass(frozen=True)
class PoolPeople(Stage):
    """One node: the maximum over the people's means."""

    kind = "pool_people"
