import gzip
import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import CASES, ROOT, SMALL, emulate, planned, refusal, run, written


def links(plan):
    ends = plan.graph.labels[plan.graph.links.sender], plan.graph.labels[plan.graph.links.receiver]
    return {frozenset(pair) for pair in zip(*ends, strict=True)}


def pairs(edges):
    return {frozenset(map(str, edge)) for edge in edges}


def from_text(text, kind="file", name="network.csv", **more):
    Path(name).write_bytes(text.encode())
    return planned(network={"kind": kind, "path": name, **more})


@pytest.mark.parametrize(
    ("network", "graph"),
    [
        ({"kind": "ring", "sensors": 7}, nx.cycle_graph(7)),
        ({"kind": "path", "sensors": 7}, nx.path_graph(7)),
        ({"kind": "star", "sensors": 7}, nx.star_graph(6)),
        ({"kind": "complete", "sensors": 7}, nx.complete_graph(7)),
        ({"kind": "grid", "rows": 3, "columns": 4}, nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4))),
        ({"kind": "erdos-renyi", "sensors": 20, "probability": 0.3}, nx.fast_gnp_random_graph(20, 0.3, seed=0)),
        ({"kind": "barabasi-albert", "sensors": 20, "degree": 4, "seed": 3}, nx.barabasi_albert_graph(20, 2, seed=3)),
        (
            {"kind": "watts-strogatz", "sensors": 28, "degree": 6, "probability": 0.3, "seed": 45},
            nx.from_pandas_edgelist(pd.read_csv(CASES / "graph28.csv")),
        ),
    ],
)
def test_generated_networks(network, graph):
    assert links(planned(network=network)) == pairs(graph.edges)


@pytest.mark.parametrize(
    ("kind", "keys", "arguments"),
    [
        ("erdos-renyi", {"probability": 0.3}, [0.3]),
        ("watts-strogatz", {"degree": 4, "probability": 0.3}, [4, 0.3]),
        ("barabasi-albert", {"degree": 4}, [2]),
    ],
)
def test_the_manual_names_the_generator_that_gives_the_same_graph(kind, keys, arguments):
    manual = (ROOT / "docs/scenario.md").read_text()
    (generator,) = re.findall(rf"`{kind}`\s+is\s+\S+\s+`(\w+_graph)`", manual)
    graph = getattr(nx, generator)(20, *arguments, seed=5)
    assert links(planned(network={"kind": kind, "sensors": 20, "seed": 5, **keys})) == pairs(graph.edges)


@pytest.mark.parametrize(("sensors", "degree"), [(20, 3), (7, 6), (8, 5), (2, 1), (500, 6), (40, 19)])
def test_random_regular(sensors, degree):
    for seed in range(5):
        assert (
            planned(network={"kind": "random-regular", "sensors": sensors, "degree": degree}, seed=seed).graph.degree
            == degree
        ).all()


def test_geometric():
    plan = planned(network={"kind": "geometric", "sensors": 40, "radius": 0.3})
    assert links(plan) == pairs(nx.random_geometric_graph(40, 0.3, pos=dict(enumerate(plan.graph.positions))).edges)


OWN = [[0.5, 0.5, 0, 0], [0.1, 0.4, 0.2, 0.3], [0, 0.7, 0.3, 0], [0, 0.6, 0, 0.4]]
FORK = {"kind": "edges", "edges": [["a", "b"], ["b", "c"], ["b", "d"]]}


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ("metropolis", [0.25] * 6),
        ("max-degree", [0.25] * 6),
        ("uniform", [0.5, 0.25, 0.25, 0.25, 0.5, 0.5]),
        (OWN, [0.5, 0.1, 0.2, 0.3, 0.7, 0.6]),
        ({"path": "weights.csv"}, [0.5, 0.1, 0.2, 0.3, 0.7, 0.6]),
    ],
)
def test_weights(weights, expected):
    pd.DataFrame(OWN, list("abcd"), list("abcd")).iloc[[2, 0, 3, 1], ::-1].to_csv("weights.csv")
    np.testing.assert_allclose(planned(network={**FORK, "weights": weights}).graph.weights, expected)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0.5, 0.6, 0, 0], "sums to 1.1"),
        ([1.5, -0.5, 0, 0], "negative"),
        ([0.5, 0.3, 0.2, 0], "no link between"),
        ([1, 0, 0, 0], "no positive weight"),
    ],
)
def test_own_weights_are_checked(row, message):
    assert message in refusal(network={**FORK, "weights": [row, *OWN[1:]]})


