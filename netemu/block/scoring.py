"""Reduces a block's scores where they arise, so that values by sensor leave it for the recorded steps alone.

In here a step counts the updates done: step 0 is the start, and step k follows the sample k − 1.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array, in_full
from netemu.core.compiled import Flags2, Flags3, In3, In4, Ints1, Out2, Out3, OutInts1, OutInts2, U, kernel
from netemu.core.replayed import FIRST_MSE, REPLAYED_SENSORS
from netemu.faults.schedule import FOR_EVER
from netemu.problems.base import Scores

# Runs are summed in groups of this many, so that a sum does not depend on how the runs were tiled.
GROUP = 32
# A run's failure is a row of these three. While it has not failed, its step is FOR_EVER.
STEP, SENSOR, CAUSE = range(3)
CAUSES = ("diverged", "overflow", "lost its plant", "stopped with another run")
NOT_KEPT = -1
_NO_OVERFLOW = np.zeros((0, 0, 0), bool)


def no_failures(*shape: int) -> Array:
    return np.tile([FOR_EVER, 0, 0], (*shape, 1))


class Window(NamedTuple):
    """What the clock grants every block."""

    samples: range
    stride: int  # steps that are a multiple of this are recorded
    failed_at: Array  # (algorithm, run): the step from which a run is left out

    @property
    def steps(self) -> Array:
        """The first window also has a step for the start."""
        return np.arange(self.samples.start + bool(self.samples.start), self.samples.stop + 1)

    @property
    def recorded(self) -> Array:
        return (steps := self.steps)[steps % self.stride == 0]

    def is_running(self, algorithm: int) -> bool:
        return bool((self.failed_at[algorithm] > self.samples.start).any())


@dataclass
class Details:
    """One algorithm in one block, at a few steps."""

    scored: Array  # (step,): how many sensors the mean is over
    mean: Array  # (step, parameter, run)
    scatter: Array  # (step, run): Σ ‖θ_i − mean‖²
    by_sensor: dict[str, Array] = field(default_factory=dict)  # (step, sensor, group): sums over the runs still going

    def __getitem__(self, rows: slice) -> "Details":
        by_sensor = {name: values[rows] for name, values in self.by_sensor.items()}
        return Details(self.scored[rows], self.mean[rows], self.scatter[rows], by_sensor)


@dataclass
class Totals:
    """One algorithm in one block, at every step of a window, over the sensors that are scored."""

    worst: Array  # (step, run): the largest squared error
    failures: Array  # (run, 3)
    sums: dict[str, Array] = field(default_factory=dict)  # (step, 2, run): a score's sum and its number of terms


class Scorer:
    """Scores one algorithm through one window."""

    def __init__(self, window: Window, shape: tuple[int, int, int], failed_at: Array, diverge_above: float) -> None:
        steps, (_, parameters, runs) = window.steps, shape
        self._first, self._failed_at, self._limit = int(steps[0]), failed_at.copy(), diverge_above**2
        kept = (steps % window.stride == 0) | (steps == steps[-1])  # a snapshot may ask for the last
        self._kept_row = np.where(kept, np.cumsum(kept) - 1, NOT_KEPT)
        self._recorded, count = len(window.recorded), int(kept.sum())
        self._details = Details(np.zeros(count, np.int64), np.zeros((count, parameters, runs)), np.zeros((count, runs)))
        self.totals = Totals(np.full((len(steps), runs), -np.inf), no_failures(runs))

    @property
    def recorded(self) -> Details:
        return self._details[: self._recorded]

    @property
    def last(self) -> Details:
        return self._details[-1:]

    def add(self, first: int, estimates: Array, scores: Scores, scored: Array) -> None:
        """Takes the estimates of the steps from `first` on, their scores, and who is scored, as (step, sensor)."""
        details, totals, (steps, sensors, _, runs) = self._details, self.totals, estimates.shape
        rows = slice(first - self._first, first - self._first + steps)
        kept_row = self._kept_row[rows]
        overflowed = _NO_OVERFLOW if scores.overflowed is None else scores.overflowed
        spread = details.scored, details.mean, details.scatter
        _spread(estimates, overflowed, scored, kept_row, first, self._limit, *spread, totals.failures)
        for name, values in scores.values.items():
            if name not in totals.sums:
                totals.sums[name] = np.zeros((len(totals.worst), 2, runs))
                details.by_sensor[name] = np.zeros((len(details.mean), sensors, -(-runs // GROUP)))
            values = in_full(values, (steps, sensors, runs))
            worst = totals.worst[rows] if name == "mse" else np.empty((steps, runs))
            sums = details.by_sensor[name], totals.sums[name][rows], worst
            _reduce(values, scored, kept_row, first, self._failed_at, *sums)
            if name == "mse" and runs > 1 and sensors <= REPLAYED_SENSORS:
                if FIRST_MSE not in details.by_sensor:
                    details.by_sensor[FIRST_MSE] = np.zeros((len(details.mean), sensors, 1))
                kept = kept_row != NOT_KEPT
                details.by_sensor[FIRST_MSE][kept_row[kept], :, 0] = values[kept, :, 0]


@kernel
def _reduce(
    values: In3, scored: Flags2, kept_row: Ints1, first: int, failed_at: Ints1, by_sensor: Out3, sums: Out3, worst: Out2
) -> None:
    steps, sensors, runs = values.shape
    for s in range(steps):
        if runs == 1:  # sums in registers
            total, count, largest = 0.0, 0.0, -np.inf
            for i in range(sensors):
                value = values[s, i, 0]
                if scored[s, i] and value == value:
                    total, count, largest = total + value, count + 1, value if value > largest else largest
            sums[s, 0, 0], sums[s, 1, 0], worst[s, 0] = total, count, largest
            row, going = kept_row[s], first + s < failed_at[0]
            for i in range(sensors if row != NOT_KEPT else 0):
                by_sensor[row, i, 0] = 0.0 + values[s, i, 0] if going else 0.0
            continue
        for i in range(sensors):
            for r in range(runs if scored[s, i] else 0):
                value = values[s, i, r]
                sums[s, 0, r] += value if value == value else 0.0
                sums[s, 1, r] += 1.0 if value == value else 0.0
                worst[s, r] = value if value > worst[s, r] else worst[s, r]
        for i in range(sensors if kept_row[s] != NOT_KEPT else 0):
            for group in range(by_sensor.shape[2]):
                total = 0.0
                for r in range(U(group * GROUP), U(min(runs, (group + 1) * GROUP))):
                    total += values[s, i, r] if first + s < failed_at[r] else 0.0
                by_sensor[kept_row[s], i, group] = total


@kernel
def _spread(
    estimates: In4,
    overflowed: Flags3,
    scored: Flags2,
    kept_row: Ints1,
    first: int,
    limit: float,
    counts: OutInts1,
    mean: Out3,
    scatter: Out2,
    failures: OutInts2,
) -> None:
    """Finds each run's first failure, and at the kept steps how far the estimates lie from their mean."""
    steps, sensors, parameters, runs = estimates.shape
    norm = np.empty(runs)
    for s in range(steps):
        # One quick pass over all numbers nearly always shows that no norm can be past the limit.
        flat, sound, bound = estimates[s].reshape(-1), True, limit / parameters
        for t in range(len(flat)):
            sound &= flat[t] * flat[t] <= bound
        if overflowed.size:
            flags = overflowed[s].reshape(-1)
            for t in range(len(flags)):
                sound &= not flags[t]
        for i in range(0 if sound else sensors):
            norm[:] = 0.0
            for c in range(parameters):
                for r in range(runs):
                    norm[r] += estimates[s, i, c, r] * estimates[s, i, c, r]
            for r in range(runs):
                too_large = overflowed.size > 0 and overflowed[s, i, r]
                if (too_large or not norm[r] <= limit) and first + s < failures[r, STEP]:
                    failures[r, STEP], failures[r, SENSOR], failures[r, CAUSE] = first + s, i, too_large
        row = kept_row[s]
        if row == NOT_KEPT or not scored[s].any():
            continue
        # Distances are taken from one of the sensors, as sums about 0 would cancel.
        anchor, shift = estimates[s, np.argmax(scored[s])].reshape(-1), mean[row].reshape(-1)
        squares = np.zeros(len(anchor))
        for i in range(sensors):
            own = U(i * len(anchor))
            for t in range(U(len(anchor) if scored[s, i] else 0)):
                apart = flat[own + t] - anchor[t]
                shift[t] += apart
                squares[t] += apart * apart
            counts[row] += scored[s, i]
        for c in range(parameters):
            for r in range(runs):
                t = c * runs + r
                scatter[row, r] += squares[t] - shift[t] * shift[t] / counts[row]
                shift[t] = anchor[t] + shift[t] / counts[row]
