"""Finds a text table's separator and header from its first lines, where the scenario does not state them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from unicodedata import normalize

from netemu.core.errors import BadInput
from netemu.readers.tables.keys import SEPARATORS, SPACES, TableKeys

LINES_SEARCHED, ROWS_SAMPLED = 10_000, 60  # The layout is judged from the first rows within the first lines.


class Layout(NamedTuple):
    separator: str
    skipped: int  # This many lines stand above the table.
    width: int
    named: int  # The header has this many columns. It is 0 if no line is known to be the header.


def folded(name: str) -> str:
    """Returns a column's name in a form that ignores letter case, spacing and how an accent is written."""
    return re.sub(r"[\s_-]+", " ", normalize("NFC", name).strip().removeprefix("#")).strip().casefold()


def stem(name: str) -> str:
    """Returns a column's folded name without the unit or the serial number in brackets at its end."""
    return folded(re.sub(r"(?<=.)[(\[].*[)\]]$", "", name))


def is_blank(line: str) -> bool:
    return not line.strip(' \t\n;,|"')


def is_comment(line: str, separator: str = "") -> bool:
    """Tells whether a line is a comment. Unless spaces part the cells, #3 is an id and not a comment."""
    return re.match(r"\s*[#%]" + ("" if separator == SPACES else r"(\s|#|%|$)"), line) is not None


def is_number(cell: str) -> bool:
    return re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cell) is not None


def find_layout(name: str, text: Iterable[str], keys: TableKeys, headers: Sequence[Sequence[str]]) -> Layout:
    """Returns the table's layout. Its header is the line that best matches one list of names in `headers`."""
    stated = None if isinstance(keys.header, bool) else keys.header
    top = stated - 1 if stated else keys.skipped[0]
    lines: dict[int, str] = {}
    content: list[int] = []
    for n, line in itertools.islice(enumerate(text), top, top + LINES_SEARCHED):
        if not is_blank(line):
            lines[n] = line
            content += [] if is_comment(line) else [n]
        if len(content) == ROWS_SAMPLED:
            break
    if stated and top not in lines:
        raise BadInput(f"{name} has nothing on line {stated}", "header")
    if not content:
        raise BadInput(f"{name} has no rows")
    marks = [SEPARATORS.get(keys.separator, keys.separator)] if keys.separator else SEPARATORS.values()
    cells = {sep: {n: split(line, sep) for n, line in lines.items()} for sep in marks}
    # Each separator gets its commonest number of cells, and the number of lines that have it.
    usual = {sep: Counter(len(cells[sep][n]) for n in reversed(content)).most_common(1)[0] for sep in cells}
    splitting = [sep for sep in cells if sep != SPACES and usual[sep][0] > 1]
    likeliest = max(splitting, key=lambda sep: usual[sep][1], default=list(cells)[-1])

    def matched(separator: str, n: int) -> tuple[float, bool]:
        """Returns the share of the names that this line has, or 0 if it is no header, and whether it fits the rows."""
        fits = len(cells[separator][n]) == usual[separator][0]
        found = {form(cell) for cell in cells[separator][n] for form in (folded, stem)}
        counts = [(sum(folded(one) in found for one in names), len(names)) for names in headers]
        share, count = max(((count / wanted, count) for count, wanted in counts), default=(0, 0))
        if not fits and (n not in content or (separator == SPACES and (likeliest != SPACES or share < 1))):
            return 0, False  # This is a sentence that happens to hold the names.
        return share if share > 0.5 or (fits and count > 1) else 0, fits

    candidates = itertools.product((likeliest, *cells), [top] if stated else lines)
    separator, first = max(candidates, key=lambda pair: matched(*pair))
    if not (found := matched(separator, first)[0] > 0):
        separator = likeliest if keys.separator else _unless_spaces(name, likeliest, [lines[n] for n in content[-3:]])
    rows, width = cells[separator], usual[separator][0]
    if not found and not stated:
        full = [n for n in content if sum(map(bool, rows[n])) >= min(2, width) and not is_comment(lines[n], separator)]
        # Split at spaces, a title has cells too, but seldom the table's number of them, or numbers.
        fitting = [n for n in full if separator != SPACES or len(rows[n]) == width or all(map(is_number, rows[n][:2]))]
        first = (fitting or full or content)[0]
    below = [rows[n] for n in content if n >= first + found]
    for n in (n for n in content if n < first and _is_like(rows[n], below, found)):
        settle = f"header: {first + 1}" if found else f"skip: {first}"
        doubt = f"this looks like a row of data, but the table seems to start on line {first + 1}"
        raise BadInput(f"{name}, line {n + 1}: {doubt}; if it does, state {settle}")
    named = max(column for column, cell in enumerate(rows[first], 1) if cell) if found or stated else 0
    return Layout(separator, first, max(map(len, [rows[first], *below])), named)


def split(line: str, separator: str) -> list[str]:
    line = line.lstrip("#% ") if is_comment(line) else line
    line = line.replace("\t", " ").strip() if separator == SPACES else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _is_like(row: list[str], rows: list[list[str]], under_header: bool) -> bool:
    """Tells whether a line above the table could be one of its rows, and so is not safe to pass over as a title."""
    if not under_header:
        ids = {cell for other in rows for cell in other[:2]}
        matrix = all(cell == other[0] for cell, other in zip(row, rows, strict=False))  # Its ids are beside it too.
        return any(row[1:]) and not matrix and (row[0] in ids or ids >= set(filter(None, row[1:])))
    digits, *others = ([re.match(r"[+-]?\.?\d", cell) is not None for cell in each] for each in [row, *rows])
    return digits in others and (sum(digits) > 1 or (all(row) and any(set(row) & set(other) for other in rows)))


def _unless_spaces(name: str, separator: str, lines: list[str]) -> str:
    """Returns SPACES if the commas are decimal marks, as in `1 2 0,5`, and refuses a doubtful `Main Hall 1,2`."""
    if separator not in ",\t" or min(map(len, words := [split(line, separator)[0].split() for line in lines])) < 2:
        return separator
    if all(is_number(word) for some in words for word in some):
        return SPACES
    if separator == "," and all(re.fullmatch(r".* -?\d+,\d+( -?\d+(,\d+)?)*", line.strip()) for line in lines):
        raise BadInput(f"{name} may be parted by commas, or by spaces with decimal commas; state separator")
    return separator
