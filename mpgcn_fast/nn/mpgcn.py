"""MP-GCN: four input branches over one panoramic graph, then a main stream and a classifier."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mpgcn_fast.data.clip import require_shapes
from mpgcn_fast.graph import Graph
from mpgcn_fast.nn.attention import PersonAttention
from mpgcn_fast.nn.graph_conv import PanoramicGraphConv
from mpgcn_fast.nn.layers import Norm
from mpgcn_fast.nn.streams import InputStreams
from mpgcn_fast.nn.temporal import MultiScaleTemporalConv
from mpgcn_fast.runtime.spec import BlockShape, ModelSpec


class Block(nn.Module):
    """Graph convolution, temporal convolution and person attention in a row."""

    def __init__(
        self,
        graph: Graph,
        group_of: Sequence[int],
        in_width: int,
        width: int,
        stride: int = 1,
        reduction: int = 1,
    ) -> None:
        super().__init__()
        self.spatial = PanoramicGraphConv(graph, in_width, width)
        self.temporal = MultiScaleTemporalConv(width, stride)
        self.attention = PersonAttention(group_of, width, reduction)

    def forward(self, x: Tensor) -> Tensor:
        return self.attention(self.temporal(self.spatial(x)))


class MPGCN(nn.Module):
    """`model(poses [B, T, M, N, C], objects [B, T, n, C])` gives logits [B, classes]."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec

        def blocks(shapes: list[BlockShape]) -> nn.Sequential:
            reduction = spec.network.reduction
            return nn.Sequential(
                *(Block(spec.graph, spec.group_of, *shape, reduction) for shape in shapes)
            )

        self.streams = InputStreams(spec)
        self.input_norms = nn.ModuleList(
            Norm(2 * spec.layout.channels) for _ in spec.network.streams
        )
        self.branches = nn.ModuleList(blocks(spec.branch_blocks) for _ in spec.network.streams)
        self.main = blocks(spec.main_blocks)
        self.classifier = nn.Linear(spec.network.main_widths[-1], len(spec.classes))
        nn.init.normal_(self.classifier.weight, std=0.001)
        nn.init.zeros_(self.classifier.bias)

    def features(self, poses: Tensor, objects: Tensor | None = None) -> Tensor:
        """The last block's output: [B, frames after striding, M × points, width]."""
        require_shapes(self.spec.layout, poses, objects, self.spec.batch_axes)
        exact = torch.promote_types(self.classifier.weight.dtype, torch.float32)
        streams = self.streams(poses.to(exact), None if objects is None else objects.to(exact))
        parts = zip(self.branches, self.input_norms, streams, strict=True)
        x: Tensor = self.main(
            torch.cat([branch(norm(stream)) for branch, norm, stream in parts], dim=-1)
        )
        return x.unflatten(0, (poses.shape[0], self.spec.graphs)).transpose(1, 2).flatten(2, 3)

    def forward(self, poses: Tensor, objects: Tensor | None = None) -> Tensor:
        pooled = self.features(poses, objects).mean((1, 2), dtype=self.classifier.weight.dtype)
        return self.classifier(pooled)
