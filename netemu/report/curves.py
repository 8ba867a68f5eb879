"""Figures over steps. Each takes one result or several, and draws a line for each algorithm."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from netemu.core.arrays import Array
from netemu.report.drawing import KEY, Chart, colours_of, footnote, legend, logarithmic, short
from netemu.report.scales import cut_off, decibels
from netemu.report.view import View
from netemu.results.stored import Stored

POINTS = 1_000
LINES = {"-": "solid", "--": "dashed", ":": "dotted"}
CROWDED = 4  # With more algorithms than this, each gets one line and no band.
MARKS = 100  # At most this many faults and jumps are marked.
ALIKE = 0.01  # Lines hide each other if they are within this share of their range.
THEORY = "theory"
OVER_SENSORS: dict[str, tuple[str, Any]] = {
    "worst": ("worst sensor", np.nanmax),
    "best": ("best sensor", np.nanmin),
    "mean": ("network mean", np.nanmean),
    "median": ("median sensor", np.nanmedian),
}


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
    hidden: tuple[str, ...] = ()  # These values are left to the CSV.

    @property
    def main(self) -> Array:
        return next(iter(self.values.values()))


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


class Panel(NamedTuple):
    """What a figure over steps or bytes shows."""

    name: str
    title: str
    caption: str
    y: str
    lines: list[Line]
    x: str = "step"
    log: bool = True
    db: bool = False
    by_sensor: bool = False  # It takes a statistic.


def curve_charts(results: dict[str, Stored], own: Iterable[Chart] = (), view: View | None = None) -> Iterator[Chart]:
    """Yields the figures, the most telling first. The problems' `own` follow those of the scores."""
    series, summary, view = all_series(results), next(iter(results.values())).summary, view or View()
    scores = {name: score for result in results.values() for name, score in result.summary["scores"].items()}
    alone = all(result.summary["sensors"] == 1 for result in results.values())
    if len(results) > 1:  # What is marked would hold for one of them alone.
        summary = {**summary, "faults": [], "jumps": [], "description": None, "runs": None}

    def charts(found: Iterable[Panel]) -> Iterator[Chart]:
        return (_chart(curves, summary, view.of(curves.name)) for curves in found if curves.lines)

    yield from charts(_of_scores(series, scores, view))
    yield from own
    yield from charts(_of_the_network(series, scores, alone, view))


def _of_scores(series: list[Series], scores: dict[str, Any], view: View) -> Iterator[Panel]:
    for name in dict.fromkeys(name for one in series for name in one.figures["drawn"]):
        score, shown = scores[name], [one for one in series if name in one.figures["drawn"]]
        figure, caption = score["figure"] or name, score["caption"]
        statistic = view.of(figure).statistic
        lines = [_line(one, name, score, statistic) for one in shown]
        # The best sensor of a single run is mostly noise.
        crowded = len(lines) > (CROWDED if shown[0].data.sizes["run"] > 1 else 2)
        if crowded and not statistic:
            lines = [line._replace(hidden=("best sensor", "band")) for line in lines]
        if name == "mse":
            caption += "".join(
                {f" It is measured from {of}." for one in shown if (of := one.figures["errors_are_from"])}
            )
        looks = {"log": score["logarithmic"], "db": name == "emse", "by_sensor": True}
        yield Panel(figure, score["title"], caption, score["label"], lines, **looks)
    # The report has this one where there is a theory to hold it against, and `plot` has it for any result.
    if "mse" in scores and (view.name == "msd" or any(has_theory(one.data) for one in series)):
        statistic = view.of("msd").statistic or "mean"
        lines = [_over_sensors(one, "mse", statistic, theory=True) for one in series if "mse" in one.data]
        caption = "The mean-square deviation is ‖θᵢ − θ‖², averaged over runs and sensors."
        yield Panel("msd", "Network MSD", caption, "MSD", lines, db=True, by_sensor=True)


