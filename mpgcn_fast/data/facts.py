"""Which facts about people a dataset keeps."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Facts
from mpgcn_fast.data.store import PERSON, DatasetInfo
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.notes import Notes, some_of
from mpgcn_fast.skeleton import MAX_FACT_VALUES, MAX_FACTS, Fact, canonical_name


def choose_facts(
    of_clips: Sequence[Facts], info: DatasetInfo, asked: Collection[str] | None, notes: Notes
) -> tuple[Fact, ...]:
    """`of_clips` has those of each clip with somebody in it. If `asked` is None, all are asked for.

    One that was not asked for must be in every clip, and must not give the labels away.
    """
    values = {fact.name: set(fact.values) for fact in info.facts}
    in_clips: dict[str, list[int]] = {}  # how many values it has in each
    for facts in of_clips:
        for name in {name for own in facts.values() for name in own}:
            here = {own[name] for own in facts.values() if name in own}
            values.setdefault(name, set()).update(here)
            in_clips.setdefault(name, []).append(len(here))
    kept = [name for name in values if asked is None or name in asked]
    if len(kept) > MAX_FACTS:
        raise MpgcnError(f"a dataset may have {MAX_FACTS} facts, not {some_of(sorted(kept))}")
    for name in kept:
        if len(values[name]) > MAX_FACT_VALUES:
            raise MpgcnError(
                f"the fact {name} has {len(values[name]):,} values, and may have "
                f"{MAX_FACT_VALUES}; merge some, or leave it out"
            )
    classes = set(map(canonical_name, info.classes))
    for name in sorted(values.keys() - kept, key=_team_first):
        faults = {
            f"with over {MAX_FACT_VALUES} values": len(values[name]) > MAX_FACT_VALUES,
            "that some files lack, or change within a track": len(in_clips[name]) < len(of_clips),
            "that are the same for everybody in a file": max(in_clips[name]) == 1,
            "that hold a class's name": not classes.isdisjoint(map(canonical_name, values[name])),
            f"past the first {MAX_FACTS}": len(kept) == MAX_FACTS,
        }
        if fault := next(filter(faults.get, faults), None):
            notes.name(f"columns {fault}, and so not taken as facts", name)
        else:
            kept.append(name)
    return tuple(Fact(name, tuple(sorted(values[name]))) for name in sorted(kept, key=_team_first))


def person_rows(of_clips: dict[int, Facts], kept: Sequence[Fact]) -> NDArray[Any]:
    """`of_clips` is by the clip's row."""
    rows = []
    for row, facts in of_clips.items():
        for track, own in sorted(facts.items()):
            values = [f.values.index(own[f.name]) if f.name in own else -1 for f in kept]
            if max(values, default=-1) >= 0:
                rows.append((row, track, values + [-1] * (MAX_FACTS - len(kept))))
    return np.array(rows, PERSON)


def _team_first(name: str) -> tuple[bool, str]:
    return name != "team", name
