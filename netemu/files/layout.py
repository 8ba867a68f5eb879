"""Finds a text table's separator and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

SPACES = " "
SEPARATORS = ("\t", ";", "|", ",")


class Layout(NamedTuple):
    separator: str
    skipped: int  # lines above the table
    width: int
    headed: bool  # whether its first line holds one of the names looked for


def folded(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return re.sub(r"[\s_-]+", " ", name.strip().removeprefix("#")).strip().casefold()


def find_layout(lines: Sequence[str], names: Sequence[Sequence[str]]) -> Layout:
    """`names` holds the headers to look for; the line with most of one of them is the header."""
    filled = [n for n, line in enumerate(lines) if line.strip(' \t\r\n;,|"')]
    content = [n for n in filled if not is_comment(lines[n])] or filled
    cells = {sep: {n: _split(lines[n], sep) for n in filled} for sep in (*SEPARATORS, SPACES)}

    def matched(separator: str, n: int) -> tuple[float, bool]:
        found = {folded(cell) for cell in cells[separator][n]}
        shares = [sum(folded(name) in found for name in header) / len(header) for header in names]
        return max(shares, default=0), len(cells[separator][n]) == usual(separator)[0]

    def usual(separator: str) -> tuple[int, int]:
        """The commonest number of cells, and how many lines have it."""
        widths = Counter(len(cells[separator][n]) for n in reversed(content))
        return max(widths.items(), key=lambda item: item[1])

    splitting = [sep for sep in SEPARATORS if usual(sep)[0] > 1]
    if "," in splitting and _commas_are_decimal([lines[n] for n in content]):
        splitting.remove(",")
    separator = max(splitting, key=lambda sep: usual(sep)[1], default=SPACES)
    candidates = [(sep, n) for sep in (separator, *SEPARATORS) for n in filled]
    best = max(candidates, key=lambda candidate: matched(*candidate))
    headed = matched(*best)[0] > 0.5
    if headed:
        separator, first = best
    else:
        wide = min(2, usual(separator)[0])
        full = [n for n in content if sum(map(bool, cells[separator][n])) >= wide]
        fitting = [n for n in full if separator != SPACES or _like_data(cells[SPACES][n], usual(SPACES)[0])]
        first = (fitting or full or content)[0]
    width = max(len(cells[separator][n]) for n in [first, *content] if n >= first)
    return Layout(separator, first, width, headed)


def is_comment(line: str) -> bool:
    return re.match(r"\s*[#%](\s|#|%|$)", line) is not None


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _like_data(cells: Sequence[str], width: int) -> bool:
    """Split at spaces, a title has cells too, but seldom the table's number of them or one that is a number."""
    return len(cells) == width or (len(cells) > 1 and all(re.fullmatch(r"[\d.,+-]+", c) for c in cells[:2]))


def _commas_are_decimal(lines: Sequence[str]) -> bool:
    """As in `1 2 0,5`."""
    return all(re.fullmatch(r"([^\s,]+\s+)+(-?\d+(,\d+)?\s*)+", line.strip()) for line in lines[-3:]) and all(
        len(line.split()) > 2 for line in lines[-3:]
    )
