"""Opens a table's file as lines of text, or as a frame if it is Parquet."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any, TextIO

import pandas as pd

from netemu.core.errors import BadInput, some, suggestion
from netemu.core.limits import within_limit
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import TableKeys

SIZE = "bytes in a table, unpacked"
SPAN = r"(\d{1,12})\.\.(\d{1,12})"  # Such is 1..60 among the lines to skip.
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
            with pd.ExcelFile(stream, engine="openpyxl") as opened:
                rows = _rows(_sheet(file.name, {page.title: page for page in opened.book.worksheets}, sheet))
        except BadInput:
            raise
        except Exception as error:  # openpyxl may raise almost anything for a damaged file.
            raise BadInput(f"{file.name} cannot be read as a workbook: {error}") from None
    width, text = max(map(len, rows), default=0), io.StringIO()
    rows = [row + [""] * (width - len(row)) for row in rows]
    for column in range(width):  # Excel holds a date as that day's midnight, which a column of dates does not show.
        dated = [row for row in rows if re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:.*", row[column])]
        for row in dated if all(row[column].endswith(" 00:00:00") for row in dated) else ():
            row[column] = row[column][:10]
    csv.writer(text, delimiter="\t").writerows(rows)
    return Input(file.path.with_suffix(".tsv"), text.getvalue().encode())


def _sheet(name: str, pages: dict[str, Any], stated: str | None) -> Any:
    filled = [title for title, page in pages.items() if (page.max_row or 2) > 1] or list(pages)[:1]
    if stated is None and len(filled) > 1:
        raise BadInput(f"is required, as {name} has the sheets {some(filled, 8)}", "sheet")
    if stated is not None and stated not in pages:
        raise BadInput(f"{name} has no sheet {stated!r}; {suggestion(stated, pages)}", "sheet")
    return pages[stated or filled[0]]


def _rows(page: Any) -> list[list[str]]:
    """Reads row by row, as pandas would fill the whole rectangle to one far cell before any limit could apply."""
    page.reset_dimensions()  # Some programs state a wrong size.
    rows: list[list[str]] = []
    width = 0
    for number, cells in enumerate(page.iter_rows(values_only=True)):
        if used := max((n for n, cell in enumerate(cells, 1) if cell is not None), default=0):
            within_limit("cells in a sheet", (number + 1) * (width := max(width, used)))
            rows += [[]] * (number - len(rows))
            rows.append([_written(cell) for cell in cells[:used]])
    return rows


def _written(cell: object) -> str:
    return "" if cell is None else " ".join(str(cell).splitlines())


def open_text(file: Input, encoding: str | None) -> TextIO:
    return io.TextIOWrapper(file.open(), encoding or "utf-8")


def unskipped(text: IO[str], keys: TableKeys) -> Iterator[str]:
    """Returns the lines from the top. Those to skip are made blank, so that the others keep their numbers."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    top, listed = keys.skipped
    spans = [(1, top), *((int(at[1]), int(at[2])) for each in listed if (at := re.fullmatch(SPAN, str(each))))]
    words = "|".join(re.escape(each) for each in listed if isinstance(each, str)) or "(?!)"
    starts, last = re.compile(rf'[\s",;|]*({words})(?!\w)').match, max(high for _, high in spans)
    lines = (
        "\n" if n in listed or starts(line) or (n <= last and any(low <= n <= high for low, high in spans)) else line
        for n, line in enumerate(text, 1)
    )
    return lines if keys.skip else text


def not_decoded(file: Input, encoding: str | None) -> BadInput:
    advice = "state its encoding, such as encoding: cp1252 (Windows, western Europe) or encoding: utf-16"
    return BadInput(f"{file.name} is not {encoding or 'UTF-8'} text; {advice}", "encoding")
