"""Skeletons, objects, and the layout that joins them into one person's points."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal

from mpgcn_fast.errors import MpgcnError, concerning, require_range, unknown
from mpgcn_fast.schema import parse, read_yaml

MAX_POINTS = 256
MAX_FACTS, MAX_FACT_VALUES = 4, 16
Pairs = tuple[tuple[str, str], ...]
Coordinates = Literal["xy", "xyc", "xyz"]


def canonical_name(name: str) -> str:
    """One spelling for COCO-17, coco_17 and the like."""
    return "".join(filter(str.isalnum, name.lower()))


def plain_name(kind: str, text: str) -> str:
    """Of a class or a fact: in lower case, with single spaces."""
    name = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    if re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise MpgcnError(f"the {kind} {name!r} has a control character in it; type it again")
    return name


def require_distinct(kind: str, names: Sequence[str]) -> None:
    if len(set(names)) != len(names):
        ordered = sorted(names)
        twice = next(a for a, b in pairwise(ordered) if a == b)
        raise MpgcnError(f"the {kind} {twice!r} is listed twice")


def walk_from(start: int, edges: Iterable[tuple[int, int]]) -> dict[int, tuple[int, int]]:
    """For each point that undirected `edges` join to `start`: (hops, the next point towards it)."""
    neighbours: dict[int, list[int]] = {}
    for a, b in edges:
        neighbours.setdefault(a, []).append(b)
        neighbours.setdefault(b, []).append(a)
    reached = {start: (0, start)}
    queue = deque([start])
    while queue:
        point = queue.popleft()
        for neighbour in neighbours.get(point, ()):
            if neighbour not in reached:
                reached[neighbour] = (reached[point][0] + 1, point)
                queue.append(neighbour)
    return reached


@dataclass(frozen=True)
class Skeleton:
    """One person's joints. A skeleton's YAML file has these keys."""

    name: str
    joints: tuple[str, ...]
    bones: Pairs
    centre: str
    hands: tuple[str, ...] = ()  # what an object links to; the centre if empty
    parts: tuple[tuple[str, ...], ...] = ()  # groups for attention over body parts
    mirror: Pairs = ()  # joints that swap in a mirror, besides those named left and right
    parents: Pairs = ()  # (joint, parent), where it is not the next joint towards the centre

    def __post_init__(self) -> None:
        require_range("the number of joints", len(self.joints), 1, MAX_POINTS)
        require_distinct("joint", self.joints)
        for group in (
            *self.bones,
            (self.centre,),
            self.hands,
            *self.parts,
            *self.mirror,
            *self.parents,
        ):
            for joint in group:
                if joint not in self.joints:
                    raise unknown("joint", joint, self.joints)
        require_distinct("joint in `parts`", [joint for part in self.parts for joint in part])
        require_distinct("joint in `mirror`", [joint for pair in self.mirror for joint in pair])
        index = self.joints.index
        reached = walk_from(index(self.centre), [(index(a), index(b)) for a, b in self.bones])
        if loose := [joint for joint in self.joints if index(joint) not in reached]:
            raise MpgcnError(
                f"no bones lead from {loose[0]!r} to the centre {self.centre!r}; add one"
            )

    @staticmethod
    def load(source: str | Path) -> "Skeleton":
        """A built-in skeleton by name, or a user's own from a YAML file."""
        path = Path(source)
        if path.suffix.lower() in (".yaml", ".yml"):
            data = read_yaml(path)
            with concerning(path):
                return parse(
                    Skeleton, {"name": path.stem} | data if isinstance(data, dict) else data
                )
        name = canonical_name(str(source))
        if name not in SKELETONS:
            raise unknown("skeleton", source, [*SKELETONS, "a .yaml file"])
        return SKELETONS[name]


@dataclass(frozen=True)
class SceneObject:
    """A point that belongs to nobody. The last of the points that it links to is its parent."""

    name: str
    links: tuple[str, ...]


@dataclass(frozen=True)
class Fact:
    """Something that stays true of a person throughout a recording, such as their team."""

    name: str
    values: tuple[str, ...]

    def __post_init__(self) -> None:
        require_range(f"the number of values of {self.name}", len(self.values), 1, MAX_FACT_VALUES)
        require_distinct(f"value of {self.name}", self.values)


