"""The network at the last step: sensors by their error, and links by their loss."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.ticker import FuncFormatter, NullFormatter

from netemu.core.arrays import Array
from netemu.report.drawing import COLOURS, Chart, canvas, logarithmic, power_of_ten, short
from netemu.report.view import View
from netemu.results.dataset import scored_at_the_end

DRAWN_SENSORS, DRAWN_LINKS = 2_000, 20_000
LOSS = LinearSegmentedColormap.from_list("loss", ["#c4c4c4", "#E69F00", "#b30000"])


def sensor_errors(data: xr.Dataset) -> tuple[str, Array]:
    """Returns what one algorithm's sensors are judged by, and its value at each, or NaN at one that is down."""
    if "mse" in data and np.isfinite(last := data["mse"].values[-1]).any():
        return "mse", np.where(scored_at_the_end(data), last, np.nan)
    estimate = data["estimate"].values
    return "squared distance from the mean estimate", ((estimate - estimate.mean(axis=1, keepdims=True)) ** 2).sum(
        axis=2
    ).mean(axis=0)


def places(data: xr.Dataset) -> Array:
    """Returns where to draw each sensor."""
    if "position" in data:
        return data["position"].values
    return _layout(data.sizes["sensor"], data["sender"].values, data["receiver"].values)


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
    if not directed:
        loss, shown = np.maximum(loss, loss[np.argsort(a, kind="stable")]), shown & (a < b)  # the worse direction
    a, b, loss = a[shown], b[shown], loss[shown]
    figure, axes = view.canvas(_height(points))
    order = np.argsort(loss)
    links = LineCollection(list(np.stack([points[a], points[b]], axis=1)[order]), cmap=LOSS, zorder=1)
    links.set(array=loss[order], clim=(0, loss.max(initial=0) or 1), linewidth=1.2 if len(a) < 300 else 0.4)
    axes.add_collection(links)
    axes.plot(*middles.T, "X", color="#b30000", markeredgecolor="white", markersize=9)
    if directed:
        along = points[b] - points[a]
        heads: Any = {"angles": "xy", "pivot": "tip", "width": 0.003, "headwidth": 5, "scale": 45, "color": "#888888"}
        axes.quiver(*(points[a] + 0.7 * along).T, *(along.T / np.hypot(*along.T).clip(1e-300)), **heads)
    positive = errors[errors > 0]
    wide = len(positive) and positive.max() > 20 * positive.min()
    norm: Any = LogNorm(positive.min(), positive.max(), clip=True) if wide else Normalize(*_limits(errors))
    size = np.clip(4000 / len(errors), 8, 110)
    dots = axes.scatter(
        points[:, 0],
        points[:, 1],
        c=errors.clip(positive.min() if wide else 0),
        s=size,
        norm=norm,
        zorder=2,
        edgecolors="white",
        linewidths=0.5,
    )
    axes.scatter(
        points[np.isnan(errors), 0], points[np.isnan(errors), 1], s=size / 2, marker="x", color="#555555", zorder=2
    )
    liars = data["lies"].values.astype(bool) if "lies" in data else np.zeros(len(errors), bool)
    axes.scatter(
        points[liars, 0], points[liars, 1], s=2.2 * size, marker="D", facecolors="none", edgecolors="#b30000", zorder=3
    )
    bar = figure.colorbar(
        dots, ax=axes, label=measure, shrink=0.8, format=FuncFormatter(power_of_ten) if wide else "%g"
    )
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    if loss.any():
        figure.colorbar(links, ax=axes, label="% of messages dropped", shrink=0.8)
    labels = data["sensor"].values
    for index in np.argsort(-errors)[: 32 if len(errors) <= 32 else 3]:
        axes.annotate(short(labels[index], 20), points[index], xytext=(5, 5), textcoords="offset points", fontsize=7)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    axes.set_axis_off()
    axes.set_title(f"{short(name)} at step {data['step'].values[-1]:,}", parse_math=False)
    numbers = pd.DataFrame({"sensor": labels, "x": points[:, 0], "y": points[:, 1], measure: errors})
    lossy = (
        " A link has the colour of its worse direction." * (not directed) if loss.any() else " No message was dropped."
    )
    caption = [
        f"{name} at the last step.",
        " Only the links that are present then are drawn." * ("present" in data),
        lossy if data["messages_sent"].any() else " It sends no messages.",
        " A red X is on each link that is down now." * bool(down.any()),
        " A red diamond marks a liar." * bool(liars.any()),
        " A grey cross is a sensor that is not scored." * bool(np.isnan(errors).any()),
        " The three worst sensors are named." * (len(errors) > 32),
    ]
    return Chart("network", "The network", "".join(caption), figure, numbers, ("ax",))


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
        wide = 0 < 20 * low < high
        bins = np.geomspace(low, high, 25) if wide else np.linspace(low, max(high, low * (1 + 1e-6) + 1e-300), 25)
        counts, edges = np.histogram(values, bins)
        axes.stairs(counts, edges, fill=True, color=COLOURS[0])
        axes.set(xlabel=label, ylabel=counted)
        if wide:
            logarithmic(axes.xaxis)
        tables.append(pd.DataFrame({"of": label, "from": edges[:-1], "to": edges[1:], "count": counts}))
    figure.suptitle(short(name), fontsize=9)
    caption = f"{name} at the last step. The network is too large to draw."
    return Chart("network", "The network", caption, figure, pd.concat(tables))


def _layout(sensors: int, a: Array, b: Array) -> Array:
    """Distances in hops from a few sensors, flattened to two axes; a small network is then relaxed by springs."""
    import networkx as nx
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    links = csr_array((np.ones(len(a)), (a, b)), (sensors, sensors))
    hops = shortest_path(links, directed=False, unweighted=True, indices=np.arange(0, sensors, 1 + sensors // 50))
    squares = np.nan_to_num(hops, posinf=hops[np.isfinite(hops)].max() + 2).T ** 2
    squares -= squares.mean(axis=0)
    left, values, _ = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), full_matrices=False)
    points = left[:, :2] * np.sqrt(values[:2])
    # Sensors at the same distances from all others would hide each other.
    points = points / (np.abs(points).max() or 1) + np.random.default_rng(0).normal(0, 0.015, (sensors, 2))
    if sensors > 200 or np.isinf(hops).any():
        return points
    relaxed = nx.spring_layout(nx.from_scipy_sparse_array(links), pos=dict(enumerate(points)), seed=0)
    return np.array([relaxed[sensor] for sensor in range(sensors)])
