"""Finds a text table's separator and header from its first lines, where the scenario does not state them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from netemu.core.errors import BadInput
from netemu.readers.tables.keys import SEPARATORS, SPACES, TableKeys
from netemu.readers.tables.words import folded, is_number, starts_as_number, stem

LINES_SEARCHED, ROWS_SAMPLED = 10_000, 60  # The layout is judged from the first rows within the first lines.


class Layout(NamedTuple):
    separator: str
    lines_above: int
    width: int
    header_width: int  # It is 0 if no line is known to be the header.


class _Sample:
    """The first lines of a table, as one separator splits them. Lines are counted from 0."""

    def __init__(self, lines: dict[int, str], separator: str) -> None:
        self.lines, self.separator = lines, separator
        self.cells = {n: split(line, separator) for n, line in lines.items()}
        self.rows = {n: cells for n, cells in self.cells.items() if not is_comment(lines[n])}
        # Of two widths that are equally common, the one further down wins, as titles stand at the top.
        self.width, self.rows_of_that_width = Counter(map(len, reversed(self.rows.values()))).most_common(1)[0]

    def header_score(self, n: int, headers: Sequence[Sequence[str]], spaces_are_likely: bool) -> tuple[float, bool]:
        """Returns the share of the names that line n has, or 0 if it is no header, and whether it fits the rows."""
        fits = len(self.cells[n]) == self.width
        found = {form(cell) for cell in self.cells[n] for form in (folded, stem)}
        counts = [(sum(folded(one) in found for one in names), len(names)) for names in headers]
        share, count = max(((count / wanted, count) for count, wanted in counts), default=(0, 0))
        may_be_prose = n not in self.rows or (self.separator == SPACES and (share < 1 or not spaces_are_likely))
        is_header = (share > 0.5 or count > 1) if fits else (share > 0.5 and not may_be_prose)
        return share if is_header else 0, fits

    def first_row(self) -> int:
        """Returns the first line that is no title, in a table with no known header."""
        rows = {n: row for n, row in self.rows.items() if not is_comment(self.lines[n], self.separator)}
        full = [n for n, row in rows.items() if sum(map(bool, row)) >= min(2, self.width)]
        if self.separator == SPACES:  # A title then has cells too, but seldom numbers, or as many as the table has.
            full = [n for n in full if self._fits(rows[n]) or all(map(is_number, rows[n][:2]))] or full
        return (full or list(self.rows))[0]

    def _fits(self, cells: list[str]) -> bool:
        """Tells whether a line is as wide as the table, or has the ids of a matrix's rows and no cell in the corner."""
        ids = {row[0] for row in self.rows.values() if len(row) == self.width}
        lists_the_ids = len(ids.intersection(cells)) >= min(len(cells), ROWS_SAMPLED // 2)  # The sample has only some.
        return len(cells) == self.width or (len(cells) == self.width - 1 and lists_the_ids)


def find_layout(name: str, text: Iterable[str], keys: TableKeys, headers: Sequence[Sequence[str]]) -> Layout:
    """Returns the table's layout. Its header is the line that best matches one list of names in `headers`."""
    header_line = None if isinstance(keys.header, bool) else keys.header
    top = header_line - 1 if header_line else keys.skipped[0]
    lines = _first_lines(text, top)
    if header_line and top not in lines:
        raise BadInput(f"{name} has nothing on line {header_line}, so that cannot be its header", "header")
    if all(map(is_comment, lines.values())):
        raise BadInput(f"{name} has no rows")
    marks = [SEPARATORS.get(keys.separator, keys.separator)] if keys.separator else list(SEPARATORS.values())
    samples = {mark: _Sample(lines, mark) for mark in marks}
    splitting = [each for each in samples.values() if each.separator != SPACES and each.width > 1]
    likeliest = max(splitting, key=lambda each: each.rows_of_that_width, default=samples[marks[-1]])
    scores = {
        (each, n): each.header_score(n, headers, likeliest.separator == SPACES)
        for each in (likeliest, *samples.values())
        for n in ([top] if header_line else lines)
    }
    sample, first = max(scores, key=scores.__getitem__)
    if not (found := scores[sample, first][0] > 0):
        sample = likeliest if keys.separator or not _spaces_after_all(name, likeliest) else samples[SPACES]
        first = first if header_line else sample.first_row()
    below = [row for n, row in sample.rows.items() if n >= first + found]
    for n, row in sample.rows.items():
        if n < first and _may_be_data(row, below, found):
            settle = f"header: {first + 1}" if found else f"skip: {first}"
            doubt = f"this looks like a row of data, but the table seems to start on line {first + 1}"
            raise BadInput(f"{name}, line {n + 1}: {doubt}; if it does, state {settle}")
    named = max(column for column, cell in enumerate(sample.cells[first], 1) if cell) if found or header_line else 0
    return Layout(sample.separator, first, max(map(len, [sample.cells[first], *below])), named)


def is_blank(line: str) -> bool:
    return not line.strip(' \t\n;,|"')


def is_comment(line: str, separator: str = "") -> bool:
    """Tells whether a line is a comment. Unless spaces part the cells, #3 is an id and not a comment."""
    return re.match(r"\s*[#%]" + ("" if separator == SPACES else r"(\s|#|%|$)"), line) is not None


def split(line: str, separator: str) -> list[str]:
    line = line.lstrip("#% ") if is_comment(line) else line
    line = line.replace("\t", " ").strip() if separator == SPACES else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _first_lines(text: Iterable[str], top: int) -> dict[int, str]:
    lines, rows = {}, 0
    for n, line in itertools.islice(enumerate(text), top, top + LINES_SEARCHED):
        if not is_blank(line):
            lines[n], rows = line, rows + (not is_comment(line))
        if rows == ROWS_SAMPLED:
            break
    return lines


def _may_be_data(line: list[str], rows: list[list[str]], above_header: bool) -> bool:
    """Tells whether a line above the table could be one of its rows, and so is not safe to pass over as a title."""
    if not above_header:
        ids = {cell for row in rows for cell in row[:2]}
        return any(line[1:]) and (line[0] in ids or ids >= set(filter(None, line[1:])))
    numbers, *of_rows = (list(map(starts_as_number, each)) for each in [line, *rows])
    shares_a_value = all(line) and any(set(line) & set(row) for row in rows)
    return numbers in of_rows and (sum(numbers) > 1 or shares_a_value)


def _spaces_after_all(name: str, sample: _Sample) -> bool:
    """Tells whether spaces part the cells after all, as in `1 2 0,5`. It refuses a doubtful `Main Hall 1,2`."""
    last = list(sample.rows)[-3:]
    words = [sample.rows[n][0].split() for n in last]
    if sample.separator not in ",\t" or min(map(len, words)) < 2:
        return False
    if all(map(is_number, itertools.chain(*words))):
        return True
    ends_in_decimals = re.compile(r".* -?\d+,\d+( -?\d+(,\d+)?)*").fullmatch
    if sample.separator == "," and all(ends_in_decimals(sample.lines[n].strip()) for n in last):
        doubt = f"the cells of {name} may be separated by commas, or by spaces with decimal commas"
        raise BadInput(f"{doubt}; state separator: comma or separator: spaces")
    return False
