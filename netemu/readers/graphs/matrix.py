"""Reads a square table of adjacency or of weights."""

from dataclasses import replace

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted, some
from netemu.core.graph import Graph, labelled
from netemu.readers.inputs import Input
from netemu.readers.tables.layout import folded, is_number
from netemu.readers.tables.numbers import Decimal, read_numbers
from netemu.readers.tables.table import read_table


def read_matrix(file: Input, decimal: Decimal | None) -> tuple[list[str] | None, Array]:
    """Returns the sensors' ids, or None, and the numbers. Ids may stand above the table, beside it or both."""
    table = read_table(file)
    filled = np.flatnonzero((table.frame != "").any())
    table = replace(table, frame=table.frame.iloc[:, : filled[-1] + 1])
    rows, width = table.frame.shape
    if table.header is None and (rows > width or (rows == width and not is_number(table.first_row()[0]))):
        table, rows = table.with_header(), rows - 1
    if width - rows not in (0, 1):
        raise BadInput(f"{file.name} has {counted(rows, 'row')} and {width} columns; it must be square")
    matrix = read_numbers(table, range(width - rows, width), decimal)
    top = matrix[0, 1:]
    # Numeric ids along the top and the side look like data. Up to 3 rows could match like this by chance.
    framed = rows == width > 3 and (top == matrix[1:, 0]).all() and len(set(top)) == len(top)
    if framed and not table.header and np.isin(matrix[1:, 1:], [0, 1]).all():
        raise table.error(0, 0, "this row and column may be ids; if they are, leave this corner empty")
    if rows == width and not table.separator and table.header == [str(n) for n in range(rows)]:
        return None, matrix  # An array has no ids.
    above = table.header[width - rows :] if table.header else None
    codes, distinct = table.labels(0) if width > rows else (None, None)
    beside = None if distinct is None else list(distinct[codes])
    for names in filter(None, [above, beside]):
        if len(set(names)) < rows:
            raise BadInput(f"{file.name} names the sensor {next(n for n in names if names.count(n) > 1)!r} twice")
    if above and beside:
        if set(above) != set(beside):  # A header may differ in letter case.
            spelt = {folded(label): label for label in beside}
            above = [spelt.get(folded(label), label) for label in above]
        if odd := sorted(set(above) ^ set(beside)):
            raise BadInput(f"{file.name} has {some(odd)} above it or beside it, but not both")
        matrix = matrix[pd.Index(beside).get_indexer(above)]
    return above or beside, matrix


def read_adjacency(file: Input, decimal: Decimal | None, directed: bool) -> Graph:
    labels, matrix = read_matrix(file, decimal)
    linked = matrix != 0
    a, b = np.nonzero(linked if directed else np.triu(linked | linked.T))
    graph = labelled(labels or [str(n) for n in range(len(matrix))], a, b, file.name, directed)[0]
    if not directed and (one_way := int(np.count_nonzero(linked & ~linked.T))):
        graph.notes.append(f"{file.name}: {counted(one_way, 'link')} stated one way only now go both ways.")
    return graph
