"""Networks from tables: edge lists, adjacency matrices, positions and link surveys."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, counted
from netemu.files.inputs import Input
from netemu.files.numbers import Decimal, read_numbers
from netemu.files.table import Table, read_table
from netemu.network import proximity
from netemu.network.graph import Graph, labelled, natural_order, on_links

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


def read_edges(
    file: Input,
    ends: tuple[str, str] | None,
    header: bool | None,
    weight: str | None,
    decimal: Decimal | None,
    more_sensors: Sequence[str],
) -> Graph:
    table = read_table(file, [ends] if ends else USUAL_ENDS if header is not False else [])
    if table.frame.shape[1] < 2:
        raise table.error(0, None, "a link needs two sensors, parted by a comma, semicolon, tab or space")
    if table.header is None and (header or ends or (header is None and _starts_with_names(table))):
        table.notes.append(f"{table.where(0)} is read as the header.")
        table = table.with_header()
    ends = ends or next((pair for pair in USUAL_ENDS if None not in map(table.find, pair)), None)
    columns = [table.column(ends[0], "source"), table.column(ends[1], "target")] if ends else [0, 1]
    if not ends and table.header and not table.header[0]:
        columns = [1, 2]  # past the row numbers that a data frame writes
    if not ends and table.header is None:
        _refuse_matrix(table)
    labels, a, b = _ends(table, columns, more_sensors)
    graph, place = labelled(labels, a, b, file.name)
    graph.notes += table.notes
    if weight is not None:
        numbered = table.header is None and weight.isdigit() and 2 < int(weight) <= table.frame.shape[1]
        column = int(weight) - 1 if numbered else table.column(weight, "weights", "column")
        lay_weights(graph, place[a], place[b], read_numbers(table, [column], decimal)[:, 0])
    return graph


def lay_weights(graph: Graph, a: Array, b: Array, values: Array) -> None:
    """A stated weight holds both ways, and parallel links must agree on it."""
    ways = np.concatenate([a, b]), np.concatenate([b, a])
    order = np.argsort(values := np.tile(values, 2))
    graph.stated_weights = on_links(graph, ways[0][order], ways[1][order], values[order])
    least = on_links(graph, ways[0][order[::-1]], ways[1][order[::-1]], values[order[::-1]])
    for link in np.flatnonzero(least < graph.stated_weights):
        one, other = graph.labels[[graph.links.receiver[link], graph.links.sender[link]]]
        raise BadInput(f"the link between {one!r} and {other!r} has two different weights", "weights")


def _starts_with_names(table: Table) -> bool:
    """Whether the first row of an edge list is a header, though its names are not the usual ones."""
    names, below = table.first_row()[:2], pd.concat([table.frame[0].iloc[1:], table.frame[1].iloc[1:]])
    if not len(below) or any(map(_is_number, names)) or below.isin(names).any():
        return False
    if below.str.isdigit().all():
        return True
    message = f"{names[0]!r} and {names[1]!r} may be a header or a link; state header: true or header: false"
    raise table.error(0, None, message)


def _refuse_matrix(table: Table) -> None:
    rows, width = table.frame.shape
    if rows == width > 2 and table.frame.isin(["0", "1"]).all(axis=None):
        raise table.error(0, None, "this looks like an adjacency matrix; state kind: adjacency")


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cell) is not None


def _ends(table: Table, columns: Sequence[int], more: Sequence[str] = ()) -> tuple[Array, Array, Array]:
    if not len(table):
        raise BadInput(f"{table.name} has no rows")
    (a, sources), (b, targets) = table.labels(columns[0]), table.labels(columns[1])
    codes, labels = pd.factorize(np.concatenate([sources, targets, np.array(more, object)]))
    return np.asarray(labels, object), codes[a], codes[len(sources) + b]


def read_matrix(file: Input, decimal: Decimal | None) -> tuple[list[str] | None, Array]:
    """A square table of numbers, with its sensors' ids above it, beside it, both or neither."""
    table = read_table(file)
    filled = np.flatnonzero((table.frame != "").any())
    table = replace(table, frame=table.frame.iloc[:, : filled[-1] + 1])
    rows, width = table.frame.shape
    if table.header is None and (rows > width or (rows == width and not _is_number(table.first_row()[0]))):
        table, rows = table.with_header(), rows - 1
    if width - rows not in (0, 1):
        raise BadInput(f"{file.name} has {counted(rows, 'row')} and {width} columns; it must be square")
    matrix = read_numbers(table, range(width - rows, width), decimal)
    above = table.header[width - rows :] if table.header else None
    codes, distinct = table.labels(0) if width > rows else (None, None)
    beside = None if distinct is None else list(distinct[codes])
    labels = above or beside
    if labels and (len(set(labels)) < rows or (above and beside and set(above) != set(beside))):
        raise BadInput(f"{file.name} must name each sensor once, and the same ones above and beside")
    if above and beside:
        matrix = matrix[pd.Index(beside).get_indexer(above)]
    return labels, matrix


