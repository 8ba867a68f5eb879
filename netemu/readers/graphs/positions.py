"""Reads a network from a table of the sensors' positions."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from netemu.core import proximity
from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.graph import Graph, labelled, natural_order
from netemu.readers.inputs import Input
from netemu.readers.tables.layout import is_number
from netemu.readers.tables.numbers import Decimal, read_numbers
from netemu.readers.tables.table import Table, read_table


def read_positions(
    file: Input,
    sensor: str | None,
    axes: dict[str, str],
    radius: float | None,
    nearest: int | None,
    decimal: Decimal | None,
) -> Graph:
    table = read_table(file, [list(axes.values())])
    bare = table.header is None and all(map(is_number, table.first_row()[1:3]))
    if not table.separator and table.header == ["0", "1", "2"]:  # This is an array, given from Python.
        bare = True
    if bare and table.frame.shape[1] != 3:
        raise table.error(0, None, "without a header, each row must hold an id, x and y")
    if bare and (sensor is not None or axes != {"x": "x", "y": "y"}):
        raise table.error(0, None, "the scenario names columns, but this file has no header")
    table = replace(table, header=["id", "x", "y"]) if bare else table.with_header()
    columns = [table.column(name, key) for key, name in axes.items()]
    ids = id_column(table, sensor, columns)
    codes, labels = table.labels(ids)
    if bare and any(re.fullmatch(r"-?\d+[.,]\d+", label) for label in labels[:100]):  # A sample is enough.
        raise table.error(0, None, "without a header, each row must start with an id, and these look like coordinates")
    if (row := first_true(pd.Series(codes).duplicated())) is not None:
        raise table.error(row, ids, f"sensor {labels[codes[row]]!r} is listed twice")
    if (row := first_true(pd.Series(labels[codes]).str.fullmatch("(?i)(grand )?total:?"))) is not None:
        raise table.error(row, ids, "this looks like a spreadsheet's total and not a sensor; remove the row")
    order = natural_order(labels)  # Ties in distance must not follow the file's order.
    points, flat, radius = in_space(table, columns, "latitude" in axes, radius or 0, decimal, order)
    a, b = proximity.within_radius(points, radius) if radius else proximity.nearest(points, nearest or 0)
    graph = labelled(labels[order], a, b, file.name)[0]
    graph.positions, graph.notes = flat[:, :2], table.notes
    graph.coordinates = None if "latitude" in axes else points
    graph.attribute = lambda name: read_numbers(table, [table.column(name)], decimal, ())[order, 0]
    return graph


def in_space(
    table: Table, columns: Sequence[int], degrees: bool, radius: float, decimal: Decimal | None, order: Array
) -> tuple[Array, Array, float]:
    """Returns the rows in `order` as points to measure and as points to draw, and the radius among the first."""
    points = read_numbers(table, columns, decimal)[order]
    if not degrees:
        return points, points, radius
    if len(outside := np.argwhere(np.abs(points) > [90, 360])):  # Longitude may run from 0 to 360.
        row, axis = outside[0]
        raise table.error(order[row], columns[axis], f"{points[row, axis]:g} is not in degrees")
    flat = points[:, ::-1] * [np.cos(np.radians(points[:, 0].mean())), 1]
    return proximity.on_the_globe(*points.T), flat, proximity.chord(radius)


def id_column(table: Table, stated: str | None, axes: Sequence[int]) -> int:
    if stated:
        return table.column(stated, "sensor")
    if (found := table.find("sensor", "sensor id", "id", "node", "station", "name")) is not None:
        return found
    others = [column for column in range(table.frame.shape[1]) if column not in axes]
    if len(others) != 1:
        raise BadInput(f"is required, to name the column of {table.name} that holds the ids", "sensor")
    return others[0]
