"""Our own table of labels: `video,start,end,label`, or `video,time,label` for instants."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mpgcn_fast.data.labels.found import NO_VALUE, Labels
from mpgcn_fast.data.labels.times import TimeColumn, require_as_typed, unit_named
from mpgcn_fast.data.spans import BACKGROUND, Span, class_name, split_named
from mpgcn_fast.data.store import SPLITS
from mpgcn_fast.errors import MpgcnError, concerning, unknown
from mpgcn_fast.skeleton import canonical_name
from mpgcn_fast.sources.pose_files.tables.cells import one_spelling
from mpgcn_fast.sources.sheets import Sheet, as_typed, column_name

COLUMNS = ("video", "start", "end", "label")
_LABEL = ("label", "class", "action", "activity", "event")
_VIDEO = ("video", "recording", "file", "filename", "video_name", "video_id", "video_path", "clip")
_START, _END, _DURATION = "start|begin|onset", "end|stop|offset", "duration"
_INSTANT = r"^(event)?(time(stamp)?|t$|(?=frames?(number|num|no|index|idx|id)?$|seconds$))"
_TRACK = ("track", "track_id")


def is_header(cells: Sequence[str]) -> bool:
    names = [*map(column_name, cells)]
    has_times = any(re.search(f"{_START}|{_INSTANT}|^frame", name) for name in names)
    return has_times and not set(_LABEL).isdisjoint(names)


def read_sheet(sheet: Sheet, labels: Labels) -> None:
    with concerning(sheet.path):
        start, end, is_duration = _times(sheet.header)
    texts = [sheet.first(*names) for names in (_VIDEO, _LABEL, ["split"], ["source"], _TRACK)]
    labels.notes.name("unused columns", *sheet.titles_except(start.at, end.at, *texts))
    times: dict[str, str] = {}
    for where, cells in sheet.rows(numbers=(start.at, end.at)):
        video, label, split, source, track = (
            "" if at is None else as_typed(cells[at]) for at in texts
        )
        with concerning(where):
            if texts[0] is not None and not video:
                raise MpgcnError("the video is empty")
            if split and not split_named(split):
                raise unknown("split", split, SPLITS)
            has_start, has_end = (not NO_VALUE.fullmatch(cells[c.at]) for c in (start, end))
            is_untimed = class_name(label) == BACKGROUND and not (has_start or has_end)
            first = 0.0 if is_untimed else start.read(cells)
            # A formula that failed, such as #REF!, is no empty end.
            is_instant = is_untimed or not (has_end or cells[end.at].startswith("#"))
            last = first if is_instant else end.read(cells) + first * is_duration
            span = Span(
                round(first, 6),
                round(last, 6),
                label,
                in_frames=start.unit == "frames",
                split=split_named(split),
                source=None if NO_VALUE.fullmatch(source) else source,
                where=where,
                track="" if NO_VALUE.fullmatch(track) else one_spelling(track.lower()),
            )
            labels.add(video, span)
        for column in (start, end):
            times.setdefault(cells[column.at], where)
    if start.unit != "hh:mm:ss":
        require_as_typed(times)


def _times(header: list[str]) -> tuple[TimeColumn, TimeColumn, bool]:
    """The start, the end, and whether that is a duration. A unit that one states is for both.

    In a table of instants, one column is both the start and the end.
    """
    start = _time_column(header, _START) or _time_column(header, _INSTANT)
    if not start:
        raise MpgcnError("it needs the columns start and end, or time for instants")
    end = _time_column(header, _END)
    duration = None if end else _time_column(header, _DURATION)
    last = end or duration or start
    if last.at == start.at:
        _require_named_as_instants(header[start.at])
    if start.unit and last.unit and (start.unit == "frames") != (last.unit == "frames"):
        raise MpgcnError("only one of its start and end is in frames; give both one unit")
    return (
        replace(start, unit=start.unit or last.unit),
        replace(last, unit=last.unit or start.unit),
        duration is not None,
    )


def _require_named_as_instants(title: str) -> None:
    """Spans whose end has an unknown name must not pass for instants."""
    if re.search("start|begin", canonical_name(title)):
        raise MpgcnError(
            f"it has {title} but no end; add a column `end`, or for instants name that "
            "column `time`"
        )


def _time_column(header: list[str], words: str) -> TimeColumn | None:
    """Where a table has both times and frames, the times serve."""
    rests = [re.subn(words, "", canonical_name(title), count=1) for title in header]
    named = {at: rest for at, (rest, is_named) in enumerate(rests) if is_named}
    known = []
    for at, rest in named.items():
        with suppress(MpgcnError):  # such as `start_x`, or `gender`
            known.append(TimeColumn(at, unit_named(header[at], rest)))
    if len({column.unit for column in known}) < len(known):
        raise MpgcnError(f"there are two columns like {header[known[0].at]}; remove one")
    if not known:
        for at, rest in named.items():
            if re.match(words, canonical_name(header[at])):
                unit_named(header[at], rest)  # raises
    return min(known, key=lambda column: column.unit == "frames", default=None)
