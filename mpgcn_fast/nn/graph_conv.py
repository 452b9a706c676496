"""The spatial stage: a partitioned graph convolution on edge lists."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.graph import PARTITION_COUNT, Graph
from mpgcn_fast.nn.layers import Norm, pointwise


class _Partition(nn.Module):
    """Sums features along one partition's edges, for just the nodes that those edges reach."""

    sources: Tensor
    rows: Tensor
    targets: Tensor

    def __init__(self, graph: Graph, number: int) -> None:
        super().__init__()
        edges = np.flatnonzero(graph.partition == number)
        sources = graph.source[edges]
        targets, rows = np.unique(graph.target[edges], return_inverse=True)
        self.number = number
        self.edges = slice(int(edges[0]), int(edges[-1]) + 1)
        self.reaches_all = len(targets) == graph.nodes
        self.only_loops = self.reaches_all and np.array_equal(sources, graph.target[edges])
        for name, indices in (("sources", sources), ("rows", rows), ("targets", targets)):
            self.register_buffer(name, torch.from_numpy(indices), persistent=False)

    def forward(self, x: Tensor, edge_weights: Tensor) -> Tensor:
        weights = edge_weights[self.edges, None].to(x.dtype)
        if self.only_loops:
            return x * weights
        sums = x.new_zeros(*x.shape[:2], len(self.targets), x.shape[3])
        return sums.index_add(2, self.rows, x.index_select(2, self.sources) * weights)


class PanoramicGraphConv(nn.Module):
    """ReLU(BN(graph convolution) + skip), with a learned importance for each edge."""

    edge_weights: Tensor
    edge_cells: Tensor

    def __init__(self, graph: Graph, in_width: int, width: int) -> None:
        super().__init__()
        self.nodes = graph.nodes
        self.project = pointwise(in_width, PARTITION_COUNT * width)  # partition-major
        self.importance = nn.Parameter(torch.ones(len(graph.weight)))
        self.norm = Norm(width)
        self.skip = (
            nn.Sequential(pointwise(in_width, width), Norm(width))
            if in_width != width
            else nn.Identity()
        )
        self.partitions = nn.ModuleList(
            _Partition(graph, int(k)) for k in np.unique(graph.partition)
        )
        cells = graph.target * PARTITION_COUNT + graph.partition
        self.register_buffer("edge_cells", torch.from_numpy(cells), persistent=False)
        self.register_buffer(
            "edge_weights", torch.from_numpy(graph.weight).float(), persistent=False
        )

    def forward(self, x: Tensor) -> Tensor:
        weights = self.edge_weights * self.importance
        matrices = self.project.weight.unflatten(0, (PARTITION_COUNT, -1))
        # The bias sits inside the sum over edges, so a node gets it once for each unit of weight.
        arriving = weights.new_zeros(self.nodes * PARTITION_COUNT).index_add(
            0, self.edge_cells, weights
        )
        z = arriving.view(self.nodes, -1) @ self.project.bias.view(PARTITION_COUNT, -1)
        z = z.expand(*x.shape[:2], -1, -1)
        for partition in self.partitions:
            assert isinstance(partition, _Partition)
            term = F.linear(partition(x, weights), matrices[partition.number])
            z = z + term if partition.reaches_all else z.index_add(2, partition.targets, term)
        return F.relu(self.norm(z) + self.skip(x))
