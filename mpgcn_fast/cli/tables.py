"""Plain-text tables."""

from collections.abc import Sequence


def table(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """The first `text_columns` columns are aligned left, and the numbers after them right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
