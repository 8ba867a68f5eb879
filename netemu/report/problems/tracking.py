"""Figures of tracking: the track against the truth, and NEES with its band."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.lines import Line2D

from netemu.report.drawing import Chart, canvas, caption_of, legend, logarithmic, short
from netemu.report.lines import Series, all_series, by_stretch
from netemu.report.scales import spaced
from netemu.results.stored import Stored

POINTS, PANELS = 3_000, 12
NARROWEST, TALLEST = 8, 0.9  # These bound the ratio of a panel's sides, and of the figure's height to its width.
HIGHEST = 4  # A filter this many times above the top of the band is cut off, as it would squeeze the rest together.
FARTHEST = 0.5  # An estimate is cut off if it strays beyond the true track by this share of the track's extent.


def charts(result: Stored) -> Iterator[Chart]:
    series = all_series({"": result})
    yield _track(result, series)
    if "nees_band" in result.data:
        yield _nees(result.data, series, result.summary["runs"])


def _track(result: Stored, series: list[Series]) -> Chart:
    """Gives each algorithm a panel, as good filters would hide each other and the truth."""
    data, planar = result.data, result.data["track"].attrs["axes"] > 1
    rows = spaced(data.sizes["step"], POINTS, first=1)
    planar &= bool(np.isfinite(data["track"].values[:, :2]).all(axis=1).any())
    names = ("x", "y") if planar else ("step", "x")

    def points(states: xr.DataArray) -> np.ndarray:
        return states.values[rows, :2] if planar else np.column_stack([data["step"][rows], states.values[rows, 0]])

    shown, truth, stand_in = series[:PANELS], points(data["track"]), series[0].figures["errors_are_from"]
    sensors = data["sensor_position"].values if planar and "sensor_position" in data else np.zeros((0, 2))
    called = "smoothed" if stand_in else "true"
    tracks = {f"({called})": truth} | {one.name: points(one.data["first_run"]) for one in series}
    low, high = _limits(np.vstack([truth, sensors]), np.vstack([tracks[one.name] for one in shown]))
    # Both axes have one scale, unless that would make a panel too narrow to read.
    shape = (high - low)[1] / (high - low)[0]
    to_scale = planar and 1 / NARROWEST < shape < NARROWEST
    shape = shape if to_scale else 0.5
    columns = next((n for n in (1, 2) if -(-len(shown) // n) * shape / n <= TALLEST or n == len(shown)), 3)
    lines = -(-len(shown) // columns)
    figure, panels = canvas(columns, lines, 0.6 + lines * (0.5 + min(4.2, 6.2 * shape / columns)))  # in inches
    start = truth[np.isfinite(truth).all(axis=1)][:1]
    for index, (axes, one) in enumerate(zip(panels, shown, strict=False)):
        axes.plot(*sensors.T, "^", color="#999999", markersize=4 if len(sensors) < 200 else 1)
        axes.plot(*tracks[one.name].T, color=one.colour, linewidth=1)
        axes.plot(*truth.T, color="#bbbbbb", linewidth=3, zorder=1.5)
        axes.plot(*start.T, "o", color="black", markerfacecolor="white", markersize=5)
        axes.set(title=short(one.name), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        at_bottom, at_left = index + columns >= len(shown), index % columns == 0
        axes.set(xlabel=names[0] if at_bottom else "", ylabel=names[1] if at_left else "")
        axes.locator_params(nbins=4)  # Ticks that follow the size would change after the layout, and push labels out.
        if to_scale:
            axes.set_aspect("equal")
    for axes in panels[len(shown) :]:
        axes.remove()
    entries = [(Line2D([], [], color="#bbbbbb", linewidth=3), f"{called} track")]
    entries += [(Line2D([], [], color="black", markerfacecolor="white", marker="o", ls=""), "start")]
    if len(sensors):
        entries.append((Line2D([], [], color="#999999", marker="^", ls=""), "sensors"))
    figure.legend(*zip(*entries, strict=True), loc="outside lower center", ncols=3, fontsize=8)
    sentences = {
        "Each panel shows the mean of the sensors' estimates under one algorithm.": True,
        "Only the first run is drawn.": result.summary["runs"] > 1,
        f"The true track is not known, so the grey line is {stand_in}.": stand_in,
        f"Only the first {PANELS} algorithms are drawn.": len(series) > PANELS,
    }
    numbers = pd.concat(
        pd.DataFrame({"track": name, "step": data["step"].values[rows], **dict(zip(names, track.T, strict=True))})
        for name, track in tracks.items()
    )
    return Chart("track", "The track", caption_of(sentences), figure, numbers)


def _limits(scene: np.ndarray, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns corners that hold the truth and the sensors, and the estimates unless they are wild."""
    low, high = np.nan_to_num(np.nanmin(scene, axis=0)), np.nan_to_num(np.nanmax(scene, axis=0))
    room = FARTHEST * ((high - low).max() or 1)
    near = estimates[((estimates >= low - room) & (estimates <= high + room)).all(axis=1)]
    low, high = np.vstack([low, near]).min(axis=0), np.vstack([high, near]).max(axis=0)
    margin = 0.05 * np.where(high > low, high - low, room)
    return low - margin, high + margin


def _nees(data: xr.Dataset, series: list[Series], runs: int) -> Chart:
    (low, high), expected = data["nees_band"].values, data["nees_band"].attrs["expected"]
    figure, (axes,) = canvas()
    entries: list[tuple[Any, str]] = []
    tables = []
    for one in series:
        line = by_stretch(one, "nees", "NEES")
        entries.append((axes.plot(line.x, line.values["NEES"], **one.pen)[0], short(one.name)))
        tables.append(pd.DataFrame({"algorithm": one.name, "step": line.x, **line.values}))
    band = axes.axhspan(low, high, color="#009E73", alpha=0.13, linewidth=0)
    level = axes.axhline(expected, color="#444444", linewidth=0.8, linestyle="-.")
    key = [(band, "band: 95% of a\nconsistent filter's steps"), (level, "level: its mean")]
    axes.set(xlabel="step", ylabel="NEES")
    axes.margins(x=0)
    axes.update_datalim([(1, low), (1, high)])
    typical = np.nan_to_num([table["NEES"].median() for table in tables], nan=np.inf)
    top = max(table["NEES"].max() for table in tables)
    near = [table["NEES"].max() for table, usual in zip(tables, typical, strict=True) if usual < HIGHEST * high]
    if cut := bool(near) and top > (limit := max(*near, 2 * high)):
        axes.set_ylim(0, 1.05 * limit)
    else:
        logarithmic(axes.yaxis)
    legend(figure, entries, key)
    caption = (
        "NEES is the squared error in units of the filter's own covariance. Here it is averaged over "
        f"sensors{', runs' if runs > 1 else ''} and stretches of steps. A consistent filter is near {expected}, and "
        "within the band at 95% of single steps. One above the band is overconfident, and one below it is cautious."
    )
    if cut:
        caption += " Lines far above the band are cut off."
    numbers = pd.concat(tables).assign(**{"band from": low, "band to": high})
    return Chart("nees", "Is the covariance honest?", caption, figure, numbers)
