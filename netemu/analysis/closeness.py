"""How close each algorithm has come to the answer, in a way that the data's units cannot sway.

Each parameter is weighed by the size of its regressor, which puts them all in the units of y.
"""

from typing import NamedTuple

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
from netemu.scenario.plan import Plan

FAR = 0.2  # of the answer's own size
# An algorithm that is far from the answer has learned nothing if this share of its starting error, squared, is left.
LEFT_BY_NOT_LEARNING = 0.9


class Closeness(NamedTuple):
    relative_error: Array  # (sensor,): the root mean square over the runs, as a share of the answer's size
    learned: Array  # (run,)


def closeness(plan: Plan, algorithm: Algorithm, estimate: Array, scored: Array, step: int) -> Closeness:
    """`estimate` is (run, sensor, parameter), with NaN for a run that has failed."""
    if algorithm.finds_minor_component:
        answer, weights = plan.facts.minor_component[None], np.ones(estimate.shape[2])
    else:
        answer, squares = plan.binding.source.theta_at(plan.facts.site, step - 1).T, plan.facts.units[:-1]
        weights = np.where(squares > 0, squares, squares.max() or 1)

    def squared(values: Array) -> Array:
        return np.einsum("...p,...p,p->...", values, values, weights)

    def distance(values: Array) -> Array:
        apart = squared(values - answer[:, None])
        return np.minimum(apart, squared(values + answer[:, None])) if algorithm.finds_minor_component else apart

    error, at_start = distance(estimate), distance(np.array(algorithm.initial))[:, 0]
    size = np.where(squared(answer) > 0, squared(answer), at_start)  # an answer of 0 has no size of its own
    going = np.isfinite(estimate[:, 0, 0])
    with np.errstate(all="ignore"):
        relative = np.sqrt((error / size[:, None])[going].sum(axis=0) / going.sum())
        typical = error[:, scored].sum(axis=1) / scored.sum()
    idle = (typical > FAR**2 * size) & (typical >= LEFT_BY_NOT_LEARNING * at_start) & (at_start > FAR**2 * size)
    return Closeness(np.where(np.isfinite(relative), relative, np.nan), going & ~idle)
