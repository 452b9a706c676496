"""ReLU(BN(partitioned graph convolution) + skip) as one op.

weights: edge weights (in the order of `edge_tables`), matrices [partitions, out, in], node bias,
the norm's weight and bias; with a skip convolution also its weight and bias, and its norm's.
outputs: the result, z and its statistics; with a skip convolution also its output and statistics.
The sums along edges are not kept: backward makes them again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mpgcn_fast.graph import Graph
from mpgcn_fast.nn.fused import norm
from mpgcn_fast.nn.fused.kernels import empty, product, sweep, sweep_sums, weight_grad
from mpgcn_fast.nn.fused.registration import Inputs, fused_op


class EdgeGroup(NamedTuple):
    """Partitions that share a product. The first group covers all nodes, a second only a few."""

    partitions: Tensor
    targets: Tensor
    starts: Tensor  # of each cell's edges; a cell is one partition of one target
    sources: Tensor
    cells: Tensor
    source_starts: Tensor  # the same edges by source
    source_cells: Tensor
    source_edges: Tensor


def edge_tables(graph: Graph) -> tuple[Tensor, list[Tensor]]:
    """The order in which the op takes the graph's edges, and its tables."""
    present = np.unique(graph.partition)
    reach = np.array([len(np.unique(graph.target[graph.partition == k])) for k in present])
    wide = 2 * reach > reach.max()
    order: list[NDArray[np.intp]] = []
    tables: list[Tensor] = []
    for partitions in (present[wide], present[~wide])[: 1 if wide.all() else 2]:
        edges = np.flatnonzero(np.isin(graph.partition, partitions))
        targets = np.unique(graph.target[edges]) if order else np.arange(graph.nodes)
        cells = np.searchsorted(targets, graph.target[edges]) * len(partitions)
        cells += np.searchsorted(partitions, graph.partition[edges])
        by_cell = np.argsort(cells, kind="stable")
        cells, sources = cells[by_cell], graph.source[edges[by_cell]]
        by_source = np.argsort(sources, kind="stable")
        starts = np.searchsorted(cells, np.arange(len(targets) * len(partitions) + 1))
        source_starts = np.searchsorted(sources[by_source], np.arange(graph.nodes + 1))
        order.append(edges[by_cell])
        tables += [torch.from_numpy(partitions), torch.from_numpy(targets)]
        indices = (starts, sources, cells, source_starts, cells[by_source], by_source)
        tables += [torch.from_numpy(table).int() for table in indices]
    return torch.from_numpy(np.concatenate(order)), tables


class _Term(NamedTuple):
    group: EdgeGroup
    weights: Tensor
    matrix: Tensor  # [out, partitions × in]
    sums: Tensor  # [batch, frames, targets, partitions × in]


def _terms(given: Inputs) -> Iterator[_Term]:
    x, (edge_weights, matrices, *_), tables = given
    clips, frames, nodes, width = x.shape
    size = len(EdgeGroup._fields)
    groups = [EdgeGroup(*tables[start : start + size]) for start in range(0, len(tables), size)]
    for group, weights in zip(
        groups, edge_weights.split([len(g.sources) for g in groups]), strict=True
    ):
        sums = empty(x, clips, frames, len(group.targets), len(group.partitions) * width)
        edges = {"starts": group.starts, "sources": group.sources, "edge_weights": weights}
        sweep(
            "gather",
            x,
            (clips, frames, len(group.starts) - 1, width),
            x=x,
            in_nodes=nodes,
            out=sums,
            **edges,
        )
        yield _Term(
            group,
            weights,
            matrices.transpose(0, 1).index_select(1, group.partitions).flatten(1),
            sums,
        )


def _allocate(given: Inputs) -> list[Tensor]:
    x, width = given.x, given.weights[1].shape[1]
    outputs = [empty(x, *x.shape[:3], width)]
    for _ in range(2 if given.weights[5:] else 1):
        outputs += [empty(x, *x.shape[:3], width), norm.new_statistics(x, width)]
    return outputs


def _forward(given: Inputs, outputs: list[Tensor]) -> None:
    x, (_, _, node_bias, norm_weight, norm_bias, *skip_weights), _ = given
    out, z, statistics, *skip_outputs = outputs
    for index, term in enumerate(_terms(given)):
        if index == 0:
            product(term.sums, term.matrix.T, z)
        else:
            few = empty(x, *term.sums.shape[:3], z.shape[3])
            z.index_add_(2, term.group.targets, product(term.sums, term.matrix.T, few))
    norm.measure(statistics, z, norm_weight, norm_bias, node_bias=node_bias)
    skip = norm.Skip(*skip_outputs or [x])
    if skip_weights:
        skip.convolve(x, *skip_weights)
    sweep(
        "normalise",
        z,
        x=z,
        node_bias=node_bias,
        statistics=statistics,
        relu=True,
        out=out,
        **skip._asdict(),
    )


def _backward(given: Inputs, kept: list[Tensor], grads: list[Tensor]) -> list[Tensor]:
    x, (_, matrices, node_bias, _, _, *skip_weights), _ = given
    z, statistics, *skip_outputs = kept
    of_z, of_skip = empty(z, *z.shape), empty(z, *z.shape)
    skip = norm.Skip(*skip_outputs or [x])._asdict()
    totals, of_node_bias = norm.backward(
        grads[0], of_z, z, statistics, node_bias=node_bias, relu=True, skip_out=of_skip, **skip
    )
    of_x, of_skip_weights = of_skip, []
    if skip_weights:
        of_skip_weights = norm.skip_grads(weight_grad(of_skip, x), totals)
        of_x = product(of_skip, skip_weights[0], empty(x, *x.shape))
    del of_skip

    clips, frames, nodes, width = x.shape
    of_edges, of_matrices = [], torch.zeros_like(matrices)
    for index, (group, weights, matrix, sums) in enumerate(_terms(given)):
        of_term = of_z.index_select(2, group.targets) if index else of_z
        of_matrix = weight_grad(of_term, sums).unflatten(1, (-1, width))
        of_matrices.index_copy_(0, group.partitions, of_matrix.transpose(0, 1))
        of_sums, cells = product(of_term, matrix, out=sums), len(group.starts) - 1
        ends = {
            "sources": group.sources,
            "cells": group.cells,
            "in_nodes": nodes,
            "grad_nodes": cells,
        }
        grid = (clips, frames, len(weights), width)
        of_edges.append(sweep_sums("edge_grads", x, grid, x=x, grad=of_sums, **ends).sum(1))
        back = {
            "starts": group.source_starts,
            "sources": group.source_cells,
            "edges": group.source_edges,
        }
        sweep(
            "gather",
            x,
            x=of_sums,
            in_nodes=cells,
            edge_weights=weights,
            skip=of_x,
            out=of_x,
            **back,
        )
    return [
        of_x,
        torch.cat(of_edges),
        of_matrices,
        of_node_bias,
        *norm.norm_grads(totals),
        *of_skip_weights,
    ]


graph_conv = fused_op("graph_conv", _allocate, _forward, _backward)
