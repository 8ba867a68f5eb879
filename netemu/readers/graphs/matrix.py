"""Reads a square table of adjacency or of weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, triu

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.labels import labelled
from netemu.core.understood import Understood
from netemu.core.wording import counted, some
from netemu.readers.graphs.edges import lay_weights
from netemu.readers.graphs.sparse import MATRIX_FORMATS, read_sparse
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import TableKeys
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import read_cells
from netemu.readers.tables.table import Table
from netemu.readers.tables.words import folded, is_number


def read_matrix(
    file: Input, keys: TableKeys, variable: str | None, suffix: str | None = None
) -> tuple[list[str] | None, coo_array, Understood]:
    """Returns the sensors' ids, or None, and the numbers. `suffix` overrules the file's own."""
    file = file.inside(keys.member)
    if (suffix := suffix or file.suffix) in MATRIX_FORMATS:
        matrix = read_sparse(file, suffix, variable)
        return None, matrix, Understood(file.name, MATRIX_FORMATS[suffix], rows=matrix.shape[0])
    table = read_cells(file, keys)
    labels, numbers = _from_table(table)
    return labels, coo_array(numbers), table.understood


def _from_table(table: Table) -> tuple[list[str] | None, Array]:
    """Ids may stand above the table, beside it or both."""
    width = 1 + np.flatnonzero((table.frame != "").any())[-1]  # Spreadsheets add empty columns.
    table = _with_ids_first(
        replace(table, frame=table.frame.iloc[:, :width], header=table.header and table.header[:width])
    )
    rows = len(table)
    if table.header_in_doubt:
        corner, *names = table.first_row()
        if rows == width + 1 or (rows == width and not is_number(corner)) or not all(map(is_number, names)):
            table = table.with_header()
    rows = len(table := table.filtered())
    if width - rows not in (0, 1) or (width == rows and table.header and not table.header[0] and table.is_text):
        shape = f"{table.name} has {counted(rows, 'row')} and {width} columns"
        raise BadInput(f"{shape}; apart from the ids, a matrix must be square{table.skip_advice(0)}")
    matrix = read_numbers(table, range(width - rows, width))
    if table.header_in_doubt and rows == width and _may_start_with_ids(matrix):
        doubt = "the first row and the first column may be the sensors' ids"
        raise table.error(0, None, f"{doubt}; state header: true if they are, or header: false")
    if rows == width and not table.is_text and table.header == [str(n) for n in range(rows)]:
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
            raise BadInput(
                f"{table.name} must have the same ids for its rows and its columns, but only one has {some(odd)}"
            )
        matrix = matrix[pd.Index(beside).get_indexer(above)]
    return above or beside, matrix


def _with_ids_first(table: Table) -> Table:
    """If a column has the same ids as the first row, moves that column to the front and makes that row the header."""
    above, rows = table.header or table.first_row(), table if table.header else table.only(slice(1, None))
    may_have_header = table.header or (table.header_in_doubt and not all(map(is_number, above)))
    if not may_have_header or len(rows) != len(above) - 1 or not len(rows):
        return table
    spelt = list(map(folded, above))
    # A place is a column and its cell in the header. R and pandas leave the first column's cell out.
    places = [(n, n) for n, cell in enumerate(rows.first_row()) if folded(cell) in spelt]
    for column, corner in places if above[-1] else [(0, len(rows)), *places]:
        ids = {*spelt[:corner], *spelt[corner + 1 :]}
        # The ids 0 and 1 alone prove nothing, as any column of links holds those.
        if ids != {"0", "1"} and ids == set(map(folded, rows.text(column).unique())):
            frame = rows.frame[[column, *rows.frame.columns.drop(column)]].set_axis(range(len(above)), axis=1)
            if not table.header:
                table.understood.header_line = int(table.lines[0])
            return replace(rows, frame=frame, header=[above[corner], *above[:corner], *above[corner + 1 :]])
    return table


def _may_start_with_ids(matrix: Array) -> bool:
    """Tells whether the first row and column could be numbers that are ids. Up to 3 rows could be so by chance."""
    top, side = set(matrix[0, 1:]), set(matrix[1:, 0])
    return (
        len(matrix) > 3 and top == side and len(top) == len(matrix) - 1 and bool(np.isin(matrix[1:, 1:], [0, 1]).all())
    )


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
    first = 1 if understood.format in MATRIX_FORMATS.values() else 0
    labels = labels or [str(first + n) for n in range(matrix.shape[0])]
    linked = matrix.astype(bool).tocsr()
    a, b = (linked if directed else triu(linked + linked.T)).nonzero()
    graph, number = labelled(list(dict.fromkeys([*labels, *more_sensors])), a, b, file.name, directed)
    if not directed and (one_way := (linked > linked.T).nnz):
        graph.notes.append(
            f"{file.name} lists {counted(one_way, 'link')} in one direction only. "
            "Links go both ways here, unless you state directed: true."
        )
    if weighted:
        lay_weights(graph, number[matrix.row], number[matrix.col], matrix.data)
    graph.files = [understood]
    return graph
