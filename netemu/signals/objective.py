"""What each sensor minimizes, from the rows that it holds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from netemu.core.arrays import Array, BadReturn
from netemu.core.least_squares import least_squares
from netemu.core.newton import minimize
from netemu.core.sums import dot
from netemu.signals.losses import Loss, SensorRows, Squared


@dataclass(frozen=True)
class Objective:
    """f_i(θ) = Σ_rows loss + ridge ‖θ‖² / 2 for each of some sensors. Every θ is (sensor, parameter, run)."""

    rows: SensorRows
    loss: Loss
    ridge: float  # It is one sensor's share.

    def value(self, theta: Array) -> Array:
        return self.loss.summed_values(self.rows, self._checked(theta)) + self.ridge / 2 * dot(theta, theta)

    def gradient(self, theta: Array) -> Array:
        gradient = self.loss.summed_gradients(self.rows, self._checked(theta))
        return gradient + self.ridge * theta if self.ridge else gradient

    def hessian(self, theta: Array) -> Array:
        """Returns (sensor, row, column, run)."""
        return self.loss.summed_hessians(self.rows, self._checked(theta)) + self.ridge * self._identity

    def minimize(self, start: Array, linear: Array | float = 0, penalty: Array | float = 0) -> Array:
        """Returns argmin f_i(θ) − linear·θ + Σ penalty θ² / 2, to full precision."""
        diagonal = self._identity * np.broadcast_to(penalty, start.shape)[:, None]
        return minimize(
            lambda theta: self.gradient(theta) - linear + penalty * theta,
            lambda theta: self.hessian(theta) + diagonal,
            start,
        )

    @cached_property
    def pooled(self) -> "Objective":
        """Σ f_i, as the objective of one sensor that holds all these rows."""
        return replace(self, rows=SensorRows(self.rows.first[[0, -1]], self.values), ridge=self.ridge * len(self))

    @cached_property
    def pooled_optimum(self) -> Array:
        """argmin Σ f_i over these sensors, as (1, parameter, 1)."""
        if not isinstance(self.loss, Squared):
            return self.pooled.minimize(np.zeros((1, self.parameters, 1)))
        # QR keeps digits that the Hessian, which squares the rows, would lose.
        ridge = np.sqrt(self.pooled.ridge) * np.eye(self.parameters, self.parameters + 1)
        return least_squares(np.vstack([self.values, ridge]))[0][None, :, None]

    @property
    def values(self) -> Array:
        return self.rows.values

    @property
    def parameters(self) -> int:
        return self.values.shape[1] - 1

    def __len__(self) -> int:
        return len(self.rows.first) - 1

    def __getitem__(self, chosen: Array | slice) -> "Objective":
        """Returns the objective of some of the sensors, with a copy of their rows alone."""
        start, counts = self.rows.first[:-1][chosen], np.diff(self.rows.first)[chosen]
        first = np.concatenate([[0], np.cumsum(counts)])
        kept = np.arange(first[-1]) + np.repeat(start - first[:-1], counts)
        return replace(self, rows=SensorRows(first, self.values[kept]))

    @property
    def _identity(self) -> Array:
        return np.eye(self.parameters)[:, :, None]

    def _checked(self, theta: Array) -> Array:
        """The compiled losses check no bounds."""
        if theta.shape[:-1] != (len(self), self.parameters):
            raise BadReturn(f"θ must have the shape {(len(self), self.parameters, 'runs')}, not {theta.shape}")
        return np.ascontiguousarray(theta, float)
