"""Splits a text table into cells with pandas, a piece at a time, keeping each row's line number."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.readers.tables.keys import SPACES, TableKeys
from netemu.readers.tables.layout import Layout, is_blank, is_comment, split
from netemu.readers.tables.table import TOO_MANY

CELLS_A_PIECE = 1_000_000
SPAN = r"(\d{1,12})\.\.(\d{1,12})"  # The key skip writes lines 1 to 60 as 1..60.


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


def split_rows(
    name: str, text: Iterator[str], layout: Layout, keys: TableKeys
) -> Iterator[tuple[pd.DataFrame, Array, int]]:
    """Yields cells, their lines' numbers, and how many lines of title or comment were passed over."""
    first = 1
    while piece := list(itertools.islice(text, 1 + CELLS_A_PIECE // layout.width)):
        numbers, kept, passed = np.arange(first, first + len(piece)), np.ones(len(piece), bool), 0
        # Most lines start with a letter or a digit, and need no closer look.
        for row in [n for n, line in enumerate(piece) if not line[0].isalnum() or first + n <= layout.lines_above]:
            line, number = piece[row], first + row
            if number == layout.lines_above + 1:  # A header may be written as a comment.
                piece[row] = line.lstrip("#% ") if is_comment(line, layout.separator) else line
            elif is_blank(line) or number <= layout.lines_above or is_comment(line, layout.separator):
                kept[row], passed = False, passed + (not is_blank(line))
        first += len(piece)
        yield _cells(name, list(itertools.compress(piece, kept)), numbers[kept], layout, keys), numbers[kept], passed


def _cells(name: str, lines: list[str], numbers: Array, layout: Layout, keys: TableKeys) -> pd.DataFrame:
    separator, needed = layout.separator, layout.header_width

    def refusal(row: int, message: str) -> BadInput:
        word = split(lines[row], separator)[0]
        alone = word[:1].isalpha() and sum(line.lstrip('" ').startswith(word) for line in lines) == 1
        advice = keys.skip_advice(word if alone else int(numbers[row]))
        return BadInput(f"{name}, line {numbers[row]}: {message}{advice}")

    try:  # A blank row goes first, as pandas would read an overlong first row as having an index.
        frame = pd.read_csv(
            io.StringIO('""\n' + "".join(lines)),
            sep=r"\s+" if separator == SPACES else separator,
            header=None,
            names=range(layout.width),
            dtype="str",
            na_filter=False,
            skipinitialspace=separator != "\t",
            low_memory=False,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+)", str(error)):
            raise refusal(int(found[1]) - 2, TOO_MANY) from None  # pandas counts from 1, and counts the blank row.
        frame = pd.DataFrame()
    if len(frame) != len(lines):
        row = next((n for n, line in enumerate(lines) if line.count('"') % 2), 0)
        raise refusal(row, "a quote opens here and does not close on this line; keep each row on one line")
    # In a row that is short, there is no telling which cell was left out.
    ending_empty = np.flatnonzero(frame[needed - 1] == "").tolist() if needed else []
    short = [n for n in ending_empty if len(lines[n].split(None if separator == SPACES else separator)) < needed]
    if len(short) >= max(2, len(lines) - 1):
        header = layout.lines_above + 1
        advice = f"state skip: {header} to leave it out, and give each column by its number, counted from 1"
        raise BadInput(f"{name}, line {header}: the header has more cells than any row; {advice}")
    if short:
        raise refusal(short[0], f"this row has fewer cells than the header's {needed}; write NA for a missing value")
    return frame.apply(lambda cells: cells.str.strip())
