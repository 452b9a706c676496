"""MP-GCN: four input branches over one panoramic graph, then a main stream and a classifier."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from mpgcn_fast.clips.clip import require_shapes
from mpgcn_fast.graph import Graph
from mpgcn_fast.model.spec import BlockShape, ModelSpec
from mpgcn_fast.nn.attention import PersonAttention
from mpgcn_fast.nn.classifier import Attended, Classifier, Logits
from mpgcn_fast.nn.fusable import side_by_side
from mpgcn_fast.nn.graph_conv import PanoramicGraphConv
from mpgcn_fast.nn.layers import Norm
from mpgcn_fast.nn.streams import InputStreams
from mpgcn_fast.nn.temporal import MultiScaleTemporalConv, PlainTemporalConv
from mpgcn_fast.nn.torch_internals import runs_plainly


class Block(nn.Module):
    """Graph convolution, temporal convolution and person attention in a row."""

    def __init__(
        self,
        graph: Graph,
        group_of: Sequence[int] | None,
        in_width: int,
        width: int,
        stride: int = 1,
        reduction: int = 1,
        plain_temporal: bool = False,
    ) -> None:
        """With no `group_of`, a ReLU takes the attention's place."""
        super().__init__()
        self.spatial = PanoramicGraphConv(graph, in_width, width)
        self.temporal = (PlainTemporalConv if plain_temporal else MultiScaleTemporalConv)(
            width, stride
        )
        self.attention = PersonAttention(group_of, width, reduction) if group_of else nn.ReLU()
        self.spans = graph.nodes // len(group_of) if group_of else 1  # each is attended to alone

    def forward(self, x: Tensor) -> Tensor:
        return self._attend(self.attention, self.temporal(self.spatial(x)))

    def _attend(self, attention: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        if self.spans == 1:
            return attention(x)
        apart = x.unflatten(2, (self.spans, -1)).transpose(1, 2).flatten(0, 1).contiguous()
        return attention(apart).unflatten(0, (-1, self.spans)).transpose(1, 2).flatten(2, 3)

    def shared_type(self, x: Tensor) -> torch.dtype | None:
        """The type in which it would run beside other blocks, or None if it must run as itself."""
        stages: list[Any] = [self.spatial, self.temporal, self.attention]
        kinds = (PanoramicGraphConv, MultiScaleTemporalConv, PersonAttention)
        pairs = zip(stages, kinds, strict=True)
        if not all(type(stage) is kind and runs_plainly(stage) for stage, kind in pairs):
            return None
        types = [stage.fused_type(x) for stage in stages]
        return None if None in types else types[0]

    @staticmethod
    def side_by_side(blocks: Sequence[Any], x: Tensor) -> Tensor:
        x = side_by_side([block.spatial for block in blocks], x)
        x = side_by_side([block.temporal for block in blocks], x)
        return blocks[0]._attend(partial(side_by_side, [block.attention for block in blocks]), x)


class MPGCN(Classifier):
    spec: ModelSpec

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec, network = spec, spec.network

        def blocks(shapes: list[BlockShape]) -> nn.Sequential:
            groups = None if network.attention == "none" else spec.group_of
            options = (network.reduction, network.temporal == "plain")
            return nn.Sequential(*(Block(spec.graph, groups, *shape, *options) for shape in shapes))

        def head(classes: tuple[str, ...]) -> nn.Linear:
            layer = nn.Linear(network.main_widths[-1], len(classes))
            nn.init.normal_(layer.weight, std=0.001)
            nn.init.zeros_(layer.bias)
            return layer

        self.streams = InputStreams(spec)
        self.input_norms = nn.ModuleList(Norm(2 * spec.layout.channels) for _ in network.streams)
        self.branches = nn.ModuleList(blocks(spec.branch_blocks) for _ in network.streams)
        self.main = blocks(spec.main_blocks)
        self.classifier = head(spec.classes)
        self.person_classifier = head(spec.person_classes) if spec.person_classes else None

    def features(self, poses: Tensor, objects: Tensor | None = None) -> Tensor:
        """The last block's output: [B, frames after striding, M × points, width]."""
        require_shapes(self.spec.layout, poses, objects, self.spec.batch_axes)
        exact = torch.promote_types(self.classifier.weight.dtype, torch.float32)
        streams = self.streams(poses.to(exact), None if objects is None else objects.to(exact))
        inputs = [norm(stream) for norm, stream in zip(self.input_norms, streams, strict=True)]
        x: Tensor = self.main(self._run_branches(inputs))
        return x.unflatten(0, (poses.shape[0], self.spec.graphs)).transpose(1, 2).flatten(2, 3)

    def _run_branches(self, inputs: list[Tensor]) -> Tensor:
        """In training they run side by side where they can, which takes a quarter of the calls."""
        dtype = self._shared_type(inputs[0]) if self.training else None
        if dtype is None:
            return torch.cat([run(x) for run, x in zip(self.branches, inputs, strict=True)], dim=-1)
        x = torch.stack(inputs, dim=3).to(dtype)
        for blocks in zip(*[list(branch.children()) for branch in self.branches], strict=True):
            x = Block.side_by_side(blocks, x)
        return x.flatten(3)

    def _shared_type(self, x: Tensor) -> torch.dtype | None:
        types = []
        for branch in self.branches:
            if type(branch) is not nn.Sequential or not runs_plainly(branch):
                return None
            for block in branch:
                is_plain = type(block) is Block and runs_plainly(block)
                types.append(cast(Block, block).shared_type(x) if is_plain else None)
        return None if None in types else types[0]

    def classify(self, features: Tensor, people: bool = True) -> Logits:
        dtype = self.classifier.weight.dtype
        if self.person_classifier is None or not people:
            return Logits(self.classifier(features.mean((1, 2), dtype=dtype)), None)
        nodes, shape = features.mean(1, dtype=dtype), (self.spec.clip.people, self.spec.own_points)
        each = nodes[:, : shape[0] * shape[1]].unflatten(1, shape).mean(2)
        return Logits(self.classifier(nodes.mean(1)), self.person_classifier(each))

    def classifiers(self) -> tuple[nn.Module, nn.Module | None]:
        return self.classifier, self.person_classifier

    def attend(self, poses: Tensor, objects: Tensor) -> Attended:
        """The attention is how far the main blocks' gates raise each person's features."""
        gains = []

        def record(module: PersonAttention, given: tuple[Tensor], _: Tensor) -> None:
            passed = given[0].abs() * module.node_gates(given[0])
            gain = self._by_person(passed.mean(3)).mean(2)
            gains.append(gain / gain.mean())

        with ExitStack() as hooks:
            for module in self.main.modules():
                if isinstance(module, PersonAttention):
                    hooks.enter_context(module.register_forward_hook(record))
            features = self.features(poses, objects)
        return Attended(features, torch.stack(gains).mean(0) if gains else None)

    def activation(self, features: Tensor, label: int) -> Tensor:
        """A class activation map."""
        weight = self.classifier.weight
        of_points = self._by_person(features @ (weight[label] - weight.mean(0)))
        return of_points[..., : len(self.spec.layout.skeleton.joints)]

    def _by_person(self, values: Tensor) -> Tensor:
        """[graphs, frames after striding, nodes] to [T, M, own points]."""
        people, own = self.spec.clip.people, self.spec.own_points
        nodes = values.transpose(0, 1).flatten(1)[:, : people * own]
        return _stretched(nodes.unflatten(1, (people, own)), self.spec.clip.frames)


def _stretched(values: Tensor, frames: int) -> Tensor:
    """From a strided block's frames, the first axis, back to the clip's."""
    stride = 1 << (-(-frames // len(values)) - 1).bit_length()
    positions = (torch.arange(frames) / stride).clamp(max=len(values) - 1)
    weights = (1 - (positions[:, None] - torch.arange(len(values))).abs()).clamp(min=0)
    return torch.tensordot(weights, values, dims=1)
