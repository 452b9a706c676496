"""Importer for the Volleyball dataset's key-frame boxes: `videos/<video>/annotations.txt`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mpgcn_fast.data.clip import Clip, Floats
from mpgcn_fast.data.store import DatasetInfo, LabelledClip, Split
from mpgcn_fast.data.text_rows import numbers, read_rows
from mpgcn_fast.errors import MpgcnError, concerning, unknown
from mpgcn_fast.skeleton import Layout

_SIDED = tuple((f"r_{play}", f"l_{play}") for play in ("set", "spike", "pass", "winpoint"))
CLASSES = tuple(name for pair in _SIDED for name in pair)
BOXES_INFO = DatasetInfo(
    Layout.of("box"),
    CLASSES,
    person_classes=(
        *("blocking", "digging", "falling", "jumping", "moving"),
        *("setting", "spiking", "standing", "waiting"),
    ),
    mirrored_classes=_SIDED,
    merged_classes=(("r_set", "r_pass"), ("l_set", "l_pass")),
    description="Volleyball key-frame boxes (Ibrahim, Muralidharan, Deng, Vahdat, Mori, 2016)",
)
_TEST_VIDEOS = {4, 5, 9, 11, 14, 20, 21, 25, 29, 34, 35, 37, 43, 44, 45, 47}
_VALIDATION_VIDEOS = {0, 2, 8, 12, 17, 19, 24, 26, 27, 28, 30, 33, 46, 49, 51}
_FULL_HD_VIDEOS = {2, 37, 38, 39, 40, 41, 44, 45}
_PLAYER_FIELDS = 5
# Where the box skeleton's points lie, in widths and heights from the top left corner.
_BOX_POINTS = np.array([(0.5, 0.5), (0, 0), (1, 0), (0, 1), (1, 1)], np.float32)


def read_volleyball_boxes(source: Path, fps: float | None = None) -> Iterator[LabelledClip]:
    root = source / "videos" if (source / "videos").is_dir() else source
    files = [file for file in root.glob("*/*") if file.name.lower() == "annotations.txt"]
    if not files:
        raise MpgcnError(f"{source}: found no videos/<video>/annotations.txt under it")
    for file in files:
        if not file.parent.name.isdecimal():
            raise MpgcnError(
                f"{file}: a video's folder must be its number, which decides its split"
            )
    for file in sorted(files, key=lambda file: int(file.parent.name)):
        yield from _read_video(file, int(file.parent.name), fps)


def _read_video(file: Path, video: int, fps: float | None) -> Iterator[LabelledClip]:
    split: Split = (
        "test" if video in _TEST_VIDEOS else "val" if video in _VALIDATION_VIDEOS else "train"
    )
    frame_size = (1920, 1080) if video in _FULL_HD_VIDEOS else (1280, 720)
    seen: dict[str, list[str]] = {}
    for line, fields in read_rows(file):
        fields = [field.lower() for field in fields]
        name = fields[0].removesuffix(".jpg")
        if seen.get(name) == fields:
            continue
        with concerning(line):
            if name in seen:
                raise MpgcnError(f"clip {name} appears twice, with different content")
            players, extra = divmod(len(fields) - 2, _PLAYER_FIELDS)
            if players < 1 or extra or not name.isdecimal():
                raise MpgcnError(
                    "expected `<clip>.jpg <label>`, then `x y w h <action>` for each player"
                )
            label = fields[1].replace("-", "_")
            if label not in CLASSES:
                raise unknown("label", fields[1], CLASSES)
            poses, actions = _players(fields[2:])
        seen[name] = fields
        clip = Clip(poses[None], frame_size=frame_size, fps=fps)
        yield LabelledClip(
            f"{video}/{name}", clip, label, split, source=str(video), person_labels=actions
        )


def _players(fields: list[str]) -> tuple[Floats, tuple[str, ...]]:
    """Box skeletons and actions, left to right: the file's order gives the answer away."""
    rows = [
        fields[start : start + _PLAYER_FIELDS] for start in range(0, len(fields), _PLAYER_FIELDS)
    ]
    for *_, action in rows:
        if action not in BOXES_INFO.person_classes:
            raise unknown("action", action, BOXES_INFO.person_classes)
    boxes = np.array([numbers(row[:4]) for row in rows], np.float32)
    poses = boxes[:, None, :2] + _BOX_POINTS * boxes[:, None, 2:]
    order = np.lexsort((poses[:, 0, 1], poses[:, 0, 0]))
    return poses[order], tuple(rows[player][4] for player in order)