def _of_the_network(series: list[Series], scores: dict[str, Any], alone: bool, view: View) -> Iterator[Panel]:
    lines = [_over_runs(one) for one in series if not one.figures["centralized"] and not alone]
    lines = [line._replace(hidden=("band",) * (len(lines) > CROWDED)) for line in lines]
    caption = "The mean squared distance of the sensors' estimates from their mean."
    yield Panel("disagreement", "Disagreement", caption, "disagreement", lines)
    senders, statistic = [one for one in series if _sends(one)], view.of("traffic").statistic
    lines = [_against_bytes(one, _line(one, name := one.headline(scores), scores[name], statistic)) for one in senders]
    caption = "What the accuracy cost, in bytes over all links of one run."
    y = "mse" if "mse" in scores else "prediction error"
    yield Panel("traffic", "Error against traffic", caption, y, lines, "bytes sent", by_sensor=True)
    caption = "The share of the messages sent in each stretch of steps."
    lines = [_delivery(one) for one in senders if one.data.sizes["cause"]]
    yield Panel("delivery", "Messages delivered", caption, "% delivered", lines, log=False)


def _chart(curves: Panel, summary: dict[str, Any], view: View) -> Chart:
    (figure, axes), lines, db = view.canvas(), curves.lines, view.in_db(curves.db)
    scaled, unit = (decibels, " (dB)") if db else (np.asarray, "")
    cut = cut_off([line.main for line in lines], db)
    notes = cut.notes if curves.log else [""] * len(lines)
    pens = [_pen(line, lines[index + 1 :]) for index, line in enumerate(lines)]
    numbers = pd.concat([_draw(axes, line, pen, curves.x, scaled, unit) for line, pen in zip(lines, pens, strict=True)])
    entries = [
        (Line2D([], [], **pen), short(line.series.name) + note)
        for line, pen, note in zip(lines, pens, notes, strict=True)
    ]
    key, names = _key(lines), {name for line in lines for name in line.values if name not in (THEORY, *line.hidden)}
    # One statistic is named on the axis, and several in the key.
    lone = len(names) == 1 and names <= {label for label, _ in OVER_SENSORS.values()} and summary["sensors"] > 1
    axes.set(xlabel=curves.x, ylabel=curves.y + (f", {names.pop()}" if lone else "") + unit)
    axes.margins(x=0)
    if curves.x == "step":
        key += _marks(axes, summary)
    else:
        logarithmic(axes.xaxis)
    if curves.log and not db:
        logarithmic(axes.yaxis)
    if curves.name == "error" and summary["tolerance"]:
        level = float(scaled(summary["tolerance"]))
        key.append((axes.axhline(level, color=KEY, lw=0.8, ls="-."), "level: the tolerance"))
    if limits := [line.limits for line in lines if line.limits and not db]:
        axes.set_ylim(min(low for low, _ in limits), max(high for _, high in limits))
    elif curves.log and cut.low and cut.high:
        axes.set_ylim(*scaled(np.array([cut.low, cut.high])))
    legend(view.ax or figure, entries, key)
    if curves.name == "error" and view.ax is None and view.size is None:
        footnote(figure, summary["description"])
    takes = ("ax", *["db"] * curves.log, *["statistic"] * curves.by_sensor)
    caption = curves.caption.replace(", averaged over runs.", ".") if summary["runs"] == 1 else curves.caption
    return Chart(curves.name, curves.title, caption, figure, numbers, takes)


def _line(series: Series, name: str, score: dict[str, Any], statistic: str | None) -> Line:
    if statistic or score["headline"] == "max":
        return _over_sensors(series, name, statistic or "range")
    return (_mean if score["headline"] == "mean" else by_stretch)(series, name, score["label"])


def _pen(line: Line, later: Sequence[Line]) -> dict[str, Any]:
    """A line is drawn wider if a later one would hide it."""
    own = decibels(line.main)
    near = ALIKE * (np.nanmax(own) - np.nanmin(own)) if len(own) else 0
    above = (other for other in later if np.array_equal(other.x, line.x) and not other.series.figures["centralized"])
    hidden = any((np.abs(decibels(other.main) - own) <= near).mean() > 0.9 for other in above)
    return line.series.pen | ({"linewidth": 2.8} if hidden else {})


