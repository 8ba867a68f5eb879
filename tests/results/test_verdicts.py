"""`compare` and `check` pass only what they have checked, and what is said in words is so."""

import numpy as np
import pytest
from helpers import CASES, SMALL, algorithm, command, emulate, planned, run, written

import netemu
from netemu.algorithms.distributed_sg import DistributedSG
from netemu.report.page import charts

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ORTHOGONAL = {
    "steps": 200,
    "network": {"kind": "path", "sensors": 1},
    "signals": {"kind": "matrix", "matrix": [[4, 0, 0], [0, 3, 0], [0, 0, 1]]},
    "algorithms": [{"kind": "moller", "eta": 0.05, "initial": [0.5, 0.5, 0]}],
}


def test_compare_does_not_pass_an_algorithm_that_diverged_before_its_first_check():
    scenario = {**SMALL, "steps": 1000, "algorithms": [{"kind": "diffusion-lms", "mu": 1e4}]}
    outcome = command("compare", written(scenario), "--engine", "local", "--no-report", "--out", "out")
    assert netemu.load("out").summary["comparison"]["diffusion-lms"]["difference"] is None
    assert "not checked" in outcome.stdout


@pytest.mark.parametrize("theta", [[1e-10, -2e-10], [1e10, -2e10]])
def test_compare_is_as_strict_in_any_units(theta, monkeypatch):
    scenario = {**SMALL, "signals": {"kind": "gaussian", "theta": theta}}
    assert run(scenario, study=netemu.compare).ok
    right = DistributedSG.step
    monkeypatch.setattr(DistributedSG, "step", lambda self, state, *rest: right(self, state, *rest) and state)
    assert "differs from the matrix form" in run(scenario, study=netemu.compare).summary["verdict"]


def test_the_centres_own_error_is_no_cost_of_decentralisation():
    changes = {"runs": 2, "faults": [{"kind": "link-failure", "probability": 0.3}]}
    figures = run(CASES / "paper/scenario.yaml", study=netemu.compare, overrides=changes).summary["algorithms"]
    ours, centre = figures["distributed-sg"], figures["centralized-sg"]
    assert ours["cost"]["centralized-sg"] == ours["mse_max"] - centre["mse_max"] < 0 < ours["cost"]["centralized-ls"]


@pytest.mark.parametrize("runs", [1, 4])
@pytest.mark.parametrize("size", ["1", "1e-12"])
def test_check_finds_code_that_averages_across_runs(runs, size):
    path = algorithm(f"return State(estimate=state.estimate + {size} * sample.phi.mean(axis=2, keepdims=True))")
    found = netemu.check(path, overrides={"runs": runs})
    assert not found["ok"]
    assert found["verdict"].endswith("Your code must treat each run on its own.")
    assert "can run" not in found["verdict"]


@pytest.mark.parametrize("exchanges", ["3", "sample.step % 3"])
@pytest.mark.parametrize("steps", [7, 2000])
def test_check_expects_the_traffic_that_is_then_counted(exchanges, steps):
    path = algorithm(f"for _ in range({exchanges}): net.gather(sample.y)\nreturn State(estimate=net.mix(sample.phi))")
    faults = [{"kind": "quantize", "bits": 5, "sensors": [1], "start": 3}, {"kind": "quantize", "bits": 9, "stop": 5}]
    changes = {"steps": steps, "faults": faults, "algorithms.1": "distributed-sg", "algorithms.2": "diffusion-ls"}
    expected, data = netemu.check(path, overrides=changes)["traffic"], emulate(path, **changes)
    for unit in "messages", "bytes":
        assert [each[unit] for each in expected.values()] == data[f"{unit}_sent"].sum("link").values.tolist()


