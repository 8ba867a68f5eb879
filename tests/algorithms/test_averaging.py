"""Averaging, against the true mean and against equations that share no code with netemu."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from helpers import CASES, command, emulate, planned, refusal, run, worst_error, written

import netemu

EDGES = [[0, 1], [1, 2], [2, 0], [2, 3], [3, 4]]
VALUES = np.array([3.0, -1, 8, 20, 5])
AVERAGING = {
    "steps": 400,
    "network": {"kind": "edges", "edges": EDGES},
    "signals": {"kind": "values", "values": VALUES.tolist()},
    "algorithms": ["push-sum"],
}
LOSS = {"kind": "packet-loss", "probability": 0.3}
ONE_WAY = {"kind": "edges", "edges": [*EDGES, [4, 0]], "directed": True}
NETWORKS = {
    "fixed": AVERAGING["network"],
    "uneven weights": {**AVERAGING["network"], "weights": "uniform"},
    "directed": ONE_WAY,
    "sleeping": {**AVERAGING["network"], "sleep": {"awake": 0.7}},
    "directed and sleeping": {**ONE_WAY, "sleep": {"awake": 0.7}},
    "moving": {"kind": "moving", "sensors": 5, "radius": 0.4, "speed": 0.1},
}


@pytest.mark.parametrize("where", [{"engine": "local"}, {"engine": "ray", "actors": 2}], ids=["local", "ray"])
def test_the_case_with_one_way_links(where, request):
    if where["engine"] == "ray":
        request.getfixturevalue("shared_ray")
    expected = json.loads((CASES / "one-way/expected.json").read_text())
    assert worst_error(run(CASES / "one-way/scenario.yaml", **where), expected) <= expected["tolerance"]


def test_consensus_is_a_power_of_the_metropolis_matrix():
    linked = nx.to_numpy_array(nx.Graph(EDGES))
    weights = linked / (1 + np.maximum.outer(linked.sum(0), linked.sum(0)))
    right = np.linalg.matrix_power(weights + np.diag(1 - weights.sum(0)), 7) @ VALUES
    data = emulate(AVERAGING, steps=7, algorithms=["average-consensus"])
    np.testing.assert_allclose(data["estimate"][0, 0, :, 0], right, rtol=1e-13)
    np.testing.assert_allclose(data["mse"][0, -1], (right - 7) ** 2, rtol=1e-11)


@pytest.mark.parametrize("loss", [0, 0.3])
def test_gossip_has_its_exact_mean_square(loss):
    graph, error, runs = nx.Graph(EDGES), VALUES - VALUES.mean(), 20_000
    moment, both_arrive, unit = np.outer(error, error), (1 - loss) ** 2, np.eye(5)
    pairs = [(np.outer(unit[i] - unit[j], unit[i] - unit[j]), graph.degree[i]) for i in graph for j in graph[i]]
    for _ in range(12):
        paired = sum((unit - apart / 2) @ moment @ (unit - apart / 2) / (5 * degree) for apart, degree in pairs)
        moment = both_arrive * paired + (1 - both_arrive) * moment
    faults = [{**LOSS, "probability": loss}]
    data = emulate(AVERAGING, steps=12, runs=runs, algorithms=["gossip"], faults=faults).isel(algorithm=0)
    standard_error = ((data["estimate"][:, :, 0] - 7) ** 2).std("run") / runs**0.5
    assert (abs(data["mse"][-1] - moment.diagonal()) < 4 * standard_error).all()
    np.testing.assert_allclose(data["estimate"].mean("sensor"), 7, rtol=1e-13)
    assert data["messages_sent"].sum() == pytest.approx(12 * (2 - loss), rel=0.005)  # a lost call gets no reply


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "link-failure", "probability": 0.3, "mean_burst": 5},
        {"kind": "delay", "up_to": 3},
        {"kind": "crash", "sensors": [2], "start": 20, "stop": 300, "reset": True},
        {"kind": "crash", "sensors": [2], "start": 20, "stop": 300},
    ],
    ids=["bursts", "delay", "reset", "crash"],
)
def test_push_sum_reaches_the_mean_under_packet_loss(network, fault):
    data = emulate(AVERAGING, steps=1200, runs=2, network=NETWORKS[network], faults=[LOSS, fault], on_loss="hold")
    assert abs(data["estimate"] - 7).max() < 1e-6


def test_consensus_agrees_on_another_value_under_packet_loss():
    estimate = emulate(AVERAGING, algorithms=["average-consensus"], faults=[LOSS])["estimate"].values
    assert np.ptp(estimate) < 1e-6 < 0.01 < abs(estimate - 7).min()


def test_gossip_reaches_the_mean_on_links_that_change():
    data = emulate(AVERAGING, steps=1500, network=NETWORKS["moving"], algorithms=["gossip"])
    assert abs(data["estimate"] - 7).max() < 1e-6


def test_push_sum_holds_its_estimate_while_a_dead_sensor_drains_the_weight():
    changes = {"steps": 3000, "faults": [{"kind": "crash", "sensors": [4], "start": 300}]}
    assert abs(emulate(AVERAGING, **changes)["estimate"] - 7).max() < 1e-4
    assert "crash-1 never ends" in planned(AVERAGING, **changes).warnings[-1]


def test_the_values_are_the_same_from_a_list_a_mapping_and_a_table():
    Path("values.csv").write_text("Room survey\n\nID;T\n4;5\n3;20,0\n2;8\n1;-1\n0;3\n")
    stated = [{"by_sensor": {4: 5, 3: 20, 2: 8, 1: -1, 0: [3]}}, {"path": "values.csv", "sensor": "id", "columns": "t"}]
    for signals in stated:
        data = emulate(AVERAGING, steps=1, signals={"kind": "values", **signals})
        np.testing.assert_array_equal(data["own_value"][:, 0], VALUES)


def test_drawn_values_have_their_mean_and_spread():
    signals = {"kind": "values", "mean": [20, -5], "std": 3}
    values = emulate(AVERAGING, steps=1, network={"kind": "ring", "sensors": 4000}, signals=signals)["own_value"]
    np.testing.assert_allclose([values.mean("sensor"), values.std("sensor")], [[20, -5], [3, 3]], atol=0.2)


def test_a_mean_of_nearly_0_meets_an_expectation():
    changes = {"signals.values": [0.1, 0.2, -0.3, 0.7, -0.7], "expect": {"tolerance": 1e-12}}
    result = run(AVERAGING, overrides=changes)
    assert result.ok and not result.summary["notes"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"signals.values": [1, 2]}, "signals.values: has 2 values for 5 sensors"),
        ({"signals.values": [1, 2, [3, 4], 5, 6]}, "signals.values.2: has 2 numbers, and the first has 1"),
        ({"signals.std": 1}, "signals.std: does not go with values"),
        ({"signals": {"kind": "values", "by_sensor": {0: 1}}}, "has no value for '1', '2', '3', '4'"),
        ({"signals": {"kind": "values", "path": {"sensor": [0, 0], "t": [1, 2]}, "columns": "t"}}, "has a row already"),
        ({"signals": {"kind": "values", "path": {"sensor": [0], "t": [1]}, "columns": "t"}}, "has no row for '1'"),
        ({"algorithms": [{"kind": "gossip", "initial": [2]}]}, "initial: does not apply"),
        ({"algorithms": ["lms"]}, "push-sum"),
        ({"signals": {"kind": "gaussian", "theta": [1]}}, "push-sum needs signals of the kind values"),
    ],
)
def test_bad_input_is_refused(changes, said):
    assert said in refusal(AVERAGING, **changes)


def test_your_own_algorithm_is_checked_and_runs():
    Path("lazy.py").write_text(
        "from netemu import AveragingAlgorithm, State\n\n"
        "class Lazy(AveragingAlgorithm):\n"
        "    def step(self, state, sample, net):\n"
        "        return State(estimate=net.mix(state.estimate, send=(net.sensor >= 0) & (sample.step % 2 == 0)))\n"
    )
    path = written({**AVERAGING, "steps": 14, "algorithms": [{"kind": "custom", "path": "lazy.py"}]})
    found = netemu.check(path)
    assert found["ok"] and found["traffic"]["Lazy"]["messages"] == 14 * 10
    right = emulate(AVERAGING, steps=7, algorithms=["average-consensus"])["estimate"].values
    np.testing.assert_array_equal(run(path).data["estimate"].values, right)


def test_compare_draws_the_values():
    path = written({**AVERAGING, "steps": 40, "algorithms": ["push-sum", "gossip"]})
    assert command("compare", path, "--engine", "local", "--out", "out").exit_code == 0
    assert "0,3,20.0,gossip" in Path("out/figures/values.csv").read_text().splitlines()
