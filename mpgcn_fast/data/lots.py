"""Each source draws a lot between 0 and 1 from its own name, and the lot decides its split."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Clip, visible
from mpgcn_fast.data.marks import PIECE_FRAMES, mark_of, mark_of_pieces
from mpgcn_fast.errors import MpgcnError

# Splits are drawn; or a user chose them by source; or a program or publisher gave each clip's.
# A complete dataset is a published one to which no source is ever added, so it needs no lots.
Splitting = Literal["drawn", "by source", "by clip", "complete"]

TEST_BELOW, VALIDATION_BELOW = 0.2, 0.35
_LOTS = 1 << 48
# Steps of the golden ratio spread any run of numbers evenly: two neighbours are never both held
# out, and eight in a row always have one for testing.
_GOLDEN_STEP = round(_LOTS * (5**0.5 - 1) / 2)
_SALT = "name:"  # it has the guide test on match3; changing it would move every source
_EXTENSION_OR_COPY = re.compile(r"([ _-]+copy( \(?\d+\)?)?)*(\.[a-z][a-z0-9]{1,6})?$")
_LAST_NUMBER = re.compile(r"(.*?)(\d{1,18})(\D*)", re.DOTALL)


def same_spelling(source: str) -> str:
    return unicodedata.normalize("NFKC", source).casefold().strip()


def lot_of(source: str) -> float:
    name, number = _EXTENSION_OR_COPY.sub("", same_spelling(source), count=1), 0
    if numbered := _LAST_NUMBER.fullmatch(name):
        name, number = f"{numbered[1]}#{numbered[3]}", int(numbered[2])
    start = mark_of((_SALT + name).encode(errors="replace"))
    return (start + number * _GOLDEN_STEP) % _LOTS / _LOTS


@dataclass(frozen=True)
class Ticket:
    """What is known of a clip when the lots are drawn."""

    name: str
    source: str | None
    place: str  # its split or fold, as it was given
    content: int  # the mark of its positions; 0 if nobody is in it
    is_still: bool
    file: int  # the mark of the file that it came from, or 0
    is_alone: bool  # a clip that is its own source
    events: tuple[int, ...] = ()  # the marks of a recording's events, but for still ones


def content_of(clip: Clip, axes: int, frames: slice = slice(None)) -> tuple[int, bool]:
    """The mark of some frames, and whether there are several that are all the same."""
    assert clip.objects is not None
    positions, things = clip.poses[frames, ..., :axes], clip.objects[frames, ..., :axes]
    if not positions.any():
        return 0, True
    pieces = np.split(positions, range(PIECE_FRAMES, len(positions), PIECE_FRAMES))
    present = (piece[visible(piece, axes).any(axis=2)].tobytes() for piece in pieces)
    is_still = len(positions) > 1 and all((piece == positions[0]).all() for piece in pieces)
    return mark_of_pieces(chain(present, [things.tobytes()])), is_still


def draw_lots(tickets: list[Ticket], splitting: Splitting) -> NDArray[np.float64]:
    """Clips that share a source or their content share the highest of their lots.

    High lots are for training, so a copy that turns up later never takes a learnt clip to the test.
    """
    if splitting == "complete":
        return np.full(len(tickets), np.nan)
    leaders = list(range(len(tickets)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first_with: dict[tuple[str, object], int] = {}
    for index, ticket in enumerate(tickets):
        for bond in _bonds(ticket):
            first = first_with.setdefault(bond, index)
            if splitting == "by source":
                _require_one_place(tickets[first], ticket, bond[0])
            leaders[leader(index)] = leader(first)
    groups = [leader(index) for index in range(len(tickets))]
    highest = np.zeros(len(tickets))
    np.maximum.at(highest, groups, [_own_lot(ticket) for ticket in tickets])
    return highest[groups]


def _own_lot(ticket: Ticket) -> float:
    if ticket.source is None:
        return ticket.content / _LOTS if ticket.content else lot_of(ticket.name)
    # A clip that is its own source keeps its lot when it is moved to another class's folder.
    return lot_of(ticket.source.rpartition("/")[2] if ticket.is_alone else ticket.source)


def _bonds(ticket: Ticket) -> list[tuple[str, object]]:
    bonds: list[tuple[str, object]] = []
    if ticket.source is not None:
        bonds.append(("source", same_spelling(ticket.source)))
    if ticket.file:
        bonds.append(("file", ticket.file))
    # Two recordings may well have the same still scene between their events.
    if ticket.content and (not ticket.is_still or ticket.is_alone):
        bonds.append(("content", ticket.content))
    return bonds + [("content", mark) for mark in ticket.events]


def _require_one_place(first: Ticket, second: Ticket, bond: str) -> None:
    if first.place == second.place:
        return
    both = f"{first.name} ({first.place}) and {second.name} ({second.place})"
    if bond == "source":
        raise MpgcnError(f"{both} are both of {second.source}; keep each source in one split")
    raise MpgcnError(f"{both} have the same content; remove one, or put both in one split")