@pytest.mark.parametrize(
    ("faults", "connected"),
    [
        ([{"kind": "outage", "links": [[1, 2]]}], False),
        ([{"kind": "outage", "links": [[1, 2]], "one_way": True}], False),
        ([{"kind": "outage", "links": [[1, 2]], **span} for span in ({"stop": 9}, {"start": 9})], False),
        ([{"kind": "packet-loss", "probability": 1, "sensors": [0]}], False),
        ([{"kind": "partition", "groups": [[0]], "stop": 30}], False),
        ([{"kind": "crash", "sensors": [2]}], False),
        ([{"kind": "delay", "steps": 30}], False),
        ([{"kind": "crash", "sensors": [4]}], True),
        ([{"kind": "outage", "links": [[1, 2]], "stop": 29}], True),
    ],
)
def test_a_graph_that_faults_cut_throughout_is_not_connected(faults, connected):
    found = netemu.check({**SMALL, "network": {"kind": "path", "sensors": 5}, "faults": faults})
    assert found["conditions"][0]["holds"] is connected
    assert ("parts from step 0 on" in found["verdict"]) != connected


def test_check_lists_a_changing_networks_links_once_and_expects_the_traffic_that_is_counted(monkeypatch):
    network = {"kind": "moving", "sensors": 5, "radius": 0.8, "speed": 0.05}
    scenario = {**SMALL, "steps": 200, "network": network, "algorithms": ["diffusion-nlms", "distributed-sg"]}
    kind, asked = type(planned(scenario).graph.changes), []
    present = kind.present
    monkeypatch.setattr(kind, "present", lambda self, steps: asked.append(steps) or present(self, steps))
    expected = netemu.check(scenario)["traffic"]
    assert asked.count(range(200)) == 1
    assert [each["bytes"] for each in expected.values()] == emulate(scenario)["bytes_sent"].sum("link").values.tolist()


def test_a_broken_condition_is_said_the_right_way_round_by_check_and_by_run():
    said = "moller: w(0) is orthogonal to the minor component"
    assert said in netemu.check(ORTHOGONAL)["verdict"]
    assert command("check", written(ORTHOGONAL)).stdout.count(said) == 1
    assert said in command("run", written(ORTHOGONAL), "--engine", "local", "--no-report").stderr


@pytest.mark.parametrize(
    "study",
    [
        run,
        lambda scenario: netemu.sweep(scenario, {"seed": [1]}, engine="local", report=False),
        lambda scenario: netemu.Live(scenario, engine="local").close(),
    ],
    ids=["run", "sweep", "live"],
)
def test_python_callers_are_warned_of_a_network_that_is_not_connected(study):
    with pytest.warns(RuntimeWarning, match="not connected: it has 2 parts, with 'c' alone"):
        study({**SMALL, "network": {"kind": "edges", "edges": [["a", "b"]], "sensors": ["c"]}})


def test_all_but_one_run_does_not_read_as_all():
    scenario = {**SMALL, "runs": 1000, "algorithms": ["diffusion-nlms"]}
    tolerance = np.sort(emulate(scenario)["worst_error"].values[0, -1])[-2:].mean()
    outcome = command(
        "run", written({**scenario, "expect": {"tolerance": tolerance}}), "--engine", "local", "--no-report"
    )
    assert "missed (99.9%)" in outcome.stdout


def test_the_network_figure_is_of_an_algorithm_that_uses_the_network():
    result = run(
        {**SMALL, "algorithms": ["sg", "distributed-sg"], "faults": [{"kind": "packet-loss", "probability": 0.3}]}
    )
    assert list(charts(result))[-1].caption.startswith(
        "This is the network under distributed-sg, at the last step. A link has the colour"
    )


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("other", [{"kind": "outage"}, {"kind": "link-failure", "probability": 1}])
def test_a_drop_is_blamed_on_the_first_fault_in_the_list(order, other):
    faults = [{"kind": "packet-loss", "probability": 1}, other][::order]
    dropped = emulate(faults=faults)["messages_dropped"].sum(["algorithm", "link"])
    assert [dropped.sel(cause=fault["kind"]) for fault in faults] == [1200, 0]
