"""Figures over steps. Each takes one result or several, and draws a line for each algorithm."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from netemu.core.arrays import Array
from netemu.report.drawing import COLOURS, GREYS, Chart, canvas, footnote, legend, logarithmic
from netemu.results.stored import Stored

POINTS = 1_000
LINES = ["-", "--", ":"]


class Series(NamedTuple):
    name: str
    colour: str
    data: xr.Dataset  # of one algorithm
    figures: dict[str, Any]

    @property
    def pen(self) -> dict[str, Any]:
        """A reference is drawn wide and behind, so that an algorithm which matches it still shows."""
        return {"color": self.colour, **({"linewidth": 2.4, "zorder": 1.5} if self.figures["centralized"] else {})}

    def headline(self, scores: dict[str, Any]) -> str:
        """Returns the score to hold against traffic: the error, or in format 1 whatever a log with no θ has."""
        return "mse" if "mse" in scores and "mse" in self.data else self.figures["drawn"][0]


class Line(NamedTuple):
    series: Series
    x: Array
    values: dict[str, Array]  # drawn solid, dashed and dotted
    band: Array | None = None
    limits: tuple[float, float] | None = None  # of the y axis


def all_series(results: dict[str, Stored]) -> list[Series]:
    colours, greys = itertools.cycle(COLOURS), itertools.cycle(GREYS)
    return [
        Series(
            f"{label}: {name}" if len(results) > 1 else name,
            next(greys if figures["centralized"] else colours),
            result.data.isel(algorithm=index),
            figures,
        )
        for label, result in results.items()
        for index, (name, figures) in enumerate(result.summary["algorithms"].items())
    ]


def curve_charts(results: dict[str, Stored], own: Iterable[Chart] = ()) -> Iterator[Chart]:
    """Yields the figures, the most telling first. The problems' `own` follow those of the scores."""
    series, summary = all_series(results), next(iter(results.values())).summary
    scores = {name: score for result in results.values() for name, score in result.summary["scores"].items()}
    faults = [] if len(results) > 1 else [f for f in summary["faults"] if f["start"] or f["stop"] is not None]
    alone = all(result.summary["sensors"] == 1 for result in results.values())

    def chart(
        name: str, title: str, caption: str, y: str, lines: list[Line], x: str = "step", log: bool = True
    ) -> Iterator[Chart]:
        if not lines:
            return
        figure, (axes,) = canvas()
        entries, numbers = _draw(axes, lines, x)
        axes.set(xlabel=x, ylabel=y)
        if x == "step":
            entries += _shade(axes, faults, summary["steps"])
        else:
            logarithmic(axes.xaxis)
        if log:
            logarithmic(axes.yaxis)
        if limits := [line.limits for line in lines if line.limits]:
            axes.set_ylim(min(low for low, _ in limits), max(high for _, high in limits))
        if name == "error" and summary["tolerance"]:
            entries.append((axes.axhline(summary["tolerance"], color="#444444", lw=0.8, ls="-."), "tolerance"))
        legend(figure, entries)
        footnote(figure, summary["description"] if name == "error" and len(results) == 1 else None)
        yield Chart(name, title, caption, figure, numbers)

    for name in dict.fromkeys(name for one in series for name in one.figures["drawn"]):
        score, shown = scores[name], [one for one in series if name in one.figures["drawn"]]
        caption = score["caption"] + " The lines are the worst sensor and the best." * (
            score["headline"] == "max" and not alone
        )
        if name == "mse":
            caption += " Bands hold the worst sensor's error in 90% of the runs." * (summary["runs"] > 1)
            caption += "".join(
                {f" It is measured from {of}." for one in shown if (of := one.figures["errors_are_from"])}
            )
        lines = [_line(one, name, score) for one in shown]
        yield from chart(
            score["figure"] or name, score["title"], caption, score["label"], lines, log=score["logarithmic"]
        )
    yield from own
    yield from chart(
        "disagreement",
        "Disagreement",
        "The mean squared distance of the sensors' estimates from their mean.",
        "disagreement",
        [_over_runs(one) for one in series if not one.figures["centralized"] and not alone],
    )
    senders = [one for one in series if _sends(one)]
    yield from chart(
        "traffic",
        "Error against traffic",
        "What the accuracy cost, in bytes over all links of one run.",
        "largest mse" if "mse" in scores else "prediction error",
        [_against_bytes(one, _line(one, name := one.headline(scores), scores[name])) for one in senders],
        "bytes sent",
    )
    caption = "The share of the messages sent in each stretch of steps."
    lines = [_delivery(one) for one in senders if one.data.sizes["cause"]]
    yield from chart("delivery", "Messages delivered", caption, "% delivered", lines, log=False)


