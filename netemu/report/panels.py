"""Draws lines over steps or bytes, with their legend and the marks of faults."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from netemu.report.drawing import KEY, Chart, footnote, legend, logarithmic, short
from netemu.report.lines import OVER_SENSORS, THEORY, Line
from netemu.report.scales import Scale, cut_off, decibels
from netemu.report.view import View

STYLES = {"-": "solid", "--": "dashed", ":": "dotted"}
MARKS = 100  # At most this many faults and jumps are marked.
ALIKE = 0.01  # Lines hide each other if they are within this share of their range.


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


def panel_chart(panel: Panel, summary: dict[str, Any], view: View) -> Chart:
    (figure, axes), lines, scale = view.canvas(), panel.lines, view.scale(panel.db)
    cut = cut_off([line.main for line in lines], scale.db)
    notes = cut.notes if panel.log else [""] * len(lines)
    entries, tables = [], []
    for index, (line, note) in enumerate(zip(lines, notes, strict=True)):
        pen = _pen(line, lines[index + 1 :])
        tables.append(_draw(axes, line, pen, panel.x, scale))
        entries.append((Line2D([], [], **pen), short(line.series.name) + note))
    key, names = _key(lines), {name for line in lines for name in line.shown}
    # One statistic is named on the axis, and several in the key.
    lone = len(names) == 1 and names <= {label for label, _ in OVER_SENSORS.values()} and summary["sensors"] > 1
    axes.set(xlabel=panel.x, ylabel=panel.y + (f", {names.pop()}" if lone else "") + scale.unit)
    axes.margins(x=0)
    if panel.x == "step":
        key += _marks(axes, summary)
    else:
        logarithmic(axes.xaxis)
    if panel.log and not scale.db:
        logarithmic(axes.yaxis)
    if panel.name == "error" and summary["tolerance"]:
        level = float(scale.of(summary["tolerance"]))
        key.append((axes.axhline(level, color=KEY, lw=0.8, ls="-."), "level: the tolerance"))
    if limits := [line.limits for line in lines if line.limits and not scale.db]:
        axes.set_ylim(min(low for low, _ in limits), max(high for _, high in limits))
    elif panel.log:
        scale.limit(axes, cut)
    legend(view.ax or figure, entries, key)
    if panel.name == "error" and view.ax is None and view.size is None:
        footnote(figure, summary["description"])
    heeded = {"ax": True, "db": panel.log, "statistic": panel.by_sensor}
    takes = tuple(option for option in heeded if heeded[option])
    caption = panel.caption.replace(", averaged over runs.", ".") if summary["runs"] == 1 else panel.caption
    return Chart(panel.name, panel.title, caption, figure, pd.concat(tables), takes)


def _pen(line: Line, later: Sequence[Line]) -> dict[str, Any]:
    """A line is drawn wider if a later one would hide it."""
    own = decibels(line.main)
    near = ALIKE * (np.nanmax(own) - np.nanmin(own)) if len(own) else 0
    above = (other for other in later if np.array_equal(other.x, line.x) and not other.series.figures["centralized"])
    hidden = any((np.abs(decibels(other.main) - own) <= near).mean() > 0.9 for other in above)
    return line.series.pen | ({"linewidth": 2.8} if hidden else {})


def _draw(axes: Axes, line: Line, pen: dict[str, Any], x: str, scale: Scale) -> pd.DataFrame:
    """Draws one algorithm, and returns its numbers."""
    columns = {name: scale.of(values) for name, values in line.values.items()}
    if THEORY in columns:  # The simulation is paler, or it would hide a theory that it matches.
        dark = tuple(0.6 * part for part in to_rgb(line.series.colour))
        axes.plot(line.x, columns[THEORY], "--", color=dark, linewidth=1, zorder=3)
        pen = {**pen, "alpha": 0.7}
    for name, style in zip(line.shown, STYLES, strict=False):
        axes.plot(line.x, columns[name], style, marker="." if len(line.x) < 3 else "", **pen)
    if line.band is not None:
        columns["5% of runs"], columns["95% of runs"] = band = scale.of(line.band)
        if "band" not in line.hidden:
            axes.fill_between(line.x, *band, color=line.series.colour, alpha=0.16, linewidth=0)
    named = {name + scale.unit: values for name, values in columns.items()}
    return pd.DataFrame({"algorithm": line.series.name, x: line.x, **named})


def _key(lines: Sequence[Line]) -> list[tuple[Any, str]]:
    """Returns what explains the styles of line, and the bands."""
    names = max((line.shown for line in lines), key=len)
    if any(THEORY in line.values for line in lines):
        names = ["simulation", THEORY]
    key: list[tuple[Any, str]] = [
        (Line2D([], [], color=KEY, ls=style, linewidth=1), f"{word}: {name}")
        for name, (style, word) in zip(names, STYLES.items(), strict=False)
        if len(names) > 1
    ]
    if any(line.band is not None and "band" not in line.hidden for line in lines):
        of = ",\nat the worst sensor" if "best sensor" in names else ""
        key.append((Patch(color=lines[0].series.colour, alpha=0.2, linewidth=0), f"band: 90% of runs{of}"))
    return key


def _marks(axes: Axes, summary: dict[str, Any]) -> list[tuple[Any, str]]:
    """Shades the faults that start or stop along the way, and marks the jumps of θ. Returns their key."""
    steps, faults = summary["steps"], [f for f in summary["faults"] if f["start"] or f["stop"] is not None]
    periods = {(f["start"], min(steps, steps if f["stop"] is None else f["stop"])): f["name"] for f in faults}
    periods = {(start, stop): name for (start, stop), name in periods.items() if start < stop}
    for start, stop in list(periods)[:MARKS]:
        axes.axvspan(start, stop, color="#000000", alpha=0.07, linewidth=0)
    key: list[tuple[Any, str]] = []
    if periods:
        name = short(faults[0]["name"], 24) if len(faults) == 1 else "faults"
        key.append((Patch(color="#000000", alpha=0.1, linewidth=0), f"shade: {name}"))
    if jumps := summary.get("jumps", [])[:MARKS]:
        mark: dict[str, Any] = {"color": KEY, "marker": "v", "markersize": 5, "linestyle": ""}
        axes.plot(jumps, np.ones(len(jumps)), transform=axes.get_xaxis_transform(), clip_on=False, **mark)
        axes.vlines(jumps, 0, 1, KEY, ":", linewidth=0.7, transform=axes.get_xaxis_transform())
        key.append((Line2D([], [], **mark), "θ jumps"))
    return key
