"""Nothing that was recorded is erased by a later command."""

from pathlib import Path

import pytest
from helpers import SMALL, run

import netemu

CIRCUMSTANCES = ("comparison", "actors", "timing", "engine")


@pytest.mark.parametrize("study", [netemu.run, netemu.compare])
@pytest.mark.parametrize("changes", [{}, {"description": "new"}, {"diagnostics": False, "description": "new"}])
def test_resuming_a_finished_comparison_keeps_how_it_came_about(study, changes):
    first = run({**SMALL, "diagnostics": True}, study=netemu.compare, out="out", actors=2)
    run("out/scenario.yaml", study=study, out="out", resume=True, overrides=changes)
    again = netemu.load("out")
    assert again.data.identical(first.data)
    assert again.summary["description"] == changes.get("description")
    assert [again.summary[key] for key in CIRCUMSTANCES] == [first.summary[key] for key in CIRCUMSTANCES]


def test_extending_it_keeps_the_earlier_part():
    first = run(study=netemu.compare, out="out", actors=2).summary
    for steps in 40, 50:
        summary = run("out/scenario.yaml", out="out", resume=True, overrides={"steps": steps}).summary
    assert summary["comparison"] == first["comparison"]
    assert [part["steps"] for part in summary["earlier"]] == [30, 40]
    assert [summary["earlier"][0][key] for key in CIRCUMSTANCES] == [first[key] for key in CIRCUMSTANCES]


def test_resuming_a_finished_sweep_keeps_its_timing():
    options = {"out": "out", "engine": "local", "report": False, "resume": True}
    first, again = (netemu.sweep(SMALL, {"seed": [1, 2]}, **options).summary for _ in range(2))
    assert again == first


def test_an_interrupted_redraw_leaves_no_old_report_beside_new_results(monkeypatch):
    run(out="out", report=True)
    Path("out/figures/mine.png").write_text("the user's own")

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("netemu.report.page.write_report", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(out="out", resume=True, overrides={"steps": 60})
    assert netemu.load("out").summary["steps"] == 60
    left = {path.name for path in Path("out").rglob("*.*")}
    assert left == {"results.nc", "summary.json", "scenario.yaml", "checkpoint.npz", "mine.png"}
