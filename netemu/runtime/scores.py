"""What an estimate is scored by. This is the only reader of the true θ."""

from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array, Samples
from netemu.core.compiled import Flags2, In3, In4, Out3, OutFlags3, kernel
from netemu.core.sums import dot, dot_each

# ‖φ‖² past this has overflowed, or will in the next sum.
OVERFLOW = 1e300
_NOT_SCALED = np.zeros((0, 0, 0, 0))


class Scores(NamedTuple):
    """A batch's scores, each as (step, sensor, run), with NaN where one has no value."""

    values: dict[str, Array]  # "mse" is the squared error that a tolerance bounds
    overflowed: Array | None = None  # where a sample was too large to use


def regression_scores(history: Array, samples: Samples, theta: Array) -> Scores:
    """For an exploding signal, prediction errors are relative to 1 + ‖φ‖²; `unit` is that 1 in the samples' scale."""
    steps, sensors, parameters, runs = samples.phi.shape
    theta = np.ascontiguousarray(np.broadcast_to(theta, (steps, parameters, runs)))
    unit = _NOT_SCALED if samples.exponent is None else np.ldexp(1.0, -2 * samples.exponent)
    (error, miss), overflowed = np.empty((2, steps, sensors, runs)), np.empty((steps, sensors, runs), bool)
    taken = np.ascontiguousarray(samples.taken)
    _score(history, samples.phi, samples.y, taken, theta, unit, error, miss, overflowed)
    return Scores({"mse": error, "prediction_error": miss}, overflowed)


def minor_scores(history: Array, vector: Array) -> Scores:
    w, v = history[1:], vector[:, None]
    along = dot_each(w, v)
    aside = dot(rest := w - along * v, rest)
    error = aside + (np.abs(along) - 1) ** 2  # to the nearer of ±v
    found = {"mse": error, "angle": np.arctan2(np.sqrt(aside), np.abs(along)), "norm": np.sqrt(dot(w, w))}
    return Scores({name: values[:, :, 0] for name, values in found.items()})


@kernel
def _score(
    history: In4, phi: In4, y: In4, taken: Flags2, theta: In3, unit: In4, error: Out3, miss: Out3, overflowed: OutFlags3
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
                squared = squared / max(unit[s, i, 0, r] + energy[r], 1e-300) if unit.size else squared
                error[s, i, r], miss[s, i, r] = wrong[r], squared if taken[s, i] else np.nan
                overflowed[s, i, r] = not energy[r] < OVERFLOW
