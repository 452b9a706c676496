"""A timeline's events as a table, CSV or JSON."""

import json
from typing import Any, Literal, TextIO

from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.timeline import Timeline
from mpgcn_fast.sources.sheets import write_rows

State = Literal["started", "ended"]
Row = dict[str, Any]


class EventWriter:
    """A live source has no end, so its events are written as they come. A file's are sorted."""

    def __init__(
        self, timeline: Timeline, form: str, out: TextIO, starts: bool, tracks: bool
    ) -> None:
        self._timeline, self._form, self._out, self._starts = timeline, form, out, starts
        self._columns = [
            "start",
            "end",
            "label",
            "score",
            *["tracks"] * tracks,
            *["state"] * starts,
        ]
        self._is_live, self._rows = timeline.recording.live, list[Row]()
        if self._is_live:
            self._print_header()

    def write(self, event: Event, state: State) -> None:
        if state == "started" and not self._starts:
            return
        row = {
            "start": round(event.start, 3),
            "end": round(event.end, 3) if state == "ended" else None,
            "label": event.label,
            "score": round(event.score, 4),
            "tracks": [*map(self._timeline.recording.track_name, event.tracks)],
            "state": state,
        }
        row = {name: row[name] for name in self._columns}
        if self._is_live:
            self._print(row)
        else:
            self._rows.append(row)

    def finish(self) -> None:
        if self._is_live:
            return
        timeline = self._timeline
        # With starts they stay as they were told, so that no end comes before its start.
        rows = self._rows if self._starts else sorted(self._rows, key=lambda row: row["start"])
        if self._form == "json":
            whole = {"events": rows, "unit": timeline.unit, "stages": timeline.stages}
            return print(json.dumps(whole), file=self._out)
        self._print_header()
        for row in rows:
            self._print(row)

    def _print_header(self) -> None:
        in_frames = self._timeline.unit == "frames"
        if self._form == "csv":
            times = ["start_frame", "end_frame"] if in_frames else self._columns[:2]
            write_rows(self._out, [[*times, *self._columns[2:]]])
        elif self._form != "json":
            notes = " (tracks)" * ("tracks" in self._columns) + "   (times in frames)" * in_frames
            print(f"{'start':>10}  {'end':>10}  score  label{notes}", file=self._out)
        self._out.flush()

    def _print(self, row: Row) -> None:
        tracks = [*map(str, row.get("tracks", ()))]
        if self._form == "csv":
            cells = row | {
                "tracks": ";".join(tracks),
                "end": "" if row["end"] is None else row["end"],
            }
            write_rows(self._out, [[cells[name] for name in self._columns]])
        elif self._form == "json":
            print(json.dumps(row), file=self._out)
        else:
            end = "started" if row["end"] is None else self._time(row["end"])
            label = f"{row['label']} ({', '.join(tracks)})" if tracks else row["label"]
            line = f"{self._time(row['start']):>10}  {end:>10}  {row['score']:5.0%}  {label}"
            print(line, file=self._out)
        self._out.flush()

    def _time(self, time: float) -> str:
        if self._timeline.unit == "frames":
            return f"{time:.0f}"
        minutes, rest = divmod(round(time, 2), 60)
        hours, minutes = divmod(int(minutes), 60)
        return f"{f'{hours}:{minutes:02}' if hours else minutes}:{rest:05.2f}"
