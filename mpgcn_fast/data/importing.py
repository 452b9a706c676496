"""`import_dataset`: a dataset from pose files, or from a published one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from mpgcn_fast.clips.court import Polygon
from mpgcn_fast.clips.gate import NewTracker
from mpgcn_fast.data.catalogue import Catalogue
from mpgcn_fast.data.pose_import import import_poses
from mpgcn_fast.data.published import (
    nba,
    people,
    prepared,
    pyskl,
    read_class_names,
    sbu,
    stacked,
    volleyball,
)
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.data.writing import Import, with_mirror, write_import
from mpgcn_fast.errors import MpgcnError, unknown
from mpgcn_fast.files import require_vacant
from mpgcn_fast.options import (
    Court,
    FrameSize,
    Mirror,
    Objects,
    PathLike,
    corners_of,
    optional_path,
    refuse_given,
    several,
)
from mpgcn_fast.skeleton import Skeleton
from mpgcn_fast.sources.pose_files.common import Hints
from mpgcn_fast.sources.pose_files.formats import FORMATS

PUBLISHED = ("sbu", "volleyball", "nba", "pyskl", "kinetics", "mpgcn", "people")
_OF_RECORDINGS = ("labels", "court", "object_files", "tracker")
# The formats that each option is for.
_OPTIONS = {
    "boxes": ("volleyball",),
    "tracks": ("volleyball",),
    "protocol": ("pyskl", "kinetics"),
    "classes": ("pyskl", "kinetics", "mpgcn", "numpy"),
    "coordinates": ("numpy",),
    "fact": ("csv", "parquet"),
    "skeleton": (*FORMATS, "pyskl"),
    "object": (*FORMATS, "mpgcn"),
    "frame_size": (*FORMATS, "pyskl", "kinetics", "mpgcn"),
    "fps": (*FORMATS, *(name for name in PUBLISHED if name != "people")),
    **dict.fromkeys(_OF_RECORDINGS, tuple(FORMATS)),
}


def import_dataset(
    format: str,
    source: PathLike,
    output: PathLike,
    *,
    labels: PathLike | None = None,
    mirror: Mirror | None = None,
    fps: float | None = None,
    skeleton: PathLike | Skeleton | None = None,
    object: Objects = (),
    object_files: PathLike | None = None,
    fact: str | Sequence[str] = (),
    court: Court | None = None,
    frame_size: FrameSize | None = None,
    coordinates: str | None = None,
    classes: PathLike | None = None,
    protocol: str | None = None,
    boxes: bool = False,
    tracks: bool = False,
    tracker: NewTracker | None = None,
) -> Dataset:
    """`mpgcn import`. docs/data.md has the formats and the options."""
    options, kind, path = dict(locals()), format.lower(), Path(source)
    if kind not in (*PUBLISHED, *FORMATS):
        raise unknown("format", format, (*PUBLISHED, *FORMATS))
    if not path.exists():
        raise MpgcnError(f"{path}: no such file or folder")
    for option, formats in _OPTIONS.items():
        if kind not in formats:
            refuse_given(options, f"is only for {', '.join(formats)}", [option])
    require_vacant(Path(output))
    hints = Hints.of(skeleton, fps, frame_size, object, object_files, coordinates)
    names = read_class_names(Path(classes)) if classes else []

    if kind == "sbu":
        found = Import(sbu.INFO, sbu.read_sbu(path, fps), as_published=True)
    elif kind == "volleyball":
        found = _volleyball(path, fps, boxes, tracks)
    elif kind == "nba":
        found = nba.read_nba(path, fps)
    elif kind in ("pyskl", "kinetics"):
        found = pyskl.read_pyskl(path, hints, protocol, names)
    elif kind == "mpgcn":
        found = prepared.read_prepared(path, hints, names)
    elif kind == "people":
        found = people.read_people(Dataset(path))
    elif kind == "numpy" and stacked.is_stacked(path):
        refuse_given(options, f"cannot apply to {path}, which holds whole clips", _OF_RECORDINGS)
        found = stacked.read_stacked(path, hints, names)
    else:
        refuse_given(options, "is only for one .npz with numbered labels", ["classes"])
        hints = replace(hints, facts=tuple(several(fact)), usual_facts=True)
        found = _recordings(kind, path, optional_path(labels), hints, corners_of(court), tracker)
    unit = " recordings" if found.info.recordings else " clips"
    with tqdm(found.clips, total=found.total, unit=unit, leave=False, disable=None) as shown:
        found = found._replace(info=with_mirror(found.info, mirror), clips=shown)
        return write_import(Path(output), found)


def _volleyball(path: Path, fps: float | None, boxes: bool, tracks: bool) -> Import:
    if boxes and tracks:
        raise MpgcnError("choose one of --boxes and --tracks")
    if boxes:
        return volleyball.read_boxes(path, fps)
    return (volleyball.read_tracks if tracks else volleyball.read_skeletons)(path, fps)


def _recordings(
    kind: str,
    root: Path,
    labels: Path | None,
    hints: Hints,
    court: Polygon | None,
    tracker: NewTracker | None,
) -> Import:
    reader = FORMATS[kind]

    def is_recording(path: Path) -> bool:
        # DeepLabCut saves the same poses in both forms.
        is_twin = kind == "deeplabcut" and path != root and path.suffix == ".h5"
        if is_twin and path.with_suffix(".csv").is_file():
            return False
        return reader.recognises(path)

    catalogue = Catalogue.find(root, is_recording, reader.KIND, labels, hints.object_source)
    return import_poses(reader, catalogue, hints, court, tracker)
