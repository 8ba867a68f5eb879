"""Draws a sweep as a figure."""

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from netemu.report.drawing import (
    COLOURS,
    KEY,
    LOG_RATIO,
    Chart,
    Picture,
    canvas,
    colour_bar,
    legend,
    logarithmic,
    short,
)
from netemu.report.rows import Summary
from netemu.report.scales import cut_off
from netemu.report.sweep_tables import when_measured
from netemu.report.view import View, colours_in
from netemu.results.stored import Stored
from netemu.results.sweep import NO_FAILURE

MOST_TICKS, WORST_SHOWN = 15, 20  # More labels than these would not fit on a heat map's axis or in a ranking.
DIVERGED = "Runs that diverged are left out, so a point is missing if all of its runs did, or if it could not be run."


def _point_frame(summary: Summary) -> pd.DataFrame:
    """Returns a table with a row for each point and algorithm."""
    return pd.DataFrame(
        {**point["values"], "algorithm": name, summary["measure"]: found["error"], "status": found["status"]}
        for point in summary["points"]
        for name, found in point["algorithms"].items()
    ).astype({summary["measure"]: float})


def sweep_chart(result: Stored, view: View) -> Chart:
    summary = result.summary
    numbers, keys, measure = _point_frame(summary), summary["keys"], summary["measure"]
    lead = numbers[numbers["algorithm"] == summary["algorithm"]]
    whose = f"This is the {measure} of {summary['algorithm']} {when_measured(measure)}"
    if summary["each"]:
        caption = f"{whose}, when one {summary['each']} is down for the whole run. The worst failures come first."
        return Chart("sweep", "Weak points", caption, _ranking(lead, keys[0], measure), numbers)
    if len(keys) == 2:
        caption = f"{whose}. A dot marks a point that misses the expectation. {DIVERGED}"
        return Chart("sweep", "Sweep", caption, _heat_map(lead, keys, measure), numbers)
    figure = _curves(numbers, keys, measure, colours_in(result) if len(keys) == 1 else {}, view)
    caption = f"This is the {measure} {when_measured(measure)}. {DIVERGED}"
    return Chart("sweep", "Sweep", caption, figure, numbers, ("db", "ax"))


def _curves(numbers: pd.DataFrame, keys: list[str], measure: str, colours: dict[str, str], view: View) -> Picture:
    (figure, axes), scale = view.canvas(), view.scale()
    numeric, entries = numbers[keys[0]].dtype.kind in "if", []
    lines = list(numbers.groupby(["algorithm", *keys[1:]], sort=False))
    cut = cut_off([line[measure].to_numpy() for _, line in lines], scale.db, runaways=False)
    for index, (names, line) in enumerate(lines):
        line = line.sort_values(keys[0]) if numeric else line
        x, missed = line[keys[0]] if numeric else line[keys[0]].map(short), line["status"] == "missed"
        colour, y = colours.get(names[0], COLOURS[index % len(COLOURS)]), scale.of(line[measure].to_numpy())
        entries.append((axes.plot(x, y, "o-", color=colour)[0], short(", ".join(map(str, names))) + cut.notes[index]))
        axes.plot(x[missed], y[missed], "o", color=colour, markerfacecolor="white")
    axes.set_xlabel(short(keys[0], most=60), parse_math=False)
    axes.set_ylabel(measure + scale.unit)
    if not scale.db:
        logarithmic(axes.yaxis)
    scale.limit(axes, cut)
    if numeric and numbers[keys[0]].min() > 0:
        logarithmic(axes.xaxis)
    hollow = Line2D([], [], color=KEY, marker="o", markerfacecolor="white", ls=""), "hollow: misses\nthe expectation"
    legend(view.ax or figure, entries, [hollow] if (numbers["status"] == "missed").any() else [])
    return figure


def _heat_map(numbers: pd.DataFrame, keys: list[str], measure: str) -> Picture:
    (x, across), (y, up) = (pd.factorize(numbers[key].astype(str)) for key in keys)
    grid = np.full((len(up), len(across)), np.nan)
    grid[y, x] = numbers[measure]
    figure, (axes,) = canvas(height=4.2)
    wide = 0 < LOG_RATIO * np.nanmin(grid) < np.nanmax(grid)
    image = axes.imshow(grid, norm="log" if wide else "linear", origin="lower", aspect="auto")
    colour_bar(figure, image, measure, in_powers=True)
    for axis, key, values in (axes.xaxis, keys[0], across), (axes.yaxis, keys[1], up):
        ticks = range(0, len(values), 1 + len(values) // MOST_TICKS)
        axis.set_ticks(ticks, [short(values[index], most=14) for index in ticks])
        axis.set_label_text(short(key, most=60))
    missed = (numbers["status"] == "missed").to_numpy()
    axes.plot(x[missed], y[missed], "o", color="black", markerfacecolor="white")
    axes.grid(False)
    return figure


def _ranking(numbers: pd.DataFrame, key: str, measure: str) -> Picture:
    intact, worst = numbers[numbers[key] == NO_FAILURE], numbers[numbers[key] != NO_FAILURE].head(WORST_SHOWN)
    figure, (axes,) = canvas(height=1.3 + 0.22 * len(worst))  # These are inches for the margins and for each row.
    axes.plot(worst[measure], range(len(worst)), "o", color=COLOURS[0])
    marks = [f" ({status})" if status in ("diverged", "failed") else "" for status in worst["status"]]
    names = [short(name) + mark for name, mark in zip(worst[key], marks, strict=True)]
    axes.set_yticks(range(len(worst)), names)
    axes.set(xlabel=measure, ylabel=key.replace("_", " "), ylim=(len(worst) - 0.5, -0.5))
    if (baseline := intact[measure].sum()) > 0:
        (line,) = axes.plot([baseline] * 2, [-0.5, len(worst) - 0.5], "--", color="#777777")
        legend(figure, [(line, "nothing fails")])
    logarithmic(axes.xaxis)
    return figure
