"""The figure of averaging: each sensor's estimate on its way to the mean."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from netemu.report.drawing import Chart, canvas, legend, short
from netemu.report.lines import all_series
from netemu.report.scales import spaced
from netemu.results.stored import Stored

PANELS, SENSORS, POINTS = 6, 40, 300
SETTLED = 0.01  # The sensors have settled once they are within this share of their farthest from where they end.


def charts(result: Stored) -> Iterator[Chart]:
    shown = [one for one in all_series({"": result}) if one.figures["problem"] == "averaging"][:PANELS]
    data, tables = result.data, []
    mean, name = float(data["true_mean"][0]), short(data["regressor"].values[0]) if "regressor" in data else "value"
    # Of many sensors, some are taken evenly from the lowest value to the highest.
    sensors = np.argsort(data["own_value"].values[:, 0])[spaced(data.sizes["sensor"], SENSORS)]
    rows = 1 + (len(shown) > 3)
    figure, panels = canvas(-(-len(shown) // rows), rows, height=1 + 2.1 * rows)
    for axes, one in zip(panels, shown, strict=False):
        values = mean + one.data["offset"].values[:, sensors]
        moved = np.nan_to_num(np.abs(values - values[-1])).max(axis=1)
        last = np.flatnonzero(moved >= SETTLED * moved.max())[-1]
        kept = spaced(min(len(values), 2 * last + 2), POINTS)
        steps = data["step"].values[kept]
        axes.plot(steps, values[kept], color=one.colour, linewidth=0.7, alpha=0.6)
        axes.axhline(mean, color="#222222", linewidth=0.9, linestyle="--")
        axes.set(title=short(one.name), xlabel="step")
        axes.margins(x=0)
        table = pd.DataFrame(
            values[kept], pd.Index(steps, name="step"), pd.Index(data["sensor"].values[sensors], name="sensor")
        )
        tables.append(table.stack().rename("estimate").reset_index().assign(algorithm=one.name))
    for axes in panels[len(shown) :]:
        axes.remove()
    panels[0].set_ylabel(name)
    legend(figure, [(Line2D([], [], color="#222222", linewidth=0.9, linestyle="--"), "the mean")])
    caption = (
        "Each line is the first component of one sensor's estimate, averaged over runs, until it has settled. "
        "Sensors can agree with each other and still miss the mean."
    )
    yield Chart("values", "The sensors' values", caption, figure, pd.concat(tables))