EDGES = [("1", "2"), ("2", "007"), ("007", "NA"), ("NA", "Küche")]
CLEAN = "source,target\n" + "".join(f"{a},{b}\n" for a, b in EDGES)
ROWS = CLEAN.partition("\n")[2]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", " ", "|", " , ", "   ")),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("\n", ",,\n"),
        " Source , TARGET \n" + ROWS,
        "Our building\nExported,2024-01-01\n\n" + CLEAN,
        "Our building,\n" + ROWS,
        "# made by hand, in May\n# from to\n" + ROWS.replace(",", " ") + "# end\n",
        ROWS,
        CLEAN + CLEAN,
        ROWS.replace(",", " ").replace("\n", " {}\n"),
        "length,target,source\n" + "".join(f"9.5,{a},{b}\n" for a, b in EDGES[::-1]),
        "source;target;length\n" + "".join(f"{a};{b};9,5\n" for a, b in EDGES),
        "from to length\n" + "".join(f"{a} {b} 9,5\n" for a, b in EDGES),
        "".join(f"{a} {b} {{'weight': 1, 'c': 2}}\n" for a, b in EDGES) + "#3 4\n",
        ROWS.replace(",", " -> "),
        "link_id,from_node,to_node\n" + "".join(f"{n},{a},{b}\n" for n, (a, b) in enumerate(EDGES)),
        "# links from gateway to node\n" * 100 + CLEAN + '# a, b, c, "d\n',
        "".join(f'"{a}","{b}"\n' for a, b in EDGES),
    ],
)
def test_edge_tables_as_people_save_them(text):
    plan = from_text(text)
    assert links(plan) == pairs(EDGES)
    assert plan.graph.labels.tolist() == ["1", "2", "007", "Küche", "NA"]
    np.testing.assert_allclose(plan.graph.weights, 1 / 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("left,right\n" + ROWS, "line 1: 'left' and 'right' may be a header or a link"),
        (CLEAN + "9,\n", "line 6, column 'target': the sensor's id is empty"),
        (CLEAN + "9,8,7\n", "line 6: this row has more cells than the header"),
        ("0,1,1\n1,0,0\n1,0,0\n", "state kind: adjacency"),
        ("Exported,2024\n" + ROWS, "may be a header or a link"),
        ("Main Hall 1,2\nMain Hall 2,3\n", "by commas, or by spaces with decimal commas"),
        ("branch,one,other\n7,1,2\n8,1,3\n", "name the two ends"),
        ("source,target\n1,2.0\n2,3.0\n", "both '2.0' and '2'"),
        ("a\nb\n", "a link needs two sensors"),
        ("source,target\n", "has no rows"),
        ("", "has no rows"),
    ],
)
def test_edge_tables_that_cannot_be_read(text, message):
    Path("links.csv").write_text(text)
    assert message in refusal(network={"kind": "file", "path": "links.csv"})


def test_parallel_links_and_loops_are_counted_and_a_third_column_is_a_weight_only_if_stated():
    text = "from,to,w\n1,2,0.1\n2,1,0.1\n2,3,0.2\n3,3,0.5\n"
    assert from_text(text).notes == ["network.csv: merged 1 parallel link.", "network.csv: dropped 1 self-loop."]
    np.testing.assert_allclose(from_text(text, weights={"column": "w"}).graph.weights, [0.1, 0.1, 0.2, 0.2])
    Path("network.csv").write_text(text.replace("2,1,0.1", "2,1,0.3"))
    assert "two different weights" in refusal(
        network={"kind": "file", "path": "network.csv", "weights": {"column": "w"}}
    )


