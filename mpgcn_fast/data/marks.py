"""Hashes by which content is known again, whatever it is called and however it is cut.

A mark stands for one person in one frame, and is made of their joints' positions alone. So it
does not change with the frame rate, the labels, the confidences, the objects or the other people.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mpgcn_fast.clips.clip import Clip, visible
from mpgcn_fast.files import digest_of
from mpgcn_fast.model.memory import MARK_BYTES, Marks
from mpgcn_fast.skeleton import Layout

PIECE_FRAMES = 256  # a long clip or a recording is marked in pieces
LEAST_POINTS = 3  # fewer would be equal by chance, so one point is followed over several frames
LEAST_FRAMES_TO_BE_STILL = 4
_IGNORED_BITS = 8  # of a float's 24, which other hardware may round differently


def mark_of(content: bytes) -> int:
    """Never 0, which stands for none."""
    return mark_of_pieces([content])


def mark_of_pieces(pieces: Iterable[bytes]) -> int:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return int.from_bytes(digest.digest()[:MARK_BYTES], "little") or 1


def file_mark(recording: Path) -> int:
    """Of a file's bytes, or those of a folder's frames. 0 for a pipe, which can be read once."""
    inside = sorted(recording.glob("[!.]*")) if recording.is_dir() else [recording]
    files = [file for file in inside if file.is_file()]
    return mark_of(digest_of(files).encode()) if files else 0


def pose_marks(clip: Clip, layout: Layout) -> list[Marks]:
    """For each piece of the clip, the sorted marks of the people who move."""
    pieces = []
    for start in range(0, len(clip.poses), PIECE_FRAMES):
        frames = slice(start, start + PIECE_FRAMES)
        positions = clip.poses[frames, :, :, : layout.axes]
        frame, row = np.nonzero(visible(positions, layout.axes).any(axis=2))
        hashes = _hashes(positions[frame, row])
        if len(layout.skeleton.joints) < LEAST_POINTS:
            who = row if clip.tracks is None else clip.tracks[frames][frame, row]
            hashes = _along_tracks(hashes, who, min(LEAST_POINTS, len(positions)))
        marks, counts = np.unique(hashes >> np.uint64(64 - 8 * MARK_BYTES), return_counts=True)
        # A poster or a parked marker is the same in every recording.
        can_be_still = len(positions) >= LEAST_FRAMES_TO_BE_STILL
        pieces.append(marks[2 * counts <= len(positions)] if can_be_still else marks)
    return pieces


def _hashes(poses: np.ndarray) -> Marks:
    count = poses.shape[1] * poses.shape[2]
    bits = (poses + np.float32(0)).reshape(-1, count).view(np.uint32)  # which makes -0 into 0
    rounded = (bits + np.uint32(1 << _IGNORED_BITS - 1)) >> np.uint32(_IGNORED_BITS)
    weights = _mixed(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)
    return _mixed(rounded.astype(np.uint64) @ weights)


def _along_tracks(hashes: Marks, who: np.ndarray, length: int) -> Marks:
    order = np.argsort(who, kind="stable")
    hashes, who, runs = hashes[order], who[order], max(len(who) - length + 1, 0)
    joined = hashes[:runs]
    for step in range(1, length):
        joined = _mixed(joined) + hashes[step : step + runs]
    return joined[who[:runs] == who[length - 1 :]]


def _mixed(values: Marks) -> Marks:
    """SplitMix64's last step. Stored models depend on it."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)
