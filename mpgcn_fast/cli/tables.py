"""Plain-text tables."""

import statistics
import unicodedata
from collections.abc import Sequence


def table(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """The first `text_columns` columns are aligned left, and the numbers after them right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            _padded(cell, width, left=column < text_columns)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def _padded(cell: str, width: int, left: bool) -> str:
    space = " " * (width - _width(cell))
    return cell + space if left else space + cell


def _width(text: str) -> int:
    """In a terminal, where a Chinese letter takes two columns and a combining mark none."""
    shown = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1 for letter in shown)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.1f} seconds"


def mean_and_spread(shares: Sequence[float]) -> str:
    """The spread is the sample standard deviation, in points."""
    spread = f" ± {100 * statistics.stdev(shares):.1f}" if len(shares) > 1 else ""
    return percent(statistics.mean(shares)) + spread


def stage_times(seconds: dict[str, float], frames: int | None = None) -> str:
    return table(
        [
            [
                stage,
                f"{spent:.2f} s",
                *([f"{frames / max(spent, 1e-9):,.0f} frames/s"] if frames else []),
            ]
            for stage, spent in seconds.items()
        ]
    )
