"""Numbers and names from columns of cells, as programs and spreadsheets write them."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.sources.pose_files.tables.files import Table
from mpgcn_fast.sources.sheets import plain_text

if TYPE_CHECKING:
    import polars as pl

Doubles = NDArray[np.float64]
_MISSING = ("", "-", "nan", "na", "n/a", "#n/a", "<na>", "null", "none")
_SPELLINGS = {"−": "-", "true": "1", "false": "0", "%": ""}
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}({0}\d{{3}})+{1}$"


def texts(block: "pl.DataFrame", column: int) -> "pl.Series":
    """In lower case, with null for an empty cell."""
    import polars as pl

    text = pl.col(str(column)).cast(pl.String).str.strip_chars(" \t\"'\xa0").str.to_lowercase()
    return block.select(pl.when(~text.is_in(_MISSING)).then(text)).to_series()


def names(block: "pl.DataFrame", column: int) -> "pl.Series":
    """Of people or joints, without the differences that nobody sees."""
    import polars as pl

    cells = block[str(column)].cast(pl.String)
    distinct = cells.drop_nulls().unique()  # far fewer than the rows
    spelt = [name and one_spelling(name) for name in texts(distinct.to_frame(), column)]
    if spelt == distinct.to_list():
        return cells
    return cells.replace_strict(distinct, pl.Series(spelt, dtype=pl.String), default=None)


def one_spelling(name: str) -> str:
    visible = re.sub(r"\x1b\[[\d;]*m|[\x00\u200b-\u200f\ufeff]", "", plain_text(name))
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(visible.split()))


def numbers(table: Table, block: "pl.DataFrame", columns: Sequence[int]) -> Doubles:
    """[rows, columns], with NaN for an empty cell."""
    import polars as pl

    cells = block.select(map(str, columns))
    values = cells.cast(pl.Float64, strict=False)
    not_plain = values.null_count().to_numpy()[0] > cells.null_count().to_numpy()[0]
    typed = np.flatnonzero(not_plain | _may_group_with_points(table)).tolist()
    return values.with_columns(_typed(table, block, columns[at]) for at in typed).to_numpy()


def _typed(table: Table, block: "pl.DataFrame", column: int) -> "pl.Series":
    import polars as pl

    name, given = table.header[column], texts(block, column)
    text = given.str.replace_many(_SPELLINGS).str.replace_all(r"(\d)[\s'\u2019](\d{3})", "$1$2")
    decimal = "."
    for thousands, other in (",.", ".,"):
        if text.str.contains(_GROUPED.format(f"[{thousands}]", rf"[{other}]\d+")).any():
            decimal, marked = other, text.str.contains(thousands, literal=True)
            if text.filter(marked).str.contains(_GROUPED.format(f"[{thousands}]", ".*")).all():
                text = text.str.replace_all(thousands, "", literal=True)
            break
    else:
        if (doubtful := _doubtful(text, table)).any():
            raise table.error(
                block,
                doubtful,
                f"the mark in {given.filter(doubtful)[0]} ({name}) could be for thousands or "
                "decimals; save the numbers without thousands separators",
            )
        decimal = ","
    values = text.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
    if (bad := values.is_null() & given.is_not_null()).any():
        raise table.error(block, bad, f"{name} must be a number, got {given.filter(bad)[0]!r}")
    return values


def _may_group_with_points(table: Table) -> bool:
    return "." not in table.decimal_marks and (table.separator == ";" or bool(table.decimal_marks))


def _doubtful(text: "pl.Series", table: Table) -> "pl.Series":
    """Cells such as 1,234, unless the table shows that the mark is a decimal one."""
    marks = "," * ("," not in table.decimal_marks) + "." * _may_group_with_points(table)
    for mark in marks:
        marked = text.str.contains(mark, literal=True)
        grouped = text.str.contains(_GROUPED.format(f"[{mark}]", ""))
        # Three fixed decimals would be in every cell of the column.
        may_be_fixed = (marked | (text == "0")).all() and mark != table.separator
        if (
            grouped.any()
            and (grouped == marked).all()
            and (table.decimal_marks or not may_be_fixed)
        ):
            return grouped
    return text.is_null() & False
