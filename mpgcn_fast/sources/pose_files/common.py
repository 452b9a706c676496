"""What the readers of pose files share."""

import codecs
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from mpgcn_fast.clips.clip import MAX_CLIP_PEOPLE, Floats, require_video_facts
from mpgcn_fast.clips.recording import Frame, Recording
from mpgcn_fast.errors import MpgcnError, concerning, require_range
from mpgcn_fast.options import (
    FrameSize,
    Objects,
    PathLike,
    frame_size_of,
    objects_of,
    optional_path,
)
from mpgcn_fast.skeleton import SKELETONS, Layout, Skeleton, walk_from
from mpgcn_fast.sources.folders import entries

MAX_FRAME_BYTES = 64 << 20
OPENING_BYTES = 4096
COCO = SKELETONS["coco17"]
START_AS_COCO = (17, 26, 133, 136)  # the joints of COCO, Halpe, and their whole-body forms


class NoFrames(MpgcnError):
    """A file that is too empty even to say what its joints are."""


@dataclass(frozen=True)
class Hints:
    """What the user says of a file that does not say it itself."""

    skeleton: Skeleton | None = None
    fps: float | None = None
    frame_size: tuple[int, int] | None = None
    objects: tuple[tuple[str, str], ...] = ()  # (name, the detector's class)
    object_source: Path | None = None  # Ultralytics frames, if the objects are in other files
    coordinates: str | None = None  # of arrays with three channels
    usual_skeleton: Skeleton | None = None  # the model's, for a file that names none
    facts: tuple[str, ...] = ()  # columns that say something fixed of each person; all are needed
    usual_facts: bool = False  # also any that is named like one, such as `team`

    @staticmethod
    def of(
        skeleton: PathLike | Skeleton | None = None,
        fps: float | None = None,
        frame_size: FrameSize | None = None,
        object: Objects = (),
        object_files: PathLike | None = None,
        coordinates: str | None = None,
    ) -> "Hints":
        """From the options of those names."""
        if skeleton is not None and not isinstance(skeleton, Skeleton):
            skeleton = Skeleton.load(skeleton)
        size = frame_size_of(frame_size)
        require_video_facts(size, fps)
        return Hints(
            skeleton, fps, size, objects_of(object), optional_path(object_files), coordinates
        )


def skeleton_of(joints: int, hints: Hints) -> Skeleton:
    """For a detector's unnamed joints in 2D. It may be only the first of them."""
    for named in filter(None, (hints.skeleton, hints.usual_skeleton)):
        is_a_part_of_coco = joints in START_AS_COCO and set(named.joints) <= set(COCO.joints)
        if len(named.joints) == joints and not is_a_part_of_coco:
            return named
    if joints not in START_AS_COCO:
        raise MpgcnError(f"it has {joints} joints, not COCO's 17; name them with --skeleton")
    return COCO


def joined_skeleton(name: str, joints: Sequence[str], bones: Sequence[tuple[int, int]]) -> Skeleton:
    """A file's own. What its bones leave loose, such as a face, is joined to the first joint."""
    links = list(bones)
    for joint in range(len(joints)):
        if joint not in walk_from(0, links):
            links.append((0, joint))
    named = tuple((joints[a], joints[b]) for a, b in links)
    hands = tuple(joint for joint in joints if joint.lower().endswith("wrist"))
    return Skeleton(name, tuple(joints), named, joints[0], hands)


def opening(path: Path, size: int = OPENING_BYTES) -> bytes:
    """The start of a file, without a BOM or white space."""
    with path.open("rb") as file:
        return re.sub(rb"\s", b"", file.read(size).removeprefix(codecs.BOM_UTF8))


def frame_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    return [
        file
        for file in entries(folder)
        if (file.suffix.lower() == ".json" or file.name.isdecimal()) and file.is_file()
    ]


def _without_nan(text: bytes) -> bytes:
    """Python writes NaN for a missing number, although JSON has no such word."""
    return text.replace(b"NaN", b"null")


