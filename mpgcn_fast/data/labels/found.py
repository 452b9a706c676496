"""What a file of labels says, whatever its format."""

import math
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mpgcn_fast.data.spans import BACKGROUND, Span, class_name
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.notes import Notes
from mpgcn_fast.sources.sheets import plain_text

# What spreadsheets, pandas, R and databases write in a cell that has no value.
NO_VALUE = re.compile(
    r"|nan|na|<na>|#?n/a|null|#(ref|value|div/0|num|null|spill)!|#name\?", re.IGNORECASE
)


class Labels:
    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, Notes()
        self.spans: dict[PurePosixPath, list[Span]] = {}  # by video; `.` if none is named
        self._firsts: dict[str, Span] = {}  # by class

    def add(self, video: str, span: Span) -> None:
        label = class_name(span.label)
        if NO_VALUE.fullmatch(label):
            means = f"{span.label!r}, which stands for no value" if label else "empty"
            raise MpgcnError(f"the label is {means}; name a class, or remove the row")
        if not 0 <= span.start <= span.end < math.inf:
            raise MpgcnError(
                f"the end, {span.end:g}, must come after the start, {span.start:g}, and neither "
                "before 0"
            )
        first = self._firsts.setdefault(label, span)
        if first.is_instant != span.is_instant and label != BACKGROUND:
            here, there = ("an instant", "a span")[:: 1 if span.is_instant else -1]
            raise MpgcnError(
                f"{label} is {here} here, and {there} at {first.where}; give all of a class an "
                "end after its start, or none"
            )
        name = PurePosixPath(plain_text(video).replace("\\", "/"))
        self.spans.setdefault(name, []).append(replace(span, label=label))
