"""Writes report.html, with each figure beside it as PNG, PDF and CSV."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.wording import counted, some, suggestion
from netemu.report.csv_files import write_sensors_and_links
from netemu.report.curves import curve_charts
from netemu.report.drawing import Chart, styled
from netemu.report.extras import extra_charts
from netemu.report.network import network_chart, sensor_errors
from netemu.report.problems import problem_charts
from netemu.report.replay import replay_of
from netemu.report.rows import Rows, number
from netemu.report.steady import steady_charts, swept_steady_charts
from netemu.report.sweep_tables import sweep_tables
from netemu.report.sweeps import sweep_chart
from netemu.report.tables import condition_table, heading, result_tables
from netemu.report.view import View
from netemu.results.stored import Stored

SCENARIO_CHARACTERS = 100_000
TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("netemu.report", "."), autoescape=True)


def charts(result: Stored, view: View | None = None) -> Iterator[Chart]:
    view = view or View()
    if result.is_sweep:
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
                raise BadInput(f"this option does not apply to the figure {chart.name!r}", option)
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
    with styled():
        return str(_parts().overview(result.summary, _tables(result)) + _picture(next(charts(result))))


def live_html(data: xr.Dataset, down: Array, faults: list[str]) -> str:
    """Returns a live network for a notebook. `down` flags the links that are cut now, and `faults` are going on."""
    title = f"Step {data['step'].values[-1]:,}."
    notes = [f"These faults are going on: {some(faults)}."] if faults else []
    running = np.isnan(data["failed_at"].values).any(axis=1)
    if data.sizes["sensor"] == 1 or not running.any():
        return str(_parts().state(title, notes))
    sending = running & (data["messages_sent"].values > 0).any(axis=1)
    chosen = int(np.argmax(sending if sending.any() else running))
    with styled():
        chart = network_chart(data.isel(algorithm=chosen), View(), down)
        return str(_parts().state(title, [*notes, chart.caption]) + _picture(chart))


def _parts() -> Any:
    return TEMPLATES.get_template("parts.html").module


def _picture(chart: Chart) -> Any:
    return _parts().picture(chart, _encoded(chart.figure._repr_png_()))


def _encoded(png: bytes) -> str:
    return base64.b64encode(png).decode()


def write_report(result: Stored, folder: Path) -> None:
    summary, closing, replay = result.summary, [], None
    if result.is_sweep:
        subtitle = f"A sweep over {counted(len(summary['points']), 'point')}"
    else:
        subtitle, closing = (
            f"{heading(summary)}. It ran {summary['placement']}.",
            [condition_table(summary["conditions"])],
        )
        if (data := _featured(result)) is not None:
            closing.insert(0, _worst_sensors(data))
        with styled():
            replay = replay_of(result, None if data is None else data["algorithm"].item())
        write_sensors_and_links(result.data, folder)
    sections = [(summary["name"], summary, _tables(result))]
    scenarios = {"The scenario": result.scenario}
    content = {"subtitle": subtitle, "sections": sections, "closing": closing, "replay": replay}
    _write(folder, charts(result), scenarios, title=summary["name"], **content)


def write_overlay(results: dict[str, Stored], folder: Path) -> None:
    sections = [(label, result.summary, _tables(result)) for label, result in results.items()]
    scenarios = {f"The scenario of {label}": result.scenario for label, result in results.items()}
    content = {"subtitle": ", ".join(results), "sections": sections, "closing": []}
    _write(folder, curve_charts(results), scenarios, title="Overlay", **content)


def _write(folder: Path, drawn: Iterable[Chart], scenarios: dict[str, str], **content: Any) -> None:
    with styled():
        figures = [(chart, _encoded(chart.save(folder / "figures"))) for chart in drawn]
    texts = {name: _shortened(text) for name, text in scenarios.items()}
    page = TEMPLATES.get_template("report.html").render(figures=figures, scenarios=texts, **content)
    (folder / "report.html").write_text(page, encoding="utf-8")


def _shortened(scenario: str) -> str:
    if len(scenario) <= SCENARIO_CHARACTERS:
        return scenario
    return f"{scenario[:SCENARIO_CHARACTERS]}\n… The rest is in scenario.yaml."


def _tables(result: Stored) -> list[Rows]:
    return sweep_tables(result.summary, most=200) if result.is_sweep else result_tables(result.summary)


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
    columns = {measure: errors, "links at any time" if "present" in data else "links": degree}
    if data["samples"].any():
        columns["samples"] = data["samples"].values
    rows = [
        [data["sensor"].values[n], *(number(c[n]) for c in columns.values())]
        for n in np.argsort(-errors, kind="stable")[:10]
        if np.isfinite(errors[n])
    ]
    return Rows(f"The worst sensors under {data['algorithm'].item()}", ["sensor", *columns], rows)
