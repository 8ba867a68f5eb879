"""Reads latitudes and longitudes, as decimals or in degrees, minutes and seconds."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netemu.core.arrays import Array
from netemu.readers.tables.numbers import read_numbers
from netemu.readers.tables.table import Table

PART = r"\d+(?:[.,]\d+)?"
ANGLE = re.compile(
    rf"(?P<before>[NSEW+\u2212-]?) ?(?P<degrees>{PART})"
    rf"(?:(?:\s*[°º˚d:]\s*|[ -](?=\d))(?:(?P<minutes>{PART})(?:(?:\s*['\u2032\u2019m:]\s*|[ -](?=\d))"
    rf"(?:(?P<seconds>{PART})\s*(?:[\"\u2033\u201ds]|''|\u2032\u2032|\u2019\u2019)?)?)?)?)?\s*(?P<after>[NSEW]?)"
)
SIDES = ("NS", "EW")


def read_degrees(table: Table, columns: Sequence[int]) -> Array:
    """Returns the latitudes and the longitudes, as (row, axis)."""
    points = np.empty((len(table), 2))
    for axis, column in enumerate(columns):
        cells = table.text(column)
        if not cells.str.contains(r"\d[^\d.,eE+-]|\d-|^[NSEW]|E$").any():
            # No angle has thousands, so a point or a comma in it is the decimal mark.
            keys = table.keys.model_copy(update={"decimal": "," if cells.str.contains(",").any() else "."})
            points[:, axis] = read_numbers(replace(table, keys=keys), [column])[:, 0]
            continue
        points[:, axis] = cells.map({cell: _angle(cell, SIDES[axis]) for cell in cells.unique()})
        table.note_use(column, points[:, axis])
    if len(outside := np.argwhere(~(np.abs(points) <= [90, 360]))):  # Longitude may run from 0 to 360.
        row, axis = outside[0]
        what = f"{('latitude', 'longitude')[axis]} in degrees, such as -1.5 or 1°30'00\"{SIDES[axis][1]}"
        raise table.error(row, columns[axis], f"{table.text(columns[axis]).iloc[row]!r} is not a {what}")
    return points


def _angle(cell: str, sides: str) -> float:
    """Returns the angle in degrees, or NaN. `sides` has the letters of the positive and the negative direction."""
    if not (found := ANGLE.fullmatch(cell)):
        return np.nan
    signs = {"": 1, "+": 1, sides[0]: 1, "-": -1, "\u2212": -1, sides[1]: -1}
    parts = [float(part.replace(",", ".")) for part in found.group("degrees", "minutes", "seconds") if part]
    if any(part % 1 for part in parts[:-1]) or any(part > 60 for part in parts[1:]):
        return np.nan
    return sum(part / 60**n for n, part in enumerate(parts)) * signs.get(found["before"] + found["after"], np.nan)