def _line(series: Series, name: str, score: dict[str, Any]) -> Line:
    if score["headline"] == "max":
        return _extremes(series, name, "worst_error" if name == "mse" else None)
    return (_mean if score["headline"] == "mean" else by_stretch)(series, name, score["label"])


def _draw(axes: Axes, lines: Sequence[Line], x: str) -> tuple[list[tuple[Any, str]], pd.DataFrame]:
    entries, tables = [], []
    for line in lines:
        for values, style in zip(line.values.values(), LINES, strict=False):
            axes.plot(line.x, values, style, marker="." if len(line.x) < 3 else "", **line.series.pen)
        table = pd.DataFrame({"algorithm": line.series.name, x: line.x, **line.values})
        if line.band is not None:
            axes.fill_between(line.x, *line.band, color=line.series.colour, alpha=0.16, linewidth=0)
            table["5% of runs"], table["95% of runs"] = line.band
        entries.append((Line2D([], [], **line.series.pen), line.series.name))
        tables.append(table)
    if len(names := max((list(line.values) for line in lines), key=len)) > 1:
        entries += [
            (Line2D([], [], color="#777777", ls=style), name) for name, style in zip(names, LINES, strict=False)
        ]
    axes.margins(x=0)
    return entries, pd.concat(tables)


def _shade(axes: Axes, faults: list[dict[str, Any]], steps: int) -> list[tuple[Any, str]]:
    periods = {(f["start"], min(steps, steps if f["stop"] is None else f["stop"])): f["name"] for f in faults}
    periods = {(start, stop): name for (start, stop), name in periods.items() if start < stop}
    for start, stop in list(periods)[:100]:
        axes.axvspan(start, stop, color="#000000", alpha=0.07, linewidth=0)
    name = next(iter(periods.values())) if len(periods) == len(faults) == 1 else "fault periods"
    return [(Patch(color="#000000", alpha=0.1), name)] if periods else []


def _thinned(series: Series) -> xr.Dataset:
    steps = series.data.sizes["step"]
    return series.data.isel(step=np.unique(np.linspace(0, steps - 1, POINTS + 1).astype(int)))


def _band(by_run: Array) -> Array | None:
    percentile = np.nanpercentile if np.isnan(by_run).any() else np.percentile  # which is far quicker
    return percentile(by_run, [5, 95], axis=1) if by_run.shape[1] > 1 else None


def _scored(series: Series, data: xr.Dataset, variable: str) -> Array:
    """Returns a variable by step and sensor, with NaN where the sensor is down."""
    masked = "scored" in data and not series.figures["centralized"]
    return np.where(data["scored"].values, data[variable].values, np.nan) if masked else data[variable].values


def _extremes(series: Series, variable: str, by_run: str | None = None) -> Line:
    data = _thinned(series)
    by_sensor = _scored(series, data, variable)
    values = {"worst sensor": np.nanmax(by_sensor, axis=1), "best sensor": np.nanmin(by_sensor, axis=1)}
    if series.figures["centralized"] or data.sizes["sensor"] == 1:
        del values["best sensor"]
    return Line(series, data["step"].values, values, _band(data[by_run].values) if by_run else None)


def _over_runs(series: Series) -> Line:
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
    return Line(
        series,
        steps,
        {f"mean {label}": mean, **values},
        limits=(max(0, low - 0.6 * (high - low)), high + 0.1 * (high - low)),
    )


def _stretches(series: Series) -> Array:
    """Returns the ends of at most 100 stretches, among the recorded steps."""
    return np.unique(np.linspace(0, series.data.sizes["step"] - 1, 101).astype(int))


def by_stretch(series: Series, variable: str, label: str) -> Line:
    """Returns the network's mean over at most 100 stretches. Format 1 has the recorded steps alone."""
    errors = series.data[f"network_{variable}" if "stretch" in series.data.dims else variable]
    steps = errors[errors.dims[0]].values
    ends = np.unique(np.searchsorted(steps, np.linspace(0, steps[-1], 101)))
    means = np.array([np.nanmean(errors.values[low + 1 : high + 1]) for low, high in itertools.pairwise(ends)])
    return Line(series, steps[ends[1:]], {label: means})


def _sends(series: Series) -> bool:
    return bool((series.data["network_bytes_sent"].values > 0).any())


def _against_bytes(series: Series, line: Line) -> Line:
    sent, (name, errors) = series.data["network_bytes_sent"].sel(step=line.x).values, next(iter(line.values.items()))
    return Line(series, sent[sent > 0], {name: errors[sent > 0]})


def _delivery(series: Series) -> Line:
    data = series.data.isel(step=_stretches(series))
    sent, delivered = (np.diff(data[f"network_messages_{fate}"].values) for fate in ("sent", "delivered"))
    return Line(series, data["step"].values[1:], {"% delivered": 100 * delivered / sent}, limits=(0, 110))