@dataclass(frozen=True)
class Layout:
    """What the arrays of a clip mean. A person's *points* are the joints and then the objects."""

    skeleton: Skeleton
    objects: tuple[SceneObject, ...] = ()
    coordinates: Coordinates = "xy"  # c is a confidence

    def __post_init__(self) -> None:
        require_range("the number of joints and objects", len(self.points), 1, MAX_POINTS)
        require_distinct("joint or object", self.points)
        if self.coordinates not in ("xy", "xyc", "xyz"):
            raise unknown("coordinates", self.coordinates, ("xy", "xyc", "xyz"))
        for place, item in enumerate(self.objects, len(self.skeleton.joints)):
            if not item.links or not set(item.links) <= set(self.points[:place]):
                raise MpgcnError(f"the object {item.name!r} must link to joints or earlier objects")

    @staticmethod
    def of(
        skeleton: str | Path | Skeleton,
        objects: Sequence[str] = (),
        coordinates: Coordinates = "xy",
    ) -> "Layout":
        """Link each named object to the hands, except that a net after a ball links to the ball."""
        if not isinstance(skeleton, Skeleton):
            skeleton = Skeleton.load(skeleton)
        hands = skeleton.hands or (skeleton.centre,)
        linked = tuple(
            SceneObject(name, ("ball",) if name == "net" and "ball" in objects[:place] else hands)
            for place, name in enumerate(objects)
        )
        return Layout(skeleton, linked, coordinates)

    def __str__(self) -> str:
        objects = ", ".join(item.name for item in self.objects) or "no objects"
        joints = len(self.skeleton.joints)
        return f"{self.skeleton.name} ({joints} joints, {self.coordinates}; {objects})"

    @cached_property
    def points(self) -> tuple[str, ...]:
        return self.skeleton.joints + tuple(item.name for item in self.objects)

    def reduced(self, objects: Sequence[str] | None, confidence: bool) -> "Layout":
        """With just some of the objects (None: all), and perhaps without the confidence."""
        names = [item.name for item in self.objects]
        for name in set(objects or ()) - set(names):
            raise unknown("object", name, names or ["none"])
        kept = [item for item in self.objects if objects is None or item.name in objects]
        left = {*self.skeleton.joints, *(item.name for item in kept)}
        hands = self.skeleton.hands or (self.skeleton.centre,)
        relinked = tuple(
            SceneObject(item.name, tuple(filter(left.__contains__, item.links)) or hands)
            for item in kept
        )
        drop = self.coordinates == "xyc" and not confidence
        return Layout(self.skeleton, relinked, "xy" if drop else self.coordinates)

    def index(self, point: str) -> int:
        if point not in self.points:
            raise unknown("joint or object", point, self.points)
        return self.points.index(point)

    @property
    def channels(self) -> int:
        return len(self.coordinates)

    @property
    def axes(self) -> int:
        """How many of the leading channels are positions."""
        return 3 if self.coordinates == "xyz" else 2

    @property
    def centre(self) -> int:
        return self.index(self.skeleton.centre)

    @cached_property
    def bones(self) -> list[tuple[int, int]]:
        """The skeleton's bones, then the objects' links."""
        links = [(item.name, point) for item in self.objects for point in item.links]
        return [(self.index(a), self.index(b)) for a, b in (*self.skeleton.bones, *links)]

    @cached_property
    def outline(self) -> list[tuple[int, int]]:
        """What is drawn of a person: the bones, except that a box is drawn as one."""
        if self.skeleton == SKELETONS["box"]:
            return [(1, 2), (2, 4), (4, 3), (3, 1)]
        return self.bones[: len(self.skeleton.bones)]

    @cached_property
    def parents(self) -> list[int]:
        reached = walk_from(self.centre, self.bones[: len(self.skeleton.bones)])
        parents = [reached[joint][1] for joint in range(len(self.skeleton.joints))]
        for joint, parent in self.skeleton.parents:
            parents[self.index(joint)] = self.index(parent)
        return parents + [self.index(item.links[-1]) for item in self.objects]

    @cached_property
    def part_of(self) -> list[int]:
        """Each point's body part. Joints in no part form one more, and each object is its own."""
        parts = [part for part in self.skeleton.parts if part]
        named = {joint: number for number, part in enumerate(parts) for joint in part}
        of_joints = [named.get(joint, len(parts)) for joint in self.skeleton.joints]
        return of_joints + [max(of_joints) + 1 + place for place in range(len(self.objects))]

    @cached_property
    def mirrored_joints(self) -> list[int]:
        joints = self.skeleton.joints
        by_name = {joint.lower(): joint for joint in joints}
        named = [
            (joint, by_name.get(joint.lower().replace("left", "right"), joint)) for joint in joints
        ]
        pairs = [pair for pair in named if pair[0] != pair[1]] + list(self.skeleton.mirror)
        other = dict(pairs) | {b: a for a, b in pairs}
        return [self.index(other.get(joint, joint)) for joint in joints]