def read_adjacency(file: Input, decimal: Decimal | None) -> Graph:
    labels, matrix = read_matrix(file, decimal)
    linked = matrix != 0
    a, b = np.nonzero(np.triu(linked | linked.T))
    graph = labelled(labels or [str(n) for n in range(len(matrix))], a, b, file.name)[0]
    if one_way := int(np.count_nonzero(linked & ~linked.T)):
        graph.notes.append(f"{file.name}: {counted(one_way, 'link')} stated one way only now go both ways.")
    return graph


def read_positions(
    file: Input,
    sensor: str | None,
    axes: dict[str, str],
    radius: float | None,
    nearest: int | None,
    decimal: Decimal | None,
) -> Graph:
    table = read_table(file, [list(axes.values())])
    bare = table.header is None and all(map(_is_number, table.first_row()[1:3]))
    if not table.separator and table.header == ["0", "1", "2"]:  # an array, from Python
        bare = True
    if bare and table.frame.shape[1] != 3:
        raise table.error(0, None, "without a header, each row must hold an id, x and y")
    if bare and (sensor is not None or axes != {"x": "x", "y": "y"}):
        raise table.error(0, None, "the scenario names columns, but this file has no header")
    table = replace(table, header=["id", "x", "y"]) if bare else table.with_header()
    columns = [table.column(name, key) for key, name in axes.items()]
    ids = table.column(sensor, "sensor") if sensor else table.find("sensor", "id", "node", "name") or 0
    if ids in columns:
        raise BadInput(f"{file.name} has no column of ids; name it", "sensor")
    codes, labels = table.labels(ids)
    for row in np.flatnonzero(pd.Series(codes).duplicated()):
        raise table.error(row, ids, f"sensor {labels[codes[row]]!r} is listed twice")
    order = natural_order(labels)  # sorted first, so that ties in distance do not follow the file's order
    points = flat = read_numbers(table, columns, decimal)[order]
    if "latitude" in axes:
        for row, axis in np.argwhere(np.abs(points) > [90, 360]):
            raise table.error(order[row], columns[axis], f"{points[row, axis]:g} is not in degrees")
        flat = points[:, ::-1] * [np.cos(np.radians(points[:, 0].mean())), 1]
        points, radius = proximity.on_the_globe(*points.T), radius and proximity.chord(radius)
    a, b = proximity.within_radius(points, radius) if radius else proximity.nearest(points, nearest or 0)
    graph = labelled(labels[order], a, b, file.name)[0]
    graph.positions, graph.notes = flat[:, :2], table.notes
    graph.attribute = lambda name: read_numbers(table, [table.column(name)], decimal, ())[order, 0]
    return graph


def read_survey(file: Input, names: dict[str, str], threshold: float, both: bool, decimal: Decimal | None) -> Graph:
    table = read_table(file, [list(names.values())]).with_header()
    *ends, column = (table.column(name, key) for key, name in names.items())
    labels, a, b = _ends(table, ends)
    cells = table.frame[column]
    percent = cells.astype("str").str.endswith("%").to_numpy()
    if percent.any():
        table.frame[column] = cells.str.removesuffix("%").str.strip()
    ratio = read_numbers(table, [column], decimal)[:, 0] / np.where(percent, 100, 1)
    for row in np.flatnonzero((ratio < 0) | (ratio > 1)):
        raise table.error(row, column, f"{ratio[row]:g} is not a ratio from 0 to 1; write 95% or 0.95")
    pairs = pd.Index(a * len(labels) + b)
    for row in np.flatnonzero(pairs.duplicated()):
        raise table.error(row, None, f"{labels[a[row]]!r} to {labels[b[row]]!r} is listed twice")
    back = pairs.get_indexer(b * len(labels) + a)
    reverse = np.where(back < 0, 0, ratio[back])  # a direction that the survey omits delivered nothing
    quality = np.minimum(ratio, reverse) if both else np.maximum(ratio, reverse)
    once = (a <= b) | (back < 0)
    kept = once & (quality >= threshold) & (quality > 0)
    graph, place = labelled(labels, a[kept], b[kept], file.name)
    graph.loss = 1 - np.nan_to_num(on_links(graph, place[a], place[b], ratio))
    left = counted(int(np.count_nonzero(once & ~kept)), "pair")
    graph.notes += [*table.notes, f"{file.name}: left out {left} below the threshold of {threshold:g}."]
    return graph
