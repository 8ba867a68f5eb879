"""The minor component: all sensors seek the unit eigenvector v of the smallest eigenvalue of R, the mean of φφᵀ."""

from typing import Any, ClassVar

import numpy as np

from netemu.core.arrays import Array, Samples
from netemu.core.errors import BadInput
from netemu.core.sums import dot, dot_each
from netemu.problems.base import MSE, Problem, Score, Scores
from netemu.problems.regression import PREDICTION_ERROR
from netemu.signals.base import Measurements
from netemu.signals.moments import Moments

BOUNDS = (
    "The bounds are those of Theorems 1 and 2. They are proved for a given matrix R, so with samples they are only a "
    "guide."
)


class MinorComponent(Problem):
    name: ClassVar[str] = "minor component"
    references: ClassVar[tuple[str, ...]] = ("centralized-eigenvector",)

    scores = {  # noqa: RUF012
        "mse": MSE,
        "prediction_error": PREDICTION_ERROR,  # which has no values, as nothing is predicted
        "angle": Score("angle in radians", "Angle to the minor component", "Averaged over runs."),
        "norm": Score("‖w‖", "Length of w", BOUNDS, headline="mean", logarithmic=False),
    }
    drawn = ("angle", "norm")

    def __init__(self, signals: Measurements) -> None:
        moments = Moments.of(signals)
        if moments.source.closed_loop:
            raise BadInput("cannot run in closed loop, as it has no estimate of θ to control the plant with")
        if moments.source.explodes:
            raise BadInput("cannot follow exploding signals, which have no fixed minor component")
        if moments.source.whitening is not None:
            raise BadInput("cannot use whitened regressors, as all their directions are equally strong")
        self._vector = moments.minor_component

    def score(self, history: Array, samples: Samples, truth: Array | None, states: dict[str, Array]) -> Scores:
        w, v = history[1:], self._vector[:, None]
        along = dot_each(w, v)
        aside = dot(rest := w - along * v, rest)
        error = aside + (np.abs(along) - 1) ** 2  # to the nearer of ±v
        found = {"mse": error, "angle": np.arctan2(np.sqrt(aside), np.abs(along)), "norm": np.sqrt(dot(w, w))}
        return Scores({name: values[:, :, 0] for name, values in found.items()})

    def answer(self, signals: Measurements, step: int) -> Array:
        return self._vector[:, None]

    def facing(self, estimate: Array, other: Array) -> Array:
        return np.where((estimate * other).sum(axis=-1, keepdims=True) < 0, -other, other)

    def variables(self, signals: Measurements) -> dict[str, tuple[Any, ...]]:
        theta = Moments.of(signals).source.true_theta
        return {"minor_component": ("parameter", self._vector)} | ({"theta": ("parameter", theta)} if theta else {})
