"""Reads a table from text, a workbook or Parquet."""

import csv
import io
import zipfile
import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from netemu.core.errors import BadInput
from netemu.core.limits import within_limit
from netemu.core.understood import Understood
from netemu.core.wording import counted
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import SEPARATORS, TableKeys, not_decoded
from netemu.readers.tables.layout import find_layout
from netemu.readers.tables.table import Table
from netemu.readers.tables.text_rows import split_rows, unskipped
from netemu.readers.tables.workbook import WORKBOOKS, sheet_as_text

TABLE_BYTES = "bytes in a table, unpacked"
NOT_READ = {".xls", ".xlsb", ".ods", ".numbers", ".nc", ".h5", ".hdf5", ".npy", ".npz", ".pkl", ".feather", ".sqlite"}
NOT_READ |= {".db", ".rds", ".rdata", ".shp", ".geojson", ".kml", ".gpx", ".pdf", ".bz2", ".xz", ".7z", ".tar", ".mat"}


def read_table(
    file: Input,
    keys: TableKeys,
    names: Sequence[str],
    may_be_empty: bool = False,
    otherwise: Sequence[Sequence[str]] = (),
) -> Table:
    """Reads a table whose columns are named. It has a header unless `names` are all numbers, or the keys say so.

    The header is found by `names`, or by one of the lists in `otherwise`.
    """
    numbered = bool(names) and all(map(str.isdecimal, names))
    table = read_cells(file, keys, [] if numbered or not names else [names, *otherwise], may_be_empty)
    if table.header_in_doubt and (not numbered or numbers_are_names(table, names)):
        table = table.with_header()
    return table.filtered(may_be_empty)


def numbers_are_names(table: Table, names: Sequence[str]) -> bool:
    """Tells whether the first row numbers the columns, as pandas does for an array."""
    if not set(names) <= set(row := [cell for cell in table.first_row() if cell]):
        return False
    if row != [str(n) for n in range(len(row))]:
        doubt = "these numbers may be the columns' names or a row of data"
        raise table.error(0, None, f"{doubt}; state header: true or header: false")
    return True


def read_cells(
    file: Input, keys: TableKeys, headers: Sequence[Sequence[str]] = (), may_be_empty: bool = False
) -> Table:
    """Reads every row. There is a header if the keys say so, or a line holds most of the names in one of `headers`."""
    file = file.inside(keys.member)
    if file.suffix in NOT_READ:
        raise BadInput(f"{file.name}: {file.suffix} files are not read as tables; save it as CSV, xlsx or Parquet")
    if keys.sheet and file.suffix not in WORKBOOKS:
        raise BadInput(f"applies only to an xlsx workbook, and {file.name} is not one; remove this key", "sheet")
    try:
        within_limit(TABLE_BYTES, file.size)
        table = _parquet(file, keys) if file.suffix in (".parquet", ".pq") else _text(file, keys, headers)
    except BadInput:
        raise
    except UnicodeError:
        raise not_decoded(file.name, keys.encoding) from None
    except (OSError, EOFError, ValueError, zlib.error, csv.Error, zipfile.BadZipFile) as error:
        raise BadInput(f"{file.name} cannot be read: {str(error).strip()}") from None
    if not len(table) and not may_be_empty:
        raise BadInput(f"{file.name} has no rows")
    return table


def _parquet(file: Input, keys: TableKeys) -> Table:
    from pyarrow.parquet import read_metadata

    if keys.skip:
        raise BadInput(f"applies only to text, and {file.name} is Parquet; choose its rows with the key where", "skip")
    with file.open() as stream:
        metadata = read_metadata(stream)
        within_limit(TABLE_BYTES, 8 * metadata.num_rows * metadata.num_columns)  # A cell counts as one 8-byte float.
        frame = pd.read_parquet(stream)
    frame = frame.reset_index(drop=not any(frame.index.names))
    header = [str(name) for name in frame.columns]
    frame.columns = range(len(header))
    return Table(file.name, frame, np.arange(1, len(frame) + 1), keys, Understood(file.name, "Parquet"), header)


def _text(file: Input, keys: TableKeys, headers: Sequence[Sequence[str]]) -> Table:
    name, is_workbook = file.name, file.suffix in WORKBOOKS
    if is_workbook:
        file, keys = sheet_as_text(file, keys.sheet), keys.model_copy(update={"separator": "tab", "encoding": None})
    with io.TextIOWrapper(file.open(), keys.encoding or "utf-8") as text:
        if text.read(20).count("\0") > 5:  # UTF-16 with no byte order mark looks like this.
            raise not_decoded(name, keys.encoding)
        layout = find_layout(name, unskipped(text, keys), keys, () if keys.header is False else headers)
        pieces = []
        for piece in split_rows(name, unskipped(text, keys), layout, keys):
            within_limit(TABLE_BYTES, text.buffer.tell())
            pieces.append(piece)
    frames, lines, passed = zip(*pieces, strict=True)
    notes = [f"{name}: passed over {counted(sum(passed), 'line')} of title or comment."] if any(passed) else []
    mark = next((word for word, mark in SEPARATORS.items() if mark == layout.separator), repr(layout.separator))
    understood = Understood(name, "xlsx" if is_workbook else f"text, separator {mark}")
    frame = pd.concat(frames, ignore_index=True)
    table = Table(name, frame, np.concatenate(lines), keys, understood, None, layout.separator, notes)
    return table.with_header() if layout.header_width or keys.header else table
