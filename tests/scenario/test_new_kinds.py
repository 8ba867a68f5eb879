"""A new kind or problem needs no edit to netemu but its listing."""

import ast
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, SMALL, assert_same, command, drawn, run, written
from new_kinds import Flicker, RunningSquare

from netemu.scenario import kinds

SCENARIO = {**SMALL, "runs": 2, "algorithms": ["running-square", "lms"], "faults": [{"kind": "flicker", "period": 4}]}
SOURCES = {path: ast.parse(path.read_text()) for path in (ROOT / "netemu").rglob("*.py")}


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(kinds.FAULTS, "flicker", Flicker)
    monkeypatch.setitem(kinds.ALGORITHMS, "running-square", RunningSquare)


def test_they_run_on_actors_and_resume(shared_ray):
    run(SCENARIO, engine="ray", actors=3, out="out", overrides={"steps": 13})
    data = run(SCENARIO, engine="ray", actors=2, out="out", resume=True).data
    theta, ring = np.zeros((5, 2, 2)), (np.eye(5) + np.roll(np.eye(5), 1, 0) + np.roll(np.eye(5), -1, 0)) / 3
    for k, phi in enumerate(drawn(SCENARIO)[0].phi):
        theta = np.tensordot(ring if k % 4 else np.eye(5), theta + (phi**2 - theta) / (k + 1), 1)
    np.testing.assert_allclose(data["estimate"][0], theta.transpose(2, 0, 1), rtol=1e-12)
    np.testing.assert_allclose(data["overshoot"][0, -1], (theta - 1).max(axis=1).clip(0).mean(axis=1), atol=1e-12)
    assert (data["messages_dropped"][0].sel(cause="flicker") == 8).all()
    assert_same(data, run(SCENARIO).data)


def test_they_appear_in_check_the_summary_and_the_report():
    checked = command("check", written(SCENARIO)).stdout
    assert all(word in checked for word in ("running-square", "variance", "overshoot", "flicker-1"))
    result = run(SCENARIO, report=True)
    figures, page = result.summary["algorithms"]["running-square"], (result.folder / "report.html").read_text()
    assert (figures["overshoot_max"], figures["messages_dropped"]) == (
        result.data["overshoot"][0, -1].max(),
        {"flicker": 80},
    )
    assert "the worst sensor's overshoot" in result.summary["verdict"]
    assert all(words in page for words in ("largest overshoot", "How far it overshoots", "dropped by flicker"))
    assert set(pd.read_csv(result.folder / "figures/overshoot.csv")["algorithm"]) == {"running-square"}


def test_no_code_asks_which_kind_something_is():
    names = {kind.__name__ for listing in (kinds.ALGORITHMS, kinds.FAULTS, kinds.SIGNALS) for kind in listing.values()}
    names |= {"Regression", "MinorComponent"}
    words = {*kinds.ALGORITHMS, *kinds.FAULTS, *kinds.SIGNALS}

    def asks(node):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("isinstance", "issubclass"):
            return any(getattr(part, "id", "") in names for part in ast.walk(node.args[1]))
        parts = list(ast.walk(node)) if isinstance(node, ast.Compare) else []
        named = any(getattr(part, "id", "") in names for part in parts) and "type(self)" not in ast.unparse(node)
        return named or any(isinstance(part, ast.Constant) and part.value in words for part in parts)

    assert [
        f"{path.name}:{node.lineno}" for path, tree in SOURCES.items() for node in ast.walk(tree) if asks(node)
    ] == []


def test_no_two_classes_have_one_name():
    names = Counter(node.name for tree in SOURCES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
