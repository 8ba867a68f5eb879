"""What every sensor knows of the target, and the steps that all Kalman filters share.

Information is a pair of `core/small_matrices.py`: q = Ω x and then the upper triangle of Ω = P⁻¹.
"""

from dataclasses import dataclass

import numpy as np

from netemu.core.arrays import Array
from netemu.core.small_matrices import applied, inverse_of_pair, inverse_pair, normal_pair, product, squared_distance
from netemu.signals.tracking.measures import Measures, Reading


@dataclass(frozen=True, eq=False)
class TargetModel:
    transition: Array
    noise: Array
    mean: Array
    covariance: Array
    axes: int  # The position is this many of the state's first numbers.
    measures: Measures
    gate: float | None

    def predicted(self, x: Array, covariance: Array, step: int) -> tuple[Array, Array]:
        """Returns F x and F P Fᵀ + Q. The prior is about step 0 itself, so that step has no prediction."""
        if not step:
            return x, covariance
        transition = self.transition[None, :, :, None]
        covariance = product(transition, product(transition, covariance))
        covariance += self.noise[:, :, None]
        return applied(transition, x), covariance

    def novel(self, x: Array, covariance: Array, reading: Reading) -> tuple[Array, Array]:
        """Returns the information in each sensor's reading, linearised at x, and whether the gate threw it out."""
        expected, jacobian = self.measures.linearised(x, self.axes, reading)
        # Both are divided by the noise's std, which makes R = I.
        innovation = self.measures.wrapped(reading.y - expected) * reading.weight
        jacobian = np.multiply(jacobian, reading.weight[:, None], out=np.empty((*innovation.shape[:2], *x.shape[1:])))
        gated = np.zeros((len(innovation), 1, x.shape[2]), bool)
        if self.gate:
            spread = product(jacobian, product(jacobian, covariance)) + np.eye(jacobian.shape[1])[:, :, None]
            gated = squared_distance(innovation, spread) > self.gate**2
            jacobian *= ~gated[:, None]
        return normal_pair(jacobian, innovation + applied(jacobian, x)), gated


def information(x: Array, covariance: Array) -> Array:
    return inverse_pair(x, covariance)


def belief(information: Array) -> tuple[Array, Array]:
    """Returns x and P."""
    return inverse_of_pair(information)
