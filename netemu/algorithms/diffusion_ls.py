"""Diffusion least squares: sensors average their normal equations."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from netemu.algorithms.base import Algorithm, Neighbours
from netemu.core.arrays import Array, Sample, State
from netemu.core.compiled import In3, Out3, inline, kernel
from netemu.core.model import Forgetting
from netemu.core.scaled import EPSILON, FLOOR, TRUSTED


class DiffusionLS(Algorithm):
    """H = mix(λH + φφᵀ), b = mix(λb + φy) and θ = H⁻¹b, from H = ridge·I and b = Hθ₀.

    H's lower triangle and b travel in one message, so that no loss can part them.
    """

    kind: Literal["diffusion-ls"] = "diffusion-ls"
    ridge: Annotated[PositiveFloat, Field(ge=1e-100)] = 1e-6
    forgetting: Forgetting = 1
    exchanges: Annotated[int, Field(ge=1, le=100_000)] = 1

    def start(self, estimate: Array) -> State:
        sensors, parameters, runs = estimate.shape
        triangle = np.eye(parameters)[np.tril_indices(parameters)][:, None]
        equations = np.hstack([np.broadcast_to(triangle, (sensors, len(triangle), runs)), estimate])
        return State(estimate=estimate, equations=self.ridge * equations)

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        equations = np.empty(state.equations.shape)
        _take_in(state.equations, sample.phi, sample.y, self.forgetting, equations)
        for _ in range(self.exchanges):
            equations = net.mix(equations)
        estimate = state.estimate.copy()
        _solve(equations, sample.exponent is not None, estimate)
        return State(estimate=estimate, equations=equations)


@inline
def _at(row: int, column: int) -> np.uint64:
    """The place of H[row, column], for column ≤ row. Row m is b."""
    return np.uint64(row * (row + 1) // 2 + column)


@kernel
def _take_in(old: In3, phi: In3, y: In3, forgetting: float, new: Out3) -> None:
    sensors, m, runs = phi.shape
    for i in range(sensors):
        for r in range(runs):
            trace = 0.0
            for c in range(m):
                trace += old[i, _at(c, c), r]
            keep = forgetting if trace > FLOOR else 1.0
            for row in range(m + 1):
                value = phi[i, row, r] if row < m else y[i, 0, r]
                for c in range(min(row + 1, m)):
                    new[i, _at(row, c), r] = keep * old[i, _at(row, c), r] + value * phi[i, c, r]


@kernel
def _solve(equations: In3, exploding: bool, estimate: Out3) -> None:
    """Adds H⁻¹(b − Hθ) to θ, by LDLᵀ. Where rounding has left H no information, θ stays as it is.

    If it is an exploding signal that has drowned the information, θ becomes NaN, which stops the algorithm.
    """
    sensors, m, runs = estimate.shape
    work, inverse, rounding = np.empty((m + 1, m)), np.empty(m), np.empty(m)
    for i in range(sensors):
        for r in range(runs):
            largest = 1.0
            for row in range(m):
                residual, size = equations[i, _at(m, row), r], 0.0
                for c in range(m):
                    work[row, c] = equations[i, _at(max(row, c), min(row, c)), r]
                    residual -= work[row, c] * estimate[i, c, r]
                    size += abs(work[row, c] * estimate[i, c, r])
                work[m, row], rounding[row] = residual, EPSILON * size
                largest = max(largest, abs(estimate[i, row, r]))
            for c in range(m):
                informed = work[c, c] > max(1e-12 * equations[i, _at(c, c), r], 1e-50 * FLOOR)
                inverse[c] = 1 / work[c, c] if informed else 0.0
                if exploding and rounding[c] > TRUSTED * largest * work[c, c]:
                    inverse[c] = np.nan
                for row in range(c + 1, m + 1):
                    factor = work[row, c] * inverse[c]
                    for later in range(c + 1, min(row + 1, m)):
                        work[row, later] -= factor * work[later, c]
            for c in range(m - 1, -1, -1):
                for later in range(c + 1, m):
                    work[m, c] -= work[later, c] * work[m, later]
                work[m, c] *= inverse[c]
                estimate[i, c, r] += work[m, c]
