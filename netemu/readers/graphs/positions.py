"""Reads a network from a table of the sensors' positions."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from netemu.core import proximity
from netemu.core.arrays import Array
from netemu.core.errors import BadInput, first_true
from netemu.core.graph import Graph
from netemu.core.labels import labelled, natural_order
from netemu.core.wording import some
from netemu.readers.graphs.degrees import read_degrees
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import TableKeys
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.reading import read_cells, read_table
from netemu.readers.tables.table import Table
from netemu.readers.tables.words import FRACTION, is_number, stem

LATITUDES, LONGITUDES = ("latitude", "lat"), ("longitude", "lon", "lng", "long")
USUAL_AXES = [("x", "y"), *((north, east) for north in LATITUDES for east in LONGITUDES)]
ID_NAMES = ("sensor", "sensor id", "id", "node", "station", "name", "station id", "node id", "site", "site id")
HEIGHTS = ("z", "alt", "altitude", "elev", "elevation", "height", "depth")


def read_positions(
    file: Input,
    keys: TableKeys,
    sensor: str | None,
    axes: dict[str, str],
    radius: float | None,
    nearest: int | None,
    numbered: bool,
) -> Graph:
    """`axes` has the columns that the scenario names. If the sensors are `numbered`, the file has no ids."""
    table, first = read_places(file, keys, axes), 0 if numbered else 1
    if table.header is None and not axes and table.frame.shape[1] != first + 2:
        wanted = "x and y" if numbered else "an id, x and y"
        advice = "otherwise give the columns' numbers, as in sensor: 1, x: 2 and y: 3"
        advice += "" if numbered else ", or state numbered: true if there are no ids"
        raise table.error(0, None, f"the table has no header, so each row must hold just {wanted}; {advice}")
    columns = axis_columns(table, axes, first)
    if numbered:
        labels = np.arange(len(table)).astype(str).astype(object)
    else:
        labels = _ids(table, sensor, list(columns.values()))
    order = natural_order(labels)  # Ties in distance must not follow the file's order.
    points, flat, radius = in_space(table, columns, bool(axes), radius or 0, order)
    a, b = proximity.within_radius(points, radius) if radius else proximity.nearest(points, nearest or 0)
    graph = labelled(labels[order], a, b, file.name)[0]
    graph.positions, graph.notes, graph.files = flat[:, :2], table.notes, [table.understood]
    graph.coordinates = None if "latitude" in columns else points

    def attribute(name: str) -> Array:
        is_unnamed_axis = table.header is None and name in ("x", "y") and name in columns
        return read_numbers(table, [columns[name] if is_unnamed_axis else table.column(name)], missing=[])[order, 0]

    graph.attribute = attribute
    return graph


def read_places(file: Input, keys: TableKeys, axes: dict[str, str]) -> Table:
    """Reads a table of places. It has no header if its first row has numbers where x and y would be."""
    if axes:
        return read_table(file, keys, list(axes.values()))
    table = read_cells(file, keys, USUAL_AXES)
    if not table.is_text and all(map(str.isdecimal, table.header or [])):  # This is an array, given from Python.
        table = replace(table, header=None)
    elif table.header_in_doubt and not all(map(is_number, table.first_row()[1:3])):
        table = table.with_header()
    return table.filtered()


def axis_columns(table: Table, stated: dict[str, str], first: int = 1) -> dict[str, int]:
    """Returns the column of each axis. With no header, x is in the column `first` and y follows it."""
    if table.header is None and not stated:
        return {"x": first, "y": first + 1}
    if not stated and table.find("x", "y") is None:
        north, east = table.find(*LATITUDES), table.find(*LONGITUDES)
        if north is None or east is None:
            advice = "name those in metres with the keys x and y, or those in degrees with latitude and longitude"
            raise BadInput(f"{table.name} has the columns {some(table.header or [], 8)}; {advice}", "x")
        return {"latitude": north, "longitude": east}
    names = stated if "latitude" in stated else {"x": "x", "y": "y"} | stated
    return {key: table.column(name, key) for key, name in names.items()}


def in_space(
    table: Table, columns: dict[str, int], stated: bool, radius: float, order: Array
) -> tuple[Array, Array, float]:
    """Returns the rows in `order` as points to measure between and as points to draw, and the radius to measure by."""
    if "latitude" not in columns:
        points = read_numbers(table, list(columns.values()))[order]
        _refuse_degrees(table, [columns["x"], columns["y"]], points[:, :2], stated, radius)
        return points, points, radius
    points = read_degrees(table, list(columns.values()))[order]
    flat = points[:, ::-1] * [np.cos(np.radians(points[:, 0].mean())), 1]
    return proximity.on_the_globe(*points.T), flat, proximity.chord(radius)


def _refuse_degrees(table: Table, columns: list[int], points: Array, stated: bool, radius: float) -> None:
    """Refuses an x and a y that are named as degrees, or that could be degrees and make little sense as metres."""
    reach, extent = np.abs(points).max(axis=0), np.hypot(*np.ptp(points, axis=0))
    if reach.max() > 360 or reach.min() > 90:
        return
    x, y = map(table.title, columns)
    named = {stem(x), stem(y)} & {*LATITUDES, *LONGITUDES}
    odd = (points % 1).any() and extent and (radius > 10 * extent or reach.max() > 10 * extent)
    if named or (odd and not stated):
        # Tables put the latitude first, and maps the longitude, as x.
        north, east = (x, y) if stem(x) in LATITUDES or (table.header is None and reach[0] <= 90) else (y, x)
        advice = f"state latitude: {north} and longitude: {east}"
        advice += "" if named else f" (or the other way round), or x: {x} and y: {y} if they are metres"
        raise table.error(0, None, f"x and y look like degrees and not metres; {advice}")


def _ids(table: Table, sensor: str | None, axes: Sequence[int]) -> Array:
    codes, labels = table.labels(ids := id_column(table, sensor, axes))
    if (row := first_true(pd.Series(codes).duplicated())) is not None:
        raise table.error(row, ids, f"sensor {labels[codes[row]]!r} is listed twice")
    if (row := first_true(pd.Series(labels).str.fullmatch("(?i)(grand )?total:?"))) is not None:
        raise table.error(row, ids, "this looks like a spreadsheet's total and not a sensor")
    return labels


def id_column(table: Table, stated: str | None, used: Sequence[int]) -> int:
    if stated:
        return table.column(stated, "sensor")
    if (found := table.find(*ID_NAMES)) is not None:
        return found
    others = [column for column in range(table.frame.shape[1]) if column not in used]
    if len(others) == 1 or (table.header is None and others[:1] == [0]):
        only, title = others[0], table.title(others[0])
        cells = table.text(only).iloc[:100]  # A sample is enough.
        named_as_id = re.search(r"id$|^(no|nr|num)", stem(title))
        if cells.str.fullmatch(FRACTION).any():
            doubt = f"the values in its column {title!r} look like coordinates"
        elif stem(title) in HEIGHTS or (only > 0 and all(map(is_number, cells)) and not named_as_id):
            doubt = f"its column {title!r} may be a measurement"
        else:
            return only
    else:
        doubt = (
            f"it could be any of {some([table.title(n) for n in others], 8)}"
            if others
            else "all its columns are in use"
        )
    advice = "Name that column, or state numbered: true to number the rows of fixed positions from 0"
    raise BadInput(
        f"is required, as it is not clear which column of {table.name} has the ids: {doubt}. {advice}", "sensor"
    )
