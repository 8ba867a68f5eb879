"""Least squares over every sample taken so far, at a fusion centre."""

import math
from typing import ClassVar, Literal

import numpy as np

from netemu.algorithms.base import Algorithm, Neighbours
from netemu.core.arrays import Array, Sample, State
from netemu.core.compiled import In3, Out2, Out3, kernel
from netemu.core.scaled import aligned

# A direction counts as seen when it is this large beside its own column.
RANK_TOLERANCE = 1e-11


class CentralizedLS(Algorithm):
    """Keeps the triangle [R | Qᵀy] of a QR factorisation, as the normal equations lose half the digits.

    While some direction is unseen, the estimate is the solution of least norm.
    """

    kind: Literal["centralized-ls"] = "centralized-ls"
    centralized: ClassVar[bool] = True
    takes_exponents: ClassVar[bool] = True

    def start(self, estimate: Array) -> State:
        _, m, runs = estimate.shape
        return State(estimate=estimate, triangle=np.zeros((1, m, m + 1, runs)), exponent=np.zeros((1, 1, runs), int))

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        phi, y, exponent = aligned(sample.phi, sample.y, sample.exponent, state.exponent)
        triangle = state.triangle[0] * np.ldexp(1.0, state.exponent - exponent)
        estimate = np.empty(state.estimate.shape[1:])
        _update(phi, y, triangle, estimate)
        if (short := np.isnan(estimate[0])).any():
            short &= np.isfinite(triangle).all(axis=(0, 1))
            estimate[:, short] = _least_norm(triangle[:, :, short].transpose(2, 0, 1)).T
        return State(estimate=estimate[None], triangle=triangle[None], exponent=exponent)


def _least_norm(triangles: Array) -> Array:
    """Judges the rank with the columns scaled alike, so that their units cannot sway it."""
    r, b = triangles[:, :, :-1], triangles[:, :, -1:]
    size = np.linalg.norm(r, axis=1, keepdims=True)
    left, values, _ = np.linalg.svd(r / np.where(size > 0, size, 1))
    seen = left.transpose(0, 2, 1) * (values > RANK_TOLERANCE)[:, :, None]
    return (np.linalg.pinv(seen @ r, rcond=1e-15) @ (seen @ b))[:, :, 0]


@kernel
def _update(phi: In3, y: In3, triangle: Out3, estimate: Out2) -> None:
    """Rotates each sample into the triangle, then solves. A run short of rank gets NaN."""
    sensors, m, runs = phi.shape
    row, cos, sin = np.empty((m + 1, runs)), np.empty(runs), np.empty(runs)
    for i in range(sensors):
        for c in range(m + 1):
            for r in range(runs):
                row[c, r] = phi[i, c, r] if c < m else y[i, 0, r]
        for c in range(m):
            for r in range(runs):
                length = math.sqrt(triangle[c, c, r] ** 2 + row[c, r] ** 2)
                cos[r] = triangle[c, c, r] / length if length else 1.0
                sin[r] = row[c, r] / length if length else 0.0
            for later in range(c, m + 1):
                for r in range(runs):
                    upper, lower = triangle[c, later, r], row[later, r]
                    triangle[c, later, r] = cos[r] * upper + sin[r] * lower
                    row[later, r] = cos[r] * lower - sin[r] * upper
    for r in range(runs):
        for c in range(m - 1, -1, -1):
            rest, column = triangle[c, m, r], 0.0
            for other in range(m):
                column += triangle[other, c, r] ** 2
                if other > c:
                    rest -= triangle[c, other, r] * estimate[other, r]
            seen = abs(triangle[c, c, r]) > RANK_TOLERANCE * math.sqrt(column)
            estimate[c, r] = rest / triangle[c, c, r] if seen else np.nan
