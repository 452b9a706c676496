"""The continuous MP-GCN: blocks that read only the past, on a set of people and then their scene.

A step's scores are for the frame that lies the look-ahead before the step's last.
"""

from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.clips.clip import require_shapes
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.graph import Graph
from mpgcn_fast.model.continuous import CausalShape, ContinuousSpec
from mpgcn_fast.nn.graph_conv import PanoramicGraphConv
from mpgcn_fast.nn.presence import Presence
from mpgcn_fast.nn.temporal import MultiScaleTemporalConv
from mpgcn_fast.nn.terms import InputTerms

RARE_LOGIT = -4.0  # at which every class starts, since most frames have no event
INPUT_DROPOUT = 0.15
WORTH_PACKING = 0.8  # the share of the slots that are filled, below which packing saves time


class Features(NamedTuple):
    scene: Tensor  # [batch, steps, width]
    people: Tensor  # [batch, people, steps, width]; zero while a person is away
    present: Tensor  # [batch, people, steps]


class StepLogits(NamedTuple):
    group: Tensor  # [batch, steps, classes]
    people: Tensor | None  # [batch, steps, people, person classes]; zero while a person is away


class CausalBlock(nn.Module):
    """On [tracks, steps, nodes, channels]."""

    def __init__(self, graph: Graph, shape: CausalShape) -> None:
        super().__init__()
        self.spatial = PanoramicGraphConv(graph, shape.in_width, shape.width)
        self.temporal = MultiScaleTemporalConv(shape.width, dilation=shape.dilation)

    def forward(self, x: Tensor, presence: Presence) -> Tensor:
        return F.relu(self.temporal(self.spatial(x), presence))


class Meeting(nn.Module):
    """Person attention within one step, and a message from everybody who is in it."""

    def __init__(self, width: int, has_person_gate: bool) -> None:
        super().__init__()
        self.squeeze = nn.Linear(width, width)
        self.frame_gate = nn.Linear(width, width)
        self.message = nn.Linear(width, width)
        self.person_gate = nn.Linear(width, width, bias=False) if has_person_gate else None

    def forward(self, x: Tensor, presence: Presence, chunks: int) -> Tensor:
        """Each of the `chunks` has an equal run of the tracks."""
        means = _mean_of_joints(x)
        people = presence.spread_out(means)[:, :, 0].unflatten(0, (chunks, -1))
        hidden = F.relu(self.squeeze(strongest(people)))
        gate, message = self.frame_gate(hidden), self.message(hidden)
        if presence.places is None:
            x, means = x.unflatten(0, (chunks, -1)), means.unflatten(0, (chunks, -1))
            gate, message = gate[:, None, :, None], message[:, None, :, None]
        else:
            slots, steps = people.shape[1:3]
            rows = presence.places // (slots * steps) * steps + presence.places % steps
            gate, message = (
                v.flatten(0, 1).index_select(0, rows)[:, None] for v in (gate, message)
            )
        if self.person_gate is not None:
            gate = gate + self.person_gate(means)
        return torch.addcmul(message, x, gate.sigmoid()).flatten(0, -4)


def is_worth_packing(present: Tensor) -> bool:
    """Never on a GPU, since a CUDA graph needs shapes that do not depend on the data."""
    return present.is_cpu and 1 < int(present.sum()) < WORTH_PACKING * present.numel()


def _mean_of_joints(x: Tensor) -> Tensor:
    return x if x.shape[2] == 1 else x.mean(2, keepdim=True)


def strongest(people: Tensor) -> Tensor:
    """The maximum over people. Features are never negative, so those who are away add nothing."""
    if not people.requires_grad:
        return people.amax(1)
    # This has a vectorised gradient, and amax's takes several passes.
    return F.max_pool2d(people.permute(0, 3, 1, 2), (people.shape[1], 1))[:, :, 0].transpose(1, 2)


