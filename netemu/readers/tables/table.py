"""A table with every cell as it was typed, which knows each row's line."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.labels import one_spelling
from netemu.core.understood import Understood
from netemu.core.wording import counted, suggestion
from netemu.readers.tables.keys import TableKeys
from netemu.readers.tables.words import folded, starts_as_number, stem

# pandas gives these names to the column that it writes for a frame's index.
INDEX_NAMES = ("", "index", "Unnamed: 0")
TOO_MANY = "this row has more cells than the header; put a value in quotes if it holds the separator"
TOTAL = r"(?i)(grand )?total:?|sum|average"
EDGE_ROWS = 4  # Rows of units and of totals are among this many at the top and at the bottom.
COLUMNS_SHOWN = 12


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame  # Its columns are numbered from 0.
    lines: Array
    keys: TableKeys
    understood: Understood
    header: list[str] | None = None
    separator: str = ""  # It is empty for Parquet.
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def is_text(self) -> bool:
        return bool(self.separator)

    @property
    def header_in_doubt(self) -> bool:
        """Whether no header was found, and the scenario does not say if there is one."""
        return self.header is None and self.keys.header is None

    def only(self, rows: Array | slice) -> "Table":
        return replace(self, frame=self.frame.iloc[rows], lines=self.lines[rows])

    def with_header(self) -> "Table":
        """Takes the first row as the header."""
        header, self.understood.header_line = self.first_row(), int(self.lines[0])
        table = replace(self.only(slice(1, None)), header=header)
        last_named = max((n for n, name in enumerate(header) if name), default=0)
        for column in range(last_named + 1, len(header)):
            if (row := first_true((table.frame[column] != "").to_numpy())) is not None:
                raise table.error(row, None, TOO_MANY)
        if (table.frame[0] == header[0]).any() and (again := (table.frame == header).all(axis=1).to_numpy()).any():
            table.notes.append(f"{self.name}: passed over {counted(int(again.sum()), 'repeat')} of the header.")
            return table.only(~again)
        return table

    def filtered(self, may_be_empty: bool = False) -> "Table":
        """Returns the rows that `where` asks for, and refuses a last row that is a total."""
        table = self
        for name, wanted in (self.keys.where or {}).items():
            cells = table.text(table.column(name, "where", name))
            for value in wanted:
                if not may_be_empty and not (cells == value).any():
                    hint = suggestion(value, cells.unique()[:5000])
                    raise BadInput(f"no row of {self.name} has {value!r} in this column; {hint}", "where", name)
            table = table.only(cells.isin(wanted).to_numpy())
        if not len(table) and not may_be_empty:
            raise BadInput(f"{self.name} has no rows")
        if len(table) > 1 and self.keys.skip is None:
            for column, cell in enumerate(table.frame.iloc[-1]):
                if re.fullmatch(TOTAL, str(cell)) and (table.frame[column] == cell).sum() == 1:
                    doubt = "this looks like a spreadsheet's total. If it is data, state skip: []"
                    raise table.error(len(table) - 1, column, doubt)
        return table

    def first_row(self) -> list[str]:
        return [str(cell) for cell in self.frame.iloc[0]]

    def text(self, column: int) -> pd.Series:
        return self.frame[column].astype("str").fillna("")

    def find(self, *names: str) -> int | None:
        """Returns the column of the first of these names that the header has, or None."""
        for name in names:
            for form, wanted in (str, name), (folded, folded(name)), (stem, folded(name)):
                found = [n for n, cell in enumerate(self.header or []) if form(cell) == wanted]
                if len(found) > 1:
                    advice = "give the full name of the one that you mean, or its number"
                    raise BadInput(f"{self.name} has {len(found)} columns named {name!r}; {advice}")
                if found:
                    return found[0]
        return None

    def column(self, name: str, *key: str | int) -> int:
        """Finds a column by its name, or by its number from 1 if no column has a number for a name."""
        if (found := self.find(name)) is not None:
            return found
        if name.isdecimal() and not any(map(str.isdecimal, self.header or [])):
            if not 1 <= int(name) <= self.frame.shape[1]:
                raise BadInput(f"{self.name} has no column {name}; they are numbered 1 to {self.frame.shape[1]}", *key)
            return int(name) - 1
        hint = suggestion(name, filter(None, self.header or []))
        if self.header is None:
            hint = "it is read with no header, so give the column's number, from 1"
        elif not hint.endswith("?") and self.is_text:
            other = "give the right line under header, or state header: false and give each column's number"
            hint += f". If line {self.understood.header_line} is not the header, {other}"
        raise BadInput(f"{self.name} has no column {name!r}; {hint}", *key)

    def labels(self, column: int) -> tuple[Array, Array]:
        """Returns each row's index into the column's distinct ids, and those ids."""
        cells = self.frame[column]
        codes, distinct = pd.factorize(cells.astype("str") if cells.dtype == object else cells, use_na_sentinel=False)
        labels = pd.Series(distinct).astype("str").fillna("")
        if cells.dtype.kind == "f":  # An array of floats holds the id 3 as 3.0.
            labels = labels.str.removesuffix(".0")
        if (blank := (labels == "").to_numpy()).any():
            raise self.error(np.argmax(blank[codes]), column, "the sensor's id is empty")
        if (broken := labels.str.contains(r"[\x00-\x1f]").to_numpy()).any():
            raise self.error(np.argmax(broken[codes]), column, "the id holds a control character")
        merged, ids = one_spelling(labels.to_numpy(object))
        self.note_use(column, ids[:1])
        return merged[codes] if len(ids) < len(labels) else codes, ids

    def note_use(self, column: int, values: Any) -> None:
        """Records that a column is used, and how its first value was read, for `netemu check` to show."""
        seen, name = self.understood, self.title(column)
        seen.rows, seen.first_line = len(self), int(self.lines[0]) if len(self) else None
        if len(values) and (len(seen.first_row) < COLUMNS_SHOWN or name in seen.first_row):
            seen.first_row[name] = f"{values[0]:.15g}" if isinstance(values[0], float) else str(values[0])

    def title(self, column: int) -> str:
        return (self.header and self.header[column]) or str(column + 1)

    def where(self, row: int | np.integer) -> str:
        return f"{self.name}, {'line' if self.is_text else 'row'} {self.lines[row]}"

    def error(self, row: int | np.integer, column: int | None, message: str) -> BadInput:
        if column is None:
            return BadInput(f"{self.where(row)}: {message}")
        name = repr(self.header[column]) if self.header else column + 1
        return BadInput(f"{self.where(row)}, column {name}: {message}{self.skip_advice(int(row))}")

    def skip_advice(self, row: int) -> str:
        """Returns the end of a message about a row that may hold units, a total or a closing word."""
        if not self.is_text:
            return ""
        numeric = [any(map(starts_as_number, cells)) for cells in self.frame[:EDGE_ROWS].to_numpy()]
        if any(numeric) and row < (rows_of_units := numeric.index(True)):
            return self.keys.skip_advice(*self.lines[:rows_of_units].tolist())
        if row >= max(1, len(self) - EDGE_ROWS):
            word = self.frame[0].iloc[row]
            alone = word[:1].isalpha() and self.frame[0].str.startswith(word).sum() == 1
            return self.keys.skip_advice(word if alone else int(self.lines[row]))
        return ""
