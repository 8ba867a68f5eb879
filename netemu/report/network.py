"""The network at the last step: sensors by their error, and links by their loss."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize

from netemu.core.arrays import Array
from netemu.report.drawing import COLOURS, LOG_RATIO, Chart, Picture, canvas, caption_of, colour_bar, logarithmic, short
from netemu.report.layout import places
from netemu.report.view import View
from netemu.results.dataset import scored_at_the_end

DRAWN_SENSORS, DRAWN_LINKS = 2_000, 20_000
NAMED_SENSORS, NAMED_WORST = 32, 3  # In a larger network, only the worst few are named.
RED = "#b30000"
LOSS = LinearSegmentedColormap.from_list("loss", ["#c4c4c4", "#E69F00", RED])


def sensor_errors(data: xr.Dataset) -> tuple[str, Array]:
    """Returns what one algorithm's sensors are judged by, and its value at each, or NaN at one that is down."""
    if "mse" in data and np.isfinite(last := data["mse"].values[-1]).any():
        return "mse", np.where(scored_at_the_end(data), last, np.nan)
    estimate = data["estimate"].values
    squares = ((estimate - estimate.mean(axis=1, keepdims=True)) ** 2).sum(axis=2)
    return "squared distance from the mean estimate", squares.mean(axis=0)


def network_chart(data: xr.Dataset, view: View, down: Array | None = None) -> Chart:
    """Draws the network with one algorithm's data. `down` flags the links that a live network has cut."""
    (measure, errors), name = sensor_errors(data), data["algorithm"].item()
    loss = 100 * np.nan_to_num(data["messages_dropped"].values.sum(axis=0) / data["messages_sent"].values)
    a, b, directed = data["sender"].values, data["receiver"].values, bool(data.attrs.get("directed"))
    shown = data["present"].values.astype(bool) if "present" in data else np.ones(len(a), bool)
    if len(errors) > DRAWN_SENSORS or shown.sum() > 2 * DRAWN_LINKS:
        return _histograms(name, measure, errors[np.isfinite(errors)], loss[data["messages_sent"].values > 0])
    points = places(data)
    down = np.zeros(len(a), bool) if down is None else down & shown
    middles = (points[a[down]] + points[b[down]]) / 2
    if not directed:  # A link is drawn once, with the loss of its worse direction.
        loss, shown = np.maximum(loss, loss[np.argsort(a, kind="stable")]), shown & (a < b)
    loss = loss[shown]
    liars = data["lies"].values.astype(bool) if "lies" in data else np.zeros(len(errors), bool)
    figure, axes = view.canvas(_height(points))
    links = _draw_links(axes, points[a[shown]], points[b[shown]], loss, directed)
    axes.plot(*middles.T, "X", color=RED, markeredgecolor="white", markersize=9)
    _draw_sensors(figure, axes, points, errors, liars, measure)
    if loss.any():
        figure.colorbar(links, ax=axes, label="% of messages dropped", shrink=0.8)
    labels, all_named = data["sensor"].values, len(errors) <= NAMED_SENSORS
    for index in np.argsort(-errors)[: NAMED_SENSORS if all_named else NAMED_WORST]:
        axes.annotate(short(labels[index], 20), points[index], xytext=(5, 5), textcoords="offset points", fontsize=7)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    axes.set_axis_off()
    axes.set_title(f"{short(name)} at step {data['step'].values[-1]:,}", parse_math=False)
    numbers = pd.DataFrame({"sensor": labels, "x": points[:, 0], "y": points[:, 1], measure: errors})
    sends = bool(data["messages_sent"].any())
    sentences = {
        f"This is the network under {name}, at the last step.": True,
        "Only the links that are present then are drawn.": "present" in data,
        "The algorithm sends no messages.": not sends,
        "No message was dropped.": sends and not loss.any(),
        "A link has the colour of the direction that dropped more messages.": loss.any() and not directed,
        "A red X is on each link that is down now.": down.any(),
        "A red diamond marks a sensor that lies.": liars.any(),
        "A grey cross is a sensor that is not scored.": np.isnan(errors).any(),
        f"The {NAMED_WORST} worst sensors are named.": not all_named,
    }
    return Chart("network", "The network", caption_of(sentences), figure, numbers, ("ax",))


