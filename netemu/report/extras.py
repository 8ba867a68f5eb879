"""Figures that only some results have: the gap to the centre, the estimates of a log, and diagnostics."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.lines import Line2D

from netemu.report.drawing import COLOURS, Chart, canvas, legend, logarithmic, short
from netemu.report.lines import all_series
from netemu.results.dataset import scored_at_the_end
from netemu.results.stored import Stored

PARAMETERS = 6
DIAGNOSTICS = {
    "cooperative_excitation": "Cooperative excitation ratio (4)",
    "own_excitation": "Best single sensor's ratio (6)",
    "energy_condition": "cond(Rₖ)",
    "transition_norm": "‖Ψ(k,0)‖",
}


def extra_charts(result: Stored) -> Iterator[Chart]:
    data = result.data
    ours = [name for name, figures in result.summary["algorithms"].items() if figures.get("gap")]
    if ours:
        yield _gap(data["gap"].sel(algorithm=ours).isel(sensor=scored_at_the_end(data)))
    if any(figures["errors_are_from"] for figures in result.summary["algorithms"].values()) or "mse" not in data:
        yield _estimates(result)
    if "probe" in data.dims:
        yield _diagnostics(data)


def _gap(gap: xr.DataArray) -> Chart:
    stats = {"best sensor": gap.min("sensor"), "mean": gap.mean("sensor"), "worst sensor": gap.max("sensor")}
    numbers = xr.Dataset(stats).to_dataframe(["algorithm", "reference"]).dropna().reset_index()
    figure, (axes,) = canvas(height=1.4 + 0.3 * len(numbers))
    colours = dict(zip(gap["reference"].values, COLOURS * len(gap["reference"]), strict=False))
    for row, (_, reference, best, mean, worst) in enumerate(numbers.itertuples(index=False)):
        axes.plot([best, worst], [row, row], "|-", [mean], [row], "o", color=colours[reference])
    axes.set_yticks(range(len(numbers)), [short(name) for name in numbers["algorithm"]])
    axes.set(xlabel="‖θᵢ − θ_centre‖²", ylim=(len(numbers) - 0.5, -0.5))
    logarithmic(axes.xaxis)
    entries = [(Line2D([], [], color=colour, marker="o"), f"to {short(name)}") for name, colour in colours.items()]
    legend(figure, entries)
    caption = (
        "This is how far the sensors ended from each centralized algorithm's estimate. A bar runs from the nearest "
        "sensor to the farthest, and its dot is their mean. The centre has an error too, so a large distance need not "
        "mean a large error."
    )
    return Chart("gap", "Distance from the centre", caption, figure, numbers)


def _estimates(result: Stored) -> Chart:
    data, series = result.data, all_series({"": result})
    shown = data["mean_estimate"].isel(
        parameter=slice(PARAMETERS), step=slice(None, None, 1 + data.sizes["step"] // 1000)
    )
    count = shown.sizes["parameter"]
    rows = -(-count // 2)
    figure, panels = canvas(min(2, count), rows, 0.9 + 1.7 * rows)
    names = shown["regressor"].values if "regressor" in shown.coords else [f"parameter {n}" for n in range(count)]
    for axes, name, values in zip(panels, names, shown.values.transpose(2, 1, 0), strict=False):
        lines = [axes.plot(shown["step"], line, **one.pen)[0] for one, line in zip(series, values.T, strict=True)]
        axes.set(title=short(name), xlabel="step")
        if np.isfinite(values).any():  # The first few estimates can be wild, so the extremes are cut off.
            low, high = np.nanpercentile(values, [1, 99])
            margin = 0.1 * (high - low) or 0.1 * abs(high) or 1
            axes.set_ylim(low - margin, high + margin)
    for axes in panels[count:]:
        axes.remove()
    legend(figure, list(zip(lines, map(short, shown["algorithm"].values), strict=True)))
    caption = "Each panel shows one parameter's estimate, averaged over sensors and runs."
    if data.sizes["parameter"] > PARAMETERS:
        caption += f" Only the first {PARAMETERS} parameters are drawn."
    return Chart("estimates", "Estimates", caption, figure, shown.to_dataframe().reset_index())


def _diagnostics(data: xr.Dataset) -> Chart:
    figure, panels = canvas(2, 2, 4.8)
    for axes, (name, title) in zip(panels, DIAGNOSTICS.items(), strict=True):
        usable = np.isfinite(values := data[name].values)
        axes.plot(data["probe"][usable], values[usable], ".-", color=COLOURS[0])
        axes.set(title=title, xlabel="step", xlim=(0, data["probe"][-1]))
        logarithmic(axes.yaxis)
        if not usable.any():
            why = "infinite throughout" if np.isinf(values).any() else "left out"
            axes.text(0.5, 0.5, why, ha="center", transform=axes.transAxes)
            axes.set_yticks([])
    caption = (
        "These quantities from Gan and Liu's theorems are measured along the first run; (4) and (6) are their "
        "equations. If the ratio (4) and cond(Rₖ) stay bounded, then ‖Ψ‖ tends to 0. Look at the trends, because the "
        "bound on (4) may be any constant, so no single value passes or fails."
    )
    numbers = pd.DataFrame({"step": data["probe"], **{name: data[name] for name in DIAGNOSTICS}})
    return Chart("diagnostics", "Diagnostics", caption, figure, numbers)
