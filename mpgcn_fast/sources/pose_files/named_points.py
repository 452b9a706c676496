"""Which of a file's named points are the skeleton's joints, and which are objects."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.notes import some_of
from mpgcn_fast.skeleton import SKELETONS, Coordinates, Layout, Skeleton, canonical_name
from mpgcn_fast.sources.pose_files.common import Hints, joined_skeleton

MEDIAPIPE, POINT = SKELETONS["mediapipe33"], SKELETONS["point"]
# What is taken for an object unasked. Anything else may be a box, a velocity or a further joint.
_OBJECTS = (
    r"(?!left|right)[a-z]*ball\d*|(puck|shuttle|shuttlecock|birdie|disc|frisbee|net|goal|hoop|rim"
    r"|basket|racket|racquet|bat|stick|paddle|barbell|object)\d*"
)
_PLACE = "(?:position|pos|location|loc|centre|center|centroid|coords?|px|m)"
_A_PERSONS_PLACE = f"(player|person|court|pitch|field)?{_PLACE}?|c"


class Channels(NamedTuple):
    """The columns of one point."""

    x: int
    y: int
    z: int | None = None
    c: int | None = None


Points = Mapping[str, Channels]


class OwnSkeleton(NamedTuple):
    """For formats whose points are all joints, whatever they are called."""

    name: str
    joints: Sequence[str]
    bones: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True)
class Choice:
    layout: Layout
    names: list[str]  # the file's, for each of the layout's points
    channels: list[Channels]

    @property
    def columns(self) -> list[int]:
        return sorted({at for point in self.channels for at in point if at is not None})

    def taken(self, values: NDArray[Any], columns: Sequence[int] | None = None) -> Floats:
        """[rows, points, channels] from [rows, columns]. A point with no confidence is sure."""
        place = {at: index for index, at in enumerate(columns or range(values.shape[1]))}
        points = np.ones((len(values), len(self.channels), 4), np.float32)
        points[..., 2] = 0  # an object may lack the joints' depth
        with np.errstate(over="ignore"):
            for index, point in enumerate(self.channels):
                for channel, at in enumerate(point):
                    if at is not None:
                        points[:, index, channel] = values[:, place[at]]
        if self.layout.coordinates != "xyc":  # so the gate will not see the confidences
            points[points[..., 3] <= 0] = np.nan
        return points[..., ["xyzc".index(axis) for axis in self.layout.coordinates]]


def choose(
    points: Points, hints: Hints, own: OwnSkeleton | None = None, use_depth: bool = True
) -> Choice:
    by_key = _by_key(points, hints)
    skeleton = _skeleton(by_key, hints, own)
    names = [by_key[_key(joint)] for joint in skeleton.joints]
    others = {key: name for key, name in by_key.items() if name not in names}
    objects = _objects(others, hints)
    of_joints = [points[name] for name in names]
    in_3d = use_depth and all(point.z is not None for point in of_joints)
    has_confidence = any(point.c is not None for point in of_joints)
    coordinates: Coordinates = "xyz" if in_3d else "xyc" if has_confidence else "xy"
    names += objects.values()
    channels = [points[name] if in_3d else points[name]._replace(z=None) for name in names]
    return Choice(Layout.of(skeleton, list(objects), coordinates), names, channels)


def has_joints(points: Points, skeleton: Skeleton) -> bool:
    return not _lacking(_by_key(points, Hints()), skeleton)


def is_object(name: str) -> bool:
    return bool(re.fullmatch(_OBJECTS, _key(name)))


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    """One spelling for left_wrist, LWrist, wrist_l and PoseLandmark.LEFT_WRIST."""
    limbs = "eye|ear|shoulder|elbow|wrist|hip|knee|ankle|heel|bigtoe|smalltoe|hand|foot"
    key = re.sub(r"^(pose)?(landmark|keypoint|joint|kpt|kp)?(?=.)", "", canonical_name(name))
    key = re.sub(f"^({limbs})(left|right|l|r)$", r"\2\1", key)
    key = re.sub(f"^l(?=({limbs})$)", "left", re.sub(f"^r(?=({limbs})$)", "right", key))
    return re.sub(f"^(ball|puck){_PLACE}$", r"\1", key)


def _by_key(points: Points, hints: Hints) -> dict[str, str]:
    """The file's names. Joints that are only numbered take a skeleton's, in order."""
    by_key = {_key(name): name for name in reversed(list(points))}
    by_key = dict(reversed(by_key.items()))
    series: dict[str, dict[int, str]] = {}
    for key, name in by_key.items():
        if numbered := re.fullmatch(r"(\D*)([0-9]+)", key):
            series.setdefault(numbered[1], {})[int(numbered[2])] = name
    for skeleton in filter(None, (hints.skeleton, hints.usual_skeleton, MEDIAPIPE)):
        count = len(skeleton.joints)
        for names in series.values():
            is_whole = len(names) == count > 1 and max(names) - min(names) == count - 1
            if is_whole and _lacking(by_key, skeleton):
                in_order = (names[number] for number in sorted(names))
                by_key |= zip(map(_key, skeleton.joints), in_order, strict=True)
    places = [name for key, name in by_key.items() if re.fullmatch(_A_PERSONS_PLACE, key)]
    return {_key(POINT.centre): min(places, key=len)} | by_key if places else by_key


def _lacking(by_key: Mapping[str, str], skeleton: Skeleton) -> list[str]:
    return [joint for joint in skeleton.joints if _key(joint) not in by_key]


def _skeleton(by_key: Mapping[str, str], hints: Hints, own: OwnSkeleton | None) -> Skeleton:
    # MediaPipe's landmarks give COCO's, so that a model of them also runs on other detectors.
    built_in = [each for each in SKELETONS.values() if each not in (MEDIAPIPE, POINT)]
    built_in.sort(key=lambda each: -len(each.joints))
    wanted = [hints.skeleton] if hints.skeleton else [*filter(None, [hints.usual_skeleton])]
    candidates = wanted if hints.skeleton else wanted + built_in
    for skeleton in candidates:
        if not _lacking(by_key, skeleton):
            return skeleton
    if own and not hints.skeleton:
        return joined_skeleton(*own)
    nearest = min(candidates, key=lambda each: len(_lacking(by_key, each)) / len(each.joints))
    lacking = _lacking(by_key, nearest)
    if hints.skeleton or 2 * len(lacking) < len(nearest.joints):
        raise MpgcnError(
            f"it has no x and y for {some_of(lacking)}, of the skeleton {nearest.name}; add them, "
            "or give another --skeleton"
        )
    if _lacking(by_key, POINT):
        raise MpgcnError(
            f"its points ({some_of(by_key.values()) or 'none'}) are no built-in skeleton's, such "
            "as nose_x, nose_y, left_eye_x …, or x and y alone; give --skeleton"
        )
    return POINT


def _objects(others: Mapping[str, str], hints: Hints) -> dict[str, str]:
    """Each object's name, and the file's name for it."""
    if hints.object_source:
        return {}
    if not hints.objects:
        return {key: name for key, name in others.items() if is_object(name)}
    objects = {}
    for name, wanted in hints.objects:
        found = others.get(_key(wanted)) or others.get(_key(name))
        if found is None:
            raise MpgcnError(
                f"it has no source for the {name}; add {name}_x and {name}_y, or give "
                f"--object {name}=NAME or --object-files"
            )
        objects[name] = found
    return objects
