"""Reads a CSV or Parquet table with every cell as it was typed, and knows each row's line."""

import csv
import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted, first_true, suggestion
from netemu.core.limits import within_limit
from netemu.readers.inputs import Input
from netemu.readers.tables.layout import find_layout, folded
from netemu.readers.tables.text_rows import TOO_MANY, split_rows

# pandas gives these names to the column that it writes for a frame's index.
INDEX_NAMES = ("", "index", "Unnamed: 0")
SIZE = "bytes in a table, unpacked"


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame  # Its columns are numbered from 0.
    lines: Array
    header: list[str] | None = None
    separator: str = ""  # It is empty for Parquet.
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.frame)

    def with_header(self) -> "Table":
        """Takes the first row as the header, unless there is one already."""
        if self.header is not None:
            return self
        header = self.first_row()
        table = replace(self, frame=self.frame.iloc[1:], lines=self.lines[1:], header=header)
        for column in range(max(n for n, name in enumerate(header) if name) + 1, len(header)):
            if (row := first_true((table.frame[column] != "").to_numpy())) is not None:
                raise table.error(row, None, TOO_MANY)
        if (again := (table.frame[0] == header[0]).to_numpy()).any() and header[0]:
            rows = np.flatnonzero(again)
            if (same := (table.frame.iloc[rows] == header).all(axis=1).to_numpy()).any():
                raise table.error(rows[same][0], None, "the header stands here again; remove it")
        return table

    def first_row(self) -> list[str]:
        return [str(cell) for cell in self.frame.iloc[0]]

    def find(self, *names: str) -> int | None:
        """Returns the column of the first of these names that the header has, or None."""
        for name in names:
            found = [n for n, cell in enumerate(self.header or []) if cell == name]
            found = found or [n for n, cell in enumerate(self.header or []) if folded(cell) == folded(name)]
            if len(found) > 1:
                raise BadInput(f"{self.name} has {len(found)} columns named {name!r}")
            if found:
                return found[0]
        return None

    def column(self, name: str, *key: str | int) -> int:
        """Finds a column by its name, or in a table with no header by its number, from 1."""
        if self.header is None and name.isdecimal() and 1 <= int(name) <= self.frame.shape[1]:
            return int(name) - 1
        if (found := self.find(name)) is None:
            hint = suggestion(name, filter(None, self.header or self.first_row()))
            raise BadInput(f"{self.name} has no column {name!r}; {hint}", *key)
        return found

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
        return codes, labels.to_numpy(object)

    def where(self, row: int | np.integer) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {self.lines[row]}"

    def error(self, row: int | np.integer, column: int | None, message: str) -> BadInput:
        if column is None:
            return BadInput(f"{self.where(row)}: {message}")
        name = repr(self.header[column]) if self.header else column + 1
        return BadInput(f"{self.where(row)}, column {name}: {message}")


def read_table(file: Input, headers: Sequence[Sequence[str]] = (), may_be_empty: bool = False) -> Table:
    """Reads a table. It has a header if a line near the top holds most of the names in one of `headers`."""
    try:
        within_limit(SIZE, file.size)
        table = _read_parquet(file) if file.suffix in (".parquet", ".pq") else _read_text(file, headers)
    except BadInput:
        raise
    except UnicodeDecodeError:
        raise BadInput(f"{file.name} is not UTF-8 text; save it as CSV UTF-8") from None
    except (OSError, EOFError, ValueError, zlib.error, csv.Error) as error:
        raise BadInput(f"{file.name} cannot be read: {str(error).strip()}") from None
    if not len(table) and not may_be_empty:
        raise BadInput(f"{file.name} has no rows")
    return table


def _read_parquet(file: Input) -> Table:
    from pyarrow.parquet import read_metadata

    with file.open() as stream:
        metadata = read_metadata(stream)
        within_limit(SIZE, 8 * metadata.num_rows * metadata.num_columns)  # A cell counts as one 8-byte float.
        frame = pd.read_parquet(stream)
    frame = frame.reset_index(drop=not any(frame.index.names))
    header = [str(name) for name in frame.columns]
    frame.columns = range(len(header))
    return Table(file.name, frame, np.arange(1, len(frame) + 1), header)


def _read_text(file: Input, headers: Sequence[Sequence[str]]) -> Table:
    with io.TextIOWrapper(file.open(), encoding="utf-8-sig") as text:
        layout, pieces = find_layout(file.name, text, headers), []
        text.seek(0)
        for piece in split_rows(file.name, text, layout):
            within_limit(SIZE, text.buffer.tell())
            pieces.append(piece)
    frames, lines, passed = zip(*pieces, strict=True)
    notes = [f"{file.name}: passed over {counted(sum(passed), 'line')} of title or comment."] if any(passed) else []
    table = Table(file.name, pd.concat(frames, ignore_index=True), np.concatenate(lines), None, layout.separator, notes)
    return table.with_header() if layout.named else table
