"""Everything that an MP-GCN is, apart from its weights."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.graph import Graph, Links, Normalisation, Partitions, build_graph
from mpgcn_fast.model.task import Task
from mpgcn_fast.skeleton import require_distinct

Stream = Literal["joint", "joint-motion", "bone", "bone-motion"]
STREAMS: tuple[Stream, ...] = get_args(Stream)

NORM_EPSILON = 1e-5
BONE_EPSILON = 1e-4
LEAST_SPREAD = 1e-3  # as a share of the distance from the origin
DILATIONS = (1, 2)
TAPS = 3
PLAIN_TAPS = 5
WIDTH_STEP = 32  # a quarter of it, one temporal branch, is the narrowest tensor-core tile
MAX_WIDTH = 512
MAX_BLOCKS = 16


def require_widths(widths: Sequence[int]) -> None:
    for width in widths:
        if width % WIDTH_STEP or not 0 < width <= MAX_WIDTH:
            raise MpgcnError(f"a width of {width} is not one of 32, 64, 96 … {MAX_WIDTH}")


class BlockShape(NamedTuple):
    in_width: int
    width: int
    stride: int


@dataclass(frozen=True)
class Network:
    """MP-GCN's architecture. The defaults are the paper's sizes with our input handling."""

    streams: tuple[Stream, ...] = STREAMS
    branch_widths: tuple[int, ...] = (64, 64, 32)
    main_widths: tuple[int, ...] = (128, 128, 128, 256, 256, 256)
    main_strides: tuple[int, ...] = (2, 1, 1, 2, 1, 1)
    links: Links = "pairwise"
    linked_points: tuple[str, ...] = ()
    partitions: Partitions = "panoramic"
    normalisation: Normalisation = "reach"
    separate_graphs: bool = False  # one graph a person, sharing weights
    shared_edges: bool = True  # false: each of those has edge importances of its own
    objects: Literal["copied", "shared"] = "copied"
    temporal: Literal["multi-scale", "plain"] = "multi-scale"
    attention: Literal["people", "parts", "none"] = "people"
    reduction: int = 1
    scaling: Literal["spread", "pixels"] = "spread"
    mask_missing: bool = True
    kind: Literal["mpgcn"] = "mpgcn"

    def __post_init__(self) -> None:
        require_range("the number of streams", len(self.streams), 1, len(STREAMS))
        require_distinct("stream", self.streams)
        for widths in (self.branch_widths, self.main_widths):
            require_range("the number of blocks", len(widths), 1, MAX_BLOCKS)
        require_widths((*self.branch_widths, *self.main_widths))
        joined = len(self.streams) * self.branch_widths[-1]
        require_range("streams × the last branch width", joined, WIDTH_STEP, MAX_WIDTH)
        if len(self.main_strides) != len(self.main_widths) or not set(self.main_strides) <= {1, 2}:
            raise MpgcnError("main_strides must have a 1 or 2 for each main width")
        if self.reduction not in (1, 2, 4):
            raise MpgcnError(f"reduction must be 1, 2 or 4, got {self.reduction}")
        if self.separate_graphs and self.objects == "shared":
            raise MpgcnError("separate graphs cannot share objects; use objects=copied")
        if not (self.separate_graphs or self.shared_edges):
            raise MpgcnError("shared_edges=false needs separate_graphs=true")

    @property
    def has_solo_stage(self) -> bool:
        """Whether parts of it can train alone first."""
        return False


@dataclass(frozen=True)
class ModelSpec(Task):
    network: Network = Network()
    kind: Literal["mpgcn"] = "mpgcn"

    @property
    def has_plan(self) -> bool:
        """Whether the fused engines can run it."""
        network = self.network
        return network.temporal == "multi-scale" and network.shared_edges and not self.shared_points

    @property
    def shared_points(self) -> int:
        """How many objects are one node for everybody."""
        return len(self.layout.objects) if self.network.objects == "shared" else 0

    @property
    def own_points(self) -> int:
        """How many nodes each person has."""
        return len(self.layout.points) - self.shared_points

    @property
    def graphs(self) -> int:
        """How many graphs a clip is. People with edges of their own lie in one, unlinked."""
        return self.clip.people if self.network.separate_graphs and self.network.shared_edges else 1

    def _anchors(self, of_points: Sequence[int]) -> list[int]:
        """What each point is measured from. For a shared object that is itself, never a joint."""
        own = self.own_points
        return [
            point if anchor < own <= point else anchor for point, anchor in enumerate(of_points)
        ]

    @property
    def parents(self) -> list[int]:
        return self._anchors(self.layout.parents)

    @property
    def centres(self) -> list[int]:
        return self._anchors([self.layout.centre] * len(self.layout.points))

    @cached_property
    def graph(self) -> Graph:
        return build_graph(
            self.layout,
            self.clip.people // self.graphs,
            "none" if self.network.separate_graphs else self.network.links,
            linked_points=self.network.linked_points,
            partitions=self.network.partitions,
            normalisation=self.network.normalisation,
            shared_objects=self.network.objects == "shared",
        )

    @cached_property
    def group_of(self) -> list[int]:
        """The attention group of each node that one attention spans."""
        by_part = self.network.attention == "parts"
        parts = self.layout.part_of[: self.own_points] if by_part else [0] * self.own_points
        count, slots = max(parts) + 1, 1 if self.network.separate_graphs else self.clip.people
        own = [slot * count + part for slot in range(slots) for part in parts]
        return own + [slots * count + shared for shared in range(self.shared_points)]

    @property
    def branch_blocks(self) -> list[BlockShape]:
        widths = self.network.branch_widths
        return _chain(2 * self.layout.channels, widths, (1,) * len(widths))

    @property
    def main_blocks(self) -> list[BlockShape]:
        network = self.network
        joined = len(network.streams) * network.branch_widths[-1]
        return _chain(joined, network.main_widths, network.main_strides)

    @property
    def feature_shape(self) -> tuple[int, int, int]:
        """Frames, nodes and width of the last block's output for one clip."""
        frames = -(-self.clip.frames // 2 ** self.network.main_strides.count(2))
        return frames, self.graphs * self.graph.nodes, self.network.main_widths[-1]

    @property
    def fixed_by_weights(self) -> tuple[object, ...]:
        """What fine-tuning cannot change."""
        return self.network, self.layout, self.clip.people

    def to_fine_tune(self) -> "ModelSpec":
        return self

    def network_sections(self) -> dict[str, dict[str, Any]]:
        return {"network": asdict(self.network)}


def _chain(first: int, widths: tuple[int, ...], strides: tuple[int, ...]) -> list[BlockShape]:
    return [
        BlockShape(*shape) for shape in zip((first, *widths[:-1]), widths, strides, strict=True)
    ]
