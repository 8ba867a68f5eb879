"""Pushes and messages for each link: what does not go with them, and that placement changes none of their bits."""

import networkx as nx
import numpy as np
import pytest
from helpers import SocketEngine, advanced, assert_same, command, planned, run, written
from hypothesis import given, settings
from hypothesis import strategies as st

from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset

FAULTS = [
    {"kind": "packet-loss", "probability": 0.3},
    {"kind": "link-failure", "probability": 0.3, "mean_burst": 3, "sensors": [1]},
    {"kind": "crash", "sensors": [0], "start": 4, "stop": 9, "reset": True},
    {"kind": "crash", "sensors": [2], "start": 7, "stop": 15},
    {"kind": "delay", "up_to": 2, "start": 3, "stop": 16},
    {"kind": "quantize", "bits": 12, "sensors": [1], "start": 6, "stop": 12},
    {"kind": "link-noise", "std": 0.01, "start": 10, "stop": 14},
    {"kind": "byzantine", "sensors": [2], "offset": 1, "start": 2, "stop": 5},
]
VALUES = {"kind": "values", "mean": [1, 2]}


def rows(random, loss="logistic"):
    table = {"a": random.normal(size=40), "b": random.normal(size=40), "y": random.integers(0, 2, 40)}
    signals = {"kind": "dataset", "path": table, "deal": "evenly", "regressors": ["a", "b"], "output": "y"}
    return signals | {"loss": loss, "ridge": 0.1, "held_out": 0.2}


def random_scenario(seed):
    random = np.random.default_rng(seed)
    sensors, directed, sleeps = int(random.integers(3, 8)), *(random.random(2) < [0.3, 0.4]).tolist()
    edges = [list(edge) for edge in nx.gnp_random_graph(sensors, 0.4, seed, directed).edges]
    network = {"kind": "edges", "edges": [[0, 1], [1, 2], *edges], "directed": directed}
    faults = [fault for fault in FAULTS if random.random() < 0.35]
    late = any(fault["kind"] == "delay" for fault in faults)
    if random.random() < 0.5:
        signals, both_ways = VALUES, [] if late else ["gossip"]
        algorithms = ["average-consensus", "push-sum"]
    else:
        signals, both_ways = rows(random, str(random.choice(["squared", "logistic"]))), ["extra", "admm"]
        algorithms = ["gradient-descent", "gradient-tracking", "centralized-optimum"]
    return {
        "seed": seed,
        "steps": 20,
        "runs": int(random.choice([1, 3, 35])),
        "network": network | ({"sleep": {"awake": 0.6}} if sleeps else {}),
        "signals": signals,
        "algorithms": algorithms + ([] if directed or random.random() < 0.3 else both_ways),
        "faults": faults,
        "on_loss": str(random.choice(["self", "renormalize", "hold"])),
    }


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(1, 20), st.integers(1, 19))
def test_any_blocks_window_and_resume_give_the_same_bits(seed, blocks, window, pause):
    plan, windowed = planned(scenario := random_scenario(seed)), planned(scenario, **{"clock.window": window})
    blocks = min(blocks, len(plan.graph))
    halfway = advanced(windowed, SocketEngine(blocks), until=pause)
    resumed = advanced(windowed, LocalEngine(1 + blocks // 2), halfway)
    assert_same(dataset(plan, advanced(plan)), dataset(plan, resumed))


@pytest.mark.parametrize("algorithms", [["gradient-tracking", "admm"], ["push-sum", "gossip"]])
def test_a_checkpoint_on_disk_carries_the_totals_and_the_links_state(algorithms):
    signals = rows(np.random.default_rng(1)) if "admm" in algorithms else VALUES
    scenario = {"steps": 20, "network": {"kind": "ring", "sensors": 5}, "signals": signals, "faults": FAULTS[:4]}
    scenario["algorithms"] = algorithms
    run(scenario, out="paused", overrides={"steps": 8})
    assert_same(run(scenario).data, run(scenario, out="paused", resume=True).data)


TRIMMED, QUIET = {"combine": {"kind": "trimmed", "liars": 1}}, {"send": {"threshold": 0.1, "at_least_every": 5}}
DIRECTED = {"network": {"kind": "edges", "edges": [[0, 1], [1, 2], [2, 0]], "directed": True}}


@pytest.mark.parametrize(
    ("kind", "keys", "changes", "said"),
    [
        *(
            (kind, keys, {}, "would be bypassed")
            for kind in ("push-sum", "gossip", "gradient-tracking", "admm")
            for keys in (TRIMMED, QUIET)
        ),
        *((kind, {}, DIRECTED, "needs links that go both ways") for kind in ("gossip", "extra", "admm")),
        ("extra", {}, {"network": {"kind": "star", "sensors": 4, "weights": "uniform"}}, "needs symmetric weights"),
        ("gossip", {}, {"faults": [{"kind": "delay", "steps": 1}]}, "cannot run under the fault delay-1"),
        ("centralized-optimum", TRIMMED, {}, "has no neighbours"),
    ],
)
def test_what_does_not_go_together_exits_2(kind, keys, changes, said):
    table = written("a,y\n1,2\n3,5\n", "rows.csv").name
    dealt = {"kind": "dataset", "path": table, "deal": "evenly", "regressors": ["a"], "output": "y"}
    scenario = {"steps": 5, "network": {"kind": "ring", "sensors": 4}, "algorithms": [{"kind": kind, **keys}]}
    path = written(scenario | {"signals": VALUES if kind in ("push-sum", "gossip") else dealt} | changes)
    outcome = command("run", path, "--engine", "local")
    assert outcome.exit_code == 2
    assert said in outcome.stderr and "scenario.yaml:1: algorithms.0" in outcome.stderr


@pytest.mark.parametrize("window", [1, 3])
def test_delayed_pushes_find_the_mean_on_links_that_come_and_go(window):
    """A short window lists only the links that are present in it, while the mail has a row for every link."""
    scenario = {
        "steps": 400,
        "network": {"kind": "ring", "sensors": 5, "sleep": {"awake": 0.6}},
        "signals": VALUES,
        "algorithms": ["push-sum"],
        "faults": [{"kind": "delay", "steps": 1}],
        "clock": {"window": window},
    }
    assert planned(scenario).lists_only_present_links
    assert run(scenario).data["worst_error"][0, -1].item() < 1e-8
