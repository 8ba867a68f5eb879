"""How sharply the sensors' objectives bend, from which step sizes and penalties follow."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array, batches
from netemu.signals.base import Measurements
from netemu.signals.objective import Objective

HESSIAN_VALUES = 1_000_000  # at a time
PROBED = np.linspace(0, 1, 5)  # shares of the way to the optimum, where it is not known where a loss bends most


class Curvature(NamedTuple):
    """Apart from `scale`, these are of θ with each parameter in units that make its mean curvature 1."""

    scale: Array  # each parameter's own curvature, as a mean over the sensors
    largest: float  # L, of any sensor in any direction
    # The least and the largest of the mean objective at the optimum.
    least_at_optimum: float
    largest_at_optimum: float

    @property
    def condition(self) -> float:
        return self.largest_at_optimum / self.least_at_optimum


def curvature(signals: Measurements) -> Curvature:
    objective: Objective = signals.site.own["objective"]

    def mean_hessian(theta: Array) -> Array:
        return objective.pooled.hessian(theta)[0, :, :, 0] / len(objective)

    scale = np.max([mean_hessian(theta).diagonal() for theta in _probes(objective)], axis=0)
    scale = np.where(scale > 0, scale, 1)
    least, *_, most = np.linalg.eigvalsh(mean_hessian(objective.pooled_optimum) / np.outer(*[scale**0.5] * 2)).repeat(2)
    most = most if most > 0 else 1
    return Curvature(scale, lipschitz(objective, 1 / scale) or 1, float(max(least, 1e-16 * most)), float(most))


def lipschitz(objective: Objective, weights: Array) -> float:
    """Returns the largest eigenvalue of diag(weights) ∇²f_i, over all sensors. For a step size, that is μL."""
    root, largest = np.sqrt(np.broadcast_to(weights, objective.parameters)), 0.0
    for sensors in batches(0, len(objective), 1 + HESSIAN_VALUES // objective.parameters**2):
        part = objective[sensors.start : sensors.stop]
        for theta in _probes(objective):
            hessians = part.hessian(np.repeat(theta, len(part), axis=0))[..., 0]
            largest = max(largest, float(np.linalg.eigvalsh(root[:, None] * hessians * root).max()))
    return largest


def _probes(objective: Objective) -> Iterator[Array]:
    return (share * objective.pooled_optimum for share in PROBED[: 1 if objective.loss.most_curved_at_zero else None])
