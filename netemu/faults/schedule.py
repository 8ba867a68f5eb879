"""Which faults hold when. A scenario may have thousands, so none is looked at outside its own steps."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array
from netemu.faults.base import Fault, Targets

FOR_EVER = 2**62


class Period(NamedTuple):
    """The part of some steps in which one fault holds."""

    fault: int  # It is the fault's position in the schedule.
    steps: range
    rows: slice  # These are the same steps, counted from the first of those asked about.


class Schedule:
    def __init__(self, faults: Sequence[tuple[Fault, Targets]]) -> None:
        self._faults = faults
        periods = [(fault.start, FOR_EVER if fault.stop is None else fault.stop) for fault, _ in faults]
        bounded = [[min(step, FOR_EVER) for step in ends] for ends in periods]  # A stated step may not fit 64 bits.
        self._start, self._stop = np.array(bounded).reshape(-1, 2).T
        self.resets: dict[int, list[Targets]] = {}  # It has who starts anew at each step.
        for fault, targets in faults:
            if fault.resets_at is not None:
                self.resets.setdefault(fault.resets_at, []).append(targets)

    def during(self, steps: range) -> Iterator[Period]:
        """Yields the faults that hold at any of these steps, in the scenario's order."""
        if not self._faults:
            return
        for fault in np.flatnonzero(np.maximum(self._start, steps.start) < np.minimum(self._stop, steps.stop)).tolist():
            held = self._faults[fault][0].while_it_holds(steps)
            yield Period(fault, held, slice(held.start - steps.start, held.stop - steps.start))

    def halted(self, steps: range, sensors: int, or_lying: bool = False) -> Array | None:
        """Returns the sensors that are down, or also those that lie, as (step, sensor), or None if there is none."""
        down = None
        for period in self.during(steps):
            fault, targets = self._faults[period.fault]
            if (fault.unscored if or_lying else fault.halts) and len(targets.sensors):
                down = np.zeros((len(steps), sensors), bool) if down is None else down
                down[period.rows, targets.sensors] = True
        return down

    def scored(self, done: Array, sensors: int) -> Array:
        """Returns who is scored after each number of steps, as (step, sensor): those up and honest in the last."""
        last, up = np.maximum(done - 1, 0), np.ones((len(done), sensors), bool)
        for (fault, targets), start, stop in zip(self._faults, self._start, self._stop, strict=True):
            if fault.unscored:
                up[slice(*np.searchsorted(last, [start, stop])), targets.sensors] = False
        return up
