"""Linear regression: sensor i sees y = θ·φ + noise, and all sensors seek θ."""

import math
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np

from netemu.core.arrays import Array, Samples, in_full
from netemu.core.compiled import Flags2, In3, In4, Out3, OutFlags3, kernel
from netemu.core.errors import BadInput
from netemu.core.sums import dot, transform
from netemu.problems.base import MSE, Findings, Problem, Score, Scores
from netemu.problems.excitation import excitation
from netemu.problems.holdout import baselines, holdout_mse
from netemu.signals.base import Measurements, Site
from netemu.signals.moments import Moments

# ‖φ‖² past this has overflowed, or will in the next sum.
OVERFLOW = 1e300
PREDICTION_ERROR = Score(
    "prediction error",
    "Prediction error",
    "The squared error with which each sample is predicted from the estimate before it, averaged over sensors and "
    "stretches of steps.",
    headline="last tenth",
    figure="prediction",
)
EMSE = Score(
    "EMSE",
    "Excess mean-square error",
    "(φᵀ(θ − θᵢ))², with the estimate before each sample, averaged over runs.",
    headline="last tenth",
)
_NOT_SCALED = np.zeros((0, 0, 0, 0))


class Regression(Problem):
    name: ClassVar[str] = "regression"
    references: ClassVar[tuple[str, ...]] = ("centralized-sg", "centralized-ls")
    may_start_apart: ClassVar[bool] = True

    def __init__(self, signals: Measurements) -> None:
        source = Moments.of(signals).source
        if not source.thetas:
            raise BadInput("needs outputs y to learn from, so give the signals a theta, or for a log name its output")
        # For an exploding signal, prediction errors are relative to 1 + ‖φ‖².
        label = "relative " * source.explodes + PREDICTION_ERROR.label
        self.scores = {"mse": MSE, "prediction_error": PREDICTION_ERROR._replace(label=label)}
        self._basis = source.whitening
        self._has_emse = bool(source.true_theta) and not source.explodes
        if source.pooled_theta:
            self.drawn, self.stand_in = ("mse", "prediction_error"), f"the pooled least squares of {source.pooled_from}"
            self.advice = "Try diffusion-ls, which is not slowed by regressors that move together or differ in size."

    def with_emse(self) -> Self:
        if not self._has_emse:
            return self
        scoring = copy(self)
        scoring.scores, scoring.drawn = {**self.scores, "emse": EMSE}, (*self.drawn, "emse")
        return scoring

    def first_estimate(self, site: Site, initial: list[float] | None, centralized: bool) -> Array:
        start = super().first_estimate(site, initial, centralized)
        return start if self._basis is None else _times(np.linalg.inv(self._basis), start)

    def in_users_units(self, estimates: Array) -> Array:
        return estimates if self._basis is None else estimates @ self._basis.T

    def in_working_units(self, estimates: Array) -> Array:
        return estimates if self._basis is None else estimates @ np.linalg.inv(self._basis).T

    def holdout_mse(self, signals: Measurements, estimates: Array) -> Array | None:
        return holdout_mse(signals.holdout, estimates) if signals.holdout else None

    def score(self, history: Array, samples: Samples, truth: Array | None, states: dict[str, Array]) -> Scores:
        steps, sensors, parameters, runs = samples.phi.shape
        assert truth is not None and history.shape == (steps + 1, sensors, parameters, runs)
        theta = in_full(truth, (steps, parameters, runs))
        one = _NOT_SCALED if samples.exponent is None else np.ldexp(1.0, -2 * samples.exponent)  # in the samples' scale
        (error, miss), overflowed = np.empty((2, steps, sensors, runs)), np.empty((steps, sensors, runs), bool)
        _score(
            history, samples.phi, samples.y, np.ascontiguousarray(samples.taken), theta, one, error, miss, overflowed
        )
        if self._basis is not None:
            wrong = _times(self._basis, history[1:] - theta[:, None])
            error = dot(wrong, wrong)[:, :, 0]
        values = {"mse": error, "prediction_error": miss}
        if "emse" in self.scores:
            excess = dot(samples.phi, theta[:, None] - history[:-1])[:, :, 0]
            values["emse"] = np.where(samples.taken[:, :, None], excess * excess, np.nan)
        return Scores(values, overflowed)

    def answer(self, signals: Measurements, step: int) -> Array:
        return Moments.of(signals).source.theta_at(signals.site, step)

    def units(self, signals: Measurements) -> Array:
        """Weighs each parameter by the size of its regressor, which puts them all in the units of y."""
        squares = Moments.of(signals).rough_squares[:-1]
        return np.where(squares > 0, squares, squares.max() or 1)

    def size(self, signals: Measurements) -> float:
        moments = Moments.of(signals)
        *regressors, output = np.sqrt(moments.rough_squares)
        stated = [math.hypot(*theta) for theta in moments.source.thetas]
        return max(stated + [float(output / regressor) for regressor in regressors if regressor])

    def variables(self, signals: Measurements) -> dict[str, tuple[Any, ...]]:
        source = Moments.of(signals).source
        known = {"theta": source.true_theta, "pooled_theta": source.pooled_theta}
        thetas = {name: ("parameter", self.in_users_units(np.array(theta))) for name, theta in known.items() if theta}
        held = baselines(signals.holdout, len(signals.site.sensors)) if signals.holdout else {}
        return thetas | {name: ("sensor", values) for name, values in held.items()}

    def findings(self, signals: Measurements, labels: Array) -> Findings:
        return excitation(Moments.of(signals), labels)


def _times(matrix: Array, estimates: Array) -> Array:
    """Applies a matrix to each estimate. Unlike `@`, it rounds the same way however many there are."""
    return transform(matrix[None, :, :, None], estimates)


@kernel
def _score(
    history: In4, phi: In4, y: In4, taken: Flags2, theta: In3, one: In4, error: Out3, miss: Out3, overflowed: OutFlags3
) -> None:
    steps, sensors, parameters, runs = phi.shape
    wrong, residual, energy = np.empty(runs), np.empty(runs), np.empty(runs)
    for s in range(steps):
        for i in range(sensors):
            if runs == 1:  # sums in registers
                a, b, d = 0.0, y[s, i, 0, 0], 0.0
                for c in range(parameters):
                    off, p = history[s + 1, i, c, 0] - theta[s, c, 0], phi[s, i, c, 0]
                    a, b, d = a + off * off, b - p * history[s, i, c, 0], d + p * p
                wrong[0], residual[0], energy[0] = a, b, d
            else:
                for r in range(runs):
                    wrong[r], residual[r], energy[r] = 0.0, y[s, i, 0, r], 0.0
                for c in range(parameters):
                    for r in range(runs):
                        off, p = history[s + 1, i, c, r] - theta[s, c, r], phi[s, i, c, r]
                        wrong[r] += off * off
                        residual[r] -= p * history[s, i, c, r]
                        energy[r] += p * p
            for r in range(runs):
                squared = residual[r] * residual[r]
                squared = squared / max(one[s, i, 0, r] + energy[r], 1e-300) if one.size else squared
                error[s, i, r], miss[s, i, r] = wrong[r], squared if taken[s, i] else np.nan
                overflowed[s, i, r] = not energy[r] < OVERFLOW
