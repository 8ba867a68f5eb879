"""Scores every step of a block's estimates. This is the only reader of the true θ."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array, Samples
from netemu.core.compiled import In3, In4, Out2, Out3, OutInts1, inline, kernel
from netemu.core.sums import dot, dot_each

# Runs are summed in groups of this many, so that a sum does not depend on how the runs were tiled.
GROUP = 32
# ‖φ‖² past this has overflowed, or will in the next sum.
OVERFLOW = 1e300


FAILURES = ("diverged", "overflow", "lost its plant")


class Failure(NamedTuple):
    """Where an algorithm's first estimate diverged, or its first sample overflowed."""

    step: int
    sensor: int
    run: int
    cause: int  # in FAILURES


@dataclass
class Scores:
    """A row for each of `steps`, which here count the updates done."""

    steps: range
    by_sensor: dict[str, Array]  # (step, sensor, group of runs): sums
    worst: Array  # (step, run)
    mean: Array  # (step, parameter, run)
    scatter: Array  # (step, run): Σ ‖θ_i − mean‖²
    failure: Failure | None = None

    @classmethod
    def empty(cls, window: range, shape: tuple[int, int, int], minor: bool) -> "Scores":
        """The first window also has a row for the start."""
        steps = range(window.start + bool(window.start), window.stop + 1)
        sensors, parameters, runs = shape
        names = ["mse", "prediction_error", *(["angle", "norm"] if minor else [])]
        return cls(
            steps,
            {name: np.zeros((len(steps), sensors, -(-runs // GROUP))) for name in names},
            np.zeros((len(steps), runs)),
            np.zeros((len(steps), parameters, runs)),
            np.zeros((len(steps), runs)),
        )

    def add(
        self, history: Array, samples: Samples, theta: Array | None, diverge_above: float, minor: Array | None
    ) -> None:
        """`history` has the estimates before the batch and after each step.

        For an exploding signal, prediction errors are relative to 1 + ‖φ‖²; `unit` is that 1 in the samples' scale.
        """
        steps, shape = samples.steps, self.mean.shape[1:]
        theta = np.zeros((len(steps), *shape)) + (0 if theta is None else theta)
        unit = np.zeros((0, 0, 0, 0)) if samples.exponent is None else np.ldexp(1.0, -2 * samples.exponent)
        if steps.start == 0:
            blank = np.zeros_like(samples.phi[:1]), np.zeros_like(samples.y[:1])
            self._rows(0, history[[0, 0]], *blank, theta[:1], unit[:1], diverge_above, minor)
        self._rows(steps.start + 1, history, samples.phi, samples.y, theta, unit, diverge_above, minor)

    def _rows(
        self,
        first: int,
        history: Array,
        phi: Array,
        y: Array,
        theta: Array,
        unit: Array,
        diverge_above: float,
        minor: Array | None,
    ) -> None:
        at = slice(first - self.steps.start, first - self.steps.start + len(phi))
        sums, failure = self.by_sensor, np.full(4, -1)
        outputs = sums["mse"][at], sums["prediction_error"][at], self.worst[at], self.mean[at], self.scatter[at]
        _score(history, phi, y, theta, unit, diverge_above**2, *outputs, failure)
        if failure[0] >= 0 and self.failure is None:
            self.failure = Failure(first + int(failure[0]), *failure[1:].tolist())
        if minor is not None:
            w, v = history[1:], minor[:, None]
            along = dot_each(w, v)
            aside = dot(rest := w - along * v, rest)
            error = aside + (np.abs(along) - 1) ** 2  # to the nearer of ±v
            self.worst[at] = error.max(axis=(1, 2))
            found = {"mse": error, "angle": np.arctan2(np.sqrt(aside), np.abs(along)), "norm": np.sqrt(dot(w, w))}
            for name, values in found.items():
                sums[name][at] = np.add.reduceat(values[:, :, 0], np.arange(0, w.shape[3], GROUP), axis=2)


@kernel
def _score(
    history: In4,
    phi: In4,
    y: In4,
    theta: In3,
    unit: In4,
    limit: float,
    mse: Out3,
    prediction: Out3,
    worst: Out2,
    mean: Out3,
    scatter: Out2,
    failure: OutInts1,
) -> None:
    steps, sensors, parameters, runs = phi.shape
    error, norm, spread = np.empty(runs), np.empty(runs), np.empty(runs)
    miss, energy = np.empty(runs), np.empty(runs)
    for s in range(steps):
        for i in range(sensors):
            if runs == 1:
                sums = (0.0, 0.0, 0.0, y[s, i, 0, 0], 0.0)
                for c in range(parameters):
                    sums = _add_terms(sums, history, phi, theta, mean, s, i, c, 0)
                error[0], norm[0], spread[0], miss[0], energy[0] = sums
            else:
                for r in range(runs):
                    error[r], norm[r], spread[r], miss[r], energy[r] = 0.0, 0.0, 0.0, y[s, i, 0, r], 0.0
                for c in range(parameters):
                    for r in range(runs):
                        sums = (error[r], norm[r], spread[r], miss[r], energy[r])
                        sums = _add_terms(sums, history, phi, theta, mean, s, i, c, r)
                        error[r], norm[r], spread[r], miss[r], energy[r] = sums
            sound = True
            for r in range(runs):
                worst[s, r] = max(worst[s, r], error[r])
                scatter[s, r] += spread[r]
                miss[r] = miss[r] * miss[r] / (max(unit[s, i, 0, r] + energy[r], 1e-300) if unit.size else 1.0)
                sound &= (norm[r] <= limit) & (energy[r] < OVERFLOW)
            for group in range(mse.shape[2]):
                errors = misses = 0.0
                for r in range(np.uint64(group * GROUP), np.uint64(min(runs, (group + 1) * GROUP))):
                    errors += error[r]
                    misses += miss[r]
                mse[s, i, group], prediction[s, i, group] = errors, misses
            if not sound and failure[0] < 0:
                for r in range(runs - 1, -1, -1):
                    if not (norm[r] <= limit and energy[r] < OVERFLOW):
                        failure[0], failure[1], failure[2], failure[3] = s, i, r, not energy[r] < OVERFLOW
        for c in range(parameters):
            for r in range(runs):
                shift = mean[s, c, r] / sensors
                scatter[s, r] -= sensors * shift * shift
                mean[s, c, r] = history[s + 1, 0, c, r] + shift


@inline
def _add_terms(
    sums: tuple[float, ...], history: Array, phi: Array, theta: Array, mean: Array, s: int, i: int, c: int, r: int
) -> tuple[float, float, float, float, float]:
    new, p = history[s + 1, i, c, r], phi[s, i, c, r]
    wrong = new - theta[s, c, r]
    apart = new - history[s + 1, 0, c, r]  # from the first sensor, as sums about 0 would cancel
    mean[s, c, r] += apart
    return (
        sums[0] + wrong * wrong,
        sums[1] + new * new,
        sums[2] + apart * apart,
        sums[3] - p * history[s, i, c, r],
        sums[4] + p * p,
    )
