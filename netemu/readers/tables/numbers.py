"""Turns a table's cells into numbers, with one decimal mark for the whole file."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.readers.tables.keys import LARGEST, Marks
from netemu.readers.tables.table import Table

Decimal = Literal[".", ","]
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none")
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


def read_numbers(table: Table, columns: Sequence[int], missing: Marks | None = None, alike: bool = False) -> Array:
    """Returns the numbers, as (row, column). Marks of a missing value are NaN if `missing` is given, else errors.

    The columns are `alike` if they all hold one quantity.
    """
    out, marks = np.empty((len(table), len(columns))), [marks_of(table, column, missing) for column in columns]
    texts: dict[int, pd.Series] = {}
    for index, column in enumerate(columns):
        if table.frame[column].dtype.kind in "fiub":
            out[:, index] = table.frame[column].to_numpy(float, na_value=np.nan)
        else:
            cells = table.text(column)
            texts[index] = cells if missing is None else cells.mask(cells.str.lower().isin([*MISSING, *marks[index]]))
    decimal = table.keys.decimal or _decimal_mark(table, {columns[index]: cells for index, cells in texts.items()})
    for index, cells in texts.items():
        out[:, index] = _parse(table, columns[index], cells, decimal, missing is not None)
    shared = isinstance(missing, list) and len(columns) > 1 and not alike
    for column, values, own in zip(columns, out.T, marks, strict=True):
        _blank_numeric_marks(table, column, values, own, decimal, shared)
        table.note_use(column, values)
    wrong = np.abs(out) > LARGEST if missing is not None else ~(np.abs(out) <= LARGEST)
    if wrong.any():
        row, index = np.argwhere(wrong)[0]
        problem = f"{out[row, index]} is too large; numbers must be within ±{LARGEST:g}"
        raise table.error(row, columns[index], "the value is missing" if np.isnan(out[row, index]) else problem)
    return out


def marks_of(table: Table, column: int, missing: Marks | None) -> list[str]:
    """Returns the stated marks of a missing value in this column, in lower case."""
    if isinstance(missing, dict):
        missing = [mark for name in missing if table.column(name, "missing", name) == column for mark in missing[name]]
    return [mark.strip().lower() for mark in missing or ()]


def _blank_numeric_marks(
    table: Table, column: int, values: Array, marks: list[str], decimal: Decimal, shared: bool
) -> None:
    """Sets the marks that are numbers to NaN. One that columns share is refused where it could be a reading."""
    numbers = {mark: float(plain) for mark in marks if re.fullmatch(NUMBER, plain := mark.replace(decimal, "."))}
    with np.errstate(over="ignore"):  # The file may hold the mark in single precision.
        marked = {mark: (values == number) | (values == float(np.float32(number))) for mark, number in numbers.items()}
    for rows in marked.values():
        values[rows] = np.nan
    if not shared or not numbers or not np.isfinite(values).any():
        return
    low, high = np.nanmin(values), np.nanmax(values)
    for mark, number in numbers.items():
        near = abs(number - (low + high) / 2) <= high - low
        if near and (row := first_true(marked[mark] | (table.text(column) == mark))) is not None:
            doubt = f"{mark} is listed under missing, but it is so close to this column's readings that it may be one"
            advice = "state each column's own marks, as in missing: {one: [999], other: [99]}"
            raise BadInput(f"{table.where(row)}, column {table.title(column)!r}: {doubt}; {advice}", "missing")


def _grouped(mark: str) -> str:
    """Returns a pattern for a number with `mark` between its thousands, such as 12,345,678."""
    return rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def _decimal_mark(table: Table, texts: dict[int, pd.Series]) -> Decimal:
    """Returns the mark that some cell shows to be the decimal one. It refuses a cell such as 1,234 if none does."""
    holding: dict[Decimal, dict[int, Array]] = {".": {}, ",": {}}  # It has the rows with each mark, by column.
    for mark, columns in holding.items():
        for column, cells in texts.items():
            if (found := cells.str.contains(mark, regex=False).to_numpy()).any():
                columns[column] = found
    if not holding[","] and table.separator != ";":
        return "."

    def settles(mark: Decimal, cells: pd.Series) -> bool:
        last = cells.str.fullmatch(rf"[^{mark}]*[{mark}]\d*([eE][+-]?\d+)?")
        return bool((last & ~cells.str.fullmatch(_grouped(mark))).any())

    settled = (mark for mark in holding if any(settles(mark, texts[i][rows]) for i, rows in holding[mark].items()))
    decimal = next(settled, None)
    if decimal == "." and table.separator == ",":
        return decimal
    # Another column's decimal mark does not prove that this one's 21.375 has thousands.
    for mark, columns in holding.items():
        for column, found in columns.items():
            value = texts[column].iloc[row := np.argmax(found)]
            alone = decimal is None or (mark != decimal and column not in holding[decimal])
            if alone and re.fullmatch(_grouped(mark), value):
                doubt = f"the {mark!r} in {value!r} may be a decimal mark or a thousands separator"
                raise table.error(row, column, f'{doubt}; state decimal: "." or decimal: ","')
    return decimal or "."


def _parse(table: Table, column: int, cells: pd.Series, decimal: Decimal, may_miss: bool) -> Array:
    plain = cells
    odd = ~cells.str.fullmatch(NUMBER if decimal == "." else "[+-]?[0-9]+") & cells.notna()
    if odd.any():
        group = ("," if decimal == "." else ".") + " '\u00a0\u202f"  # The last two are no-break spaces.
        plain = cells.str.replace("\u2212", "-").str.replace(r"^(?i:true)$", "1", regex=True)
        plain = plain.str.replace(r"^(?i:false)$", "0", regex=True)
        grouped = plain.str.fullmatch(rf"{_grouped(group)}([{decimal}]\d*)?")
        if grouped.any():
            plain = plain.mask(grouped, plain.str.replace(f"[{group}]", "", regex=True))
        wrong = ~plain.str.fullmatch(NUMBER.replace(r"\.", f"[{decimal}]")) & cells.notna()
        if (row := first_true(wrong)) is not None:
            raise _not_a_number(table, column, row, decimal, may_miss)
        plain = plain.str.replace(",", ".")
    # Arrow rounds correctly, and pandas.to_numeric does not.
    return plain.str.removeprefix("+").astype("double[pyarrow]").to_numpy(float, na_value=np.nan)


def _not_a_number(table: Table, column: int, row: int, decimal: Decimal, may_miss: bool) -> BadInput:
    value = str(table.frame[column].iloc[row])
    if not value:
        return table.error(row, column, "the cell is empty, and a number is needed here")
    hint = "; if it marks a missing value, list it under missing" if may_miss else ""
    if ("," if decimal == "." else ".") in value and value[-1].isdigit():
        hint = f" in this file, whose decimal mark is {decimal!r}"
    return table.error(row, column, f"{value!r} is not a number{hint}")
