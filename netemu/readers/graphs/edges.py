"""Reads a network from a table with a link in each row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.graph import Graph, on_links
from netemu.core.labels import labelled, one_spelling
from netemu.core.wording import some
from netemu.readers.graphs import lookalikes
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import TableKeys
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import numbers_are_names, read_cells
from netemu.readers.tables.table import INDEX_NAMES, Table
from netemu.readers.tables.words import folded, is_number

USUAL_ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("sender", "receiver"),
    ("node1", "node2"),
    ("sensor1", "sensor2"),
    ("sensor a", "sensor b"),
    ("node a", "node b"),
]
SHORT_ENDS = [("a", "b"), ("i", "j"), ("u", "v"), ("id1", "id2"), ("tx", "rx"), ("src", "dest"), ("fbus", "tbus")]
OPPOSITES = [("start", "end"), ("origin", "destination"), ("head", "tail"), ("parent", "child"), ("left", "right")]


def read_edges(
    file: Input,
    keys: TableKeys,
    ends: tuple[str, str] | None,
    weight: str | None,
    more_sensors: Sequence[str],
    directed: bool,
) -> Graph:
    numbered = bool(ends and all(map(str.isdecimal, ends)))
    table = read_cells(file, keys, [] if numbered else [ends] if ends else USUAL_ENDS)
    if table.frame.shape[1] < 2:
        problem = "a link needs two sensors, and this row has only one cell"
        raise table.error(0, None, f"{problem}; state separator if it is not a comma, semicolon, tab, bar or space")
    if table.header_in_doubt:
        if numbered and ends:
            named = numbers_are_names(table, ends) or _starts_with_names(table, [table.column(end) for end in ends])
        else:
            named = bool(ends) or _starts_with_names(table, [0, 1])
        if named:
            table.notes.append(f"{table.where(0)} is read as the header.")
            table = table.with_header()
        elif not keys.skip:
            lookalikes.refuse_count_line(table)
    table = table.filtered()
    columns = [table.column(ends[0], "source"), table.column(ends[1], "target")] if ends else _likely_ends(table)
    if not keys.separator:
        lookalikes.refuse_broken_ids(table, columns)
    if not ends and weight is None and not by_words(table.header or []):
        lookalikes.refuse_other_shapes(table)
        lookalikes.refuse_measurements(table, columns)
    labels, a, b = link_ends(table, columns, more_sensors)
    graph, number = labelled(labels, a, b, file.name, directed)
    graph.notes += table.notes
    graph.files = [table.understood]
    if weight is not None:
        if (column := table.column(weight, "weights", "column")) in columns:
            raise BadInput(f"the column {weight!r} holds one end of each link, and not its weight", "weights", "column")
        lay_weights(graph, number[a], number[b], read_numbers(table, [column])[:, 0])
    return graph


def lay_weights(graph: Graph, a: Array, b: Array, values: Array) -> None:
    """Puts each stated weight on its link, both ways unless that is directed. Parallel links must agree."""
    if not graph.directed:
        a, b, values = np.append(a, b), np.append(b, a), np.tile(values, 2)
    # The last value laid on a link stays, so rising order leaves its greatest, and falling order its least.
    rising = np.argsort(values)
    graph.stated_weights, least = (on_links(graph, a[each], b[each], values[each]) for each in (rising, rising[::-1]))
    if (link := first_true(least < graph.stated_weights)) is not None:
        one, other = graph.labels[[graph.links.receiver[link], graph.links.sender[link]]]
        raise BadInput(f"the link between {one!r} and {other!r} has two different weights", "weights")


def _starts_with_names(table: Table, ends: list[int]) -> bool:
    """Tells whether the first row of an edge list is a header, though its names are not the usual ones."""
    row = table.first_row()
    names, below = [row[end] for end in ends], pd.concat([table.frame[end].iloc[1:] for end in ends])
    if not len(below) or all(map(is_number, names)) or below.isin(names).any():
        return False
    if folded(row[0]) in lookalikes.TIME_NAMES or not row[0] or by_words(row):
        return True
    # Above numbers, a pair such as u and v or Bus 1 and Bus 2 is a header. Two other words may be a gateway's link.
    alike = len(names[0]) > 1 and names[0][:-1] == names[1][:-1]
    paired = alike or tuple(map(folded, names)) in SHORT_ENDS + OPPOSITES
    worded = [n for n, cell in enumerate(row) if cell and n not in ends and not is_number(cell)]
    word_above_numbers = any(all(map(is_number, table.frame[n].iloc[1:100])) for n in worded)
    if word_above_numbers or (paired and below.str.isdigit().all()):
        return True
    message = f"{names[0]!r} and {names[1]!r} may be a header or a link; state header: true or header: false"
    raise table.error(0, None, message)


def by_words(header: Sequence[str]) -> list[int] | None:
    """Returns the two columns with the usual names, or else with those words in their names, as in from_node."""
    for fits in str.__eq__, lambda usual, name: usual in name.split():
        for pair in USUAL_ENDS:
            a, b = ([n for n, name in enumerate(header) if fits(usual, folded(name))] for usual in pair)
            if len(a) == len(b) == 1 and a != b:
                return [*a, *b]
    return None


def by_short_names(table: Table) -> list[int] | None:
    pairs = ([column for name in pair if (column := table.find(name)) is not None] for pair in SHORT_ENDS)
    return next((pair for pair in pairs if len(pair) == 2), None)


def _likely_ends(table: Table) -> list[int]:
    """Returns the columns of the links' ends, where the scenario does not name them."""
    rows, width = table.frame.shape
    lookalikes.refuse_matrix(table)
    if table.header is None:
        return [0, 2] if width > 2 and table.frame[1].isin(["->", "--", "<->", "-"]).all() else [0, 1]
    if found := by_words(table.header) or by_short_names(table):
        return found
    first = int(width > 2 and table.header[0] in INDEX_NAMES)
    # A column that numbers the links never repeats, and an end nearly always does.
    if width > first + 2 and rows > 1 and table.frame[first].is_unique and table.header[first] != "0":
        advice = "name the two ends of a link with source and target"
        raise BadInput(f"is required, as {table.name} has the columns {some(table.header, 8)}; {advice}", "source")
    if width > 2:
        table.notes.append(f"{table.name}: the links' ends are the columns {some(table.header[first : first + 2])}.")
    return [first, first + 1]


def link_ends(table: Table, columns: Sequence[int], more: Sequence[str] = ()) -> tuple[Array, Array, Array]:
    """Returns the distinct ids, with `more` among them, and the index of each row's two ends into those."""
    (a, sources), (b, targets) = table.labels(columns[0]), table.labels(columns[1])
    codes, labels = pd.factorize(np.concatenate([sources, targets, np.array(more, object)]))
    merged, labels = one_spelling(np.asarray(labels, object))
    codes = merged[codes]
    like_floats = labels[pd.Series(labels, dtype="str").str.fullmatch(r"\d+\.0").to_numpy()]
    for label in like_floats[:100]:  # Each search reads every label, so only a sample is checked.
        if label.removesuffix(".0") in labels:
            raise BadInput(f"{table.name} has both {label!r} and {label[:-2]!r} as ids; write each id in one way only")
    return np.asarray(labels, object), codes[a], codes[len(sources) + b]
