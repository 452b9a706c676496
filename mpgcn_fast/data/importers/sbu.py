"""Importer for SBU Kinect Interaction: `<pair>/<class>/<take>/skeleton_pos.txt`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mpgcn_fast.data.clip import Clip
from mpgcn_fast.data.store import DatasetInfo, LabelledClip
from mpgcn_fast.data.text_rows import numbers, read_rows
from mpgcn_fast.errors import MpgcnError, concerning, unknown
from mpgcn_fast.skeleton import Layout

INFO = DatasetInfo(
    Layout.of("sbu15", coordinates="xyz"),
    ("approach", "depart", "kick", "push", "handshake", "hug", "exchange", "punch"),
    mirrored_classes=(),
    description="SBU Kinect Interaction (Yun, Honorio, Chattopadhyay, Berg, Samaras, 2012)",
)
_TEST_PAIRS = (
    "s01s02 s03s04 s05s02 s06s04",
    "s02s03 s02s07 s03s05 s05s03",
    "s01s03 s01s07 s07s01 s07s03",
    "s02s01 s02s06 s03s02 s03s06",
    "s04s02 s04s03 s04s06 s06s02 s06s03",
)
_FOLD_OF = {pair: fold for fold, pairs in enumerate(_TEST_PAIRS, 1) for pair in pairs.split()}
_FRAME_SHAPE = (2, 15, 3)
_ROW_LENGTH = 91


def read_sbu_clip(path: Path, fps: float | None = None) -> Clip:
    frames: dict[float, list[float]] = {}
    for line, fields in read_rows(path):
        with concerning(line):
            if len(fields) != _ROW_LENGTH:
                raise MpgcnError(
                    f"expected a frame number and 90 coordinates, got {len(fields)} fields"
                )
            frame, *coordinates = numbers(fields)
            if frames.setdefault(frame, coordinates) != coordinates:
                raise MpgcnError(f"frame {frame:g} appears twice, with different coordinates")
    poses = np.array([frames[frame] for frame in sorted(frames)], np.float32)
    return Clip(poses.reshape(-1, *_FRAME_SHAPE), fps=fps, skeleton=INFO.layout.skeleton.name)


def read_sbu(source: Path, fps: float | None = None) -> Iterator[LabelledClip]:
    files = sorted(file for file in source.rglob("*") if file.name.lower() == "skeleton_pos.txt")
    if not files:
        raise MpgcnError(f"{source}: found no <pair>/<class>/<take>/skeleton_pos.txt under it")
    labels = {str(number): name for number, name in enumerate(INFO.classes, 1)}
    for file in files:
        take = file.absolute().parent
        pair, action = take.parent.parent.name.lower(), take.parent.name
        with concerning(file):
            if pair not in _FOLD_OF:
                raise unknown("pair folder", pair, _FOLD_OF)
            if action.lstrip("0") not in labels:
                raise MpgcnError(f"the class folder must be 01 to 08, got {action!r}")
        yield LabelledClip(
            f"{pair}/{action}/{take.name}",
            read_sbu_clip(file, fps),
            labels[action.lstrip("0")],
            fold=_FOLD_OF[pair],
            source=pair,
        )
