"""Everything that a continuous MP-GCN is, apart from its weights."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from mpgcn_fast.errors import MpgcnError, require_range, unknown
from mpgcn_fast.graph import Graph, build_graph
from mpgcn_fast.model.spec import DILATIONS, MAX_BLOCKS, MAX_WIDTH, TAPS, require_widths
from mpgcn_fast.model.task import Task
from mpgcn_fast.model.terms import UNIT_STEPS, Term, streams_of, width_of
from mpgcn_fast.skeleton import Fact, Layout

USUAL_FPS = 30.0  # assumed of recordings that state no rate
BLOCK_REACH = (TAPS - 1) * max(DILATIONS)  # steps into the past, times the block's dilation
MOTION_FRAMES = 2
MAX_DILATION, MAX_STRIDE, MAX_LOOK_AHEAD = 32, 8, 10.0
MAX_EVENT_CLASSES = 500  # each has a list of those that it excludes
TERM_STEP = 8  # a branch's input is padded to a multiple of this many channels


def require_event_classes(classes: tuple[str, ...]) -> None:
    require_range("the number of classes of a continuous model", len(classes), 1, MAX_EVENT_CLASSES)


class CausalShape(NamedTuple):
    in_width: int
    width: int
    dilation: int


@dataclass(frozen=True)
class ContinuousNetwork:
    """Blocks on each person, who meet after each main one, and then blocks on the whole scene."""

    branch_widths: tuple[int, ...] = ()  # for each stream; with none, the streams are read together
    main_widths: tuple[int, ...] = (64, 64, 64)
    main_dilations: tuple[int, ...] = (1, 2, 4)
    scene_widths: tuple[int, ...] = (64, 64, 64, 64)
    scene_dilations: tuple[int, ...] = (1, 2, 4, 8)
    stride: int = 1  # frames from one score to the next
    look_ahead: float = 1.0  # seconds
    scaling: Literal["court", "picture"] = "picture"
    kind: Literal["continuous"] = "continuous"

    def __post_init__(self) -> None:
        require_range("the number of branch blocks", len(self.branch_widths), 0, MAX_BLOCKS)
        require_widths((*self.branch_widths, *self.main_widths, *self.scene_widths))
        for last in self.branch_widths[-1:]:
            require_range("four times the last branch width", 4 * last, 1, MAX_WIDTH)
        for part in ("main", "scene"):
            widths, dilations = getattr(self, f"{part}_widths"), getattr(self, f"{part}_dilations")
            require_range(f"the number of {part} blocks", len(widths), 1, MAX_BLOCKS)
            if len(dilations) != len(widths):
                raise MpgcnError(f"{part}_dilations must have one value for each of {part}_widths")
            for dilation in dilations:
                require_range("a dilation", dilation, 1, MAX_DILATION)
        require_range("network.stride", self.stride, 1, MAX_STRIDE)
        require_range("network.look_ahead", self.look_ahead, 0, MAX_LOOK_AHEAD)

    @property
    def has_solo_stage(self) -> bool:
        return False


@dataclass(frozen=True)
class Court:
    """The scale of a dataset whose positions are places."""

    centre: tuple[float, ...]
    reach: tuple[float, ...]  # from the centre to the edge, along each axis
    unit: float  # of length: about as far as a person moves in a second

    def __post_init__(self) -> None:
        for length in (*self.reach, self.unit):
            require_range("a court's size", length, 1e-9, 1e8)


@dataclass(frozen=True)
class EventRule:
    """How one class's scores become events."""

    instant: bool = False
    threshold: float = 0.5
    gap: float = 0.0  # seconds; a shorter pause does not end an event
    excludes: tuple[str, ...] = ()  # the classes that it never overlaps

    def __post_init__(self) -> None:
        require_range("a threshold", self.threshold, 0, 1)
        require_range("an event's gap", self.gap, 0, 3600)