def _sides(text: str) -> tuple[tuple[str, ...], ...]:
    """Word lists, one for each phrase; a phrase with `*` stands for its left and its right form."""
    return tuple(
        tuple(phrase.replace("*", side).split())
        for phrase in text.split(",")
        for side in (("left_", "right_") if "*" in phrase else ("",))
    )


def _built_in(
    name: str, joints: str, chains: str, hand: str, parts: str, parents: Pairs = ()
) -> Skeleton:
    """The first joint of the first chain of bones is the centre."""
    names = tuple(joint for phrase in _sides(joints) for joint in phrase)
    bones = tuple(bone for chain in _sides(chains) for bone in pairwise(chain))
    hands = tuple(joint for phrase in _sides(hand) for joint in phrase)
    return Skeleton(name, names, bones, bones[0][0], hands, _sides(parts), parents=parents)


SKELETONS = {
    skeleton.name: skeleton
    for skeleton in (
        _built_in(
            "coco17",
            joints="nose, *eye, *ear, *shoulder, *elbow, *wrist, *hip, *knee, *ankle",
            chains="nose *eye *ear, nose *shoulder *elbow *wrist, *shoulder *hip *knee *ankle",
            hand="*wrist",
            parts="*shoulder *elbow *wrist, *hip *knee *ankle",
            parents=(("left_hip", "nose"), ("right_hip", "nose")),
        ),
        _built_in(
            "body25",
            joints="nose neck right_shoulder right_elbow right_wrist left_shoulder left_elbow "
            "left_wrist mid_hip right_hip right_knee right_ankle left_hip left_knee left_ankle "
            "right_eye left_eye right_ear left_ear, *big_toe *small_toe *heel",
            chains="neck nose, neck mid_hip, nose *eye *ear, neck *shoulder *elbow *wrist, "
            "mid_hip *hip *knee *ankle *big_toe *small_toe, *ankle *heel",
            hand="*wrist",
            parts="*shoulder *elbow *wrist, *hip *knee *ankle *big_toe *small_toe *heel",
        ),
        _built_in(
            "sbu15",
            joints="head neck torso, *shoulder *elbow *hand, *hip *knee *foot",
            chains="torso neck head, neck *shoulder *elbow *hand, torso *hip *knee *foot",
            hand="*hand",
            parts="*shoulder *elbow *hand, *hip *knee *foot",
        ),
        _built_in(
            "box",
            joints="centre, *top, *bottom",
            chains="centre *top, centre *bottom",
            hand="centre",
            parts="left_top right_top, left_bottom right_bottom",
        ),
        _built_in(
            "mediapipe33",
            joints="nose, *eye_inner *eye *eye_outer, *ear, mouth_left mouth_right, *shoulder, "
            "*elbow, *wrist, *pinky, *index, *thumb, *hip, *knee, *ankle, *heel, *foot_index",
            chains="nose *eye_inner *eye *eye_outer *ear, nose mouth_left, nose mouth_right, "
            "nose *shoulder *elbow *wrist *index, *wrist *pinky, *wrist *thumb, "
            "*shoulder *hip *knee *ankle *foot_index, *ankle *heel",
            hand="*wrist",
            parts="*shoulder *elbow *wrist *pinky *index *thumb, "
            "*hip *knee *ankle *heel *foot_index",
        ),
        Skeleton("point", ("centre",), (), "centre"),
    )
}
