"""From rows, each a person in a frame, to frames."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import MAX_CLIP_PEOPLE, Floats, Ids
from mpgcn_fast.clips.recording import Frame
from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import Layout

FIRST_NAMED_ID = 10**9
MAX_UNORDERED_BYTES = 4 << 30


class Rows(NamedTuple):
    moments: NDArray[np.float64]  # frame numbers, or seconds
    tracks: Ids
    scores: Floats
    points: Floats  # [rows, joints and objects, channels]

    def at(self, index: Any) -> "Rows":
        return Rows(*(array[index] for array in self))


def track_ids(names: Iterable[str]) -> dict[str, int]:
    """Numbers stay as they are. Other names are numbered in sorted order, so row order is moot."""
    ids = {}
    for rank, name in enumerate(sorted(set(names))):
        ids[name] = int(name) if re.fullmatch("[0-9]{1,9}", name) else FIRST_NAMED_ID + rank
    return ids


def joined(blocks: Iterable[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*blocks, strict=True)))


def whole_frames(blocks: Iterable[Rows], in_order: bool) -> Iterator[Rows]:
    """Blocks that divide no frame, sorted. Rows that are not in order must all be held."""
    held: list[Rows] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += block.points.nbytes
        if in_order and len(block.moments) and block.moments[-1] > held[0].moments[0]:
            rows = joined(held)
            last = int(np.searchsorted(rows.moments, rows.moments[-1]))
            yield _sorted(rows.at(slice(last)))
            held, size = [rows.at(slice(last, None))], 0
        elif not len(block.moments):
            held.pop()
        elif size > MAX_UNORDERED_BYTES:
            raise MpgcnError(
                f"over {MAX_UNORDERED_BYTES >> 30} GB of its rows are out of order; sort them by "
                "frame"
            )
    if held:
        yield _sorted(joined(held))


def frames_in(rows: Rows, layout: Layout, notes: Notes, stamped: bool = False) -> Iterator[Frame]:
    """`rows` are sorted, and hold whole frames. Any row of a frame may hold its objects."""
    joints = len(layout.skeleton.joints)
    moments, starts = np.unique(rows.moments, return_index=True)
    objects = _likeliest(rows.points[:, joints:], rows.moments, starts, layout)
    positions = rows.points[:, :joints, : layout.axes]
    someone: Any = ~np.isnan(positions).any(axis=2)
    if joints > 1:  # whether a lone point at the origin is real is for the gate to say
        someone &= positions.any(axis=2)
    people = _without_repeats(rows.at(someone.any(axis=1)), notes, "s" if stamped else None)
    bounds = [*np.searchsorted(people.moments, moments).tolist(), len(people.moments)]
    require_range("the people in a frame", int(np.diff(bounds).max(initial=0)), 0, MAX_CLIP_PEOPLE)
    poses = np.ascontiguousarray(people.points[:, :joints])
    for moment, things, (start, end) in zip(
        moments.tolist(), objects, pairwise(bounds), strict=True
    ):
        yield Frame(
            poses[start:end],
            things,
            people.tracks[start:end],
            people.scores[start:end],
            number=None if stamped else int(moment),
            time=moment if stamped else None,
        )


def _sorted(rows: Rows) -> Rows:
    return rows.at(np.lexsort((rows.tracks, rows.moments)))


def _likeliest(objects: Floats, moments: Any, starts: Any, layout: Layout) -> Floats:
    """In the rows that do not hold an object it is empty, zero or a marker, alike on both axes."""
    merit = np.where(np.isnan(objects).any(axis=2), -1.0, objects[..., 0] != objects[..., 1])
    if layout.coordinates == "xyc":
        merit += np.tanh(np.nan_to_num(objects[..., 2]).clip(0)) / 2
    chosen = np.empty((len(starts), *objects.shape[1:]), np.float32)
    for index in range(objects.shape[1]):
        chosen[:, index] = objects[np.lexsort((-merit[:, index], moments))[starts], index]
    return chosen


def _without_repeats(rows: Rows, notes: Notes, unit: str | None) -> Rows:
    again = 1 + np.flatnonzero((np.diff(rows.moments) == 0) & (np.diff(rows.tracks) == 0))
    this, last = (np.nan_to_num(rows.points[at]) for at in (again, again - 1))
    same = (this == last).all(axis=(1, 2))
    if len(clashes := again[~same & (rows.tracks[again] >= 0)]):
        moment = f"{rows.moments[clashes[0]]:.15g}"
        raise MpgcnError(
            f"one person is in two places at {f'{moment} {unit}' if unit else f'frame {moment}'}; "
            "a file must hold one video, with one row for each track in a frame"
        )
    if not same.any():
        return rows
    notes.count("repeated rows left out", int(same.sum()))
    return rows.at(np.delete(np.arange(len(rows.moments)), again[same]))