class ContinuousMPGCN(nn.Module):
    """`model(poses [B, T, M, N, C], objects [B, T, n, C], facts [B, T, M, F])` gives logits
    [B, steps, classes].

    T is any multiple of the stride, and M any number of people, each in a column of their own.
    """

    def __init__(self, spec: ContinuousSpec) -> None:
        super().__init__()
        self.spec = spec

        def blocks(graph: Graph, shapes: list[CausalShape]) -> nn.ModuleList:
            return nn.ModuleList(CausalBlock(graph, shape) for shape in shapes)

        def head(width: int, classes: tuple[str, ...]) -> nn.Linear:
            layer = nn.Linear(width, len(classes))
            nn.init.normal_(layer.weight, std=0.001)
            nn.init.constant_(layer.bias, RARE_LOGIT)
            return layer

        network, widths = spec.network, spec.input_widths
        self.terms = InputTerms(spec)
        # Set once from the data, since a batch's statistics would count the empty slots.
        self.input_norms = nn.ModuleList(FixedNorm(width) for width in widths)
        self.branches = nn.ModuleList(blocks(spec.graph, spec.branch_blocks(w)) for w in widths)
        self.main = blocks(spec.graph, spec.main_blocks)
        self.meetings = nn.ModuleList(
            Meeting(width, spec.graph.nodes > 1) for width in network.main_widths[:-1]
        )
        self.scene = blocks(spec.scene_graph, spec.scene_blocks)
        self.classifier = head(network.scene_widths[-1], spec.classes)
        self.person_classifier = (
            head(network.main_widths[-1], spec.person_classes) if spec.person_classes else None
        )

    def features(
        self, poses: Tensor, objects: Tensor | None = None, facts: Tensor | None = None
    ) -> Features:
        self._require_chunk(poses, objects, facts)
        with torch.autocast(poses.device.type, enabled=False):
            exact = torch.promote_types(self.classifier.weight.dtype, torch.float32)
            inputs, present = self.terms(
                poses.to(exact), None if objects is None else objects.to(exact), facts
            )
        tracks, chunks = Presence(present.flatten(0, 1).float()), present.shape[0]
        if self.training and is_worth_packing(present):
            tracks = Presence.packing(tracks.present)
        joined = []
        for x, norm, branch in zip(inputs, self.input_norms, self.branches, strict=True):
            x = tracks.packed(norm(x).flatten(0, 1))
            for block in branch.children():
                x = block(x, tracks)
            joined.append(x)
        x = torch.cat(joined, dim=-1) if len(joined) > 1 else joined[0]
        for number, block in enumerate(self.main):
            if number:
                x = self.meetings[number - 1](x, tracks, chunks)
            x = block(x, tracks)
        people = tracks.spread_out(_mean_of_joints(x))[:, :, 0].unflatten(0, (chunks, -1))
        # The scene before a recording is empty, so a start and the end of a long gap are alike.
        before = self.spec.scene_reach
        x = F.pad(strongest(people), (0, 0, before, 0))[:, :, None]
        for block in self.scene:
            x = block(x, Presence(x.new_ones(x.shape[:2], dtype=torch.float32)))
        return Features(x[:, before:, 0], people, present)

    def classify(self, features: Features) -> StepLogits:
        group = self.classifier(features.scene)
        if self.person_classifier is None:
            return StepLogits(group, None)
        people = self.person_classifier(features.people) * features.present[..., None]
        return StepLogits(group, people.transpose(1, 2))

    def classifiers(self) -> tuple[nn.Module, nn.Module | None]:
        return self.classifier, self.person_classifier

    def logits(
        self, poses: Tensor, objects: Tensor | None = None, facts: Tensor | None = None
    ) -> StepLogits:
        return self.classify(self.features(poses, objects, facts))

    def forward(
        self, poses: Tensor, objects: Tensor | None = None, facts: Tensor | None = None
    ) -> Tensor:
        return self.logits(poses, objects, facts).group

    @torch.no_grad()
    def measure_inputs(self, poses: Tensor, objects: Tensor, facts: Tensor) -> None:
        """Set the input norms from the people who are present in some chunks."""
        inputs, present = self.terms(poses, objects, facts)
        for norm, x in zip(self.input_norms, inputs, strict=True):
            cast(FixedNorm, norm).measure(x[present > 0].flatten(0, 1))

    def _require_chunk(self, poses: Tensor, objects: Tensor | None, facts: Tensor | None) -> None:
        spec, stride = self.spec, self.spec.network.stride
        require_shapes(spec.layout, poses, objects, spec.batch_axes)
        if poses.shape[1] % stride:
            raise MpgcnError(f"the frames must be a multiple of {stride}, got {poses.shape[1]}")
        if spec.facts and (facts is None or facts.shape != (*poses.shape[:3], len(spec.facts))):
            raise MpgcnError(f"facts must have shape [batch, frames, people, {len(spec.facts)}]")


class FixedNorm(nn.Module):
    """In training it hides some channels for the whole of a chunk, so none is learnt by heart."""

    scale: Tensor
    shift: Tensor
    LEAST_DEVIATION = 0.05  # so that a channel that hardly varied cannot blow up later

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("shift", torch.zeros(width))

    def measure(self, rows: Tensor) -> None:
        if len(rows) > 1:
            deviation, mean = torch.std_mean(rows, dim=0)
            self.scale.copy_(1 / deviation.clamp(min=self.LEAST_DEVIATION))
            self.shift.copy_(-mean * self.scale)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return torch.addcmul(self.shift, x, self.scale)
        kept = F.dropout(x.new_ones(len(x), 1, 1, 1, len(self.scale)), INPUT_DROPOUT)
        return torch.addcmul(self.shift * kept, x, self.scale * kept)