def _draw(axes: Axes, line: Line, pen: dict[str, Any], x: str, scaled: Any, unit: str) -> pd.DataFrame:
    """Draws one algorithm, and returns its numbers."""
    columns = {name: scaled(values) for name, values in line.values.items()}
    shown = [name for name in columns if name not in (THEORY, *line.hidden)]
    if THEORY in columns:  # The simulation is paler, or it would hide a theory that it matches.
        dark = tuple(0.6 * part for part in to_rgb(line.series.colour))
        axes.plot(line.x, columns[THEORY], "--", color=dark, linewidth=1, zorder=3)
        pen = {**pen, "alpha": 0.7}
    for name, style in zip(shown, LINES, strict=False):
        axes.plot(line.x, columns[name], style, marker="." if len(line.x) < 3 else "", **pen)
    if line.band is not None:
        columns["5% of runs"], columns["95% of runs"] = band = scaled(line.band)
        if "band" not in line.hidden:
            axes.fill_between(line.x, *band, color=line.series.colour, alpha=0.16, linewidth=0)
    named = {name + unit: values for name, values in columns.items()}
    return pd.DataFrame({"algorithm": line.series.name, x: line.x, **named})


def _key(lines: Sequence[Line]) -> list[tuple[Any, str]]:
    """Returns what explains the styles of line, and the bands."""
    names = max(([name for name in line.values if name not in (THEORY, *line.hidden)] for line in lines), key=len)
    if any(THEORY in line.values for line in lines):
        names = ["simulation", THEORY]
    key: list[tuple[Any, str]] = [
        (Line2D([], [], color=KEY, ls=style, linewidth=1), f"{word}: {name}")
        for name, (style, word) in zip(names, LINES.items(), strict=False)
        if len(names) > 1
    ]
    if any(line.band is not None and "band" not in line.hidden for line in lines):
        of = ",\nat the worst sensor" * ("best sensor" in names)
        key.append((Patch(color=lines[0].series.colour, alpha=0.2, linewidth=0), f"band: 90% of runs{of}"))
    return key


def _marks(axes: Axes, summary: dict[str, Any]) -> list[tuple[Any, str]]:
    """Shades the faults that start or stop along the way, and marks the jumps of θ. Returns their key."""
    steps, faults = summary["steps"], [f for f in summary["faults"] if f["start"] or f["stop"] is not None]
    periods = {(f["start"], min(steps, steps if f["stop"] is None else f["stop"])): f["name"] for f in faults}
    periods = {(start, stop): name for (start, stop), name in periods.items() if start < stop}
    for start, stop in list(periods)[:MARKS]:
        axes.axvspan(start, stop, color="#000000", alpha=0.07, linewidth=0)
    name = short(next(iter(periods.values())), 24) if len(periods) == len(faults) == 1 else "faults"
    key: list[tuple[Any, str]] = [(Patch(color="#000000", alpha=0.1, linewidth=0), f"shade: {name}")] * bool(periods)
    if jumps := summary.get("jumps", [])[:MARKS]:
        mark: dict[str, Any] = {"color": KEY, "marker": "v", "markersize": 5, "linestyle": ""}
        axes.plot(jumps, np.ones(len(jumps)), transform=axes.get_xaxis_transform(), clip_on=False, **mark)
        axes.vlines(jumps, 0, 1, KEY, ":", linewidth=0.7, transform=axes.get_xaxis_transform())
        key.append((Line2D([], [], **mark), "θ jumps"))
    return key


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


def _over_sensors(series: Series, variable: str, statistic: str, theory: bool = False) -> Line:
    data, one = _thinned(series), series.figures["centralized"] or series.data.sizes["sensor"] == 1
    chosen = ["worst", "best"][: 2 - one] if statistic == "range" else [statistic]
    ways, by_sensor = [OVER_SENSORS[name] for name in chosen], _scored(series, data, variable)
    values = {label: reduce(by_sensor, axis=1) for label, reduce in ways}
    if theory and len(ways) == 1 and statistic != "range" and has_theory(data):
        values[THEORY] = ways[0][1](data["theory_mse"].values, axis=1)
    banded = variable == "mse" and chosen[0] == "worst"
    return Line(series, data["step"].values, values, _band(data["worst_error"].values) if banded else None)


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
