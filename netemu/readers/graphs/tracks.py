"""Reads moving sensors from a log of their positions."""

from dataclasses import dataclass

import numpy as np

from netemu.core.arrays import Array, batches
from netemu.core.errors import BadInput, first_true
from netemu.core.graph import Graph
from netemu.core.labels import labelled
from netemu.core.limits import within_limit
from netemu.core.motion import Tracks, near_each_other
from netemu.core.times import ROUNDING, TimeAxis, Timing
from netemu.core.wording import some
from netemu.readers.graphs.lookalikes import TIME_NAMES
from netemu.readers.graphs.positions import axis_columns, id_column, in_space, read_places
from netemu.readers.graphs.timeline import TimedRows
from netemu.readers.inputs import Input
from netemu.readers.tables.keys import TimeKeys
from netemu.readers.tables.times import read_times

PAIRS_AT_A_TIME = 4_000_000


def read_tracks(
    file: Input,
    keys: TimeKeys,
    sensor: str | None,
    time: str | None,
    axes: dict[str, str],
    radius: float,
    timing: Timing,
) -> Graph:
    table = read_places(file, keys, axes)
    if table.header is None and not (axes and sensor and time):
        advice = "give the columns' numbers, as in time: 1, sensor: 2, x: 3 and y: 4"
        raise table.error(0, None, f"the table has no header, so {advice}")
    columns = axis_columns(table, axes)
    if (clock := table.column(time, "time") if time else table.find(*TIME_NAMES)) is None:
        choices = some(table.header or [], 8)
        raise BadInput(f"is required to name the column of times in {file.name}; choose from {choices}", "time")
    codes, labels = table.labels(id_column(table, sensor, [*columns.values(), clock]))
    within_limit("moving sensors", len(labels))
    graph, number = labelled(labels, codes[:0], codes[:0], file.name)
    times = read_times(table, [clock], keys)
    order = np.lexsort((times, number[codes]))
    points, flat, radius = in_space(table, columns, bool(axes), radius, order)
    sensors, times = number[codes][order], times[order]
    again = (np.diff(sensors) == 0) & (times[1:] == times[:-1]) & np.diff(points, axis=0).any(axis=1)
    if (row := first_true(again)) is not None:
        message = f"sensor {graph.labels[sensors[row]]!r} is somewhere else at this time ({table.where(order[row])})"
        raise table.error(order[row + 1], None, message)
    graph.notes += table.notes
    graph.files = [table.understood]
    first_rows = np.searchsorted(sensors, np.arange(len(graph) + 1))
    graph.timeline = PositionRows(times, timing, first_rows, points, flat, radius)
    return graph


@dataclass
class PositionRows(TimedRows):
    first: Array  # It has each sensor's first row.
    points: Array
    flat: Array  # These are the points as they are drawn.
    radius: float

    def replayed(self, graph: Graph, axis: TimeAxis) -> Graph:
        steps = axis.elapsed(self.times)
        steps = np.where(np.abs(steps - steps.round()) < ROUNDING, steps.round(), steps)
        tracks, period = Tracks(self.first, steps, np.ascontiguousarray(self.points)), int(steps.max()) + 1
        spells = [self._spells(tracks, part) for part in batches(0, period, 1 + PAIRS_AT_A_TIME // len(graph) ** 2)]
        start, stop, a, b = np.hstack(spells)
        graph = self.with_spells(graph, start, stop, a, b, period)
        graph.tracks = Repeated(Tracks(self.first, steps, np.ascontiguousarray(self.flat)), period)
        return graph

    def _spells(self, tracks: Tracks, steps: range) -> Array:
        """Returns the start, the stop and the two sensors of each unbroken contact within these steps."""
        near, sensors, span = near_each_other(tracks(steps), self.radius), len(self.first) - 1, len(steps) + 1
        near = near.only(near.sender < near.receiver)
        # A pair's steps get consecutive keys, with a gap before the next pair's, so each run of keys is one contact.
        keys = np.sort((near.sender * sensors + near.receiver) * span + near.row)
        pair, start = np.divmod(keys[np.diff(keys, prepend=-2) > 1], span)
        last = keys[np.diff(keys, append=sensors**2 * span + 1) > 1] % span
        return np.array([steps.start + start, steps.start + last + 1, *np.divmod(pair, sensors)])


@dataclass(frozen=True)
class Repeated:
    tracks: Tracks
    period: int

    def __call__(self, steps: range) -> Array:
        return np.concatenate([self.tracks(range(step % self.period, step % self.period + 1)) for step in steps])
