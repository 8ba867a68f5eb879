"""The steady state as papers draw it: by sensor for a run, and against the varied key for a sweep."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from netemu.core.arrays import Array
from netemu.report.drawing import KEY, NARROW, Chart, colours_of, legend, logarithmic, short
from netemu.report.lines import all_series, has_theory
from netemu.report.scales import cut_off, spaced
from netemu.report.view import View, colours_in
from netemu.results.dataset import scored_at_the_end
from netemu.results.stored import Stored

NAMED_SENSORS, MARKED_POINTS, DRAWN_SENSORS = 30, 100, 2_000
LAST_TENTH = "averaged over runs and the last tenth of the steps"


class Steady(NamedTuple):
    name: str
    colour: str
    x: Array
    simulated: Array
    theory: Array


def steady_charts(result: Stored, view: View) -> Iterator[Chart]:
    """Yields the figure by sensor. The report has it only where there is a theory, but `plot` can always ask for it."""
    data = result.data
    if "steady_mse" not in data or not (view.name == "steady" or (has_theory(data) and data.sizes["sensor"] > 1)):
        return
    view, rows = view.of("steady"), spaced(data.sizes["sensor"], DRAWN_SENSORS)
    labels, scored, lines = data["sensor"].values[rows], scored_at_the_end(data), []
    for one in all_series({"": result}):
        simulated = one.data["steady_mse"].where(scored | one.figures["centralized"])
        theory = one.data.get("theory_steady_mse", xr.full_like(simulated, np.nan))
        lines.append(Steady(one.name, one.colour, rows, simulated.values[rows], theory.values[rows]))
    figure, axes = view.canvas()
    numbers = _draw(axes, lines, "sensor", view).assign(sensor=np.tile(labels, len(lines)))
    most_names = NAMED_SENSORS if figure.get_figwidth() > NARROW and not view.ax else 10
    ticks = np.arange(0, len(rows), -(-len(rows) // most_names))
    names = [short(label, 12) for label in labels[ticks]]
    axes.set_xticks(rows[ticks], names, rotation=90 * (max(map(len, names)) > 2), parse_math=False)
    caption = f"This is each sensor's squared error ‖θᵢ − θ‖², {LAST_TENTH}."
    if len(rows) < len(scored):
        caption += f" Only {len(rows):,} of the {len(scored):,} sensors are drawn."
    yield Chart("steady", "The steady state by sensor", caption, figure, numbers, ("db", "ax"))


def swept_steady_charts(result: Stored, view: View) -> Iterator[Chart]:
    """Yields the figure against the first varied key, under the same conditions."""
    summary = result.summary
    found = [(point["values"], *entry) for point in summary["points"] for entry in point["algorithms"].items()]
    covered = any(figures.get("theory_steady_mse") for *_, figures in found) and len(summary["keys"]) == 1
    if summary["each"] or not any(one.get("steady_mse") for *_, one in found) or not (covered or view.name == "msd"):
        return
    (key, *others), view = summary["keys"], view.of("msd")
    groups: dict[str, list[tuple[Any, dict[str, Any]]]] = {}
    for values, name, figures in found:
        label = ", ".join([name, *(str(values[other]) for other in others)])
        groups.setdefault(label, []).append((values[key], figures))
    numeric, lines = all(isinstance(values[key], int | float) for values, *_ in found), []
    colours = colours_of({} for _ in groups) if others else colours_in(result).values()
    for (name, group), colour in zip(groups.items(), colours, strict=True):
        group = sorted(group, key=lambda pair: pair[0]) if numeric else [(short(x), one) for x, one in group]
        simulated = np.array([one.get("steady_mse") for _, one in group], float)
        theory = np.array([one.get("theory_steady_mse") for _, one in group], float)
        lines.append(Steady(name, colour, np.array([x for x, _ in group]), simulated, theory))
    figure, axes = view.canvas()
    numbers = _draw(axes, lines, key, view)
    axes.set_xlabel("step size μ" if key.endswith(".mu") else short(key, 60), parse_math=False)
    if numeric and numbers[key].min() > 0:
        logarithmic(axes.xaxis)
    caption = f"This is the sensors' mean squared error ‖θᵢ − θ‖², {LAST_TENTH}."
    yield Chart("msd", "Steady-state MSD", caption, figure, numbers, ("db", "ax"))


def _draw(axes: Axes, lines: list[Steady], x: str, view: View) -> pd.DataFrame:
    """Draws each name's simulation as markers, on its theory as a dashed line."""
    scale, entries, tables = view.scale(db_by_default=True), [], []
    cut = cut_off([line.simulated for line in lines], scale.db, runaways=False)
    for index, ((name, colour, along, *values), note) in enumerate(zip(lines, cut.notes, strict=True)):
        simulated, theory = map(scale.of, values)
        marker = "os^vDPX<>"[index % 9] if len(along) <= MARKED_POINTS else "."
        pen: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 4.5, "markerfacecolor": "none"}
        axes.plot(along, theory, "--", color=colour, linewidth=1)
        (drawn,) = axes.plot(along, simulated, linestyle="" if np.isfinite(theory).any() else "-", **pen)
        entries.append((drawn, short(name) + note))
        columns = {f"simulation{scale.unit}": simulated, f"theory{scale.unit}": theory}
        tables.append(pd.DataFrame({"algorithm": name, x: along, **columns}))
    axes.set(xlabel=x if x == "sensor" else "", ylabel=f"steady-state MSD{scale.unit}")
    if not scale.db:
        logarithmic(axes.yaxis)
    scale.limit(axes, cut)
    if view.ax is not None and x == "sensor":  # The markers fill the axis, so the legend needs room above them.
        axes.autoscale_view()
        axes.set_ylim(top=(axes.transAxes - axes.transData).transform((0, 1.35))[1])
    key = [(Line2D([], [], color=KEY, marker="o", markerfacecolor="none", ls=""), "markers: simulation")]
    key += [(Line2D([], [], color=KEY, ls="--", linewidth=1), "dashed: theory")]
    has_a_theory = any(np.isfinite(line.theory).any() for line in lines)
    legend(view.ax or axes.figure, entries, key if has_a_theory else [])
    return pd.concat(tables, ignore_index=True)
