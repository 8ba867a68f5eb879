"""Writes report.html, with each figure beside it as PNG, PDF and CSV."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from netemu.core.arrays import Array
from netemu.core.errors import BadInput, some, suggestion
from netemu.report.curves import curve_charts
from netemu.report.drawing import Chart, styled
from netemu.report.extras import extra_charts
from netemu.report.network import network_chart, sensor_errors
from netemu.report.problems import problem_charts
from netemu.report.replay import replay_of
from netemu.report.steady import steady_charts, swept_steady_charts
from netemu.report.sweeps import sweep_chart
from netemu.report.tables import Rows, condition_table, heading, number, result_tables, sweep_tables, write_csv
from netemu.report.view import View
from netemu.results.stored import Stored

CSV_ROWS = 50_000  # beyond that, results.nc serves better
SCENARIO_CHARACTERS = 100_000
TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("netemu.report", "."), autoescape=True)


def charts(result: Stored, view: View | None = None) -> Iterator[Chart]:
    view = view or View()
    if "points" in result.summary:
        yield sweep_chart(result, view.of("sweep"))
        yield from swept_steady_charts(result, view)
        return
    yield from curve_charts({"": result}, chain(steady_charts(result, view), problem_charts(result)), view)
    yield from extra_charts(result)
    if (data := _featured(result)) is not None:
        yield network_chart(data, view.of("network"))


def plot(result: Stored, view: View) -> Figure:
    """Returns the figure that the view names, by default the first."""
    with styled():
        # The figure is found first, so that nothing is drawn on the user's axis before a refusal.
        chart = _named(result, View(view.name))
        asked = [option for option in ("statistic", "db", "ax") if getattr(view, option) is not None]
        for option in asked:
            if option not in chart.takes:
                raise BadInput(f"does not apply to the figure {chart.name!r}", option)
        if asked or view.size is not None:
            chart = _named(result, replace(view, name=chart.name))
        if view.size is not None:
            chart.figure.set_size_inches(*view.size)
        return chart.figure


def _named(result: Stored, view: View) -> Chart:
    names = []
    for chart in charts(result, view):
        if view.name in (None, chart.name):
            return chart
        names.append(chart.name)
    raise BadInput(f"this result has no figure {view.name!r}; {suggestion(str(view.name), names)}")


def summary_html(result: Stored) -> str:
    """Returns the summary and the first figure, for a notebook."""
    module: Any = TEMPLATES.get_template("parts.html").module
    with styled():
        first = [module.picture(chart, _encoded(chart.figure._repr_png_())) for chart in islice(charts(result), 1)]
    return "".join([module.overview(result.summary, _tables(result)), *first])


def live_html(data: xr.Dataset, down: Array, faults: list[str]) -> str:
    """Returns a live network for a notebook. `down` flags the links that are cut now, and `faults` are going on."""
    module: Any = TEMPLATES.get_template("parts.html").module
    heading, notes = f"Step {data['step'].values[-1]:,}.", [f"Faults going on: {some(faults)}."] * bool(faults)
    running = np.isnan(data["failed_at"].values).any(axis=1)
    if data.sizes["sensor"] == 1 or not running.any():
        return str(module.state(heading, notes))
    chosen = int(np.argmax(running * (1 + (data["messages_sent"].values > 0).any(axis=1))))
    with styled():
        chart = network_chart(data.isel(algorithm=chosen), View(), down)
        return str(
            module.state(heading, [*notes, chart.caption]) + module.picture(chart, _encoded(chart.figure._repr_png_()))
        )


def _encoded(png: bytes) -> str:
    return base64.b64encode(png).decode()


def write_report(result: Stored, folder: Path) -> None:
    summary, closing, replay = result.summary, [], None
    if "points" in summary:
        subtitle = f"{len(summary['points']):,} points"
    else:
        subtitle, closing = f"{heading(summary)} · {summary['placement']}", [condition_table(summary["conditions"])]
        if (data := _featured(result)) is not None:
            closing.insert(0, _worst_sensors(data))
        with styled():
            replay = replay_of(result, None if data is None else data["algorithm"].item())
        _write_tables(result.data, folder)
    sections = [(summary["name"], summary, _tables(result))]
    scenarios = {"The scenario": result.scenario}
    content = {"subtitle": subtitle, "sections": sections, "closing": closing, "replay": replay}
    _write(folder, charts(result), scenarios, title=summary["name"], **content)


def write_overlay(results: dict[str, Stored], folder: Path) -> None:
    sections = [(label, result.summary, _tables(result)) for label, result in results.items()]
    scenarios = {f"The scenario of {label}": result.scenario for label, result in results.items()}
    _write(
        folder,
        curve_charts(results),
        scenarios,
        title="Overlay",
        subtitle=", ".join(results),
        sections=sections,
        closing=[],
    )


def _write(folder: Path, drawn: Iterable[Chart], scenarios: dict[str, str], **content: Any) -> None:
    with styled():
        figures = [(chart, _encoded(chart.save(folder / "figures"))) for chart in drawn]
    cut = "\n… and more, in scenario.yaml"
    texts = {
        name: text[:SCENARIO_CHARACTERS] + cut * (len(text) > SCENARIO_CHARACTERS) for name, text in scenarios.items()
    }
    page = TEMPLATES.get_template("report.html").render(figures=figures, scenarios=texts, **content)
    (folder / "report.html").write_text(page, encoding="utf-8")


def _tables(result: Stored) -> list[Rows]:
    return sweep_tables(result.summary, 200) if "points" in result.summary else result_tables(result.summary)


def _featured(result: Stored) -> xr.Dataset | None:
    """Returns the first algorithm that ran to the end on the network, preferring one that sends messages."""
    ended = {
        name: figures
        for name, figures in result.summary["algorithms"].items()
        if not figures["centralized"] and figures["disagreement"] is not None and result.summary["sensors"] > 1
    }
    return result.data.sel(algorithm=max(ended, key=lambda name: bool(ended[name]["messages_sent"]))) if ended else None


def _worst_sensors(data: xr.Dataset) -> Rows:
    measure, errors = sensor_errors(data)
    degree = np.bincount(data["receiver"].values, minlength=len(errors))
    columns = {measure: errors, "links ever" if "present" in data else "links": degree} | (
        {"samples": data["samples"].values} if data["samples"].any() else {}
    )
    rows = [
        [data["sensor"].values[n], *(number(c[n]) for c in columns.values())]
        for n in np.argsort(-errors, kind="stable")[:10]
        if np.isfinite(errors[n])
    ]
    return Rows(f"The worst sensors under {data['algorithm'].item()}", ["sensor", *columns], rows)


def _write_tables(data: xr.Dataset, folder: Path) -> None:
    labels, algorithms = data["sensor"].values, data.sizes["algorithm"]
    if len(labels) * algorithms <= CSV_ROWS:
        table = data["estimate"].mean("run").reset_coords(drop=True).to_series().unstack("parameter", sort=False)
        table = table.rename(columns="estimate {}".format)
        if "mse" in data:
            table["mse"] = data["mse"].isel(step=-1).to_series()
        write_csv(table.reset_index(), folder / "sensors.csv")
    if 0 < data.sizes["link"] * algorithms <= CSV_ROWS:
        columns = {"algorithm": np.repeat(data["algorithm"].values, data.sizes["link"])}
        columns |= {end: np.tile(labels[data[end].values], algorithms) for end in ("sender", "receiver")}
        for unit in ("messages", "bytes"):
            columns |= {f"{unit} {fate}": data[f"{unit}_{fate}"].values.ravel() for fate in ("sent", "delivered")}
            for cause in data["cause"].values:
                columns[f"{unit} dropped by {cause}"] = data[f"{unit}_dropped"].sel(cause=cause).values.ravel()
        write_csv(pd.DataFrame(columns), folder / "links.csv")
