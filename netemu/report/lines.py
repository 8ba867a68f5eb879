"""The numbers behind the figures over steps: one line for each algorithm."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from netemu.core.arrays import Array
from netemu.report.drawing import colours_of
from netemu.report.scales import spaced
from netemu.results.stored import Stored

POINTS, STRETCHES = 1_000, 100  # A line has at most this many steps, or means over this many stretches of steps.
THEORY = "theory"
OVER_SENSORS: dict[str, tuple[str, Any]] = {
    "worst": ("worst sensor", np.nanmax),
    "best": ("best sensor", np.nanmin),
    "mean": ("network mean", np.nanmean),
    "median": ("median sensor", np.nanmedian),
}


class Series(NamedTuple):
    """One algorithm of one result."""

    name: str
    colour: str
    data: xr.Dataset  # of one algorithm
    figures: dict[str, Any]

    @property
    def pen(self) -> dict[str, Any]:
        """A reference is drawn wide and behind, so that an algorithm which matches it still shows."""
        return {"color": self.colour, **({"linewidth": 2.4, "zorder": 1.5} if self.figures["centralized"] else {})}

    @property
    def sends(self) -> bool:
        return bool((self.data["network_bytes_sent"].values > 0).any())


class Line(NamedTuple):
    series: Series
    x: Array
    values: dict[str, Array]  # drawn solid, dashed and dotted
    band: Array | None = None
    limits: tuple[float, float] | None = None  # of the y axis
    hidden: tuple[str, ...] = ()  # These values are left to the CSV.

    @property
    def main(self) -> Array:
        return next(iter(self.values.values()))

    @property
    def shown(self) -> list[str]:
        """The names of the simulated values that are drawn."""
        return [name for name in self.values if name not in (THEORY, *self.hidden)]


def all_series(results: dict[str, Stored]) -> list[Series]:
    found = [
        (f"{label}: {name}" if len(results) > 1 else name, result.data.isel(algorithm=index), figures)
        for label, result in results.items()
        for index, (name, figures) in enumerate(result.summary["algorithms"].items())
    ]
    colours = colours_of(figures for *_, figures in found)
    return [Series(name, colour, data, figures) for (name, data, figures), colour in zip(found, colours, strict=True)]


def has_theory(data: xr.Dataset) -> bool:
    return "theory_mse" in data and bool(np.isfinite(data["theory_mse"].values[..., 0, :]).any())


def of_score(series: Series, name: str, score: dict[str, Any], statistic: str | None) -> Line:
    if statistic or score["headline"] == "max":
        return over_sensors(series, name, statistic or "range")
    if score["headline"] == "mean":
        return _mean(series, name, score["label"])
    return by_stretch(series, name, score["label"])


def _thinned(series: Series) -> xr.Dataset:
    return series.data.isel(step=spaced(series.data.sizes["step"], POINTS + 1))


def _band(by_run: Array) -> Array | None:
    percentile = np.nanpercentile if np.isnan(by_run).any() else np.percentile  # The plain one is far quicker.
    return percentile(by_run, [5, 95], axis=1) if by_run.shape[1] > 1 else None


def _scored(series: Series, data: xr.Dataset, variable: str) -> Array:
    """Returns a variable by step and sensor, with NaN where the sensor is down."""
    masked = "scored" in data and not series.figures["centralized"]
    return np.where(data["scored"].values, data[variable].values, np.nan) if masked else data[variable].values


def over_sensors(series: Series, variable: str, statistic: str, theory: bool = False) -> Line:
    data, chosen = _thinned(series), [statistic]
    if statistic == "range":
        one_estimate = series.figures["centralized"] or data.sizes["sensor"] == 1
        chosen = ["worst"] if one_estimate else ["worst", "best"]
    ways, by_sensor = [OVER_SENSORS[name] for name in chosen], _scored(series, data, variable)
    values = {label: reduce(by_sensor, axis=1) for label, reduce in ways}
    if theory and statistic != "range" and has_theory(data):
        _, reduce = OVER_SENSORS[statistic]
        values[THEORY] = reduce(data["theory_mse"].values, axis=1)
    banded = variable == "mse" and chosen[0] == "worst"
    return Line(series, data["step"].values, values, _band(data["worst_error"].values) if banded else None)


def disagreement(series: Series) -> Line:
    data = _thinned(series)
    by_run = data["disagreement"].values
    return Line(series, data["step"].values[1:], {"disagreement": np.nanmean(by_run, axis=1)[1:]}, _band(by_run[1:]))


def _mean(series: Series, variable: str, label: str) -> Line:
    """Returns the mean over the sensors, with the bounds of the algorithm's theorems if it has any."""
    data = _thinned(series)
    steps, mean = data["step"].values, np.nanmean(_scored(series, data, variable), axis=1)
    if not (bounds := series.figures.get("bounds")):
        return Line(series, steps, {f"mean {label}": mean})
    lower = bounds["start"] * bounds["shrink"] ** steps
    values = {"upper bound (Theorem 1)": np.full(len(steps), bounds["upper"]), "lower bound (Theorem 2)": lower}
    # The lower bound soon falls to 0, and would squeeze the rest into a corner.
    low, high = np.nanmin([*mean, bounds["start"]]), bounds["upper"]
    limits = max(0, low - 0.6 * (high - low)), high + 0.1 * (high - low)
    return Line(series, steps, {f"mean {label}": mean, **values}, limits=limits)


def by_stretch(series: Series, variable: str, label: str) -> Line:
    """Returns the network's mean over each stretch of steps. Format 1 has only the recorded steps to take it from."""
    errors = series.data[f"network_{variable}" if "stretch" in series.data.dims else variable]
    steps = errors[errors.dims[0]].values
    ends = np.unique(np.searchsorted(steps, np.linspace(0, steps[-1], STRETCHES + 1)))
    means = np.array([np.nanmean(errors.values[low + 1 : high + 1]) for low, high in itertools.pairwise(ends)])
    return Line(series, steps[ends[1:]], {label: means})


def against_bytes(series: Series, scores: dict[str, Any], statistic: str | None) -> Line:
    """Returns the error against the bytes sent. In format 1, a log with no θ has only its prediction error."""
    score = "mse" if "mse" in scores and "mse" in series.data else series.figures["drawn"][0]
    line = of_score(series, score, scores[score], statistic)
    sent = series.data["network_bytes_sent"].sel(step=line.x).values
    return Line(series, sent[sent > 0], {line.shown[0]: line.main[sent > 0]})


def delivery(series: Series) -> Line:
    data = series.data.isel(step=spaced(series.data.sizes["step"], STRETCHES + 1))
    sent, delivered = (np.diff(data[f"network_messages_{fate}"].values) for fate in ("sent", "delivered"))
    return Line(series, data["step"].values[1:], {"% delivered": 100 * delivered / sent}, limits=(0, 110))
