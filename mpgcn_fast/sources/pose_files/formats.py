"""Telling pose files apart, and opening one."""

from pathlib import Path
from types import ModuleType

from mpgcn_fast.clips.recording import Recording
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.sources.pose_files import (
    alphapose,
    arrays,
    deeplabcut,
    mediapipe,
    mmpose,
    openpose,
    sleap,
    table,
    ultralytics_json,
)
from mpgcn_fast.sources.pose_files.common import Hints

# Each has KIND, recognises(path) and read(path, hints). A file is the first that recognises it.
FORMATS: dict[str, ModuleType] = {
    "openpose": openpose,
    "alphapose": alphapose,
    "mmpose": mmpose,
    "deeplabcut": deeplabcut,
    "sleap": sleap,
    "csv": table,
    "parquet": table,
    "mediapipe": mediapipe,
    "ultralytics": ultralytics_json,
    "numpy": arrays,
}
# Polars has threads of its own, and hangs in a process that was forked once they had started.
USE_POLARS = (table, mediapipe, deeplabcut, sleap)


def format_of(path: Path) -> ModuleType:
    if not path.exists():
        raise MpgcnError(f"{path}: no such file or folder")
    for reader in FORMATS.values():
        if reader.recognises(path):
            return reader
    raise MpgcnError(
        f"{path}: not a video, a dataset or a pose file that can be read ({', '.join(FORMATS)}); "
        "JSON must be in UTF-8, and frames in a folder"
    )


def read_poses(
    reader: ModuleType, path: Path, hints: Hints, need_objects: bool = True
) -> Recording:
    """With the objects that the hints ask for, if it has a source for them.

    With `need_objects`, a source in which one of them never appears is refused.
    """
    recording: Recording = reader.read(path, hints)
    if hints.facts and reader is not table:
        raise MpgcnError(
            f"{path} cannot say each person's {hints.facts[0]}; give a table with that column"
        )
    source = hints.object_source
    if reader is ultralytics_json and need_objects and not source:
        ultralytics_json.require_objects(path, hints.objects)
    if source and hints.objects and not recording.layout.objects:
        if need_objects:
            ultralytics_json.require_objects(source, hints.objects)
        return ultralytics_json.with_objects(recording, source, hints.objects)
    if source:
        raise MpgcnError(
            f"{source} would go unused; name what to take from it, such as --object ball"
        )
    return recording
