"""Averaging: each sensor starts from a vector of its own, and all seek the mean."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from netemu.core.arrays import Array, Samples
from netemu.core.errors import BadInput
from netemu.core.sums import dot
from netemu.problems.base import MSE, Findings, Problem, Score, Scores
from netemu.signals.base import Measurements, Site


class AveragingSample(NamedTuple):
    value: Array  # what each sensor started from, as (sensor, component, 1)
    network_size: Array  # the number of sensors in the whole network, as (1,)
    step: int
    prepared: tuple[Array, ...] = ()


class Averaging(Problem):
    name: ClassVar[str] = "averaging"
    sample: ClassVar[type[tuple]] = AveragingSample

    scores = {  # noqa: RUF012
        "mse": MSE._replace(title="Distance to the mean", caption="‖θᵢ − mean‖², averaged over runs."),
        "offset": Score(
            "offset",
            "Offset from the mean",
            "The first component of θᵢ − mean, averaged over runs. Sensors can agree, and still be off.",
            headline="mean",
            logarithmic=False,
        ),
    }

    def __init__(self, signals: Measurements) -> None:
        if "value" not in signals.site.own:
            raise BadInput("needs signals of the kind values")
        self._mean = np.array([[math.fsum(column) / len(column)] for column in _values(signals).T])

    def first_estimate(self, site: Site, initial: list[float] | None, centralized: bool) -> Array:
        return super().first_estimate(site, initial, centralized) if centralized else site.own["value"]

    def score(self, history: Array, samples: Samples, truth: Array | None, states: dict[str, Array]) -> Scores:
        wrong = history[1:] - self._mean
        return Scores({"mse": dot(wrong, wrong)[:, :, 0], "offset": wrong[:, :, 0]})

    def answer(self, signals: Measurements, step: int) -> Array:
        return self._mean

    def units(self, signals: Measurements) -> Array:
        squares = (_values(signals) ** 2).mean(axis=0)
        return 1 / np.where(squares > 1e-300, squares, 1)

    def least_size(self, signals: Measurements) -> float:
        """A mean may be near 0, so errors are also held against how far the values lie from it."""
        return float(_values(signals).var(axis=0) @ self.units(signals))

    def size(self, signals: Measurements) -> float:
        return float(np.abs(_values(signals)).max())

    def variables(self, signals: Measurements) -> dict[str, tuple[Any, ...]]:
        return {"true_mean": ("parameter", self._mean[:, 0]), "own_value": (("sensor", "parameter"), _values(signals))}

    def findings(self, signals: Measurements, labels: Array) -> Findings:
        mean = self._mean[:, 0].tolist()
        shown = ", ".join(f"{value:.6g}" for value in mean[:8]) + ", …" * (len(mean) > 8)
        return Findings(rows=[("mean of the values", shown)], figures={"mean": mean})


def _values(signals: Measurements) -> Array:
    return signals.site.own["value"][:, :, 0]
