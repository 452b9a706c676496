"""The columns of a table that say something fixed of each person, such as their team."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.skeleton import plain_name
from mpgcn_fast.sources.pose_files.common import Hints
from mpgcn_fast.sources.pose_files.tables.cells import names
from mpgcn_fast.sources.pose_files.tables.files import Table
from mpgcn_fast.sources.pose_files.tables.header import Header, fact_name

if TYPE_CHECKING:
    import polars as pl

Person = tuple[str | None, str | None]  # team and track, as the table spells them
_ENOUGH_VALUES = 2  # of one person, to show that a column is not fixed


class FactColumns:
    """One that was asked for must be there and be fixed. Any other is just left out if not."""

    def __init__(self, table: Table, header: Header, hints: Hints) -> None:
        self._table, self._asked = table, [*map(fact_name, hints.facts)]
        with concerning(table.path):
            self.columns = header.usual_facts() if hints.usual_facts else {}
            for name, typed in zip(self._asked, hints.facts, strict=True):
                if (column := header.fact(plain_name("fact", typed))) is None:
                    raise MpgcnError(f"it has no column {typed}; add one, with each person's")
                self.columns[name] = column
        self._values: dict[str, dict[Person, set[str]]] = {name: {} for name in self.columns}

    def learn(self, block: "pl.DataFrame", people: "pl.DataFrame") -> None:
        """`people` has each row's team and track."""
        for name, column in self.columns.items():
            stated = people.with_columns(value=names(block, column)).drop_nulls("value")
            for team, track, value in stated.unique().rows():
                if (
                    len(known := self._values[name].setdefault((team, track), set()))
                    < _ENOUGH_VALUES
                ):
                    known.add(value)

    def by_track(self, ids: Mapping[Person, int]) -> dict[int, dict[str, str]]:
        """Afterwards, `columns` has only those that were used."""
        facts: dict[int, dict[str, str]] = {}
        for name in list(self.columns):
            values: dict[int, set[str]] = {}
            for person in self._values[name].keys() & ids.keys():
                values.setdefault(ids[person], set()).update(self._values[name][person])
            changing = [who for who, track in ids.items() if len(values.get(track, ())) > 1]
            with concerning(self._table.path):
                if values and not changing:
                    for track, (value,) in values.items():
                        facts.setdefault(track, {})[name] = plain_name("value", value)
                elif name not in self._asked:
                    del self.columns[name]
                elif changing:
                    one, other, *_ = sorted(values[ids[changing[0]]])
                    raise MpgcnError(
                        f"the {name} of track {changing[0][1]} is both {one} and {other}; a fact "
                        "must stay the same for each track"
                    )
                else:
                    raise MpgcnError(f"no row has both a track and a {name}; fill in those columns")
        return facts
