"""How close each algorithm has come to the answer, measured so that the data's units do not matter."""

from typing import NamedTuple

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
from netemu.scenario.plan import Plan

FAR = 0.2  # An estimate is far from the answer if it is off by more than this share of the answer's size.
# An algorithm that is far from the answer has learned nothing if this share of its starting error, squared, is left.
LEFT_BY_NOT_LEARNING = 0.9


class Closeness(NamedTuple):
    relative_error: Array  # (sensor,): the root mean square over the runs, as a share of the answer's size
    learned: Array  # (run,)


def closeness(plan: Plan, algorithm: Algorithm, estimate: Array, scored: Array, step: int) -> Closeness:
    """Judges the estimates after `step` steps. They are (run, sensor, parameter), and NaN in a failed run."""
    problem = plan.posed[algorithm.problem]
    answer, weights = problem.answer(plan.signals, step - 1).T, problem.units(plan.signals)

    def squared(values: Array) -> Array:
        return np.einsum("...p,...p,p->...", values, values, weights)

    def distance(values: Array) -> Array:
        return squared(values - problem.facing(values, answer[:, None]))

    estimate, start = problem.in_working_units(estimate), problem.in_working_units(np.array(algorithm.initial))
    error, at_start = distance(estimate), distance(start).mean(axis=1)
    size = np.where(squared(answer) > 0, squared(answer), at_start)  # An answer of 0 has no size of its own.
    size = np.maximum(size, problem.least_size(plan.signals))
    going = np.isfinite(estimate[:, 0, 0])
    with np.errstate(all="ignore"):
        relative = np.sqrt((error / size[:, None])[going].sum(axis=0) / going.sum())
        typical = error[:, scored].sum(axis=1) / scored.sum()
    idle = (typical > FAR**2 * size) & (typical >= LEFT_BY_NOT_LEARNING * at_start) & (at_start > FAR**2 * size)
    return Closeness(np.where(np.isfinite(relative), relative, np.nan), going & ~idle)
