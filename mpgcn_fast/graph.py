"""The panoramic graph over all people and objects, as edge lists."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.errors import MpgcnError, unknown
from mpgcn_fast.skeleton import Layout, walk_from

Links = Literal["pairwise", "linear", "full", "none"]
Partitions = Literal["panoramic", "hops", "centripetal", "self"]
Normalisation = Literal["reach", "symmetric"]
Edges = set[tuple[int, int]]

PARTITION_COUNT = 3
REACH_HOPS = 10
MAX_LINKS = 50_000


@dataclass(frozen=True, eq=False)
class Graph:
    """Directed, weighted edges, sorted by partition, then source, then target."""

    nodes: int
    partition: NDArray[np.int64]
    source: NDArray[np.int64]
    target: NDArray[np.int64]
    weight: NDArray[np.float64]


def build_graph(
    layout: Layout,
    people: int,
    links: Links = "pairwise",
    *,
    linked_points: Sequence[str] = (),
    partitions: Partitions = "panoramic",
    normalisation: Normalisation = "reach",
    shared_objects: bool = False,
) -> Graph:
    """Node `m * points + j` is point j of slot m. Links join centres, unless others are named.

    Shared objects are one node each, after everybody's joints.
    """
    points = len(layout.points)
    own = len(layout.skeleton.joints) if shared_objects else points
    nodes = people * own + points - own

    def node(slot: int, point: int) -> int:
        return (slot if point < own else people - 1) * own + point

    linked = [layout.index(name) for name in linked_points] or [layout.centre]
    pairs = _linked_people(people, links)
    if len(pairs) * len(linked) > MAX_LINKS:
        raise MpgcnError(f"more than {MAX_LINKS:,} links between people; link fewer points")
    loops = {(v, v) for v in range(nodes)}
    intra = _both_ways({(node(m, a), node(m, b)) for m in range(people) for a, b in layout.bones})
    inter = _both_ways({(node(a, j), node(b, j)) for a, b in pairs for j in linked})
    joined = intra | inter

    if partitions == "panoramic":
        parts = [loops, intra, inter]
    elif partitions == "self":
        parts, joined = [loops], set()
    elif partitions == "hops":
        parts = [loops, joined, _two_steps(nodes, joined) - joined - loops]
    else:
        walk = walk_from(layout.centre, layout.bones)
        hops = {node(m, j): walk[j][0] for m in range(people) for j in range(points)}
        climb = {(u, v): hops[v] - hops[u] for u, v in loops | joined}
        parts = [{edge for edge in climb if climb[edge] == step} for step in (0, -1, 1)]

    edges = [(k, u, v) for k, part in enumerate(parts) for u, v in sorted(part)]
    if normalisation == "reach":
        reach = _reach(nodes, joined)
        weights = [1 / reach[v] for _, _, v in edges]
    else:
        leaving = Counter((k, u) for k, u, _ in edges)
        arriving = Counter((k, v) for k, _, v in edges)
        weights = [(leaving[k, u] * arriving[k, v]) ** -0.5 for k, u, v in edges]
    partition, source, target = np.array(edges, dtype=np.int64).T.copy()
    return Graph(nodes, partition, source, target, np.array(weights))


def _linked_people(people: int, links: Links) -> list[tuple[int, int]]:
    slots = range(people)
    patterns = {
        "pairwise": zip(slots[::2], slots[1::2], strict=False),
        "linear": pairwise(slots),
        "full": combinations(slots, 2),
        "none": iter(()),
    }
    if links not in patterns:
        raise unknown("link pattern", links, patterns)
    return list(patterns[links])


def _both_ways(edges: Edges) -> Edges:
    return {edge for u, v in edges if u != v for edge in ((u, v), (v, u))}


def _two_steps(nodes: int, edges: Edges) -> Edges:
    neighbours: list[list[int]] = [[] for _ in range(nodes)]
    for u, v in edges:
        neighbours[u].append(v)
    return {(u, w) for u, v in edges for w in neighbours[v]}


def _reach(nodes: int, edges: Edges) -> list[int]:
    """How many nodes lie within REACH_HOPS of each, itself included. Sets are bits of an int."""
    within = [1 << node for node in range(nodes)]
    for _ in range(REACH_HOPS):
        before = within.copy()
        for u, v in edges:
            within[v] |= before[u]
    return [bits.bit_count() for bits in within]
