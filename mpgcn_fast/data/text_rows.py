"""Rows of the small text tables that datasets come in."""

import re
from collections.abc import Iterator
from pathlib import Path

from mpgcn_fast.errors import MpgcnError, concerning

MAX_TABLE_BYTES = 64 << 20


def read_rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield (file and line, fields) for each row.

    Any usual separator serves. Blank rows are skipped, and so are titles and headers at the top.
    """
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise MpgcnError(
            f"{path}: larger than {MAX_TABLE_BYTES >> 20} MB, the limit for a text table"
        )
    with concerning(f"{path}: save it as UTF-8 text", UnicodeError):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    started = False
    for number, line in enumerate(lines, 1):
        if ";" in line or "\t" in line:  # beside these, a comma between digits is a decimal mark
            line = re.sub(r"(?<![\d.,])(\d+),(\d+)(?![\d.,])", r"\1.\2", line)
        fields = re.findall(r'[^\s,;|"]+', line)
        started = started or _is_data(fields)
        if started and fields and not fields[0].startswith("#"):
            yield f"{path}, line {number}", fields
    if not started:
        raise MpgcnError(f"{path}: no rows of data found")


def _is_data(fields: list[str]) -> bool:
    """Mostly numbers, so that a damaged first row is reported and not taken for a title."""
    numeric = sum(
        re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", field, re.IGNORECASE) is not None
        for field in fields
    )
    numbered_columns = fields == [str(column) for column in range(len(fields))]
    return numeric >= 3 and 3 * numeric > len(fields) and not numbered_columns


def numbers(fields: list[str]) -> list[float]:
    try:
        return [float(field) for field in fields]
    except ValueError as error:
        raise MpgcnError(f"expected a number ({error})") from None
