"""Turns a sheet of an xlsx workbook into text, so that one reader serves both."""

import csv
import io
import re
import warnings
import zipfile
from typing import Any

import pandas as pd

from netemu.core.errors import BadInput
from netemu.core.limits import within_limit
from netemu.core.wording import some, suggestion
from netemu.readers.inputs import Input

WORKBOOKS = (".xlsx", ".xlsm")


def sheet_as_text(file: Input, sheet: str | None) -> Input:
    """Returns the sheet as tab-separated text, with a line for each of its rows."""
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
        if all(row[column].endswith(" 00:00:00") for row in dated):
            for row in dated:
                row[column] = row[column].removesuffix(" 00:00:00")
    csv.writer(text, delimiter="\t").writerows(rows)
    return Input(file.path.with_suffix(".tsv"), text.getvalue().encode())


def _sheet(name: str, pages: dict[str, Any], stated: str | None) -> Any:
    filled = [title for title, page in pages.items() if page.max_row != 1] or list(pages)[:1]
    if stated is None and len(filled) > 1:
        raise BadInput(f"is required, as {name} has several sheets; name one of {some(filled, 8)}", "sheet")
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
            width = max(width, used)
            within_limit("cells in a sheet", (number + 1) * width)
            rows += [[]] * (number - len(rows))
            rows.append(["" if cell is None else " ".join(str(cell).splitlines()) for cell in cells[:used]])
    return rows