@dataclass(frozen=True)
class ContinuousSpec(Task):
    """`clip.people` is the limit on people, and `clip.frames` the length of a training chunk.

    `classes` has only events, and `person_classes` those of them whose labels say who acted.
    """

    network: ContinuousNetwork = ContinuousNetwork()
    rules: tuple[EventRule, ...] = ()  # one for each class
    facts: tuple[Fact, ...] = ()
    court: Court | None = None
    kind: Literal["continuous"] = "continuous"

    has_plan = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_event_classes(self.classes)
        if len(self.rules) != len(self.classes):
            raise MpgcnError("a continuous model needs one rule for each class")
        for name in (*self.person_classes, *(n for rule in self.rules for n in rule.excludes)):
            if name not in self.classes:
                raise unknown("class", name, self.classes)
        if (self.court is None) == (self.network.scaling == "court"):
            raise MpgcnError("a model has a court if, and only if, network.scaling is court")
        if self.court and {len(self.court.centre), len(self.court.reach)} != {self.layout.axes}:
            raise MpgcnError(f"the court must have {self.layout.axes} axes")
        require_range("the channels that a joint is read in", sum(self.input_widths), 1, MAX_WIDTH)
        if self.look_ahead_frames >= self.context_frames:
            raise MpgcnError(
                f"the network sees only {self.context_frames / self.rate:.1f} s at once; lower "
                "network.look_ahead, or raise network.scene_dilations"
            )

    @property
    def rate(self) -> float:
        return self.clip.fps or USUAL_FPS

    @property
    def look_ahead_frames(self) -> int:
        return int(self.network.look_ahead * self.rate + 0.05)  # so that 29.97 counts as 30

    @property
    def chunk_steps(self) -> int:
        return max(self.clip.frames // self.network.stride, 1)

    @property
    def scene_reach(self) -> int:
        """In steps."""
        return BLOCK_REACH * sum(self.network.scene_dilations)

    @property
    def context_frames(self) -> int:
        """A score depends on no frame before these, in whole steps up to its own."""
        network = self.network
        people = BLOCK_REACH * (len(network.branch_widths) + sum(network.main_dilations))
        inputs = MOTION_FRAMES + 1 if self.court else UNIT_STEPS
        return (inputs + people + self.scene_reach) * network.stride

    @property
    def absence_frames(self) -> int:
        """After this long away, nothing of a person's past is read again."""
        return (BLOCK_REACH * max(self.network.main_dilations) + 1) * self.network.stride

    @property
    def feed_fields(self) -> dict[str, float]:
        """Those of a FeedFormat in csrc/clips/feed.h."""
        layout = self.layout
        return {
            "people": self.clip.people,
            "joints": len(layout.skeleton.joints),
            "objects": len(layout.objects),
            "channels": layout.channels,
            "axes": layout.axes,
            "facts": len(self.facts),
            "stride": self.network.stride,
            "look_ahead": self.look_ahead_frames,
            "absence": self.absence_frames,
            "context": self.context_frames,
            "fps": self.clip.fps or 0.0,
            "mends": self.clip.mend,
        }

    @property
    def rule_fields(self) -> list[dict[str, Any]]:
        """Those of each EventRule in csrc/clips/event_finder.h."""
        number = {name: place for place, name in enumerate(self.classes)}
        of_people = {name: place for place, name in enumerate(self.person_classes)}
        return [
            {
                "instant": rule.instant,
                "threshold": float(rule.threshold),
                "gap": round(float(rule.gap * self.rate), 3),  # a plan's fp32 then decides alike
                "person_class": of_people.get(name, -1),
                "excludes": [number[other] for other in rule.excludes],
            }
            for name, rule in zip(self.classes, self.rules, strict=True)
        ]

    @cached_property
    def inputs(self) -> list[list[Term]]:
        """What each branch reads. With no branches, one list for the main blocks."""
        streams = streams_of(self.layout, self.facts, self.court is not None)
        return streams if self.network.branch_widths else [[t for each in streams for t in each]]

    @property
    def input_widths(self) -> list[int]:
        widths = [sum(width_of(t, self.layout, self.facts) for t in each) for each in self.inputs]
        return [width + -width % TERM_STEP for width in widths]

    @cached_property
    def graph(self) -> Graph:
        """One person's."""
        return build_graph(Layout(self.layout.skeleton), 1, "none")

    @cached_property
    def scene_graph(self) -> Graph:
        return build_graph(Layout.of("point"), 1, "none")

    def branch_blocks(self, in_width: int) -> list[CausalShape]:
        widths = self.network.branch_widths
        return _chain(in_width, widths, (1,) * len(widths))

    @property
    def main_blocks(self) -> list[CausalShape]:
        network = self.network
        joined = sum((width, *network.branch_widths)[-1] for width in self.input_widths)
        return _chain(joined, network.main_widths, network.main_dilations)

    @property
    def scene_blocks(self) -> list[CausalShape]:
        network = self.network
        return _chain(network.main_widths[-1], network.scene_widths, network.scene_dilations)

    @property
    def feature_shape(self) -> tuple[int, int, int]:
        raise MpgcnError("a continuous model gives scores for each frame, and no clip's features")

    @property
    def batch_axes(self) -> dict[str, int | None]:
        return dict.fromkeys(super().batch_axes)

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        facts = {"facts": (self.clip.frames, self.clip.people, len(self.facts))}
        return super().input_shapes | (facts if self.facts else {})

    def chunk_shapes(self, frames: Any, people: Any) -> dict[str, tuple[Any, ...]]:
        """`input_shapes` for other sizes, or for their names."""
        return {
            name: (frames, *shape[1:]) if name == "objects" else (frames, people, *shape[2:])
            for name, shape in self.input_shapes.items()
        }

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(name for name in super().outputs if name != "features")

    @property
    def fixed_by_weights(self) -> tuple[object, ...]:
        """What fine-tuning cannot change."""
        return replace(self.network, look_ahead=0), self.layout, self.facts

    def to_fine_tune(self) -> "ContinuousSpec":
        return self

    def network_sections(self) -> dict[str, dict[str, Any]]:
        thresholds = {
            n: round(r.threshold, 3) for n, r in zip(self.classes, self.rules, strict=True)
        }
        facts = {"facts": {fact.name: fact.values for fact in self.facts}} if self.facts else {}
        return {"network": asdict(self.network), "thresholds": thresholds, **facts}


def _chain(first: int, widths: tuple[int, ...], dilations: tuple[int, ...]) -> list[CausalShape]:
    return [CausalShape(*shape) for shape in zip((first, *widths), widths, dilations, strict=False)]
