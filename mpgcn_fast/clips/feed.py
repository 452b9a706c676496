"""A source's frames on a continuous model's clock and in its slots. See csrc/clips/feed.h."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Clip, Floats, Ids
from mpgcn_fast.native import native
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import Fact

Facts = Mapping[int, Mapping[str, str]]  # by track id, or by row where there are no tracks
UNKNOWN = -1


class Chunk(NamedTuple):
    """Whole steps of frames. A slot that is empty is all zeros."""

    poses: Floats  # [frames, slots, joints, channels]
    objects: Floats  # [frames, objects, channels]
    facts: Ids  # [frames, slots, facts]: the index of a value, or -1
    ids: Ids  # [frames, slots], or -1
    numbers: NDArray[np.int64]  # [frames]; they skip most of a long gap


class FedClip(NamedTuple):
    chunk: Chunk
    covered: int  # of its frames; the rest are the empty ones that the look-ahead waits for


def fact_indices(
    known: Sequence[Fact], stated: Mapping[str, str], notes: Notes | None = None
) -> list[int]:
    """One person's facts as a model numbers them."""
    indices = []
    for fact in known:
        value = stated.get(fact.name)
        indices.append(fact.values.index(value) if value in fact.values else UNKNOWN)
    return indices


def feed_clip(
    form: Any, known: Sequence[Fact], clip: Clip, frames: slice = slice(None), tempo: float = 1
) -> FedClip:
    """Some frames of a settled clip. `form` is a native FeedFormat; `tempo` plays them faster."""
    assert clip.objects is not None
    poses = clip.poses[frames]
    rows = np.broadcast_to(np.arange(poses.shape[1], dtype=np.int32), poses.shape[:2])
    tracks = rows if clip.tracks is None else clip.tracks[frames]
    ids, places = np.unique(tracks, return_inverse=True)
    table = [fact_indices(known, (clip.facts or {}).get(who, {})) for who in ids.tolist()]
    facts = np.array(table, np.int32).reshape(len(ids), len(known))[places.ravel()]
    feed = native().Feed(form, (clip.fps or 0) * tempo, 0, 0)
    scores = None if clip.scores is None else clip.scores[frames]
    feed.push(poses, clip.objects[frames], scores, tracks, facts, 0, True)
    feed.finish()
    return FedClip(Chunk(*feed.take()), feed.covered)
