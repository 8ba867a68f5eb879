"""Judges how well the regressors can be told apart, and whether float64 normal equations can hold the answer."""

import math
from typing import Any

import numpy as np

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.scaled import EPSILON
from netemu.core.wording import some
from netemu.signals.moments import Moments

# A direction's strength is an eigenvalue of H, once H is scaled to a unit diagonal. Above this, any run keeps 6 digits.
STRONG = 1e-6
# Below this a direction is the data's own rounding: the regressors are collinear, and least norm is the answer.
ABSENT = 1e-26
# A sum of k samples gathers about this much rounding for each √k, and 6 digits allow it this share of a strength.
ROUNDING, SIX_DIGITS = 0.1 * EPSILON, 1e-6
# A stated ridge is refused only this near to where the solver would drop the direction.
NEARLY_DROPPED = 1e-11
# A regressor takes part in a direction if it has this share of the largest part.
INVOLVED = 0.05


def usual_pivots(moments: Moments) -> Array:
    """Returns the mean square of each regressor's part that the others do not explain; inf if the signal explodes."""
    if moments.source.explodes:
        return np.full(moments.parameters, np.inf)
    scaled, size = _scaled(moments)
    return size**2 / np.linalg.inv(scaled + NEARLY_DROPPED * np.eye(len(size))).diagonal()


def refuse_lost_digits(moments: Moments, ridge: float | None, forgetting: float) -> None:
    """Refuses nearly collinear regressors. An exploding signal has no fixed H, so the solver checks it as it runs."""
    if moments.source.explodes:
        return
    scaled, size = _scaled(moments)
    if np.linalg.eigvalsh(scaled)[0] > STRONG:
        return
    triangle: Any = np.zeros((0, len(size)))
    samples = 0
    low, high, total = np.full(len(size), np.inf), np.full(len(size), -np.inf), np.zeros(len(size))
    for _, values in moments.pilot():
        phi = values[:, :-1]
        triangle, samples = np.linalg.qr(np.vstack([triangle, phi / size]), mode="r"), samples + len(phi)
        low, high = np.minimum(low, phi.min(axis=0, initial=np.inf)), np.maximum(high, phi.max(axis=0, initial=-np.inf))
        total += phi.sum(axis=0)
    if not samples:
        return
    _, amplitudes, directions = np.linalg.svd(triangle, full_matrices=False)
    steps = max(1.0, samples / len(moments.power.mean))
    remembered = steps if forgetting == 1 else min(steps, 1 / (1 - forgetting))
    strengths = amplitudes**2 / samples
    if ridge is None:
        weak = strengths < ROUNDING * math.sqrt(remembered) / SIX_DIGITS
    else:
        weak = strengths + ridge * forgetting**steps / remembered * (directions**2 @ size**-2) < NEARLY_DROPPED
    if (weak := weak & (strengths > ABSENT)).any():
        raise BadInput(_advice(moments.names, np.abs(directions[weak][-1]), low == high, total / samples))


def _scaled(moments: Moments) -> tuple[Array, Array]:
    """Returns the pooled φφᵀ scaled to a unit diagonal, and the regressors' sizes that scale it."""
    moment = moments.pooled[:-1, :-1]
    size = np.sqrt(np.where(moment.diagonal() > 0, moment.diagonal(), 1))
    return np.nan_to_num(moment / np.outer(size, size)), size


def _advice(names: list[str], parts: Array, constant: Array, means: Array) -> str:
    involved = np.flatnonzero(parts >= INVOLVED * parts.max())
    culprit = max(involved, key=lambda column: (not constant[column], column))
    others = some([names[column] for column in involved if column != culprit])
    mend = f"centre it by taking off its mean of {means[culprit]:.15g}, as `offset` does in a log"
    if not constant[involved].any():
        mend = "centre them or leave one out"
    return (
        f"the regressor {names[culprit]!r} differs so little from a combination of {others} that diffusion-ls would "
        f"lose the answer to rounding; {mend}, or use centralized-ls"
    )
