"""The cells of a CSV or Parquet file, a block of rows at a time."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.sources.pose_files.common import NoFrames
from mpgcn_fast.sources.sheets import MOST_TITLE_ROWS, SEPARATORS
from mpgcn_fast.sources.text_rows import open_text

if TYPE_CHECKING:
    import polars as pl

TEXT_SUFFIXES = (".csv", ".tsv")
PARQUET_SUFFIXES = (".parquet", ".pq")
BLOCK_CHARACTERS = 2 << 20
BLOCK_CELLS = 1 << 19
LINE = "line"


class Table(NamedTuple):
    path: Path
    header: list[str]
    # Blocks of the columns asked for, each named by its place, and `LINE`.
    blocks: Callable[[Sequence[int]], Iterator["pl.DataFrame"]]
    separator: str | None = None  # if it is text
    decimal_marks: str = ""  # those that its first rows use beyond doubt

    def error(self, block: "pl.DataFrame", faulty: Any, message: str) -> MpgcnError:
        unit = "line" if self.separator else "row"
        return MpgcnError(f"{self.path}, {unit} {block[LINE].filter(faulty)[0]}: {message}")


class Top(NamedTuple):
    """The first lines of a text table, up to its header."""

    separator: str
    rows: list[list[str]]
    decimal_marks: str


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TEXT_SUFFIXES + PARQUET_SUFFIXES and path.is_file()


def open_table(path: Path, is_header: Callable[[list[str]], bool], example: str) -> Table:
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _parquet_table(path)
    if top := top_of(path, is_header):
        return text_table(path, top)
    with _opened(path) as file:
        if not file.read(BLOCK_CHARACTERS).strip():
            raise NoFrames(f"{path} is empty")
    raise MpgcnError(f"{path}: found no header; add a first row such as `{example}`")


def top_of(path: Path, is_header: Callable[[list[str]], bool]) -> Top | None:
    if path.suffix.lower() not in TEXT_SUFFIXES or not path.is_file():
        return None
    with _opened(path) as file, concerning(f"{path}: not a table", csv.Error):
        lines = list(islice(iter(partial(file.readline, BLOCK_CHARACTERS), ""), MOST_TITLE_ROWS))
        for count, line in enumerate(lines, 1):
            separator = max(SEPARATORS, key=line.count)
            if is_header(_cells(line, separator)):
                rows = [_cells(each, separator) for each in lines]
                return Top(separator, rows[:count], _decimal_marks(rows[count:]))
    return None


def text_table(path: Path, top: Top) -> Table:
    @cache
    def whole() -> list["pl.DataFrame"]:
        return list(_text_blocks(path, top, range(len(top.rows[-1]))))

    def blocks(columns: Sequence[int]) -> Iterator["pl.DataFrame"]:
        """A table is gone through twice, and one that is a single block is parsed only once."""
        is_small = path.stat().st_size <= BLOCK_CHARACTERS
        return iter(whole()) if is_small else _text_blocks(path, top, columns)

    return Table(path, top.rows[-1], blocks, top.separator, top.decimal_marks)


def _opened(path: Path) -> TextIO:
    """Bytes that are not Unicode can be only in names, which stay distinct when escaped."""
    return open_text(path, errors="backslashreplace")


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _decimal_marks(rows: list[list[str]]) -> str:
    cells = "\n".join(cell for row in rows for cell in row)
    decimal = r"(?m)^-?(?:0|\d{4,}|\d+(?![.,]\d{3}$))([.,])\d+$"
    return "".join(set(re.findall(decimal, cells)))


def _text_blocks(path: Path, top: Top, columns: Sequence[int]) -> Iterator["pl.DataFrame"]:
    import polars as pl

    header, line = top.rows[-1], len(top.rows) + 1
    spare = len(header)  # a column past the header's, which shows rows that are too long
    names = top.separator.join(map(str, range(spare + 1)))
    first, second = (pl.col(place).str.strip_chars(' \t"\ufeff') for place in "01")
    is_comment = first.str.starts_with("#") & (first.str.starts_with("# ") | second.is_null())
    is_header_again = (first.fill_null("") == header[0]) & (second.fill_null("") == header[1])
    is_total = first.str.contains(r"(?i)^(grand )?totals?:?$")
    is_data = ~(is_comment | is_total).fill_null(False) & ~(is_header_again & any(header[:2]))
    with _opened(path) as file:
        for _ in top.rows:
            file.readline()
        while text := file.read(BLOCK_CHARACTERS) + file.readline(BLOCK_CHARACTERS):
            if '"' in text:
                text = _with_quotes_closed(text, file, f"{path}, from line {line}")
                _require_no_quoted_rows(text, top, path, line)
            with concerning(f"{path}, from line {line}: not CSV", pl.exceptions.PolarsError):
                block = pl.read_csv(
                    f"{names}\n{text}".encode(),
                    separator=top.separator,
                    columns=sorted({0, 1, *columns, spare}),
                    infer_schema=False,
                    truncate_ragged_lines=True,
                )
            block = block.with_row_index(LINE, line).filter(is_data)
            if (too_long := block[str(spare)].str.strip_chars() != "").any():
                raise text_table(path, top).error(
                    block,
                    too_long,
                    "more cells than the header has columns; put quotes around any value with "
                    f"a {top.separator!r} in it",
                )
            yield block
            line += text.count("\n")


def _with_quotes_closed(text: str, file: TextIO, where: str) -> str:
    """A quoted cell may run over several lines."""
    for _ in range(MOST_TITLE_ROWS):
        if text.count('"') % 2 == 0:
            return text
        text += file.readline(BLOCK_CHARACTERS)
    raise MpgcnError(f"{where}: a quote is never closed; close or remove it")


def _require_no_quoted_rows(text: str, top: Top, path: Path, line: int) -> None:
    """Two stray quotes would hide all the rows between them."""
    for quoted in re.finditer(r'"[^"]*"', text):
        if "\n" in quoted[0] and quoted[0].count(top.separator) >= len(top.rows[-1]) - 1:
            line += text.count("\n", 0, quoted.start())
            raise MpgcnError(
                f"{path}, line {line}: a quoted cell holds whole rows; close its quote"
            )


def _parquet_table(path: Path) -> Table:
    import polars as pl

    failures = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
    reading = partial(concerning, f"{path}: not a Parquet table of plain columns", *failures)
    scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    with reading():
        schema = scan.collect_schema()

    def plain(place: int) -> pl.Expr:
        column, kind = pl.nth(place), schema.dtypes()[place]
        if kind == pl.Duration:
            return column.dt.total_microseconds() / 1e6
        if kind.is_temporal():
            return column.dt.to_string()
        return column if kind.is_numeric() else column.cast(pl.String)

    def blocks(columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        chosen = scan.select(plain(place).alias(str(place)) for place in sorted(set(columns)))
        step = max(1, BLOCK_CELLS // len(schema))
        with reading():
            for start in range(0, scan.select(pl.len()).collect().item(), step):
                yield chosen.slice(start, step).collect().with_row_index(LINE, start + 1)

    return Table(path, schema.names(), blocks)
