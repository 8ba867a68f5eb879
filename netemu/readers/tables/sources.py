"""Opens a table's file as lines of text, or as a frame if it is Parquet."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, TextIO

import pandas as pd

from netemu.core.errors import BadInput, some, suggestion
from netemu.core.limits import within_limit
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import TableKeys

SIZE = "bytes in a table, unpacked"
WORKBOOKS = (".xlsx", ".xlsm")


def parquet_frame(file: Input) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    with file.open() as stream:
        metadata = read_metadata(stream)
        within_limit(SIZE, 8 * metadata.num_rows * metadata.num_columns)  # A cell counts as one 8-byte float.
        frame = pd.read_parquet(stream)
    return frame.reset_index(drop=not any(frame.index.names))


def sheet_as_text(file: Input, sheet: str | None) -> Input:
    """Returns a sheet as tab-separated text with a line for each of its rows, so that one reader serves both."""
    with file.open() as stream, warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(stream) as parts:
            within_limit("bytes in a workbook, unpacked", sum(part.file_size for part in parts.infolist()))
        try:
            with pd.ExcelFile(stream, engine="openpyxl") as book:
                sizes = {page.title: (page.max_row or 2) * (page.max_column or 1) for page in book.book.worksheets}
                filled = [name for name, cells in sizes.items() if cells > 1] or list(sizes)[:1]
                if sheet is None and len(filled) > 1:
                    raise BadInput(f"is required, as {file.name} has the sheets {some(filled, 8)}", "sheet")
                if (sheet := sheet or filled[0]) not in sizes:
                    raise BadInput(f"{file.name} has no sheet {sheet!r}; {suggestion(sheet, sizes)}", "sheet")
                within_limit("cells in a sheet", sizes[sheet])
                frame = book.parse(sheet, header=None, dtype=object, na_filter=False).astype("str")
        except BadInput:
            raise
        except Exception as error:  # openpyxl may raise almost anything for a damaged file.
            raise BadInput(f"{file.name} cannot be read as a workbook: {error}") from None
    # A cell may break its line, and Excel holds a date as that day's midnight.
    frame = frame.replace({r"[\r\n]+": " ", r"^(\d{4}-\d\d-\d\d) 00:00:00$": r"\1"}, regex=True)
    return Input(file.path.with_suffix(".tsv"), frame.to_csv(sep="\t", header=False, index=False).encode())


def open_text(file: Input, encoding: str | None) -> TextIO:
    return io.TextIOWrapper(file.open(), encoding or "utf-8")


def unskipped(text: IO[str], keys: TableKeys) -> Iterator[str]:
    """Returns the lines from the top. Those to skip are made blank, so that the others keep their numbers."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    top, listed = keys.skipped
    words = "|".join(re.escape(each) for each in listed if isinstance(each, str)) or "(?!)"
    starts = re.compile(rf'[\s",;|]*({words})(?!\w)').match
    lines = ("\n" if n <= top or n in listed or starts(line) else line for n, line in enumerate(text, 1))
    return lines if keys.skip else text


def not_decoded(file: Input, encoding: str | None) -> BadInput:
    advice = "state its encoding, such as encoding: cp1252 (Windows, western Europe) or encoding: utf-16"
    return BadInput(f"{file.name} is not {encoding or 'UTF-8'} text; {advice}", "encoding")
