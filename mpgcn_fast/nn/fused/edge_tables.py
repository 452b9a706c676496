"""A graph as the passes of csrc/train/edge_passes.h read it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mpgcn_fast.graph import PARTITION_COUNT, Graph


class EdgeTables(NamedTuple):
    """An edge is a row: its source, target, row of the sums, partition, number."""

    edges: Tensor
    by_target: Tensor
    target_starts: Tensor  # of each partition of each target
    by_source: Tensor
    source_starts: Tensor
    targets: Tensor  # of the sums' rows: every node, and then the few
    few_targets: Tensor


def count_partitions(graph: Graph) -> tuple[int, int]:
    """How many partitions are multiplied at every node, and how many after those at only a few."""
    reach = np.array(
        [len(np.unique(graph.target[graph.partition == k])) for k in range(PARTITION_COUNT)]
    )
    wide = int(np.flatnonzero(2 * reach > reach.max())[-1]) + 1
    return wide, int(graph.partition.max()) + 1 - wide


def edge_tables(graph: Graph) -> EdgeTables:
    is_few = graph.partition >= count_partitions(graph)[0]
    few = np.unique(graph.target[is_few])
    rows = np.where(is_few, graph.nodes + np.searchsorted(few, graph.target), graph.target)
    edges = np.stack([graph.source, graph.target, rows, graph.partition, np.arange(len(rows))], 1)
    tables = [edges]
    for keys, count in (
        (graph.target * PARTITION_COUNT + graph.partition, graph.nodes * PARTITION_COUNT),
        (graph.source, graph.nodes),
    ):
        order = np.argsort(keys, kind="stable")
        tables += [edges[order], np.searchsorted(keys[order], np.arange(count + 1))]
    tables.append(np.concatenate([np.arange(graph.nodes), few]))
    return EdgeTables._make([*(torch.from_numpy(t).int() for t in tables), torch.from_numpy(few)])
