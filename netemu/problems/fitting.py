"""Fitting: each sensor has an objective f_i from its own rows, and all seek the θ that minimizes Σ f_i."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from netemu.core.arrays import Array, Samples, batches
from netemu.core.compiled import In2, In4, Out3, kernel
from netemu.core.errors import BadInput
from netemu.core.sums import dot
from netemu.problems.base import MSE, Findings, Problem, Score, Scores
from netemu.problems.curvature import curvature
from netemu.signals.base import Measurements
from netemu.signals.objective import Objective

ILL_CONDITIONED = 1000
ROW_VALUES = 1_000_000
LOSS = Score(
    "own loss",
    "Loss on the sensors' own rows",
    "Each sensor's loss on its own rows, at its own estimate. It is scaled so that its mean over the sensors is the "
    "loss for each row. While the sensors disagree, it can be below the loss of the optimum.",
    headline="mean",
    logarithmic=False,
)
ACCURACY = Score(
    "held-out accuracy",
    "Accuracy on held-out rows",
    "The share of all held-out rows that a sensor's estimate puts in the right class, averaged over runs.",
    headline="mean",
    logarithmic=False,
)
HELD_OUT_ERROR = Score(
    "held-out error",
    "Error on held-out rows",
    "The mean of (y − φ·θᵢ)² over all held-out rows, averaged over runs.",
    headline="mean",
)


class FittingSample(NamedTuple):
    objective: Objective  # of the block's own sensors, and the same at every step
    step: int
    prepared: tuple[Array, ...] = ()


class Fitting(Problem):
    name: ClassVar[str] = "fitting"
    sample: ClassVar[type[tuple]] = FittingSample
    may_start_apart: ClassVar[bool] = True
    references: ClassVar[tuple[str, ...]] = ("centralized-optimum",)

    def __init__(self, signals: Measurements) -> None:
        if "objective" not in signals.site.own:
            raise BadInput("needs signals of the kind dataset")
        objective: Objective = signals.site.own["objective"]
        self._optimum, self._rows_each = objective.pooled_optimum[0], len(objective.values) / len(objective)
        self._classifies = objective.loss.classifies
        self.scores = {"mse": MSE._replace(title="Distance to the optimum", caption="‖θᵢ − θ*‖², averaged over runs.")}
        if objective.loss.has_value:
            self.scores["loss"] = LOSS
        self._held_out = None  # by column
        if (held_out := getattr(signals, "held_out", None)) is not None:
            self._held_out = np.ascontiguousarray(held_out.T)
            self.scores[self._tested] = ACCURACY if self._classifies else HELD_OUT_ERROR
        self.drawn = list(self.scores)
        if (condition := signals.derived(curvature).condition) > ILL_CONDITIONED:
            self.advice = (
                f"The regressors move together (a condition number of {condition:.2g}), which slows every "
                "algorithm. It may help to centre each column with offset."
            )

    def score(self, history: Array, samples: Samples, truth: Array | None, states: dict[str, Any]) -> Scores:
        estimates, (steps, sensors, parameters, runs) = history[1:], history[1:].shape
        wrong = estimates - self._optimum
        found = {"mse": dot(wrong, wrong)[:, :, 0]}
        if "loss" in self.scores:
            # The steps stand in as further runs, as many at a time as keep the arrays by row small.
            objective, found["loss"] = states["objective"], np.empty((steps, sensors, runs))
            for part in batches(0, steps, 1 + ROW_VALUES // max(1, objective.values.size * runs)):
                theta = estimates[part.start : part.stop].transpose(1, 2, 0, 3).reshape(sensors, parameters, -1)
                loss = objective.value(theta).reshape(sensors, len(part), runs) / self._rows_each
                found["loss"][part.start : part.stop] = loss.swapaxes(0, 1)
        if self._held_out is not None:
            found[self._tested] = np.empty((steps, sensors, runs))
            _test(np.ascontiguousarray(estimates), self._held_out, self._classifies, found[self._tested])
        return Scores(found)

    def answer(self, signals: Measurements, step: int) -> Array:
        return self._optimum

    def units(self, signals: Measurements) -> Array:
        return signals.derived(curvature).scale

    def size(self, signals: Measurements) -> float:
        *regressors, output = np.abs(signals.site.own["objective"].values).max(axis=0)
        return max([float(np.abs(self._optimum).max()), *(float(output / each) for each in regressors if each)])

    def variables(self, signals: Measurements) -> dict[str, tuple[Any, ...]]:
        rows = np.diff(signals.site.own["objective"].rows.first)
        return {"optimum": ("parameter", self._optimum[:, 0]), "rows": ("sensor", rows)}

    def findings(self, signals: Measurements, labels: Array) -> Findings:
        counts, bends = np.diff(signals.site.own["objective"].rows.first), signals.derived(curvature)
        held_out = 0 if self._held_out is None else self._held_out.shape[1]
        each = f"from {counts.min():,} to {counts.max():,}" if counts.min() < counts.max() else f"{counts.max():,}"
        rows = f"{counts.sum():,}, with {each} at each sensor"
        figures = {"rows": int(counts.sum()), "held_out": held_out, "condition_number": bends.condition}
        return Findings(
            rows=[
                ("rows", rows + f", and {held_out:,} held out" * bool(held_out)),
                ("condition number", f"{bends.condition:.3g}, with the columns scaled alike"),
            ],
            notes=[self.advice] if self.advice else [],
            figures={"dataset": figures | {"optimum": self._optimum[:, 0].tolist()}},
        )

    @property
    def _tested(self) -> str:
        return "accuracy" if self._classifies else "held_out_error"


@kernel
def _test(estimates: In4, columns: In2, classifies: bool, out: Out3) -> None:
    steps, sensors, parameters, runs = estimates.shape
    y, prediction = columns[parameters], np.empty(columns.shape[1])
    for s in range(steps):
        for i in range(sensors):
            for r in range(runs):
                for row in range(len(y)):
                    prediction[row] = 0.0
                for c in range(parameters):
                    theta = estimates[s, i, c, r]
                    for row in range(len(y)):
                        prediction[row] += theta * columns[c, row]
                right, squares = 0, 0.0
                for row in range(len(y) if classifies else 0):
                    right += (prediction[row] > 0) == (y[row] > 0)
                for row in range(0 if classifies else len(y)):
                    squares += (y[row] - prediction[row]) * (y[row] - prediction[row])
                out[s, i, r] = (right + squares) / len(y)
