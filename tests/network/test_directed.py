"""Links that point one way, and random networks that are drawn until they are connected."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from helpers import SMALL, emulate, planned, refusal, run
from hypothesis import given, settings
from hypothesis import strategies as st

import netemu

ARROWS = [("a", "b"), ("b", "c"), ("c", "a"), ("a", "c")]
ONE_WAY = {"kind": "edges", "edges": ARROWS, "directed": True}


def arrows(graph):
    return set(zip(graph.labels[graph.links.sender], graph.labels[graph.links.receiver], strict=True))


@pytest.mark.parametrize(
    "network",
    [
        ONE_WAY,
        {"kind": "file", "path": {"from": list("abca"), "to": list("bcac")}},
        {"kind": "file", "path": "arrows.graphml"},
        {"kind": "file", "path": nx.DiGraph(ARROWS)},
        {"kind": "adjacency", "path": "arrows.csv"},
        {
            "kind": "survey",
            "path": {"sender": list("abcab"), "receiver": list("bcaca"), "delivery": [1, 1, 1, 0.6, 0.4]},
        },
    ],
)
def test_each_kind_keeps_the_direction_and_weighs_by_in_degree(network):
    nx.write_graphml(nx.DiGraph(ARROWS), "arrows.graphml")
    Path("arrows.csv").write_text(",a,b,c\na,0,1,1\nb,0,0,1\nc,1,0,0\n")
    graph = planned(network={**network, "directed": True}).graph
    assert arrows(graph) == set(ARROWS)
    np.testing.assert_array_equal(graph.weights, [1 / 2, 1 / 2, 1 / 3, 1 / 3])


def test_a_file_that_says_its_links_go_both_ways_is_not_made_directed():
    assert "declares that its links go both ways" in refusal(
        network={"kind": "file", "path": nx.Graph(ARROWS), "directed": True}
    )


def test_each_direction_can_have_its_own_weight():
    table = {"source": list("ab"), "target": list("ba"), "w": [0.1, 0.4]}
    graph = planned(network={"kind": "file", "path": table, "directed": True, "weights": {"column": "w"}}).graph
    assert graph.weights.tolist() == [0.4, 0.1]


def test_nothing_travels_against_a_link():
    data = emulate(network={**ONE_WAY, "edges": [["a", "b"]]}, algorithms=["diffusion-lms", "lms"])
    together, alone = data["estimate"][:, 0]
    np.testing.assert_array_equal(together.sel(sensor="a"), alone.sel(sensor="a"))
    assert (together.sel(sensor="b") != alone.sel(sensor="b")).all()
    assert data["messages_sent"][0].values.tolist() == [30]


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_check_reports_strong_connectivity(seed):
    graph = nx.gnp_random_graph(7, 0.3, seed, directed=True)
    found = netemu.check({**SMALL, "network": {**ONE_WAY, "edges": list(graph.edges), "sensors": list(graph)}})
    assert found["graph"]["components"] == nx.number_strongly_connected_components(graph)
    assert found["graph"]["links"] == graph.number_of_edges()
    assert found["graph"]["diameter"] == max(max(hops.values()) for _, hops in nx.shortest_path_length(graph))
    assert found["conditions"][0]["holds"] == nx.is_strongly_connected(graph)


def test_a_directed_run_is_saved_as_it_ran_and_drawn():
    first = run({**SMALL, "network": ONE_WAY}, study=netemu.compare, out="first", report=True)
    assert first.summary["comparison"]["distributed-sg"]["against"] == "the matrix form"
    assert first.ok
    np.testing.assert_array_equal(run("first/scenario.yaml").data["estimate"], first.data["estimate"])


def test_a_sweep_fails_each_direction_alone():
    result = netemu.sweep({**SMALL, "network": ONE_WAY}, each="link", engine="local", report=False)
    assert set(result.data["failed_link"].values[1:]) == {f"{a} → {b}" for a, b in ARROWS}


@pytest.mark.parametrize("kind", [{"kind": "geometric", "radius": 0.3}, {"kind": "erdos-renyi", "probability": 0.1}])
def test_a_random_network_is_drawn_until_it_is_connected(kind):
    network = {**kind, "sensors": 20}
    assert not nx.is_connected(nx.Graph([*arrows(planned(network=network).graph), *((str(n),) * 2 for n in range(20))]))
    found = planned(network={**network, "connected": True}).graph
    assert len(nx.node_connected_component(nx.Graph(arrows(found)), "0")) == 20
    seed = run({**SMALL, "network": {**network, "connected": True}}).summary["network_seed"]
    assert arrows(planned(network={**network, "seed": seed}).graph) == arrows(found)


def test_a_hopeless_search_for_a_connected_network_ends():
    network = {"kind": "erdos-renyi", "sensors": 20, "probability": 0.001, "connected": True}
    assert "network.connected: none of 1,000 draws was connected" in refusal(network=network)
