"""ReLU(BN(partitioned graph convolution) + skip) as one op.

The sums along edges are not kept: backward makes them again.
"""

from typing import Any

import torch
from torch import Tensor

from mpgcn_fast.graph import PARTITION_COUNT
from mpgcn_fast.nn.fused.edge_tables import EdgeTables
from mpgcn_fast.nn.fused.kernels import product, sweep, sweep_by_node, weight_grad
from mpgcn_fast.nn.fused.norm import find_pulls, last_norm, measure, statistics_of
from mpgcn_fast.nn.fused.registration import Named, Shape, Stage, fused_op


class GraphConv(Stage):
    """x may have channels of zeros after the `depth` that the weights have."""

    def __init__(self, x: Tensor, tables: list[Tensor], sizes: list[int]) -> None:
        super().__init__(x, tables, sizes)
        self.edge_weights, self.graph = tables[0], EdgeTables(*tables[1:])
        self.depth, self.width, self.wide_partitions, self.few_partitions = sizes
        self.has_skip = self.depth != self.width
        self.out_shape = (*x.shape[:4], self.width)

    def weight_shapes(self) -> dict[str, Shape]:
        branches, width = self.branches, self.width
        skip = {"skip": (branches, width, self.depth), "skip_norm": (3, branches, width)}
        return {
            "project": (branches, PARTITION_COUNT, width, self.depth),
            "bias": (branches, PARTITION_COUNT, width),
            "norm": (2, branches, width),
            **(skip if self.has_skip else {}),
            "importance": (branches, len(self.edge_weights)),  # last, as it may misalign the next
        }

    def output_shapes(self) -> dict[str, tuple[Shape, torch.dtype]]:
        branches, width, dtype = self.branches, self.width, self.x.dtype
        activation, statistics = (self.out_shape, dtype), statistics_of(branches, width)
        return {
            "result": activation,
            "statistics": statistics,
            **({"skip_statistics": statistics, "skipped": activation} if self.has_skip else {}),
            "convolved": activation,
            "node_bias": ((self.nodes, branches, width), torch.float32),
            # Each partition's, and then the skip's.
            "matrices": ((branches, width, PARTITION_COUNT + self.has_skip, self.in_width), dtype),
        }

    def forward(self, weights: Named, outputs: Named) -> None:
        matrices, convolved, node_bias = outputs.matrices, outputs.convolved, outputs.node_bias
        if self.depth < self.in_width:
            matrices.zero_()
        matrices[:, :, :PARTITION_COUNT, : self.depth] = weights.project.transpose(1, 2)
        edges = self._edges(weights)
        sweep("node_bias", node_bias, (1, 1, *node_bias.shape), out=node_bias, **edges)
        self._gather(edges)
        wide_matrix, few_matrix = self._products(matrices)
        product(edges["wide_sums"], wide_matrix.mT, convolved)
        if self.few_partitions:
            few = self.new(*edges["few_sums"].shape[:4], self.width)
            product(edges["few_sums"], few_matrix.mT, few)
            convolved.index_add_(2, self.graph.few_targets, few)
        del edges
        terms = last_norm(self.x, weights, outputs)
        measure(convolved, terms["norm"], node_bias)
        if self.has_skip:
            matrices[:, :, -1, : self.depth] = weights.skip
            measure(product(self.x, matrices[:, :, -1].mT, outputs.skipped), terms["skip_norm"])
        sweep(
            "normalise",
            convolved,
            x=convolved,
            node_bias=node_bias,
            relu=True,
            out=outputs.result,
            **terms,
        )

    def backward(self, weights: Named, kept: Named, grad: Tensor, of_weights: Named) -> Tensor:
        terms = last_norm(self.x, weights, kept, of_weights) | {"grad": grad}
        terms |= {"node_bias": kept.node_bias, "relu": True}
        find_pulls(kept.convolved, **terms)
        of_convolved, of_x = self.new(*self.out_shape), self.new(*self.out_shape)
        terms |= {"x": kept.convolved, "out": of_convolved, "skip_out": of_x}
        of_node_bias = sweep_by_node("norm_and_bias_grads", grad, self.out_shape, **terms)
        del terms
        if self.has_skip:
            weight_grad(of_x, self.x, of_weights.skip)
            of_x = product(of_x, kept.matrices[:, :, -1], self.new(*self.x.shape))

        edges = self._edges(weights)
        self._gather(edges)
        self._through_products(edges, kept.matrices, of_convolved, of_weights.project)
        del of_convolved
        edges |= {"of_node_bias": of_node_bias, "bias_parts": len(of_node_bias)}
        self._edge_grads(edges | {"edges": self.graph.edges}, of_weights)
        edges |= {"edges": self.graph.by_source, "starts": self.graph.source_starts}
        sweep("scatter", of_x, out=of_x, **edges)
        return of_x

    def _edges(self, weights: Named) -> dict[str, Any]:
        """The fields of the edge passes, with room for the sums."""
        few_nodes = len(self.graph.few_targets)

        def sums(nodes: int, partitions: int) -> Tensor:
            return self.new(
                self.clips, self.frames, nodes, self.branches, partitions * self.in_width
            )

        return {
            "x": self.x,
            "in_nodes": self.nodes,
            "few_nodes": few_nodes,
            "wide_partitions": self.wide_partitions,
            "few_partitions": self.few_partitions,
            "wide_sums": sums(self.nodes, self.wide_partitions),
            "few_sums": sums(few_nodes, self.few_partitions),
            "edges": self.graph.by_target,
            "starts": self.graph.target_starts,
            "targets": self.graph.targets,
            "edge_count": len(self.edge_weights),
            "edge_weights": self.edge_weights,
            "importance": weights.importance,
            "bias": weights.bias,
            "bias_width": self.width,
        }

    def _gather(self, edges: dict[str, Any]) -> None:
        grid = (self.clips, self.frames, len(self.graph.targets), self.branches, self.in_width)
        sweep("gather", self.x, grid, **edges)

    def _products(self, matrices: Tensor) -> tuple[Tensor, Tensor]:
        """[branches, out, partitions × in] for every node, and for the few."""
        wide, used = self.wide_partitions, self.wide_partitions + self.few_partitions
        return matrices[:, :, :wide].flatten(2), matrices[:, :, wide:used].flatten(2)

    def _through_products(
        self, edges: dict[str, Any], matrices: Tensor, of_convolved: Tensor, of_project: Tensor
    ) -> None:
        """Replaces the sums along edges by their gradients."""
        wide, used = self.wide_partitions, self.wide_partitions + self.few_partitions
        wide_matrix, few_matrix = self._products(matrices)
        of_matrices = of_project.transpose(1, 2)
        weight_grad(of_convolved, edges["wide_sums"], of_matrices[:, :, :wide])
        product(of_convolved, wide_matrix, edges["wide_sums"])
        if self.few_partitions:
            of_few = of_convolved.index_select(2, self.graph.few_targets)
            weight_grad(of_few, edges["few_sums"], of_matrices[:, :, wide:used])
            product(of_few, few_matrix, edges["few_sums"])
        if used < PARTITION_COUNT:
            of_matrices[:, :, used:].zero_()

    def _edge_grads(self, edges: dict[str, Any], of_weights: Named) -> None:
        each_edge = (len(self.edge_weights), self.branches)
        grid = (1, edges["bias_parts"], *each_edge, self.width)
        sweep("bias_grads", of_weights.bias, grid, of_bias=of_weights.bias, **edges)
        grid = (self.clips, self.frames, *each_edge, self.in_width)
        parts = sweep_by_node("edge_grads", self.x, grid, **edges)
        torch.sum(parts, (0, 3), out=of_weights.importance.T)


graph_conv = fused_op("graph_conv", GraphConv)
