"""Splits a text table into cells with pandas, a piece at a time, keeping each row's line number."""

import io
import itertools
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.readers.tables.keys import SPACES, TableKeys
from netemu.readers.tables.layout import Layout, is_blank, is_comment, split
from netemu.readers.tables.table import TOO_MANY

CELLS_A_PIECE = 1_000_000


def split_rows(
    name: str, text: Iterator[str], layout: Layout, keys: TableKeys
) -> Iterator[tuple[pd.DataFrame, Array, int]]:
    """Yields cells, their lines' numbers, and how many lines of title or comment were passed over."""
    first = 1
    while piece := list(itertools.islice(text, 1 + CELLS_A_PIECE // layout.width)):
        numbers, kept, passed = np.arange(first, first + len(piece)), np.ones(len(piece), bool), 0
        # Most lines start with a letter or a digit, and need no closer look.
        for row in [n for n, line in enumerate(piece) if not line[0].isalnum() or first + n <= layout.skipped]:
            line, number = piece[row], first + row
            if number == layout.skipped + 1:
                piece[row] = line.lstrip("#% ") if is_comment(line, layout.separator) else line
            elif is_blank(line) or number <= layout.skipped or is_comment(line, layout.separator):
                kept[row], passed = False, passed + (not is_blank(line))
        first += len(piece)
        yield _cells(name, list(itertools.compress(piece, kept)), numbers[kept], layout, keys), numbers[kept], passed


def _cells(name: str, lines: list[str], numbers: Array, layout: Layout, keys: TableKeys) -> pd.DataFrame:
    def refusal(row: int, message: str) -> BadInput:
        word = split(lines[row], layout.separator)[0]
        alone = word[:1].isalpha() and sum(line.lstrip('" ').startswith(word) for line in lines) == 1
        return BadInput(
            f"{name}, line {numbers[row]}: {message}; {keys.skip_advice(word if alone else int(numbers[row]))}"
        )

    spaces = layout.separator == SPACES
    try:  # A blank row goes first, as pandas would read an overlong first row as having an index.
        frame = pd.read_csv(
            io.StringIO('""\n' + "".join(lines)),
            sep=r"\s+" if spaces else layout.separator,
            header=None,
            names=range(layout.width),
            dtype="str",
            na_filter=False,
            skipinitialspace=layout.separator != "\t",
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
    empty = np.flatnonzero(frame[layout.named - 1] == "").tolist() if layout.named else []
    short = [
        n for n in empty if (len(lines[n].split()) if spaces else lines[n].count(layout.separator) + 1) < layout.named
    ]
    if len(short) >= max(2, len(lines) - 1):
        advice = f"state skip: {layout.skipped + 1} and give each column's number, from 1"
        raise BadInput(f"{name}, line {layout.skipped + 1}: the header has more cells than any row; {advice}")
    if short:
        raise refusal(short[0], f"fewer cells than the header's {layout.named}; mark a missing value, as NA")
    return frame.apply(lambda cells: cells.str.strip())
