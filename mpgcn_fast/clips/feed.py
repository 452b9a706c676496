"""A source's frames on a continuous model's clock and in its slots. See csrc/clips/feed.h."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Clip, Facts, Floats, Ids, ids_of
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.native import native
from mpgcn_fast.notes import Notes
from mpgcn_fast.skeleton import Fact

UNKNOWN = -1
PIECE_FRAMES = 2048
LEAST_WITNESSES = 2  # one person of whom a fact is unknown may be the referee


class Chunk(NamedTuple):
    """Whole steps of frames. A slot that is empty is all zeros."""

    poses: Floats  # [frames, slots, joints, channels]
    objects: Floats  # [frames, objects, channels]
    facts: Ids  # [frames, slots, facts]: the index of a value, or -1
    ids: Ids  # [frames, slots], or -1
    numbers: NDArray[np.int64]  # [frames]; they skip most of a long gap


class FedPiece(NamedTuple):
    chunk: Chunk
    covered: int  # frames so far; any others are the empty ones that the look-ahead waits for


class FactReader:
    """Numbers one recording's facts as a model does."""

    def __init__(self, known: Sequence[Fact], notes: Notes) -> None:
        self._known, self._notes = known, notes
        self._never_given = {fact.name for fact in known}

    def of_people(self, ids: Ids, facts: Facts) -> Ids:
        """[people, facts], for one frame. `facts` have been checked."""
        stated = [facts.get(who, {}) for who in ids.tolist()]
        indices = fact_table(self._known, stated)
        for fact, column in zip(self._known, indices.T, strict=True):
            strange = [
                own.get(fact.name)
                for own, index, who in zip(stated, column, ids, strict=True)
                if index == UNKNOWN and who >= 0
            ]
            if (column != UNKNOWN).any():
                self._never_given.discard(fact.name)
            misspelt = [value for value in strange if value]
            is_lacking = fact.name in self._never_given and len(strange) >= LEAST_WITNESSES
            if is_lacking or len(misspelt) >= LEAST_WITNESSES:
                needs = f"the model needs each person's {fact.name}, which is "
                needs += " or ".join(map(repr, fact.values))
                if misspelt:
                    raise MpgcnError(
                        f"{needs}, not {misspelt[0]!r}; spell it so, or leave it empty for those "
                        "who are neither"
                    )
                raise MpgcnError(
                    f"{needs}, and none is given; give it in a column of that name, or as "
                    "facts={track: {name: value}}"
                )
            if strange:
                self._notes.count(f"some people's {fact.name} is not one that the model knows")
        return indices


def fact_table(known: Sequence[Fact], stated: Sequence[Mapping[str, str]]) -> Ids:
    def index(fact: Fact, value: str | None) -> int:
        return fact.values.index(value) if value in fact.values else UNKNOWN

    rows = [[index(fact, own.get(fact.name)) for fact in known] for own in stated]
    return np.array(rows, np.int32).reshape(len(stated), len(known))


def feed_clip(
    form: Any, known: Sequence[Fact], clip: Clip, piece: int = PIECE_FRAMES, tempo: float = 1
) -> Iterator[FedPiece]:
    """A settled clip, in pieces of so many frames, played at a `tempo`. `form` is a FeedFormat."""
    assert clip.objects is not None
    feed = native().Feed(form, (clip.fps or 0) * tempo, 0, 0)
    for start in range(0, len(clip.poses), piece):
        frames = slice(start, start + piece)
        tracks = ids_of(clip.tracks, clip.poses)[frames]
        ids, places = np.unique(tracks, return_inverse=True)
        facts = fact_table(known, [(clip.facts or {}).get(who, {}) for who in ids.tolist()])
        scores = None if clip.scores is None else clip.scores[frames]
        feed.push(
            clip.poses[frames],
            clip.objects[frames],
            scores,
            tracks,
            facts[places.ravel()],
            -1,
            True,
        )
        if frames.stop >= len(clip.poses):
            feed.finish()
        yield FedPiece(Chunk(*feed.take()), feed.covered)