def _draw_links(axes: Axes, start: Array, end: Array, loss: Array, directed: bool) -> LineCollection:
    order = np.argsort(loss)
    links = LineCollection(list(np.stack([start, end], axis=1)[order]), cmap=LOSS, zorder=1)
    links.set(array=loss[order], clim=(0, loss.max(initial=0) or 1), linewidth=1.2 if len(loss) < 300 else 0.4)
    axes.add_collection(links)
    if directed:
        along = end - start
        heads: Any = {"angles": "xy", "pivot": "tip", "width": 0.003, "headwidth": 5, "scale": 45, "color": "#888888"}
        axes.quiver(*(start + 0.7 * along).T, *(along.T / np.hypot(*along.T).clip(1e-300)), **heads)
    return links


def _draw_sensors(figure: Picture, axes: Axes, points: Array, errors: Array, liars: Array, measure: str) -> None:
    (x, y), positive, unscored = points.T, errors[errors > 0], np.isnan(errors)
    wide = len(positive) > 0 and positive.max() > LOG_RATIO * positive.min()
    norm = LogNorm(positive.min(), positive.max(), clip=True) if wide else Normalize(*_limits(errors))
    size, values = np.clip(4000 / len(errors), 8, 110), errors.clip(positive.min() if wide else 0)
    dots = axes.scatter(x, y, c=values, s=size, norm=norm, zorder=2, edgecolors="white", linewidths=0.5)
    axes.scatter(x[unscored], y[unscored], s=size / 2, marker="x", color="#555555", zorder=2)
    axes.scatter(x[liars], y[liars], s=2.2 * size, marker="D", facecolors="none", edgecolors=RED, zorder=3)
    colour_bar(figure, dots, measure, in_powers=wide, ax=axes, shrink=0.8)


def _height(points: Array) -> float:
    """Returns the inches that the network needs, so that a flat one leaves no blank half page."""
    wide, tall = np.nan_to_num(np.nanmax(points, axis=0) - np.nanmin(points, axis=0))
    return float(np.clip(0.9 + 5 * tall / (wide or 1e-300), 2.6, 4.8))


def _limits(errors: Array) -> tuple[float, float]:
    """Returns the ends of the colour bar. They are at least 5% apart, so errors that agree get one colour."""
    low, high = np.nan_to_num([np.nanmin(errors), np.nanmax(errors)])
    return min(low, 0.95 * high), max(high, 1.05 * low) or 1


def _histograms(name: str, measure: str, errors: Array, loss: Array) -> Chart:
    shown = {measure: ("sensors", errors)} | ({"% of messages dropped": ("links", loss)} if loss.any() else {})
    figure, panels = canvas(len(shown), height=3.2)
    tables = []
    for axes, (label, (counted, values)) in zip(panels, shown.items(), strict=True):
        low, high = values.min(), values.max()
        wide = 0 < LOG_RATIO * low < high
        bins = np.geomspace(low, high, 25) if wide else np.linspace(low, max(high, low * (1 + 1e-6) + 1e-300), 25)
        counts, edges = np.histogram(values, bins)
        axes.stairs(counts, edges, fill=True, color=COLOURS[0])
        axes.set(xlabel=label, ylabel=counted)
        if wide:
            logarithmic(axes.xaxis)
        tables.append(pd.DataFrame({"of": label, "from": edges[:-1], "to": edges[1:], "count": counts}))
    figure.suptitle(short(name), fontsize=9)
    caption = (
        f"The network is too large to draw, so this counts its sensors by their error under {name}, at the last step."
    )
    return Chart("network", "The network", caption, figure, pd.concat(tables))
