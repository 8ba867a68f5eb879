"""Finds a text table's separator and header from its first lines."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from netemu.core.errors import BadInput

SPACES = " "
SEPARATORS = ("\t", ";", "|", ",")
NUMERIC = r"[+-]?[\d.,]+([eE][+-]?\d+)?"
LINES_SEARCHED, ROWS_SAMPLED = 10_000, 60  # The layout is judged from the first rows within the first lines.


class Layout(NamedTuple):
    separator: str
    skipped: int  # This many lines stand above the table.
    width: int
    named: int  # The header has this many columns. It is 0 if no line has the names looked for.


def folded(name: str) -> str:
    """Returns a column's name in a form that ignores letter case and spacing."""
    return re.sub(r"[\s_-]+", " ", name.strip().removeprefix("#")).strip().casefold()


def is_blank(line: str) -> bool:
    return not line.strip(' \t\n;,|"')


def is_comment(line: str, separator: str = "") -> bool:
    """Tells whether a line is a comment. Unless spaces part the cells, #3 is an id and not a comment."""
    return re.match(r"\s*[#%]" + ("" if separator == SPACES else r"(\s|#|%|$)"), line) is not None


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMERIC, cell) is not None


def find_layout(name: str, text: Iterable[str], headers: Sequence[Sequence[str]]) -> Layout:
    """Returns the table's layout. Its header is the line with over half of the names in one of `headers`."""
    lines: dict[int, str] = {}
    content: list[int] = []
    for n, line in enumerate(itertools.islice(text, LINES_SEARCHED)):
        if not is_blank(line):
            lines[n] = re.sub(r" \{.*\}$", "", line)  # networkx writes a link's attributes in braces.
            content += [] if is_comment(line) else [n]
        if len(content) == ROWS_SAMPLED:
            break
    if not content:
        raise BadInput(f"{name} has no rows")
    cells = {sep: {n: _split(line, sep) for n, line in lines.items()} for sep in (*SEPARATORS, SPACES)}
    # Each separator gets its commonest number of cells, and the number of lines that have it.
    usual = {sep: Counter(len(cells[sep][n]) for n in reversed(content)).most_common(1)[0] for sep in cells}
    splitting = [sep for sep in SEPARATORS if usual[sep][0] > 1]
    likeliest = max(splitting, key=lambda sep: usual[sep][1], default=SPACES)

    def matched(separator: str, n: int) -> tuple[float, bool]:
        fits = len(cells[separator][n]) == usual[separator][0]
        if not fits and (n not in content or (separator == SPACES and likeliest != SPACES)):
            return 0, False  # This is a sentence that happens to hold the names.
        found = {folded(cell) for cell in cells[separator][n]}
        return max((sum(folded(one) in found for one in names) / len(names) for names in headers), default=0), fits

    separator, first = max(itertools.product((likeliest, *cells), lines), key=lambda pair: matched(*pair))
    if matched(separator, first)[0] > 0.5:
        named = max(column for column, cell in enumerate(cells[separator][first], 1) if cell)
    else:
        separator, named = _unless_spaces(name, likeliest, [cells[likeliest][n] for n in content[-3:]]), 0
        rows, width = cells[separator], usual[separator][0]
        full = [n for n in content if sum(map(bool, rows[n])) >= min(2, width) and not is_comment(lines[n], separator)]
        # Split at spaces, a title has cells too, but seldom the table's number of them, or numbers.
        fitting = [n for n in full if separator != SPACES or len(rows[n]) == width or all(map(is_number, rows[n][:2]))]
        first = (fitting or full or content)[0]
    return Layout(separator, first, max(len(cells[separator][n]) for n in [first, *content] if n >= first), named)


def _split(line: str, separator: str) -> list[str]:
    line = line.lstrip("#% ") if is_comment(line) else line
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _unless_spaces(name: str, separator: str, rows: list[list[str]]) -> str:
    """Returns SPACES if the commas are decimal marks, as in `1 2 0,5`, and refuses a doubtful `Main Hall 1,2`."""
    words = [row[0].split() for row in rows]
    if separator in ",\t" and all(len(some) > 1 and all(map(is_number, some)) for some in words):
        return SPACES
    if separator == "," and all(
        len(row[0].split()) > 1 and re.fullmatch(r".* -?\d+,\d+( -?\d+(,\d+)?)*", ",".join(row)) for row in rows
    ):
        raise BadInput(f"{name} may be parted by commas, or by spaces with decimal commas; give it a header")
    return separator
