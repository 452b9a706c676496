"""Everything that a model is, apart from its weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from mpgcn_fast.data.fitting import ClipFormat
from mpgcn_fast.data.store import MAX_CLASSES
from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.graph import Graph, Links, Normalisation, Partitions, build_graph
from mpgcn_fast.skeleton import Layout, require_distinct

Stream = Literal["joint", "joint-motion", "bone", "bone-motion"]
STREAMS: tuple[Stream, ...] = get_args(Stream)

NORM_EPSILON = 1e-5
BONE_EPSILON = 1e-4
LEAST_SPREAD = 1e-3  # as a share of the distance from the origin
DILATIONS = (1, 2)
TAPS = 3
WIDTH_STEP = 32  # a quarter of it, one temporal branch, is the narrowest tensor-core tile
MAX_WIDTH = 512
MAX_BLOCKS = 16
MAX_CLIP_NODES = 1 << 20  # frames × people × points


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
    attention: Literal["people", "parts"] = "people"
    reduction: int = 1
    scaling: Literal["spread", "pixels"] = "spread"
    mask_missing: bool = True

    def __post_init__(self) -> None:
        require_range("the number of streams", len(self.streams), 1, len(STREAMS))
        require_distinct("stream", self.streams)
        for widths in (self.branch_widths, self.main_widths):
            require_range("the number of blocks", len(widths), 1, MAX_BLOCKS)
        for width in (*self.branch_widths, *self.main_widths):
            if width % WIDTH_STEP or not 0 < width <= MAX_WIDTH:
                raise MpgcnError(f"a width of {width} is not one of 32, 64, 96 … {MAX_WIDTH}")
        joined = len(self.streams) * self.branch_widths[-1]
        require_range("streams × the last branch width", joined, WIDTH_STEP, MAX_WIDTH)
        if len(self.main_strides) != len(self.main_widths) or not set(self.main_strides) <= {1, 2}:
            raise MpgcnError("main_strides must have a 1 or 2 for each main width")
        if self.reduction not in (1, 2, 4):
            raise MpgcnError(f"reduction must be 1, 2 or 4, got {self.reduction}")


@dataclass(frozen=True)
class Origin:
    """Where a model came from, so that `eval` never scores it on its own training clips."""

    preset: str | None = None
    dataset: str | None = None  # its fingerprint
    description: str = ""
    fold: int | None = None
    trained_on_validation: bool = False


@dataclass(frozen=True)
class ModelSpec:
    layout: Layout
    classes: tuple[str, ...]
    clip: ClipFormat
    network: Network = Network()
    origin: Origin = Origin()

    def __post_init__(self) -> None:
        require_range("the number of classes", len(self.classes), 1, MAX_CLASSES)
        require_distinct("class", self.classes)
        nodes = self.clip.frames * self.clip.people * len(self.layout.points)
        require_range("frames × people × points", nodes, 1, MAX_CLIP_NODES)

    @property
    def graphs(self) -> int:
        """How many graphs a clip is."""
        return self.clip.people if self.network.separate_graphs else 1

    @cached_property
    def graph(self) -> Graph:
        return build_graph(
            self.layout,
            self.clip.people // self.graphs,
            self.network.links,
            linked_points=self.network.linked_points,
            partitions=self.network.partitions,
            normalisation=self.network.normalisation,
        )

    @cached_property
    def group_of(self) -> list[int]:
        """Each node's attention group."""
        by_part = self.network.attention == "parts"
        parts = self.layout.part_of if by_part else [0] * len(self.layout.points)
        count = max(parts) + 1
        return [
            slot * count + part for slot in range(self.clip.people // self.graphs) for part in parts
        ]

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
        return frames, self.clip.people * len(self.layout.points), self.network.main_widths[-1]

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        """An export's inputs, without the batch axis."""
        layout, frames = self.layout, self.clip.frames
        poses = {"poses": (frames, self.clip.people, len(layout.skeleton.joints), layout.channels)}
        return (
            {**poses, "objects": (frames, len(layout.objects), layout.channels)}
            if layout.objects
            else {**poses}
        )

    @property
    def batch_axes(self) -> dict[str, int | None]:
        """The leading axes of a batch of poses."""
        return {"batch": None, "frames": self.clip.frames, "people": self.clip.people}


def _chain(first: int, widths: tuple[int, ...], strides: tuple[int, ...]) -> list[BlockShape]:
    return [
        BlockShape(*shape) for shape in zip((first, *widths[:-1]), widths, strides, strict=True)
    ]