def test_graph_files_and_python_objects():
    graph = nx.Graph(EDGES)
    nx.write_graphml(graph, "g.graphml")
    nx.write_gml(graph, "g.gml")
    Path("g.json").write_text(json.dumps(nx.node_link_data(graph, edges="links")))
    Path("g.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    frame = pd.DataFrame(EDGES, columns=["source", "target"])
    for path in "g.graphml", "g.gml", "g.json", "g.csv.gz", graph, frame, np.array(EDGES):
        assert links(planned(network={"kind": "file", "path": path})) == pairs(EDGES)
    for name in "g.graphml", "g.gml", "g.json", "g.csv.gz":
        Path(name).write_bytes(Path(name).read_bytes()[:40])
        assert f"{name} cannot be read" in refusal(network={"kind": "file", "path": name})
    result = run({**SMALL, "network": graph})
    assert run(result.folder / "scenario.yaml").data.identical(result.data)


@pytest.mark.parametrize(("index", "header"), [(True, True), (False, True), (True, False), (False, False)])
@pytest.mark.parametrize("names", [list("abcd"), [0, 1, 2, 3]])
def test_adjacency_matrices(index, header, names):
    graph = nx.relabel_nodes(nx.path_graph(4), dict(enumerate(names)))
    plan = from_text(nx.to_pandas_adjacency(graph).to_csv(index=index, header=header, sep=";"), "adjacency")
    assert links(plan) == pairs((graph if index or header else nx.path_graph(4)).edges)


@pytest.mark.parametrize("names", [list("abcd"), [0, 1, 2, 3]])
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_ids_on_both_sides_settle_the_order_of_a_matrix(names, order):
    graph = nx.path_graph(names, nx.DiGraph)
    matrix = nx.to_pandas_adjacency(graph, dtype=int).iloc[:, order]
    named, unnamed = (matrix.rename_axis(corner).reset_index() for corner in ("id", ""))
    for given, keys in [
        (matrix.to_csv(), {}),
        (matrix.to_csv(lineterminator=",,\n"), {"header": True}),
        (matrix.to_csv(index_label=False), {}),  # R writes no cell in the corner.
        (matrix.to_string(), {}),
        (unnamed.iloc[:, ::-1].to_csv(index=False), {}),
        (named.iloc[:, [2, 1, 0, 3, 4]].to_csv(index=False), {}),
        (named.iloc[:, ::-1].to_csv(index=False), {"header": True}),
        (named.iloc[:, ::-1], {}),
    ]:
        path = written(given, "matrix.csv") if isinstance(given, str) else given
        found = planned(network={"kind": "adjacency", "path": path, "directed": True, **keys}).graph
        ends = zip(found.labels[found.links.sender], found.labels[found.links.receiver], strict=True)
        assert (sorted(ends), found.notes) == ([(str(a), str(b)) for a, b in graph.edges], []), given
    assert "state kind: adjacency" in refusal(network={"kind": "file", "path": written(matrix.to_string(), "m.txt")})


def test_weights_that_repeat_in_every_row_are_not_taken_for_ids():
    path = written("0.5,0.3,0.2\n0.2,0.5,0.3\n0.3,0.2,0.5\n", "weights.csv")
    graph = planned(network={"kind": "ring", "sensors": 3, "weights": {"path": path}}).graph
    assert graph.weights.tolist() == [0.3, 0.2, 0.2, 0.3, 0.3, 0.2]


@pytest.mark.parametrize("text", ["1 2 0,5\n2 3 0,5\n", "1 2\t0.5\n2 3\t0.5\n"])
def test_numbers_parted_by_spaces(text):
    assert links(from_text(text)) == pairs(["12", "23"])


def test_ids_are_not_guessed_at():
    shuffled = nx.to_pandas_adjacency(nx.path_graph("abc")).loc[list("bac")]
    assert links(planned(network={"kind": "adjacency", "path": shuffled})) == pairs(["ab", "bc"])
    assert links(from_text(",station,x,y\n0,a,0,0\n1,b,0,1\n", "positions", radius=1)) == pairs(["ab"])
    for text, keys, message in [
        ("0,1,2,3\n1,0,1,0\n2,1,0,1\n3,0,1,0\n", {"kind": "adjacency"}, "state header: true if they are"),
        ("0,2,1,3\n1,1,0,0\n2,0,1,1\n3,1,0,0\n", {"kind": "adjacency"}, "state header: true if they are"),
        ("0,1\n1,0,1\n0,1,0\n", {"kind": "adjacency"}, "line 2: this row has more cells"),
        ("hub links\nhub a 0.5\nhub b 0.5\n", {"kind": "file"}, "if it does, state skip: 1"),
        ("id,x,y\na,,2\nb,1,2\n", {"kind": "positions", "radius": 1}, "line 2, column 'x': the cell is empty"),
        ("0.5 1 2\n3.5 1 2\n", {"kind": "positions", "radius": 1}, "look like coordinates"),
        ("id,x,y\na,1,2\nTotal,1,2\n", {"kind": "positions", "radius": 1}, "line 3, column 'id': this looks like"),
        ("floor,room,x,y\n1,a,0,0\n", {"kind": "positions", "radius": 1}, "network.sensor: is required"),
    ]:
        Path("table.csv").write_text(text)
        assert message in refusal(network={"path": "table.csv", **keys})


def test_ids_that_look_alike():
    assert "'LAB', 'lab'" in from_text("from,to\nlab,a\nLAB,a\n").notes[0]
    assert links(from_text(",A,B\na,0,1\nb,1,0\n", "adjacency")) == pairs(["ab"])
    assert links(planned(network={"kind": "edges", "edges": [["\u00fc", "a"], ["u\u0308", "b"]]})) == pairs(
        ["üa", "üb"]
    )


def test_graph_files_neither_lose_nor_invent():
    gml = "graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 w 1e-01 ] ]"
    assert from_text(gml, name="g.gml", weights={"column": "w"}).graph.weights.tolist() == [0.1, 0.1]
    Path("g.graphml").write_text('<graphml><graph><node id="a"/><edge source="a" target="B"/></graph></graphml>')
    assert "a node that is not listed" in refusal(network={"kind": "file", "path": "g.graphml"})
    assert from_text(CLEAN.replace("ü", "u\u0308")).graph.sensor("Küche") == 3


def test_positions_in_metres_and_degrees():
    assert links(from_text("a 0 0\nb 3 4\nc 3 9.5\n", "positions", radius=5)) == pairs(["ab"])
    assert links(from_text("id,x,y\na,0,0\nb,3,4\nc,3,9.5\n", "positions", nearest=1)) == pairs(["ab", "bc"])
    # At 60° north a degree of longitude is 55.6 km, across the date line too.
    globe = {"latitude": "lat", "longitude": "lon"}
    text = "id,lat,lon\na,60,179.5\nb,60,-179.5\nc,61,179.5\n"
    assert links(from_text(text, "positions", radius=55_700, **globe)) == pairs(["ab"])
    assert links(from_text(text, "positions", radius=55_500, **globe)) == set()


def test_ties_in_distance_do_not_follow_the_order_of_rows():
    rows = [f"s{x}{y},{x},{y}\n" for x in range(5) for y in range(5)]
    found = [links(from_text("id,x,y\n" + "".join(order), "positions", nearest=2)) for order in (rows, rows[::-1])]
    assert found[0] == found[1]


def test_a_survey_gives_the_graph_and_a_loss_rate_each_way():
    text = "sender,receiver,delivery\na,b,90%\nb,a,60%\nb,c,95%\nc,b,30%\nc,d,100%\n"
    assert links(from_text(text, "survey", directions="either")) == pairs(["ab", "bc", "cd"])
    assert links(from_text(text, "survey")) == pairs(["ab"])
    data = emulate(network={"kind": "survey", "path": "network.csv"}, steps=500, runs=20).isel(algorithm=0)
    assert data["sender"].values.tolist() == [1, 0]
    np.testing.assert_allclose(data["messages_delivered"] / data["messages_sent"], [0.6, 0.9], atol=0.01)


def test_real_topologies(public_data):
    counts = {
        "Abilene": (11, 14, 1),
        "Airtel": (16, 26, 1),
        "Arpanet19728": (29, 32, 1),
        "DeutscheTelekom": (39, 62, 4),
        "ieee118": (118, 179, 1),
    }
    files = [(file, right) for name, right in counts.items() for file in (public_data / "topologies").glob(f"{name}*")]
    assert len(files) == 11
    for file, right in files:
        plan = planned(network={"kind": "file", "path": file})
        assert (len(plan.graph), len(links(plan)), plan.graph.distances.components) == right, file
    assert (
        len(planned(network={"kind": "positions", "path": public_data / "topologies/mote_locs.txt", "radius": 7}).graph)
        == 54
    )


def test_the_grenoble_survey_runs(public_data):
    columns = {"sender": "src", "receiver": "dst", "delivery": "pdr_absent_as_zero"}
    result = run({**SMALL, "network": {"kind": "survey", "path": public_data / "k7/link_summary.csv", **columns}})
    survey = pd.read_csv(public_data / "k7/link_summary.csv").query("pdr_absent_as_zero >= 0.5")
    both_ways = nx.from_pandas_edgelist(survey, "src", "dst", create_using=nx.DiGraph).to_undirected(reciprocal=True)
    assert (result.ok, result.summary["sensors"], result.summary["links"]) == (True, 50, len(both_ways.edges))
