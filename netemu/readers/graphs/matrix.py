"""Reads a square table of adjacency or of weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, triu

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted, some
from netemu.core.graph import Graph, labelled
from netemu.core.understood import Understood
from netemu.readers.graphs.edges import lay_weights
from netemu.readers.graphs.sparse import MATRIX_FORMATS, read_sparse
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import TableKeys
from netemu.readers.tables.layout import folded, is_number
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import read_cells
from netemu.readers.tables.table import Table


def read_matrix(
    file: Input, keys: TableKeys, variable: str | None, suffix: str | None = None
) -> tuple[list[str] | None, coo_array, Understood]:
    """Returns the sensors' ids, or None, and the numbers."""
    if (suffix := suffix or (file := file.inside(keys.member)).suffix) in MATRIX_FORMATS:
        matrix = read_sparse(file, suffix, variable)
        return None, matrix, Understood(file.name, MATRIX_FORMATS[suffix], rows=matrix.shape[0])
    table = read_cells(file, keys)
    labels, numbers = _from_table(table)
    return labels, coo_array(numbers), table.understood


def _from_table(table: Table) -> tuple[list[str] | None, Array]:
    """Ids may stand above the table, beside it or both."""
    filled = np.flatnonzero((table.frame != "").any())
    table = replace(table, frame=table.frame.iloc[:, : filled[-1] + 1])
    rows, width = table.frame.shape
    if table.header is None and table.keys.header is None:
        corner, *names = table.first_row()
        if rows == width + 1 or (rows == width and not is_number(corner)) or not all(map(is_number, names)):
            table = table.with_header()
    rows = len(table := table.filtered())
    if width - rows not in (0, 1) or (width == rows and table.header and not table.header[0] and table.separator):
        shape = f"{table.name} has {counted(rows, 'row')} and {width} columns"
        raise BadInput(f"{shape}; it must be square, but for the ids{table.skip_advice(0)}")
    matrix = read_numbers(table, range(width - rows, width))
    top = matrix[0, 1:]
    # Numeric ids along the top and the side look like data. Up to 3 rows could match like this by chance.
    framed = rows == width > 3 and (top == matrix[1:, 0]).all() and len(set(top)) == len(top)
    if framed and not table.header and table.keys.header is None and np.isin(matrix[1:, 1:], [0, 1]).all():
        raise table.error(0, 0, "this row and column may be ids; state header: true if they are, or header: false")
    if rows == width and not table.separator and table.header == [str(n) for n in range(rows)]:
        return None, matrix  # An array has no ids.
    above = table.header[width - rows :] if table.header else None
    codes, distinct = table.labels(0) if width > rows else (None, None)
    beside = None if distinct is None else list(distinct[codes])
    for names in filter(None, [above, beside]):
        if len(set(names)) < rows:
            raise BadInput(f"{table.name} names the sensor {next(n for n in names if names.count(n) > 1)!r} twice")
    if above and beside:
        if set(above) != set(beside):  # A header may differ in letter case, or in how it writes an accent.
            spelt = {folded(label): label for label in beside}
            above = [spelt.get(folded(label), label) for label in above]
        if odd := sorted(set(above) ^ set(beside)):
            raise BadInput(f"{table.name} has {some(odd)} above it or beside it, but not both")
        matrix = matrix[pd.Index(beside).get_indexer(above)]
    return above or beside, matrix


def read_adjacency(
    file: Input,
    keys: TableKeys,
    variable: str | None,
    directed: bool,
    suffix: str | None = None,
    weighted: bool = False,
    more_sensors: Sequence[str] = (),
) -> Graph:
    labels, matrix, understood = read_matrix(file, keys, variable, suffix)
    first = int(understood.format in MATRIX_FORMATS.values())
    labels = labels or [str(first + n) for n in range(matrix.shape[0])]
    linked = matrix.astype(bool).tocsr()
    a, b = (linked if directed else triu(linked + linked.T)).nonzero()
    graph, number = labelled(list(dict.fromkeys([*labels, *more_sensors])), a, b, file.name, directed)
    if not directed and (one_way := (linked > linked.T).nnz):
        graph.notes.append(f"{file.name}: {counted(one_way, 'link')} stated one way only now go both ways.")
    if weighted:
        lay_weights(graph, number[matrix.row], number[matrix.col], matrix.data)
    graph.files = [understood]
    return graph