class _FileWithoutNan(NamedTuple):
    file: BinaryIO

    def read(self, size: int) -> bytes:
        text = self.file.read(size // 2)  # it may grow, and must still fit the size
        for end in (b"N", b"Na"):
            if text.endswith(end) and not text.endswith(b"NaN"):
                text += self.file.read(1)
        return _without_nan(text)


def read_json(path: Path) -> Any:
    import orjson

    with concerning(f"{path}: not JSON in UTF-8", ValueError):
        if path.stat().st_size > MAX_FRAME_BYTES:
            raise MpgcnError(f"larger than {MAX_FRAME_BYTES >> 20} MB, the limit for one frame")
        return orjson.loads(_without_nan(path.read_bytes().removeprefix(codecs.BOM_UTF8)))


def json_items(path: Path, prefix: str) -> Iterator[Any]:
    """The values at `prefix` of a file of any size."""
    import ijson

    with (
        path.open("rb") as file,
        concerning(f"{path}: not JSON in UTF-8", ijson.JSONError, UnicodeError),
    ):
        file.seek(len(codecs.BOM_UTF8) * (file.read(3) == codecs.BOM_UTF8))
        yield from ijson.items(_FileWithoutNan(file), prefix, use_float=True)


def json_lines(path: Path) -> Iterator[Any]:
    import orjson

    with path.open("rb") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_FRAME_BYTES), b""), 1):
            if text := line.removeprefix(codecs.BOM_UTF8).strip():
                with concerning(f"{path}, line {number}: not one frame of JSON", ValueError):
                    yield orjson.loads(_without_nan(text))


def detections(
    layout: Layout,
    poses: Any,
    tracks: Sequence[int],
    scores: Any = None,
    boxes: Any = None,
    objects: Floats | None = None,
) -> Frame:
    """For a score of NaN, or none, the gate takes the mean confidence of the person's joints."""
    require_range("the people in a frame", len(tracks), 0, MAX_CLIP_PEOPLE)
    shape = (len(tracks), len(layout.skeleton.joints), layout.channels)
    with np.errstate(over="ignore"):
        points = np.array(poses, np.float32)
    if points.size != math.prod(shape):
        raise MpgcnError(f"a person does not have the {shape[1]} joints of {layout.skeleton.name}")
    points = points.reshape(shape)
    if objects is None:
        objects = np.zeros((len(layout.objects), layout.channels), np.float32)
    return Frame(
        points,
        objects,
        np.array(tracks, np.int32),
        np.array([np.nan] * len(tracks) if scores is None else scores, np.float32),
        None if boxes is None else np.array(boxes, np.float32).reshape(-1, 4),
    )


def frame_number(name: object) -> int:
    digits = re.findall(r"[0-9]+", Path(str(name)).stem)
    if not digits:
        raise MpgcnError(f"the frame {name!r} has no number in its name, so its order is unknown")
    return int(digits[-1])


def numbered_files(folder: Path) -> list[tuple[int, Path]]:
    """A folder's frames in order, each with the number in its name."""
    with concerning(folder):
        numbered = sorted((frame_number(file.name), file) for file in frame_files(folder))
        if len(dict(numbered)) < len(numbered):
            raise MpgcnError("frame numbers recur in it; give each video a folder of its own")
    return numbered


def counted_from_zero(frames: Iterator[Frame]) -> Iterator[Frame]:
    """For formats that list even empty frames, so that a first frame 1 is the video's first."""
    offset = None
    for frame in frames:
        assert frame.number is not None
        offset = int(frame.number == 1) if offset is None else offset
        yield frame._replace(number=frame.number - 1) if offset else frame


def in_picture(
    path: Path, layout: Layout, frames: Iterator[Frame], hints: Hints, joints: int = 0
) -> Recording:
    """`joints` is how many the file has, if the layout may take only the first of them."""
    recording = Recording(str(path), layout, frames, hints.frame_size, hints.fps, in_picture=True)
    if joints > len(layout.skeleton.joints):
        recording.notes.count(f"only the {layout.skeleton.name} joints of {joints} are used")
    return recording
