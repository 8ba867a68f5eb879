"""A dataset's rows: how they are read, dealt out and refused."""

from pathlib import Path

import numpy as np
import pytest
from helpers import command, planned, refusal, written

ROWS = "sensor,x,y\n0,1.5,0\n0,-1,1\n1,2,1\n1,0.5,0\n2,3,0\n2,1,1\n"
SIGNALS = {"kind": "dataset", "path": "rows.csv", "regressors": ["x"], "output": "y", "loss": "logistic"}
SCENARIO = {"steps": 1, "network": {"kind": "path", "sensors": 3}, "signals": SIGNALS, "algorithms": ["admm"]}


def held(text=ROWS, **signals):
    """Returns each sensor's rows, and the plan."""
    Path("rows.csv").write_text(text, encoding="utf-8")
    plan = planned(SCENARIO, signals=SIGNALS | signals)
    rows = plan.signals.site.own["objective"].rows
    return [part.tolist() for part in np.split(rows.values, rows.first[1:-1])], plan


CLEAN = [[[1.5, 0], [-1, 1]], [[2, 1], [0.5, 0]], [[3, 0], [1, 1]]]


def relabelled(zero, one):
    return ROWS.replace(",0\n", f",{zero}\n").replace(",1\n", f",{one}\n")


@pytest.mark.parametrize(
    ("text", "signals"),
    [
        (ROWS, {}),
        ("\ufeffPumps\n\n" + relabelled("0.0", "1.0").upper().replace(",", ";").replace(".", ",") + ";;\n", {}),
        (relabelled("-1", "+1"), {}),
        (relabelled("2", "10"), {}),
        (relabelled("FALSE", "true"), {}),
        (relabelled("no", "Yes"), {}),
        (relabelled("gut", "\u00fcbel").replace("\u00fc", "u\u0308", 1), {}),
        (relabelled("sound", "broken"), {"positive": "broken"}),
        (ROWS + "0,,1\n1,4,NA\n2,ERR,0\n7,1,1\n", {"missing": "ERR", "unknown_sensors": "drop"}),
    ],
)
def test_tables_as_people_save_them(text, signals):
    assert held(text, **signals)[0] == CLEAN


def test_what_was_left_out_or_decided_is_said():
    notes = held(relabelled("no", "yes") + "0,,no\n")[1].notes
    assert notes == [
        "rows.csv: the class 'yes' counts as 1, and 'no' as 0.",
        "rows.csv: kept 6 of 7 rows (missing value 1).",
    ]


def test_a_file_for_each_sensor():
    for sensor, rows in enumerate(CLEAN):
        Path(f"pump-{sensor}.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
    assert held(path="pump-{sensor}.csv")[0] == CLEAN


@pytest.mark.parametrize("deal", ["evenly", "by-label"])
def test_every_row_is_dealt_out_or_held_out_once(deal):
    text = "x,y\n" + "".join(f"{n},{int(n >= 50)}\n" for n in range(100))
    parts, plan = held(text, deal=deal, held_out=0.2, ridge=1)
    assert sorted(x for part in [*parts, plan.signals.held_out] for x, _ in part) == list(range(100))
    assert sorted(map(len, parts)) == [26, 27, 27]
    assert [len({y for _, y in part}) for part in parts] == ([2, 2, 2] if deal == "evenly" else [1, 2, 1])


@pytest.mark.parametrize(
    ("text", "changes", "said"),
    [
        (ROWS + "2,1,2\n", {}, "signals.output: rows.csv, line 8, column 'y': '2' is a third class"),
        (relabelled("1", "1"), {}, "signals.output: rows.csv has only the class '1'"),
        (ROWS, {"signals.positive": "yes"}, "signals.positive: rows.csv has no class 'yes'"),
        (ROWS + "2,abc,1\n", {}, "rows.csv, line 8, column 'x': 'abc' is not a number"),
        (ROWS + "roof,1,1\n", {}, "rows.csv, line 8, column 'sensor': the network has no sensor 'roof'"),
        ("x,y\n1,0\n2,1\n", {}, "signals.sensor: rows.csv has no column 'sensor'; name the column of sensors, or"),
        ("sensor,x,y\n", {}, "rows.csv has no rows"),
        ("sensor,x,y\n0,-1,0\n1,2,1\n", {}, "signals.ridge: must be above 0"),
        ("sensor,x,y\n0,0,0\n0,0,1\n1,2,1\n", {"signals.regressors": ["x", {"constant": 1}]}, "signals.ridge: must be"),
        (ROWS, {"signals.regressors": ["x", {"column": "x", "scale": 2}]}, "fix only 1 of θ's 2 directions"),
        (ROWS, {"signals.regressors": [{"column": "x", "lag": 1}]}, "signals.regressors.0.lag: is for a log"),
        (
            ROWS,
            {"signals.regressors": [{"column": "x", "power": 0.5}]},
            "turns the value -1 into nan in the sample from rows.csv, line 3",
        ),
        (ROWS, {"signals.held_out": 0.01}, "signals.held_out: holds out 0 of 6 rows"),
        (ROWS, {"signals.loss": "hinge"}, "unknown kind 'hinge'"),
        (ROWS, {"algorithms": [{"kind": "extra", "mu": [1, 2]}]}, "algorithms.0.mu: has 2 values for 1 parameters"),
        (ROWS, {"algorithms": [{"kind": "admm", "rho": 0}]}, "algorithms.0.rho: should be a number above 0"),
        (ROWS, {"algorithms": ["gossip"]}, "gradient-tracking"),
    ],
)
def test_bad_input_is_refused(text, changes, said):
    Path("rows.csv").write_text(text)
    assert said in refusal(SCENARIO, **changes)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return phi * missing", "NameError"),
        ("return (phi * y)[:, 0]", "it must return float64 of the shape (6, 1, 1)"),
        ("return phi + 0 * theta", "has no optimum"),
    ],
)
def test_a_loss_of_your_own_that_cannot_work_exits_2(body, said):
    Path("rows.csv").write_text(ROWS)
    head = "from netemu import Loss\n\nclass Mine(Loss):\n    def gradient(self, theta, phi, y):\n        "
    Path("mine.py").write_text(head + body)
    outcome = command(
        "check", written({**SCENARIO, "signals": SIGNALS | {"loss": {"kind": "custom", "path": "mine.py"}}})
    )
    assert outcome.exit_code == 2
    assert "scenario.yaml:1: signals.loss" in outcome.stderr and said in outcome.stderr
