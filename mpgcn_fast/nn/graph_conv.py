"""The spatial stage: a partitioned graph convolution on edge lists."""

from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.graph import PARTITION_COUNT, Graph
from mpgcn_fast.nn.fusable import OCTET, Fusable
from mpgcn_fast.nn.fused.edge_tables import EdgeTables, count_partitions, edge_tables
from mpgcn_fast.nn.fused.graph_conv import graph_conv
from mpgcn_fast.nn.layers import Norm, Skip, norm_weights, pointwise, require_activation

TABLES = ("edge_weights", *EdgeTables._fields)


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


class PanoramicGraphConv(Fusable):
    """ReLU(BN(graph convolution) + skip), with a learned importance for each edge."""

    edge_weights: Tensor
    edge_cells: Tensor

    def __init__(self, graph: Graph, in_width: int, width: int) -> None:
        super().__init__()
        self.nodes = graph.nodes
        self.project = pointwise(in_width, PARTITION_COUNT * width)  # partition-major
        self.importance = nn.Parameter(torch.ones(len(graph.weight)))
        self.norm = Norm(width)
        self.skip = Skip(in_width, width, convolve=in_width != width)
        self.partitions = nn.ModuleList(
            _Partition(graph, int(k)) for k in np.unique(graph.partition)
        )
        cells = graph.target * PARTITION_COUNT + graph.partition
        self.register_buffer("edge_cells", torch.from_numpy(cells), persistent=False)
        self.register_buffer(
            "edge_weights", torch.from_numpy(graph.weight).float(), persistent=False
        )
        self.partition_counts = count_partitions(graph)
        for name, table in edge_tables(graph)._asdict().items():
            self.register_buffer(name, table, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        require_activation(x, self.nodes, self.project.in_features)
        if (dtype := self.fused_type(x)) is not None:
            return self.run_fused(x, dtype)
        weights = self.edge_weights * self.importance
        matrices = self.project.weight.unflatten(0, (PARTITION_COUNT, -1))
        # The bias sits inside the sum over edges, so a node gets it once for each unit of weight.
        arriving = weights.new_zeros(self.nodes * PARTITION_COUNT).index_add(
            0, self.edge_cells, weights
        )
        node_bias = (
            arriving.view(self.nodes, -1, 1) * self.project.bias.view(PARTITION_COUNT, -1)
        ).sum(1)
        terms = [(p, F.linear(p(x, weights), matrices[p.number])) for p in self._partitions()]
        z = node_bias.to(terms[0][1].dtype).expand(*x.shape[:2], -1, -1)
        for partition, term in terms:
            z = z + term if partition.reaches_all else z.index_add(2, partition.targets, term)
        return F.relu(self.norm(z) + self.skip(x))

    def _partitions(self) -> list[_Partition]:
        return [cast(_Partition, partition) for partition in self.partitions]

    def norms(self) -> list[nn.Module]:
        return [self.norm, *self.skip.norms()]

    def fused_weights(self) -> list[list[Tensor]]:
        return [
            [self.project.weight],
            [self.project.bias],
            *norm_weights(self.norm),
            *self.skip.fused_weights(),
            [self.importance],
        ]

    def fused_op(self, x: Tensor, weights: list[Tensor], *tables: Tensor) -> list[Tensor]:
        sizes = [self.project.in_features, self.norm.num_features, *self.partition_counts]
        if padding := -x.shape[4] % OCTET:
            x = F.pad(x, (0, padding))
        return graph_conv(x, weights, [getattr(self, name) for name in TABLES], sizes)
