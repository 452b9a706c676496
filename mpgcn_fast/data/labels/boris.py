"""BORIS: its exports of aggregated and of tabular events, and its project file.

Its times run on through the files of a player, one after another, and include a time offset.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mpgcn_fast.data.labels.found import Labels
from mpgcn_fast.data.spans import Span
from mpgcn_fast.errors import MpgcnError, concerning, expecting
from mpgcn_fast.sources.sheets import Sheet, column_name, number

ROUNDING_SECONDS = 0.05  # less than this of an event in a neighbouring file is no event
_NO_MEDIA = ("", "NA", "LIVE")
_NO_DETAIL = ("", "None", "No focal subject")


class _Event(NamedTuple):
    behaviour: str
    subject: str
    modifiers: str


@dataclass
class _Observation:
    name: str
    files: list[str]  # of the first player
    lengths: list[float]
    offset: float
    started: dict[_Event, float] = field(default_factory=dict)

    def toggle(self, labels: Labels, event: _Event, time: float, where: str) -> None:
        if event in self.started:
            self.add(labels, event, self.started.pop(event), time, where)
        else:
            self.started[event] = time

    def add(self, labels: Labels, event: _Event, start: float, stop: float, where: str) -> None:
        details = (event.subject, *event.modifiers.split("|"))
        labels.notes.name(
            "unused subjects and modifiers", *(each for each in details if each not in _NO_DETAIL)
        )
        if len(self.lengths) < len(self.files) - 1:
            raise MpgcnError(
                f"{self.name} has several videos, and this export lacks their lengths; give the "
                ".boris project instead"
            )
        if start < self.offset or stop < start:
            raise MpgcnError(f"{start:g} to {stop:g} s is no stretch of the video of {self.name}")
        file_start = self.offset
        lengths = [*self.lengths[: len(self.files) - 1], math.inf]
        for file, length in zip(self.files, lengths, strict=True):
            first, last = max(start - file_start, 0), min(stop - file_start, length)
            holds_instant = start == stop and 0 <= start - file_start < length
            if holds_instant or last - first > min(ROUNDING_SECONDS, (stop - start) / 3):
                labels.add(
                    file, Span(round(first, 6), round(last, 6), event.behaviour, where=where)
                )
            file_start += length


def is_header(cells: Sequence[str]) -> bool:
    names = set(map(column_name, cells))
    has_times = "time" in names or {"start", "stop"} <= names
    return "behavior" in names and has_times and bool({"behaviortype", "status"} & names)


def read_sheet(sheet: Sheet, labels: Labels) -> None:
    # Before version 8, a tabular export had the observation's facts above its header.
    above = {column_name(cells[0]): cells[1] for cells in sheet.above_header if len(cells) > 1}
    rows = [
        (at, above | dict(zip(sheet.columns, cells, strict=True))) for at, cells in sheet.rows()
    ]
    by_observation: dict[str, list[tuple[str, dict[str, str]]]] = {}
    for where, row in rows:
        by_observation.setdefault(row.get("observationid", "it"), []).append((where, row))
    observations = []
    for name, own in by_observation.items():
        with concerning(own[0][0]):
            observation = _observation_of_rows(name, [row for _, row in own], sheet.above_header)
        observations.append(observation)
        for where, row in own if observation.files else ():
            with concerning(where):
                _read_row(row, observation, labels, where)
    _finish(observations, labels)


def _observation_of_rows(
    name: str, rows: list[dict[str, str]], above: list[list[str]]
) -> _Observation:
    row, lengths = rows[0], []
    if source := re.match(r"player #1:([^|]*)", row.get("source", "")):
        files = source[1].split(";")
        if len(files) > 1 and "mediaduration" in row:
            texts = row["mediaduration"].split("|")[0].split(";")
            lengths = [number(text, "a video's length") for text in texts]
    else:
        columns = ("mediafilename", "mediafilepath", "mediafile")
        listed = [cells[1] for cells in above if cells[0] == "Player #1" and len(cells) > 1]
        named = listed or [each.get(column, "") for each in rows for column in columns]
        files = [file for file in dict.fromkeys(named) if file not in _NO_MEDIA]
    return _Observation(name, files, lengths, number(row.get("timeoffset") or "0", "the offset"))


def _read_row(row: dict[str, str], observation: _Observation, labels: Labels, where: str) -> None:
    modifiers = "|".join(value for name, value in row.items() if name.startswith("modifier"))
    event = _Event(row["behavior"], row.get("subject", ""), modifiers)
    if "start" in row and "stop" in row:
        start, stop = (number(row[name], f"the {name}") for name in ("start", "stop"))
        return observation.add(labels, event, start, stop, where)
    status = (row.get("behaviortype") or row.get("status", "")).upper()
    if status == "POINT":
        time = number(row["time"], "the time")
        return observation.add(labels, event, time, time, where)
    if status != (due := "STOP" if event in observation.started else "START"):
        raise MpgcnError(f"{event.behaviour} needs a {due} here; fix its unpaired events in BORIS")
    observation.toggle(labels, event, number(row["time"], "the time"), where)


def read_json(project: dict[str, Any], labels: Labels) -> None:
    observations = []
    with expecting(labels.path, "a BORIS project"):
        kinds = {each["code"]: each["type"].lower() for each in project["behaviors_conf"].values()}
        for name, stored in project["observations"].items():
            observation = _observation_of_project(name, stored)
            observations.append(observation)
            events = sorted(stored["events"], key=lambda e: e[0]) if observation.files else []
            for time, subject, behaviour, modifiers, *_ in events:
                event = _Event(behaviour, subject, modifiers)
                where = f"{labels.path}, {name} at {time:g} s"
                if "state" in kinds[behaviour]:
                    observation.toggle(labels, event, time, where)
                else:
                    observation.add(labels, event, time, time, where)
    _finish(observations, labels)


def _observation_of_project(name: str, stored: dict[str, Any]) -> _Observation:
    files = stored["file"].get("1", []) if stored["type"] == "MEDIA" else []
    facts = stored.get("media_info", {})
    if stored.get("media_creation_date_as_offset") or float(facts.get("offset", {}).get("1", 0)):
        raise MpgcnError(f"{name} shifts its first player's clock; only a time offset is read")
    lengths = [facts["length"][file] for file in files[:-1]]
    return _Observation(name, files, lengths, float(stored.get("time offset") or 0))


def _finish(observations: list[_Observation], labels: Labels) -> None:
    seen: set[str] = set()
    for observation in observations:
        for event, time in observation.started.items():
            raise MpgcnError(
                f"{labels.path}: {event.behaviour} starts at {time:g} s of {observation.name} and "
                "never stops; fix its unpaired events in BORIS"
            )
        if not observation.files:
            labels.notes.name("observations left out, with no video", observation.name)
        twice = sorted(seen.intersection(observation.files))
        labels.notes.name("videos with the events of several observations", *twice)
        seen.update(observation.files)
