"""Everything that a GIRN is, apart from its weights."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from mpgcn_fast.errors import MpgcnError, require_range, unknown
from mpgcn_fast.model.task import Task
from mpgcn_fast.skeleton import require_distinct

Relation = Literal["intra", "inter", "object"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
VOLLEYBALL_SLOTS = 12
MAX_PAIRS = 200_000  # in a clip

_LIMBS = ("left_wrist", "right_wrist", "left_ankle", "right_ankle")
_SBU_LIMBS = ("left_hand", "right_hand", "left_foot", "right_foot")
# A skeleton's (body points, points between people). `a+b` is a midpoint.
_SUBSETS = {
    "coco17": (("nose", "left_shoulder+right_shoulder", "left_hip+right_hip", *_LIMBS), _LIMBS),
    "body25": (("nose", "neck", "mid_hip", *_LIMBS), _LIMBS),
    "sbu15": (("head", "neck", "left_hip+right_hip", *_SBU_LIMBS), _SBU_LIMBS),
}


@dataclass(frozen=True)
class RelationNetwork:
    """GIRN's architecture. The defaults are the paper's."""

    relations: tuple[Relation, ...] = RELATIONS
    g_widths: tuple[int, ...] = (1000, 1000, 1000, 500)
    f_widths: tuple[int, ...] = (500, 250, 250)
    connections: Literal["volleyball", "all", "nearest"] = "volleyball"
    neighbours: int = 4  # for `nearest`
    body_points: tuple[str, ...] = ()  # by default the paper's seven, or else every joint
    inter_points: tuple[str, ...] = ()  # by default wrists and ankles, or else every joint
    group_attention: bool = True
    inter_attention: bool = True
    individual_attention: bool = True
    dropout: float = 0.25
    remove_camera_motion: bool = True
    longest_gap: int = 2  # frames that are interpolated
    initial_deviation: float | None = 0.045  # none: scaled to each layer's width
    kind: Literal["girn"] = "girn"

    def __post_init__(self) -> None:
        require_distinct("relation", self.relations)
        for widths in (self.g_widths, self.f_widths):
            require_range("the number of layers", len(widths), 1, 16)
            for width in widths:
                require_range("a layer's width", width, 1, 4096)
        require_range("network.neighbours", self.neighbours, 1, 63)
        require_range("network.dropout", self.dropout, 0, 0.9)
        require_range("network.longest_gap", self.longest_gap, 0, 8)

    @property
    def has_solo_stage(self) -> bool:
        """Whether parts of it can train alone first."""
        return True


@dataclass(frozen=True)
class GirnSpec(Task):
    network: RelationNetwork = RelationNetwork()
    kind: Literal["girn"] = "girn"

    has_plan = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for point in (*self.body_points, *self.inter_points):
            for joint in set(point.split("+")) - set(self.layout.skeleton.joints):
                raise unknown("joint", joint, self.layout.skeleton.joints)
        if not self.pairs:
            raise MpgcnError("none of network.relations has any pair of points in this layout")
        volleyball = self.network.connections == "volleyball" and "inter" in self.pairs
        if volleyball and self.clip.people != VOLLEYBALL_SLOTS:
            raise MpgcnError("volleyball connections need 12 people; set network.connections=all")
        require_range("the pairs of points in a clip", sum(self.pairs.values()), 1, MAX_PAIRS)

    @property
    def body_points(self) -> tuple[str, ...]:
        return self.network.body_points or self._usual_points(0)

    @property
    def inter_points(self) -> tuple[str, ...]:
        return self.network.inter_points or self._usual_points(1)

    @cached_property
    def connections(self) -> list[tuple[int, int]]:
        """(p, q) for each q that p relates to. For `nearest`, q counts p's neighbours instead."""
        people, kind = range(self.clip.people), self.network.connections
        if kind == "nearest":
            return [(p, q) for p in people for q in people[:-1][: self.network.neighbours]]
        everyone = [(p, q) for p in people for q in people if p != q]
        if kind == "all":
            return everyone
        front = range(3, 9)  # from left to right: back, front, the net, front, back
        return [(p, q) for p, q in everyone if p // 6 == q // 6 or (p in front and q in front)]

    @cached_property
    def pairs(self) -> dict[Relation, int]:
        """How many pairs a clip has for each relation. One with none is left out."""
        people, body = self.clip.people, len(self.body_points)
        counts = {
            "intra": people * body * (body - 1) // 2,
            "inter": len(self.connections) * len(self.inter_points) ** 2,
            "object": people * body * len(self.layout.objects),
        }
        return {name: counts[name] for name in self.network.relations if counts[name]}

    @property
    def pair_width(self) -> int:
        """Two tracks, their distances, and their distances one frame apart."""
        return 2 * self.clip.frames * (self.layout.axes + 1) - 1

    @property
    def feature_shape(self) -> tuple[int, int, int]:
        """Each person's relations, as one frame."""
        return 1, self.clip.people, len(self.pairs) * self.network.g_widths[-1]

    @property
    def fixed_by_weights(self) -> tuple[object, ...]:
        """What fine-tuning cannot change."""
        return self.network, self.layout, self.clip.people, self.clip.frames

    def to_fine_tune(self) -> "GirnSpec":
        return self

    def network_sections(self) -> dict[str, dict[str, Any]]:
        return {"network": asdict(self.network)}

    def _usual_points(self, which: int) -> tuple[str, ...]:
        skeleton = self.layout.skeleton
        return _SUBSETS[skeleton.name][which] if skeleton.name in _SUBSETS else skeleton.joints
