"""A first pass over a table's key columns, for what must be known before its first frame."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mpgcn_fast.clips.clip import Ids
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.sources.pose_files.common import Hints
from mpgcn_fast.sources.pose_files.named_points import is_object
from mpgcn_fast.sources.pose_files.rows import track_ids
from mpgcn_fast.sources.pose_files.tables import times
from mpgcn_fast.sources.pose_files.tables.cells import Doubles, names
from mpgcn_fast.sources.pose_files.tables.facts import FactColumns, Person
from mpgcn_fast.sources.pose_files.tables.files import LINE, Table
from mpgcn_fast.sources.pose_files.tables.header import Header

if TYPE_CHECKING:
    import polars as pl

SAMPLED_MOMENTS = 100_000
LEAST_FRAMES = 3
_NAMING_ROLES = ("track", "team", "joint", "video")


@dataclass(frozen=True)
class Clock:
    column: int | None  # None: each row is the next frame
    stamped: bool = False
    unit: float = 1.0  # seconds
    origin: float = 0.0  # in that unit
    fps: float | None = None
    rate_column: int | None = None  # the stamps that gave the rate of numbered frames

    def stated(self, table: Table, block: "pl.DataFrame") -> Doubles:
        if self.column is None:
            return block[LINE].to_numpy() - self.origin
        read = times.stamps if self.stamped else times.frame_numbers
        return (read(table, block, self.column) - self.origin) * self.unit


class Survey:
    def __init__(self, table: Table, header: Header, hints: Hints) -> None:
        self._table, self._header = table, header
        with concerning(table.path):
            roles = {role: header.role(role) for role in ("frame", "time", *_NAMING_ROLES)}
        self.roles = {role: at for role, at in roles.items() if at is not None}
        self._names = {role: set[str]() for role in _NAMING_ROLES}
        self._people: set[Person] = set()
        self._facts = FactColumns(table, header, hints)
        self.in_order, self.teams_share_ids, self.has_rows = True, False, False
        self.clock = self._walk(hints.fps)
        self.joints = sorted(self._names["joint"])
        self.ball = min(filter(is_object, self._names["track"] | self._names["team"]), default=None)
        spelt: dict[Person, str] = {
            (team, track): f"{team}/{track}" if self.teams_share_ids and team else track
            for team, track in sorted(self._people, key=str)
            if track and track != "-1"
        }
        self.ids = track_ids(spelt.values())
        people = {who: self.ids[name] for who, name in spelt.items() if not self._is_ball(who)}
        self.facts = self._facts.by_track(people) if self.has_rows else {}
        self.fact_columns = [*self._facts.columns.values()]

    def tracks(self, block: "pl.DataFrame") -> Ids:
        import polars as pl

        if "track" not in self.roles or not self.ids:
            return np.full(len(block), -1, np.int32)
        who = self._column(block, "track")
        if self.teams_share_ids:
            who = (self._column(block, "team") + "/" + who).fill_null(who)
        ids = who.replace_strict(self.ids, default=-1, return_dtype=pl.Int32)
        return ids.to_numpy()

    def is_ball(self, block: "pl.DataFrame") -> "pl.Series":
        track, team = (self._column(block, role) == self.ball for role in ("track", "team"))
        return track.fill_null(False) | team.fill_null(False)

    def _is_ball(self, person: Person) -> bool:
        return self.ball is not None and self.ball in person

    def _column(self, block: "pl.DataFrame", role: str) -> "pl.Series":
        import polars as pl

        if role in self.roles:
            return names(block, self.roles[role])
        return pl.repeat(None, len(block), dtype=pl.String, eager=True)

    def _walk(self, fps: float | None) -> Clock:
        import polars as pl

        table, time_at = self._table, self.roles.get("time")
        clock = Clock(
            self.roles.get("frame", time_at), "frame" not in self.roles and time_at is not None
        )
        wants_rate = fps is None and time_at is not None and not clock.stamped
        last, earliest, written_out = -np.inf, np.inf, False
        samples: list[pl.DataFrame] = []
        for block in table.blocks([*self.roles.values(), *self._facts.columns.values()] or [0]):
            moments = pl.Series(clock.stated(table, block), nan_to_null=True)
            keys = pl.DataFrame({role: self._column(block, role) for role in _NAMING_ROLES})
            keys = keys.with_columns(moment=moments, time=moments)
            self._facts.learn(block, keys.select("team", "track"))
            if wants_rate and time_at is not None:
                keys = keys.with_columns(time=self._stamps_if_any(block, time_at))
            if not len(keys := keys.drop_nulls("moment")):
                continue
            if not self.has_rows and _only_numbers_rows(keys):
                del self.roles["track"]
                keys = keys.with_columns(track=pl.lit(None, pl.String))
            stated = keys["moment"].to_numpy()
            self.in_order &= bool((np.diff(stated, prepend=last) >= 0).all())
            last, earliest, self.has_rows = stated[-1], min(earliest, stated.min()), True
            written_out |= time_at is not None and times.is_written_out(block, time_at)
            self._learn_names(keys)
            if sum(map(len, samples)) < SAMPLED_MOMENTS:
                samples.append(keys.select("moment", "time", "track"))
        if not samples or time_at is None or not (clock.stamped or wants_rate):
            return Clock(clock.column, origin=earliest if clock.column is None else 0, fps=fps)
        sample = pl.concat(samples)
        unit = 1.0 if written_out else self._header.seconds_in_unit(time_at)
        if clock.stamped:
            with concerning(table.path):
                return self._stamped_clock(time_at, sample, unit, earliest, fps)
        rate = _rate(sample, unit)
        return Clock(clock.column, fps=rate, rate_column=time_at if rate else None)

    def _stamps_if_any(self, block: "pl.DataFrame", column: int) -> "pl.Series":
        """Beside frame numbers, a column that holds no times is just an unused one."""
        import polars as pl

        try:
            return pl.Series(times.stamps(self._table, block, column))
        except MpgcnError:
            return pl.Series(np.full(len(block), np.nan))

    def _learn_names(self, keys: "pl.DataFrame") -> None:
        for role, known in self._names.items():
            known.update(keys[role].drop_nulls().unique())
        self._people.update(keys.select("team", "track").unique().rows())
        if "team" in self.roles:
            named = keys.filter(keys["track"] != "-1")
            people = named.n_unique(["moment", "track", "team"])
            self.teams_share_ids |= people > named.n_unique(["moment", "track"])
        filmed = keys.drop_nulls("video")
        if len(filmed) and filmed.n_unique(["moment", "video"]) > filmed.n_unique(["moment"]):
            name = self._table.header[self.roles["video"]]
            raise MpgcnError(
                f"{self._table.path}: it holds several videos (see {name}); give each its own file"
            )

    def _stamped_clock(
        self,
        column: int,
        sample: "pl.DataFrame",
        unit: float | None,
        first: float,
        fps: float | None,
    ) -> Clock:
        name, step = self._table.header[column], times.usual_step(sample["moment"].to_numpy())
        tracked = sample.drop_nulls("track")
        if step and len(tracked):
            commonest = tracked.filter(tracked["track"] == tracked["track"].mode().min())
            own_step = times.usual_step(commonest["moment"].to_numpy())
            if self.in_order and own_step and own_step > 1.9 * step:
                raise MpgcnError("its people are stamped at different times; add a column `frame`")
        if not (unit := unit or times.unit_from_step(step, fps)):
            raise MpgcnError(
                f"{name} rises by {step:g}, in no stated unit; name that column `time (s)`, "
                "`time (ms)` or `frame`"
            )
        origin = first if first * unit > times.EARLIEST_EPOCH else 0.0
        return Clock(column, True, unit, origin, fps)


def _only_numbers_rows(keys: "pl.DataFrame") -> bool:
    """An `id` that never recurs follows nobody."""
    ids = keys["track"]
    return (
        not ids.has_nulls() and ids.is_unique().all() and keys["moment"].n_unique() > LEAST_FRAMES
    )


def _rate(sample: "pl.DataFrame", unit: float | None) -> float | None:
    """Of numbered frames, if their stamps leave no doubt."""
    period = times.period_of(sample["moment"].to_numpy(), sample["time"].to_numpy())
    unit = unit or times.unit_from_step(period, None)
    return round(1 / (period * unit), 3) if period and unit else None
