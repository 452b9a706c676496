"""What every model states, whatever its architecture: what goes in and what comes out."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.clips.fitting import ClipFormat, traits_of
from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.model.detectors import Detectors
from mpgcn_fast.model.familiar import NO_DOUBT, Doubt, Familiar
from mpgcn_fast.model.memory import Memory
from mpgcn_fast.skeleton import Layout, require_distinct

MAX_CLASSES = 10_000
MAX_CLIP_NODES = 1 << 20  # frames × people × points


@dataclass(frozen=True)
class Lesson:
    """One training on one dataset."""

    dataset: str  # its fingerprint
    drawn_by_lots: bool  # its validation clips; version 1 drew them otherwise
    fold: int | None
    trained_on_validation: bool


@dataclass(frozen=True)
class Origin:
    """Where a model came from, so that `eval` never scores it on its own training clips."""

    preset: str | None = None
    dataset: str | None = None  # its fingerprint
    description: str = ""
    fold: int | None = None
    trained_on_validation: bool = False
    drawn_by_lots: bool = False
    earlier: tuple[Lesson, ...] = ()  # those of the models that it was made from
    memory: Memory | None = None  # of all its lessons but those of version 1 models

    @property
    def lessons(self) -> tuple[Lesson, ...]:
        if self.dataset is None:
            return self.earlier
        last = Lesson(self.dataset, self.drawn_by_lots, self.fold, self.trained_on_validation)
        return (*self.earlier, last)

    def inheriting(self, *others: "Origin") -> "Origin":
        """With all that the others learnt too."""
        lessons = (*self.earlier, *(lesson for other in others for lesson in other.lessons))
        memories = [each.memory for each in (self, *others) if each.memory]
        memory = Memory.joined(*memories) if memories else None
        return replace(self, earlier=tuple(dict.fromkeys(lessons)), memory=memory)


class Part(NamedTuple):
    """One network of a model."""

    spec: "Task"
    share: float  # of the logits
    prefix: str  # of its weights' names


@dataclass(frozen=True)
class Task(ABC):
    layout: Layout
    classes: tuple[str, ...]
    clip: ClipFormat
    _: KW_ONLY
    origin: Origin = Origin()
    person_classes: tuple[str, ...] = ()  # of the person head, if there is one
    background: str | None = None  # the class that is no event
    detectors: Detectors | None = None
    familiar: Familiar | None = None  # none: it trusts any input

    def __post_init__(self) -> None:
        require_range("the number of classes", len(self.classes), 1, MAX_CLASSES)
        require_range("the number of person classes", len(self.person_classes), 0, MAX_CLASSES)
        require_distinct("class", self.classes)
        nodes = self.clip.frames * self.clip.people * len(self.layout.points)
        require_range("frames × people × points", nodes, 1, MAX_CLIP_NODES)
        if self.clip.centre is not None and len(self.clip.centre) != self.layout.axes:
            raise MpgcnError(f"clip.centre must have {self.layout.axes} numbers, or be null")

    @property
    @abstractmethod
    def feature_shape(self) -> tuple[int, int, int]:
        """Frames, nodes and width of one clip's features."""

    @abstractmethod
    def network_sections(self) -> dict[str, dict[str, Any]]:
        """The architecture's settings under their headings, to show to a user."""

    def doubt(self, poses: Floats) -> Doubt:
        """How far one fitted clip is from those that the model learnt."""
        if self.familiar is None:
            return NO_DOUBT
        return self.familiar.doubt(traits_of(poses[None], self.layout, self.clip)[0])

    @property
    def parts(self) -> list[Part]:
        return [Part(self, 1.0, "")]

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
    def outputs(self) -> tuple[str, ...]:
        """What the model computes."""
        return ("logits", "features", *(["person_logits"] if self.person_classes else []))

    @property
    def batch_axes(self) -> dict[str, int | None]:
        """The leading axes of a batch of poses."""
        return {"batch": None, "frames": self.clip.frames, "people": self.clip.people}
