"""Refuses a table that only looks like a list of links, as its other cells would become sensors."""

import numpy as np
import pandas as pd

from netemu.core.errors import first_true
from netemu.readers.tables.keys import SPACES
from netemu.readers.tables.table import Table
from netemu.readers.tables.words import FRACTION, folded

TIME_NAMES = ("time", "timestamp", "datetime", "date", "step", "t")
SHARED_IDS = 0.4  # Two columns of sensors have at least this share of their values in common.
ROWS_SAMPLED = 100
BY_NUMBER = "if it lists links, state header: false, source: 1 and target: 2"


def refuse_count_line(table: Table) -> None:
    """Refuses a first row that counts the sensors and the links, as `4 5` or Matrix Market's `4 4 5` does."""
    counts = [cell for cell in table.first_row() if cell]
    if len(counts) in (2, 3) and all(cell.isdecimal() and len(cell) < 19 for cell in counts):
        sensors, links, rows = int(counts[0]), int(counts[-1]), len(table) - 1
        if rows > 1 and rows in (links, 2 * links) and len(set(counts[:-1])) == 1:
            ids = pd.concat([table.frame[0].iloc[1:], table.frame[1].iloc[1:]]).nunique()
            if ids <= sensors <= 2 * ids:
                settle = f"state skip: {table.lines[0]} if it does, or header: false if it is a link"
                raise table.error(0, None, f"this row may count the sensors and the links; {settle}")


def refuse_matrix(table: Table) -> None:
    """Refuses a square table of 0 and 1, one that is symmetric, and one with the same ids above it and beside it."""
    rows, width = table.frame.shape
    if rows < 3 or width - rows not in (0, 1):
        return
    cells = table.frame.iloc[:, width - rows :].astype("str").to_numpy()
    above, beside = (table.header, table.text(0)) if table.header else (table.first_row(), table.text(0).iloc[1:])
    framed = set(above[1:]) == set(beside) and (table.header is not None or not above[0])
    framed |= rows > 3 and not above[-1] and set(above[:-1]) == set(beside)  # R writes no cell in the corner.
    # Three rows of links could be symmetric, or hold only 0 and 1, by chance.
    symmetric = (cells == cells.T).all() and (rows > 3 or len(set(cells.diagonal())) == 1)
    binary = np.isin(cells, ["0", "1", "0.0", "1.0"]).all() and (rows > 3 or rows == width)
    ragged = table.separator == SPACES and "" in cells  # An adjacency list's short rows can leave a symmetric shape.
    if framed or (symmetric and not ragged) or binary:
        raise table.error(0, None, "this looks like an adjacency matrix; state kind: adjacency")


def refuse_measurements(table: Table, columns: list[int]) -> None:
    """Refuses a column of fractions that are no ids in the other column, as in a table of positions."""
    for own, other in (columns, columns[::-1]) if len(table) > 1 else ():
        fractions = table.text(own).iloc[:ROWS_SAMPLED].str.fullmatch(FRACTION)
        if fractions.mean() > 0.5 and not table.frame[own].isin(table.frame[other].unique()).any():
            doubt = f"column {own + 1} looks like measurements and not like sensors' ids"
            advice = "state kind: positions, or if it lists links, give their columns under source and target"
            raise table.error(np.argmax(fractions), None, f"{doubt}; {advice}")


def refuse_other_shapes(table: Table) -> None:
    """Refuses a table of another kind, whose first two columns would be taken for the links' ends."""
    if table.frame.shape[1] < 3:
        return
    if table.header is None:
        _refuse_lists(table)
        timed = _starts_with_times(table)
    else:
        timed = folded(table.header[0]) in TIME_NAMES
    if timed:
        named = "if it lists links, name its source and target" if table.header else BY_NUMBER
        raise table.error(0, None, f"this looks like a time and then two sensors; state kind: contacts, or {named}")


def shared_ids(table: Table, one: int, other: int) -> float:
    """Returns the share of two columns' values that both have. It is 0 if a row has the same value in both."""
    a, b = table.frame[one], table.frame[other]
    first, second = set(a.unique()), set(b.unique())
    return 0 if (a == b).any() else len(first & second) / len(first | second)


def _starts_with_times(table: Table) -> bool:
    """Tells whether the second and third columns are a likelier pair of sensors than the first and second."""
    early, late, first = shared_ids(table, 0, 1), shared_ids(table, 1, 2), table.frame[0]
    first_stands_apart = late > 0 and first.nunique() > 1 and not first.isin(table.frame[1].unique()).any()
    later_pair_is_closer = len(table) > 3 and late >= max(SHARED_IDS, early)
    return (first_stands_apart or later_pair_is_closer) and bool(table.text(0).str.match(r"\d").all())


def _refuse_lists(table: Table) -> None:
    """Refuses rows that list a sensor and all of its neighbours, and rows that start with a tag, as DIMACS's do."""
    first, second, third = (table.frame[column] for column in range(3))
    tagged = first.isin(["e", "a", "n", "c", "p"]).all() and not second.isin(first.unique()).any()
    if tagged and third.str.isdigit().all():
        advice = f"state source: 2 and target: 3 to pass over the tags, or {BY_NUMBER}"
        raise table.error(0, None, f"each row seems to start with a tag and not with a sensor; {advice}")
    listed = third[third != ""]
    uneven = 0 < len(listed) < len(third) and not listed.str.fullmatch(r"[+-]?\d*[.,]\d+([eE][+-]?\d+)?").any()
    neighbours = first.is_unique and listed.nunique() > 1 and listed.isin(first.str.removesuffix(":")).all()
    if uneven or (neighbours and not ((third == first) | (third == second)).any()):
        message = f"this row may list a sensor and its neighbours; state format: adjlist, or {BY_NUMBER}"
        raise table.error(np.argmax(third != ""), None, message)


def refuse_broken_ids(table: Table, columns: list[int]) -> None:
    """Refuses ids that were cut at the separator, as networkx's (0, 1) is at its comma."""
    for column in columns if table.separator else ():
        ids = pd.Series(table.frame[column].unique())
        broken = ids.str.contains(r"^[(\[{<][^)\]}>]*$|^[^(\[{<]*[)\]}]$|^[^:]+:$")
        if (found := first_true(broken)) is not None:
            row = np.argmax(table.frame[column] == ids[found])
            advice = "quote each id that holds the separator, or state separator or format"
            raise table.error(row, None, f"{ids[found]!r} is only part of an id; {advice}")
