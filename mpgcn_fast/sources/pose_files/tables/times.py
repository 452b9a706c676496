"""A table's frame numbers and time stamps."""

from typing import TYPE_CHECKING

import numpy as np

from mpgcn_fast.sources.pose_files.tables.cells import Doubles, numbers, texts
from mpgcn_fast.sources.pose_files.tables.files import Table

if TYPE_CHECKING:
    import polars as pl

EARLIEST_EPOCH = 1e8  # seconds; no recording lasts three years
SLOWEST_RATE, FASTEST_RATE = 2, 125  # of stamps whose unit is told from their step
SECONDS_STEPS = (0.0009, 0.9)
_PICTURE_NAME = r"^(?:.*[a-z_/\\-])?(\d+)(?:\.[a-z]\w+)?$"
_ISO_DATE = r"^\d{4}-\d\d-\d\d[t ]\d"
_CLOCK = r"^(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)$"


def frame_numbers(table: Table, block: "pl.DataFrame", column: int) -> Doubles:
    """From numbers, or from the names of pictures."""
    import polars as pl

    if block[str(column)].cast(pl.Float64, strict=False).has_nulls():
        text = texts(block, column)
        if text.drop_nulls().head(1).str.contains(r"^[a-z].*\d|\.[a-z]{3,4}$").any():
            block = block.with_columns(text.str.extract(_PICTURE_NAME).fill_null(text))
    values = _finite(table, block, column)
    if (broken := values % 1 > 0).any():
        message = f"the frame must be a whole number, got {values[broken][0]}"
        raise table.error(block, broken, message)
    return values


def _finite(table: Table, block: "pl.DataFrame", column: int) -> Doubles:
    values = numbers(table, block, [column])[:, 0]
    if (infinite := np.isinf(values)).any():
        raise table.error(block, infinite, f"{table.header[column]} must be a number, not infinite")
    return values


def is_written_out(block: "pl.DataFrame", column: int) -> bool:
    """As a date or on a clock, and so in no doubt about its unit."""
    return bool(texts(block, column).str.contains(":").any())


def stamps(table: Table, block: "pl.DataFrame", column: int) -> Doubles:
    """Numbers as they are; dates and `[h:]mm:ss` in seconds."""
    import polars as pl

    if not is_written_out(block, column):
        return _finite(table, block, column)
    text = texts(block, column)
    if text.str.contains(_ISO_DATE).any():
        spelt = text.str.replace("t", " ").str.replace(r" ?(z|utc)$", "+00:00")
        zoned = spelt.str.replace(r"( [\d:.]+)$", "$1+00:00")
        seconds = zoned.str.to_datetime("%F %T%.f%#z", strict=False).dt.epoch("us") / 1e6
    else:
        hours, minutes, rest = (
            text.str.extract(_CLOCK, group).str.replace(",", ".").cast(pl.Float64)
            for group in (1, 2, 3)
        )
        seconds = hours.fill_null(0) * 3600 + minutes * 60 + rest
    if (bad := seconds.is_null() & text.is_not_null()).any():
        raise table.error(
            block,
            bad,
            "a time must be like 83.5, 1:23.5 or 2024-05-01 18:30:00.04, got "
            f"{text.filter(bad)[0]!r}",
        )
    return seconds.to_numpy()


def usual_step(values: Doubles) -> float | None:
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    return float(np.sort(steps)[(len(steps) - 1) // 2]) if len(steps) else None


def unit_from_step(step: float | None, fps: float | None) -> float | None:
    """Seconds in the unit of stamps that name none. Only one unit can give a video's rate."""
    if step is None or SECONDS_STEPS[0] <= step < SECONDS_STEPS[1]:
        return 1.0
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        rate = 1 / (step * unit)
        if SLOWEST_RATE <= rate <= FASTEST_RATE or (fps and abs(rate / fps - 1) < 0.2):
            return unit
    return None


def period_of(frames: Doubles, stated: Doubles) -> float | None:
    """The time from one frame to the next, if the stamps keep step to within a frame."""
    if not np.isfinite(stated).all() or not np.ptp(stated) or not np.ptp(frames):
        return None
    frames, stated = frames - frames.min(), stated - stated.min()
    period, offset = np.polyfit(frames, stated, 1)
    return float(period) if np.abs(frames * period + offset - stated).max() <= period else None
