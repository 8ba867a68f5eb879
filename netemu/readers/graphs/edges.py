"""Reads a network from a table with a link in each row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true, some
from netemu.core.graph import Graph, labelled, on_links
from netemu.readers.inputs import Input
from netemu.readers.tables.layout import folded, is_number
from netemu.readers.tables.numbers import Decimal, read_numbers
from netemu.readers.tables.table import INDEX_NAMES, Table, read_table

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
TIME_NAMES = ("time", "timestamp", "datetime", "date", "step", "t")
SHARED_IDS = 0.4  # Two columns of sensors have at least this share of their values in common.


def read_edges(
    file: Input,
    ends: tuple[str, str] | None,
    header: bool | None,
    weight: str | None,
    decimal: Decimal | None,
    more_sensors: Sequence[str],
    directed: bool,
) -> Graph:
    numbered = bool(ends and header is False and all(map(str.isdecimal, ends)))
    table = read_table(file, [] if numbered else [ends] if ends else USUAL_ENDS if header is not False else [])
    if table.frame.shape[1] < 2:
        raise table.error(0, None, "a link needs two sensors, parted by a comma, semicolon, tab or space")
    if table.header is None and not numbered and (header or ends or (header is None and _starts_with_names(table))):
        table.notes.append(f"{table.where(0)} is read as the header.")
        table = table.with_header()
    columns = [table.column(ends[0], "source"), table.column(ends[1], "target")] if ends else _likely_ends(table)
    if not ends and weight is None:
        _refuse_contacts(table, columns)
    labels, a, b = link_ends(table, columns, more_sensors)
    graph, number = labelled(labels, a, b, file.name, directed)
    graph.notes += table.notes
    if weight is not None:
        if (column := table.column(weight, "weights", "column")) in columns:
            raise BadInput(f"{weight!r} holds one end of each link", "weights", "column")
        lay_weights(graph, number[a], number[b], read_numbers(table, [column], decimal)[:, 0])
    return graph


def lay_weights(graph: Graph, a: Array, b: Array, values: Array) -> None:
    """Puts each stated weight on its link, both ways unless that is directed. Parallel links must agree."""
    ways = (a, b) if graph.directed else (np.concatenate([a, b]), np.concatenate([b, a]))
    order = np.argsort(values := np.tile(values, 2 - graph.directed))
    graph.stated_weights = on_links(graph, ways[0][order], ways[1][order], values[order])
    least = on_links(graph, ways[0][order[::-1]], ways[1][order[::-1]], values[order[::-1]])
    if (link := first_true(least < graph.stated_weights)) is not None:
        one, other = graph.labels[[graph.links.receiver[link], graph.links.sender[link]]]
        raise BadInput(f"the link between {one!r} and {other!r} has two different weights", "weights")


def _refuse_contacts(table: Table, ends: Sequence[int]) -> None:
    """Refuses rows of `time, a, b`, whose times would be taken for sensors."""
    if table.frame.shape[1] < 3 or list(ends) != [0, 1]:
        return
    if table.header is not None:
        timed = folded(table.header[0]) in TIME_NAMES
    else:
        times = table.frame[0].astype("str")
        timed = len(table) > 3 and shared_ids(table, 1, 2) >= max(SHARED_IDS, shared_ids(table, 0, 1))
        timed = timed and bool(times.str.match(r"\d").all())
    if timed:
        named = "name its source and target" if table.header else "state header: false, source: 1 and target: 2"
        message = f"this looks like a time and then two sensors; state kind: contacts, or if it lists links, {named}"
        raise table.error(0, None, message)


def shared_ids(table: Table, one: int, other: int) -> float:
    """Returns the share of two columns' values that both have. It is 0 if a row has the same value in both."""
    a, b = table.frame[one], table.frame[other]
    first, second = set(a.unique()), set(b.unique())
    return 0 if (a == b).any() else len(first & second) / len(first | second)


def _starts_with_names(table: Table) -> bool:
    """Tells whether the first row of an edge list is a header, though its names are not the usual ones."""
    names, below = table.first_row()[:2], pd.concat([table.frame[0].iloc[1:], table.frame[1].iloc[1:]])
    if not len(below) or all(map(is_number, names)) or below.isin(names).any():
        return False
    if (
        folded(names[0]) in TIME_NAMES
        or not names[0]
        or by_words(table.first_row())
        or (below.str.isdigit().all() and not any(map(is_number, names)))
    ):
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


def _likely_ends(table: Table) -> list[int]:
    rows, width = table.frame.shape
    if rows == width > 2 and table.frame.isin(["0", "1", "0.0", "1.0", 0, 1]).all(axis=None):
        raise table.error(0, None, "this looks like an adjacency matrix; state kind: adjacency")
    if table.header is None:
        return [0, 2] if width > 2 and table.frame[1].isin(["->", "--", "<->", "-"]).all() else [0, 1]
    if found := by_words(table.header):
        return found
    first = int(width > 2 and table.header[0] in INDEX_NAMES)
    # A column that numbers the links never repeats, and an end nearly always does.
    if width > first + 2 and rows > 1 and table.frame[first].is_unique and table.header[first] != "0":
        raise BadInput(f"{table.name} has the columns {some(table.header, most=8)}; name the two ends", "source")
    if width > 2:
        table.notes.append(f"{table.name}: the links' ends are the columns {some(table.header[first : first + 2])}.")
    return [first, first + 1]


def link_ends(table: Table, columns: Sequence[int], more: Sequence[str] = ()) -> tuple[Array, Array, Array]:
    if not len(table):
        raise BadInput(f"{table.name} has no rows")
    (a, sources), (b, targets) = table.labels(columns[0]), table.labels(columns[1])
    codes, labels = pd.factorize(np.concatenate([sources, targets, np.array(more, object)]))
    like_floats = labels[pd.Series(labels, dtype="str").str.fullmatch(r"\d+\.0").to_numpy()]
    for label in like_floats[:100]:  # Each search reads every label, so only a sample is checked.
        if label.removesuffix(".0") in labels:
            raise BadInput(f"{table.name} has both {label!r} and {label[:-2]!r} as ids; write each one way")
    return np.asarray(labels, object), codes[a], codes[len(sources) + b]
