"""One clip in a file."""

import difflib
import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Clip, Facts, checked_facts
from mpgcn_fast.errors import MpgcnError, concerning, unknown
from mpgcn_fast.notes import Notes
from mpgcn_fast.sources.sbu_clip import read_sbu_clip

MAX_CLIP_BYTES = 1 << 30
OF_FRAMES = ("poses", "objects", "tracks", "scores")
FACTS = ("frame_size", "fps", "skeleton")
NEAR_MISS = 0.8  # how alike two names are, for one to be a slip for the other
SMOOTHER_AXIS = 0.25
DAMAGE = (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error)


def read_clip(path: str | Path, notes: Notes | None = None) -> Clip:
    """Read an .npz with the fields of Clip, an .npy of poses, or an SBU skeleton_pos.txt."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".txt":
        return read_sbu_clip(path)
    if suffix not in (".npy", ".npz"):
        raise MpgcnError(f"{path}: a clip must be an .npz, an .npy or an SBU .txt file")
    with concerning(f"{path}: not a clip file", *DAMAGE):
        if suffix == ".npy":
            clip = Clip(np.lib.format.open_memmap(path, mode="r"))
        else:
            clip = clip_of(read_known_arrays(path, (*OF_FRAMES, *FACTS, "facts"), notes or Notes()))
        require_frames_first(clip.poses)
    return clip


def save_clip(path: str | Path, clip: Clip) -> None:
    facts = json.dumps(checked_facts(clip.facts)) if clip.facts else None
    fields: dict[str, Any] = vars(clip) | {"facts": facts}
    np.savez(path, **{key: value for key, value in fields.items() if value is not None})


def open_arrays(path: Path, most_bytes: int = MAX_CLIP_BYTES) -> Any:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > most_bytes:
            raise MpgcnError(f"it unpacks to more than {most_bytes >> 30} GB")
    return np.load(path, allow_pickle=False)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with open_arrays(path) as file:
        return dict(file)


def read_known_arrays(
    path: Path, known: Sequence[str], notes: Notes, most_bytes: int = MAX_CLIP_BYTES
) -> dict[str, NDArray[Any]]:
    """By their names in lower case. Any others are named, and never loaded."""
    with open_arrays(path, most_bytes) as file:
        arrays = {key.lower(): file[key] for key in file if key.lower() in known}
        others = [key for key in file if key.lower() not in known]
    lacking = [key for key in known if key not in arrays]
    for key in others:
        if difflib.get_close_matches(key.lower().replace("_id", ""), lacking, cutoff=NEAR_MISS):
            raise unknown("array", key.lower(), lacking)
    if "poses" not in arrays:
        raise MpgcnError(f"it has no array named poses, only {[*arrays, *others]}")
    notes.name("unused arrays", *others)
    return arrays


def clip_of(arrays: dict[str, NDArray[Any]]) -> Clip:
    size, fps, skeleton = (arrays.get(key) for key in FACTS)
    return Clip(
        arrays["poses"],
        arrays.get("objects"),
        None if size is None else tuple(size.astype(int).tolist()),
        None if fps is None else float(fps.item()),
        None if skeleton is None else str(skeleton.astype(str).item()),
        arrays.get("tracks"),
        arrays.get("scores"),
        _facts_of(arrays["facts"]) if "facts" in arrays else None,
    )


def _facts_of(text: NDArray[Any]) -> Facts:
    """They are stored as JSON, since a dictionary would be a pickle."""
    stated = dict(json.loads(text.astype(str).item()))
    return checked_facts({int(who): own for who, own in stated.items()})


def require_frames_first(poses: NDArray[Any]) -> None:
    """Other programs' orders can have a valid shape, but then "people" move as frames do."""
    if poses.ndim != 4 or not 1 < len(poses) < poses.shape[1] or poses.dtype.kind not in "fiu":
        return
    sample = np.array(poses[:16, :64, :, :2], float)
    sample[sample == 0] = np.nan
    steps = [np.abs(np.diff(sample, axis=axis)) for axis in (0, 1)]
    of_frames, of_people = (step[np.isfinite(step)] for step in steps)
    if not (of_frames.size and of_people.size):
        return
    if np.median(of_people) < SMOOTHER_AXIS * np.median(of_frames):
        raise MpgcnError(
            f"poses {list(poses.shape)} has its frames on the second axis; a clip must be [frames, "
            "people, joints, channels], so transpose [C, T, V, M] by (1, 3, 2, 0), or "
            "[M, T, V, C] by (1, 0, 2, 3)"
        )
