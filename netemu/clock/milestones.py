"""When each run came within the tolerance, and when it was last outside. Every step counts, recorded or not."""

from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array
from netemu.scenario.plan import Plan

NEVER = -1


class Milestones(NamedTuple):
    """Steps, as (algorithm, run), or NEVER."""

    reached: Array
    last_outside: Array
    last_outside_expectation: Array
    regained: Array  # with the scenario's faults in front: the first step within the tolerance after each one

    @classmethod
    def blank(cls, plan: Plan) -> "Milestones":
        shape = len(plan.scenario.algorithms), plan.scenario.runs
        return cls._make(np.full(size, NEVER) for size in (shape, shape, shape, (0, *shape)))


class MilestoneKeeper:
    def __init__(self, plan: Plan, before: Milestones) -> None:
        self._scenario = scenario = plan.scenario
        faults = scenario.faults if scenario.tolerance else []
        # A sensor that returns is first scored after one more step.
        self._back = np.array([np.inf if fault.stop is None else fault.stop + fault.unscored for fault in faults])
        added = np.full((len(faults) - len(before.regained), *before.reached.shape), NEVER)  # on a live network
        self._found = Milestones._make(map(np.copy, before))._replace(regained=np.concatenate([before.regained, added]))
        self._waiting = (self._found.regained == NEVER).any(axis=(1, 2))

    def all(self) -> Milestones:
        return Milestones._make(map(np.copy, self._found))

    def add(self, steps: Array, error: Array) -> None:
        """Judges some steps by the worst sensor's error, as (step, algorithm, run), with NaN where a run has failed."""
        scenario, found = self._scenario, self._found
        if scenario.tolerance is None:
            return
        inside, end = error <= scenario.tolerance, steps[-1] + 1
        # From each step on, the first that is within the tolerance.
        ahead = np.minimum.accumulate(np.where(inside, steps[:, None, None], end)[::-1])[::-1]
        ahead[ahead == end] = NEVER
        np.copyto(found.reached, ahead[0], where=found.reached == NEVER)
        due = np.flatnonzero(self._waiting & (self._back < end))
        back, regained = self._back[due].astype(np.int64)[:, None, None], found.regained[due]
        first = ahead[(back[:, 0, 0] - steps[0]).clip(0)]
        # A live fault's stop may be the step before this window, which was not known to be one then.
        first = np.where((back < steps[0]) & (found.last_outside < back), back, first)
        found.regained[due] = regained = np.where(regained == NEVER, first, regained)
        self._waiting[due] = (regained == NEVER).any(axis=(1, 2))
        _note_last(found.last_outside, steps, ~inside)
        if scenario.expect:
            _note_last(found.last_outside_expectation, steps, ~(error <= scenario.expect.tolerance))


def _note_last(last: Array, steps: Array, outside: Array) -> None:
    np.copyto(last, steps[::-1][outside[::-1].argmax(axis=0)], where=outside.any(axis=0))
