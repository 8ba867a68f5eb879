import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SCENARIOS, SMALL, command, run, written

import netemu
from netemu.report.page import charts

NASTY = ["<script>x</script>", "=1+1", "$a_{", "[red]", "../x", "_$x$"]
HOSTILE = {
    **SMALL,
    "name": " ".join(NASTY[::-1]),
    "description": " ".join(NASTY),
    "network": {"kind": "edges", "edges": [NASTY[n : n + 2] for n in range(5)]},
    "algorithms": [{"kind": "distributed-sg", "name": name} for name in NASTY],
    "faults": [{"kind": "crash", "sensors": [NASTY[0]], "name": NASTY[3], "start": 5, "stop": 9}],
    "tolerance": 1,
    "diagnostics": True,
}


def test_users_text_stays_text(tmp_path):
    outcome = command("compare", written(HOSTILE), "--engine", "local")
    (folder,) = (tmp_path / "results").iterdir()
    assert (outcome.exit_code, folder.name) == (0, "_-x-x-red-a_-1-1-script-x-script-001")
    assert all(f"\n{name} " in outcome.stdout for name in NASTY)
    assert "\x1b" not in outcome.output
    assert "<script>" not in (folder / "report.html").read_text() + netemu.load(folder)._repr_html_()
    cells = {
        cell
        for path in folder.rglob("*.csv")
        for row in csv.reader(path.read_text("utf-8-sig").splitlines())
        for cell in row
    }
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)
    texts = netemu.load(folder).plot("error").legends[0].get_texts()
    assert [text.get_text() for text in texts[:6]] == NASTY
    assert not any(text.get_parse_math() for text in texts)
    for arguments in ["check"], ["sweep", "--each", "sensor", "--engine", "local"]:
        assert all(name in command(*arguments, "scenario.yaml").stdout for name in NASTY[:4])
    assert "\x1b" not in command("run", written({**SMALL, "\x1b[31m": 1})).stderr


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_every_figure_is_drawn_with_no_error_or_request():
    from playwright.sync_api import sync_playwright

    report = run(HOSTILE, study=netemu.compare, report=True).folder.resolve() / "report.html"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", errors.append)
        page.on("pageerror", errors.append)
        page.goto(report.as_uri())
        widths = dict(page.evaluate("[...document.images].map(image => [image.id, image.naturalWidth])"))
        assert page.inner_text("h1") == HOSTILE["name"]
        assert page.evaluate("[...document.scripts].map(script => script.id)") == ["replay-frames", "replay-script"]
    assert set(widths) == {"error", "disagreement", "traffic", "delivery", "gap", "diagnostics", "network"}
    assert min(widths.values()) > 1000
    assert ([url for url in requests if not url.startswith("data:")], errors) == ([report.as_uri()], [])
    assert set(os.listdir(report.with_name("figures"))) == {
        f"{name}.{kind}" for name in widths for kind in ("png", "pdf", "csv")
    }


def test_figures_hold_the_results_numbers_and_redraw_without_rerunning():
    first, second = (run(SCENARIOS / "partition.yaml", overrides={"seed": seed, "steps": 500}) for seed in (1, 2))
    assert command("report", first.folder).exit_code == 0
    numbers = pd.read_csv(first.folder / "figures/error.csv").query("algorithm == 'diffusion-nlms'")
    np.testing.assert_allclose(numbers["worst sensor"], first.data["mse"][0].max("sensor"))
    np.testing.assert_allclose(numbers["95% of runs"], first.data["worst_error"][0].quantile(0.95, "run"))
    sensors = pd.read_csv(first.folder / "sensors.csv")
    np.testing.assert_allclose(sensors["estimate 1"], first.data["estimate"][..., 1].mean("run").values.ravel())
    assert sensors["sensor"].tolist() == list(range(12)) * 2
    assert command("report", first.folder, second.folder, "--out", "both").exit_code == 0
    assert pd.read_csv("both/figures/error.csv")["algorithm"].nunique() == 4
    assert first.plot()._repr_png_().startswith(b"\x89PNG")
    assert command("report", "both").exit_code == 2


def test_a_report_of_100_000_sensors_stays_small():
    changes = {"network": {"kind": "grid", "rows": 250, "columns": 400}, "steps": 5, "algorithms": ["diffusion-nlms"]}
    folder = run(overrides={**changes, "faults": [{"kind": "packet-loss", "probability": 0.2}]}, report=True).folder
    assert (folder / "report.html").stat().st_size < 5e6
    assert "too large to replay" in (folder / "report.html").read_text()
    assert pd.read_csv(folder / "figures/network.csv").groupby("of")["count"].sum().to_dict() == {
        "mse": 100_000,
        "% of messages dropped": 398_700,
    }


def test_json_prints_the_summary_alone_and_each_run_gets_a_new_folder():
    for number in 1, 2:
        outcome = command(
            "run", written(SMALL), "--engine", "local", "--json", "--no-report", "--set", "algorithms.0.mu=0.3"
        )
        summary = json.loads(outcome.stdout)
        assert (summary.pop("folder"), outcome.stderr) == (f"results/scenario-00{number}", "")
    assert summary == json.loads(Path("results/scenario-002/summary.json").read_text())
    assert (summary["format_version"], summary["sensors"], summary["links"], summary["samples"]) == (2, 5, 5, 150)


BUNDLED = [path.stem for path in sorted(SCENARIOS.glob("*.yaml"))]


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_scenario_is_listed_copies_checks_and_compares(name):
    assert f"\n{name} " in command("init").stdout
    assert [command("init", name).exit_code for _ in range(2)] == [0, 2]
    short = "--set", "steps=60", "--set", "runs=2", "--set", "expect=null"
    for arguments in ["check"], ["compare", "--engine", "local", "--no-report", *short]:
        outcome = command(*arguments, f"{name}.yaml")
        assert outcome.exit_code == 0, outcome.output


@pytest.mark.slow
@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_scenario_compares_at_full_size_and_is_drawn(name):
    outcome = command("compare", SCENARIOS / f"{name}.yaml", "--engine", "local")
    assert outcome.exit_code == 0, outcome.output
    assert Path(f"results/{name}-001/report.html").exists()


def test_a_sweeps_caption_is_true_of_a_point_where_only_some_runs_diverged():
    marginal = {**SMALL, "steps": 60, "runs": 50, "diverge_above": 30, "algorithms": ["lms"]}
    swept = run(marginal, study=netemu.sweep, vary={"algorithms.0.mu": [0.6, 9]})
    chart = next(charts(swept))
    assert chart.numbers["status"].tolist() == ["diverged", "diverged"]
    assert np.isfinite(chart.figure.axes[0].lines[0].get_ydata()).tolist() == [True, False]
    assert "a point is missing if all of its runs did" in chart.caption


def test_an_overlay_refuses_a_sweep_and_leaves_no_folder():
    outcome = command("report", run(out="one").folder, run(study=netemu.sweep, vary={"seed": [0]}, out="many").folder)
    assert (outcome.exit_code, "many holds a sweep" in outcome.stderr) == (2, True)
    assert sorted(os.listdir()) == ["many", "one"]
