"""Sensors that move, and the links between those that are near each other."""

from dataclasses import dataclass

import numpy as np

from netemu.core.arrays import Array
from netemu.core.changes import Present
from netemu.core.compiled import In1, In2, In3, Ints1, Out3, OutInts1, OutInts2, U, kernel


@dataclass(frozen=True)
class Tracks:
    """Each sensor goes straight from one point to its next. Before its first and after its last, it is nowhere."""

    first: Array  # each sensor's first row, and then the number of rows
    times: Array  # in steps, ascending for each sensor
    points: Array  # (row, axis)

    def __call__(self, steps: range) -> Array:
        """Returns the positions as (step, axis, sensor), with NaN for nowhere."""
        positions = np.full((len(steps), self.points.shape[1], len(self.first) - 1), np.nan)
        _interpolate(self.first, self.times, self.points, steps.start, positions)
        return positions


def near_each_other(positions: Array, radius: float) -> Present:
    """Returns the links between sensors within `radius` at each step, given positions as (step, axis, sensor)."""
    count, room = np.zeros(1, np.int64), 16 * len(positions) * positions.shape[2]
    while True:
        # A sensor exactly at the radius is linked, however its distance rounds.
        _pair_up(positions, (radius * (1 + 1e-12)) ** 2, links := np.empty((3, room), np.int64), count)
        if count[0] <= room:
            return Present(*links[:, : count[0]])
        room = int(count[0])


@kernel
def _interpolate(first: Ints1, times: In1, points: In2, start: int, positions: Out3) -> None:
    for sensor in range(len(first) - 1):
        low, high = first[sensor], first[sensor + 1]
        row = max(low, low + np.searchsorted(times[low:high], start) - 1)
        for s in range(len(positions)):
            while row + 1 < high and times[row + 1] <= start + s:
                row += 1
            if times[row] == start + s:
                for axis in range(points.shape[1]):
                    positions[s, axis, sensor] = points[row, axis]
            elif times[row] < start + s and row + 1 < high:
                share = (start + s - times[row]) / (times[row + 1] - times[row])
                for axis in range(points.shape[1]):
                    positions[s, axis, sensor] = points[row, axis] + share * (points[row + 1, axis] - points[row, axis])


@kernel
def _pair_up(positions: In3, squared_radius: float, links: OutInts2, count: OutInts1) -> None:
    """Fills in as many links as there is room for, and counts them all."""
    steps, axes, sensors = positions.shape
    squares, near, found = np.empty(sensors), np.empty(sensors + 1, np.int64), 0
    for s in range(steps):
        for receiver in range(sensors):
            squares[:] = 0
            for axis in range(axes):
                along = positions[s, axis]
                here = along[receiver]
                for sender in range(sensors):
                    squares[sender] += (along[sender] - here) ** 2
            squares[receiver], many = np.nan, U(0)
            for sender in range(sensors):
                near[many] = sender
                many += U(squares[sender] <= squared_radius)
            for sender in near[: np.int64(many)]:
                if found < links.shape[1]:
                    links[0, found], links[1, found], links[2, found] = s, sender, receiver
                found += 1
    count[0] = found
