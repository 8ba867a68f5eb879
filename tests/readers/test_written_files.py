"""Files as loggers, agencies and graph tools write them. Each is read rightly, or refused with the key to state."""

import json
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from helpers import SMALL, command, planned, refusal, run, written

import netemu
from netemu.core.limits import LIMITS

PAIR = {"kind": "edges", "edges": [["a", "b"]]}
HOURS = [f"2023-05-14 0{hour}:00:00" for hour in range(4)]
X = {"a": [1.5, 2.5, 4.0, 3.0], "b": [0.5, 6.0, 2.0, 5.5]}
LOG = pd.DataFrame(
    [(HOURS[n], s, x, 1 + 2 * x) for s in X for n, x in enumerate(X[s])], columns=["time", "sensor", "x", "y"]
)
CLEAN = LOG.to_csv(index=False)
HEAD, ROWS = CLEAN.split("\n", 1)
STACKED = LOG.melt(["time", "sensor"], var_name="_field", value_name="_value")


def saved(content, name):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def logged(content, name="log.csv", **keys):
    path = name if content is None else saved(content, name)
    signals = {"kind": "recorded", "path": path, "regressors": [{"constant": 1}, "x"], "output": "y", **keys}
    return {"network": PAIR, "signals": signals, "algorithms": ["centralized-ls"]}


def assert_log(scenario):
    rows = planned(scenario).signals.site.own["rows"]
    assert (rows.step.tolist(), rows.sensor.tolist()) == ([0, 0, 1, 1, 2, 2, 3, 3], [0, 1] * 4)
    assert rows.values.tolist() == [[1, X[s][n], 1 + 2 * X[s][n]] for n in range(4) for s in X]


def timed(*times):
    return LOG.assign(time=list(times) * 2).to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (CLEAN + "2023-05-14 00:04:10,a,,\n", {}),
        (CLEAN + "2023-05-14 00:04:10,a,,\n", {"interval": "1h"}),
        (CLEAN + "2023-05-14 01:00:00,a,,\n", {"repeated": "drop"}),
        (CLEAN.replace("x,y", '"x (LGR S/N: 97, SEN S/N: 97)",y [%]'), {}),
        (ROWS, {"time": 1, "sensor": 2, "regressors": [{"constant": 1}, 3], "output": 4}),
        (CLEAN, {"header": True, "time": 1, "sensor": 2, "regressors": [{"constant": 1}, 3], "output": 4}),
        (CLEAN.replace(",", "~"), {"separator": "~"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (pd.concat([LOG.assign(ok="y"), LOG.assign(ok="n", x=9)]).to_csv(index=False), {"where": {"ok": "y"}}),
        (timed("2023-05-14 23:00", "2023-05-14 24:00", "2023-05-15 01:00", "2023-05-15 02:00"), {}),
        (timed("14.05.2023 23:00", "14.05.2023 24:00", "15.05.2023 01:00", "15.05.2023 02:00"), {}),
        (timed("20230514 23", "20230514 24", "20230515 1", "20230515 2"), {"time_format": "%Y%m%d %H"}),
        (timed("2023 134 2300", "2023 134 2400", "2023 135 100", "2023 135 200"), {"time_format": "%Y %j %H%M"}),
        (timed(*(f"2023-10-29 0{t}" for t in ("1:00 CEST", "2:00 CEST", "2:00 CET", "3:00 CET"))), {}),
        (
            timed(*(f"Sun Nov 05 0{t} 2023" for t in ("0:00:00 EDT", "1:00:00 EDT", "1:00:00 EST", "2:00:00 EST"))),
            {"time_format": "%a %b %d %H:%M:%S %Z %Y"},
        ),
        (timed(*(f"2023-03-26 0{hour}:00" for hour in (0, 1, 3, 4))), {"time_zone": "Europe/Berlin"}),
        (timed(45060, 45060.041667, 45060.083333, 45060.125), {"time_format": "excel"}),
        (timed(*(f"Sun May 14 0{hour}:00:00 UTC 2023" for hour in range(4))), {}),
        (timed("30.12.99", "31.12.99", "01.01.00", "02.01.00"), {"time_format": "%d.%m.%y"}),
        (timed(*(1_700_000_000_000_000 + n * 10**6 for n in range(4))), {"time_format": "unix-us"}),
        (timed(*(1_700_000_000_123_456_000 + n * 10**9 for n in range(4))), {"time_format": "unix-ns"}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_logs_that_are_read(content, keys):
    assert_log(logged(content, **keys))


@pytest.mark.parametrize(
    ("content", "stated", "advice", "keys"),
    [
        (f"{HEAD}\nTS,,degC,degC\n,,Avg,Avg\n{ROWS}", {}, "state skip: [2, 3]", {"skip": [2, 3]}),
        (CLEAN + "EOF\n", {}, "state skip: ['EOF']", {"skip": ["EOF"]}),
        (CLEAN + "Total,,25,58\n", {}, "state skip: ['Total']", {"skip": "Total"}),
        (f"{HEAD}\n-,-,-,-\n{ROWS}EOF\n", {"skip": ["2..2"]}, "'EOF']", {"skip": ["2..2", "EOF"]}),
        ("1,2\n3,4\n" + CLEAN + "EOF\n", {"skip": 2}, "skip: ['1..2', 'EOF']", {"skip": ["1..2", "EOF"]}),
        (CLEAN + ",,25,58\n", {}, "state skip: [10]", {"skip": [10]}),
        ("2023-05-13 23:00:00,a,7,7\n" + CLEAN, {}, "line 1: this looks like a row of data", {"header": 2}),
        (("°C\n" + CLEAN).encode("cp1252"), {}, "encoding: cp1252", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16-le"), {}, "encoding: utf-16", {"encoding": "utf-16-le"}),
        (STACKED.to_csv(index=False), {}, "state quantity: _field", {"quantity": "_field"}),
        (
            STACKED.rename(columns={"_value": "r"}).to_csv(index=False),
            {},
            "and value:",
            {"quantity": "_field", "value": "r"},
        ),
        (
            timed("30.12.68", "31.12.68", "01.01.69", "02.01.69"),
            {"time_format": "%d.%m.%y"},
            "first_year: 1968",
            {"first_year": 1968},
        ),
        (
            timed(*(f"2023-10-29 0{t}" for t in ("0:00 BST", "1:00 BST", "1:00 GMT", "2:00 GMT"))),
            {},
            "time_zone",
            {"time_zone": "Europe/London"},
        ),
        (
            CLEAN + "2023-05-14 04:00:00,a,999,3\n2023-05-14 04:00:00,b,1,2.5\n",
            {"missing": [999, 2.5]},
            "each column's own marks",
            {"missing": {"x": 999, "y": 2.5}},
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_doubtful_log_names_the_key_that_settles_it(content, stated, advice, keys):
    assert advice in refusal(logged(content, **stated))
    assert_log(logged(content, **stated | keys))


@pytest.mark.parametrize("column", ["_field", "what"])
def test_two_quantities_are_never_averaged(column):
    text, terms = (
        STACKED.rename(columns={"_field": column}).to_csv(index=False),
        {"regressors": [{"constant": 1}], "output": "_value"},
    )
    for repeated in "error", "mean":
        assert f"state quantity: {column}" in refusal(logged(text, repeated=repeated, **terms))
    plan = planned(logged(text, where={column: "x"}, **terms))
    assert plan.signals.source.pooled == pytest.approx([LOG["x"].mean()])


def test_two_quantities_are_not_averaged_even_in_a_log_of_one_time():
    text = STACKED[STACKED["time"] == HOURS[0]].to_csv(index=False)
    assert "state quantity: _field" in refusal(
        logged(text, repeated="mean", regressors=[{"constant": 1}], output="_value")
    )


@pytest.mark.parametrize(("lag", "noted"), [(0, True), (1, False)])
def test_an_output_that_is_its_own_regressor_is_pointed_out(lag, noted):
    notes = netemu.check(logged(CLEAN, regressors=[{"column": "y", "lag": lag}]))["notes"]
    assert any("'y' is also a regressor" in note for note in notes) == noted


def test_a_file_named_without_its_suffix_is_suggested():
    saved(CLEAN, "log.csv")
    assert "did you mean 'log.csv'?" in refusal(logged(None, "log"))


@pytest.mark.parametrize("graph", [nx.complete_graph(5), nx.star_graph(5)])
def test_an_adjacency_list_of_a_symmetric_shape_is_not_called_a_matrix(graph):
    assert "state format: adjlist" in refusal(network=network("\n".join(nx.generate_adjlist(graph))))


@pytest.mark.parametrize(("ratio", "notes"), [(0.9, 0), (0.1, 1)])
def test_a_survey_speaks_of_its_threshold_only_if_that_left_something_out(ratio, notes):
    survey = network(f"src,dst,pdr\na,b,1\nb,a,1\nb,c,1\nc,b,{ratio}\n", "survey.csv", "survey")
    assert sum("left out" in note for note in netemu.check(SMALL | {"network": survey})["notes"]) == notes


def test_quantities_in_one_step_make_one_sample_and_a_true_repeat_is_still_refused():
    late = STACKED.assign(time=STACKED["time"].mask(STACKED["_field"] == "y", STACKED["time"].str[:-1] + "7"))
    assert_log(logged(late.to_csv(index=False), quantity="_field", interval="1h"))
    again = STACKED.to_csv(index=False) + f"{HOURS[1]},a,y,1\n"
    assert "line 18: sensor 'a' has a reading for this step already (log.csv, line 11)" in refusal(
        logged(again, quantity="_field")
    )


def test_a_file_for_each_sensor():
    for sensor, rows in LOG.groupby("sensor"):
        rows.to_csv(f"{sensor}.csv", index=False)
    saved("when,px\n0,1\n", "truth.csv")
    assert "truth.csv: the network has no sensor 'truth'" in refusal(logged(None, "{sensor}.csv"))
    assert_log(logged(None, "{sensor}.csv", unknown_sensors="drop"))
    LOG[4:].assign(time=[f"2023-05-14 0{hour}:00+02:00" for hour in range(2, 6)]).to_csv("b.csv")
    message = refusal(logged(None, "{sensor}.csv", unknown_sensors="drop"))
    assert "in b.csv have a time zone, and those in a.csv have none; state time_zone" in message
    assert_log(logged(None, "{sensor}.csv", unknown_sensors="drop", time_zone="UTC"))
    saved("time,x,y\n31.12.68,1,2\n", "a.csv")
    saved("time,x,y\n01.01.69,1,2\n", "b.csv")
    assert "the century is in doubt" in refusal(
        logged(None, "{sensor}.csv", unknown_sensors="drop", time_format="%d.%m.%y")
    )


def test_a_wide_log_may_have_a_column_that_is_no_sensors():
    scenario = logged("time,a,remarks,b\n0,1,fine,3\n", layout="wide", regressors=[{"constant": 1}], output="value")
    assert "no sensor 'remarks'; add each such sensor to the network, or state unknown_sensors: drop" in refusal(
        scenario
    )
    assert planned(scenario, **{"signals.unknown_sensors": "drop"}).signals.source.pooled == pytest.approx([2])


def test_the_keys_are_read_from_yaml_and_saved_with_the_result():
    saved(f"Plot 4\n{HEAD}\nTS,,degC,degC\n{ROWS}EOF\n", "log.csv")
    keys = "header: 2, skip: [3, EOF], where: {sensor: [a, b]}, missing: {x: 6.0}, time_zone: UTC"
    signals = f"{{kind: recorded, path: log.csv, regressors: [x], output: y, {keys}}}"
    result = run(written(f"network: {json.dumps(PAIR)}\nsignals: {signals}\nalgorithms: [centralized-ls]\n"))
    assert len(planned(result.folder / "scenario.yaml").signals.site.own["rows"].step) == 7


def test_one_far_cell_of_a_sheet_is_refused_before_the_sheet_is_filled():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD100000"] = "time", 1
    book.save("far.xlsx")
    assert "cells in a sheet" in refusal(logged(None, "far.xlsx"))


def test_the_only_sensor_need_not_be_named():
    scenario = logged("time,x,y\n0,1,3\n1,2,5\n2,4,9\n")
    assert "a log needs a column of sensors" in refusal(scenario)
    plan = planned({**scenario, "network": {"kind": "edges", "edges": [], "sensors": ["a"]}})
    assert plan.signals.source.pooled == pytest.approx([1, 2])
    assert "a log needs a column of times" in refusal(
        logged("Data for a line\n\nData:   y   x\n  3  1\n  5  2\n  9  4\n")
    )


@pytest.mark.parametrize("cell", ["2.5", ",a,", "01:00:00"])
def test_a_nul_never_changes_a_value(cell):
    assert "line " in refusal(logged(CLEAN.replace(cell, cell[:2] + "\0" + cell[2:], 1)))


def test_workbooks_and_archives(monkeypatch):
    with pd.ExcelWriter("log.xlsx") as book:
        pd.DataFrame({"about": ["a test"]}).to_excel(book, sheet_name="Notes")
        dates = pd.to_datetime(LOG["time"])
        LOG.assign(day=dates.dt.normalize(), time=dates.dt.time).to_excel(book, sheet_name="Data", startrow=2)
    assert "signals.sheet: is required" in refusal(logged(None, "log.xlsx"))
    assert_log(logged(None, "log.xlsx", sheet="Data", time=["day", "time"]))
    assert "log.xlsx, line 4, column 'sensor'" in refusal(logged(None, "log.xlsx", sheet="Data", output="sensor"))
    with zipfile.ZipFile("log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/log.csv", CLEAN)
        archive.writestr("__MACOSX/data/._log.csv", "\0")
    assert_log(logged(None, "log.zip"))
    with zipfile.ZipFile("log.zip", "a") as archive:
        archive.writestr("README.txt", "Readings")
    assert "signals.member: must name one file" in refusal(logged(None, "log.zip"))
    assert_log(logged(None, "log.zip", member="*.csv"))
    for name in "bad.zip", "bad.xlsx":
        assert f"{name} cannot be read" in refusal(logged(CLEAN, name))
    assert ".xls files are not read" in refusal(logged(CLEAN, "old.xls"))
    for limit, name, keys in [
        ("cells in a sheet", "log.xlsx", {"sheet": "Data"}),
        ("bytes in a workbook, unpacked", "log.xlsx", {"sheet": "Data"}),
        ("bytes in a table, unpacked", "log.zip", {"member": "*.csv"}),
    ]:
        monkeypatch.setitem(LIMITS, limit, 10)
        assert f"past the limit of 10 {limit}" in refusal(logged(None, name, **keys))


@pytest.mark.parametrize(
    "keys",
    [
        {"header": 0},
        {"header": 99},
        {"skip": -1},
        {"skip": [0]},
        {"encoding": "zip"},
        {"separator": "ab"},
        {"sheet": "x"},
        {"member": "x"},
        {"time_zone": "../x"},
        {"where": {"sensor": "c"}},
        {"missing": {"z": 1}},
    ],
    ids=str,
)
def test_a_wrong_key_is_blamed(keys):
    assert f"signals.{next(iter(keys))}" in refusal(logged(CLEAN, **keys))


def test_a_name_may_hold_a_no_break_space_but_no_control_character():
    assert planned(name="bay\u00a0study").scenario.name == "bay\u00a0study"
    assert "control character" in refusal(name="bay\x1bstudy")


def test_check_shows_how_each_file_was_understood():
    scenario = logged("Plot 4\n\n" + LOG.to_csv(index=False, sep=";", decimal=","))
    (file,) = netemu.check(scenario)["files"]
    assert (file["header_line"], file["first_line"], file["rows"], file["times"]) == (3, 4, 8, HOURS[::3])
    assert file["first_row"] == {"sensor": "a", "time": HOURS[0], "x": "1.5", "y": "4"}
    output = command("check", written(json.dumps(scenario))).output
    assert all(text in output for text in ("separator semicolon", "line 3", f"{HOURS[0]} to {HOURS[3]}"))


def network(content, name="g.txt", kind="file", **keys):
    return {"kind": kind, "path": name if content is None else saved(content, name), **keys}


def links(given):
    graph = planned(network=given).graph
    return {
        frozenset(ends)
        for ends in zip(graph.labels[graph.links.sender], graph.labels[graph.links.receiver], strict=True)
    }


def pairs(edges):
    return {frozenset(map(str, edge)) for edge in edges}


@pytest.mark.parametrize("seed", range(3))
def test_what_graph_tools_write_is_read_back(seed):
    graph = nx.relabel_nodes(nx.connected_watts_strogatz_graph(9, 4, 0.5, seed=seed), lambda node: node + 1)
    nx.set_edge_attributes(graph, 0.125, "weight")
    for write, name in (nx.write_gexf, "g.gexf"), (nx.write_pajek, "g.net"), (nx.write_edgelist, "g.edgelist"):
        write(graph, name)
    matrix = nx.to_scipy_sparse_array(graph, range(1, 10))
    scipy.io.mmwrite("g.mtx", matrix)
    scipy.io.savemat("g.mat", {"A": matrix if seed else matrix.toarray(), "n": 9})
    for name in "g.gexf", "g.net", "g.edgelist", "g.mtx", "g.mat":
        assert links(network(None, name)) == pairs(graph.edges), name
        assert set(planned(network=network(None, name, weights={"column": "weight"})).graph.weights) == {0.125}
    for name in "g.gexf", "g.net", "g.edgelist", "g.mtx":
        assert links(network(Path(name).read_bytes().replace(b"\n", b"\r\n"))) == pairs(graph.edges), name
    assert (
        links(network(None, "g.mtx", "adjacency")) == links(network(None, "g.mat", "adjacency")) == pairs(graph.edges)
    )
    nx.write_adjlist(graph, "g.adjlist")
    assert links(network(None, "g.adjlist")) == pairs(graph.edges)
    assert "state format: adjlist" in refusal(network=network(Path("g.adjlist").read_bytes()))
    nx.write_edgelist(grid := nx.grid_2d_graph(2, 2 + seed), "grid.edgelist")
    assert links(network(None, "grid.edgelist")) == pairs(grid.edges)


RING = pairs(["12", "23", "34", "41"])


@pytest.mark.parametrize(
    ("text", "advice", "keys", "right"),
    [
        ("4 4\n1 2\n2 3\n3 4\n4 1\n", "state skip: 1", {"skip": 1}, RING),
        ("4 4 4\n1 2\n2 3\n3 4\n4 1\n", "state skip: 1", {"skip": 1}, RING),
        ("1 2 4\n2 1 3\n3 2 4\n4 1 3\n", "state format: adjlist", {"format": "adjlist"}, RING),
        ("1: 2 4\n3: 2 4\n", "format", {"format": "adjlist"}, RING),
        ("a b d\nb c\nc d\nd e\n", "line 1", {"format": "adjlist"}, pairs(["ab", "ad", "bc", "cd", "de"])),
        ("e 1 2\ne 2 3\ne 3 4\ne 4 1\n", "source: 2 and target: 3", {"source": 2, "target": 3}, RING),
        (
            "20 1 2\n20 2 3\n40 1 3\n60 1 2\n",
            "state kind: contacts",
            {"source": 2, "target": 3},
            pairs(["12", "23", "13"]),
        ),
        ("hub,gate\n1,2\n", "header: true or header: false", {"header": False}, pairs([("hub", "gate"), "12"])),
        (
            "1,2\n2,3\nfrom,to\n3,4\n",
            "if it does, state header: 3",
            {"header": False, "skip": [3]},
            RING - pairs(["41"]),
        ),
        (
            "(0, 0) (0, 1)\n(0, 1) (1, 1)\n",
            "only part of an id",
            {"format": "edgelist"},
            pairs([((0, 0), (0, 1)), ((0, 1), (1, 1))]),
        ),
    ],
)
def test_text_that_only_looks_like_links(text, advice, keys, right):
    assert advice in refusal(network=network(text))
    assert links(network(text, **keys)) == right


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (",a,b,c\na,0,1,0\nb,0,0,1\nc,1,1,0\n", "adjacency"),
        ("0 2 5\n2 0 7\n5 7 0\n", "adjacency"),
        ("1 21.5 23\n2 24.5 20\n3 19.5 19\n4 22.5 15\n", "positions"),
    ],
)
def test_a_table_of_another_kind_is_not_a_list_of_links(text, kind):
    assert f"state kind: {kind}" in refusal(network=network(text))


def test_links_that_only_look_doubtful():
    for text in (
        "1 2 1\n2 3 1\n3 4 1\n4 1 1\n",
        "1 2\n2 3 0.5\n3 4\n4 1\n",
        "u,v\n1,2\n2,3\n3,4\n4,1\n",
        "*Vertices 4\n*Arcs\n*Edges\n1 2\n2 3\n3 4\n4 1\n",
    ):
        assert links(network(text)) == RING
    assert links(network("source,target\nT\u00fcr,hall\nTu\u0308r,yard\n")) == pairs([("Tür", "hall"), ("Tür", "yard")])


def test_formats_that_are_not_read_are_named():
    for name in "g.dot", "g.txt":
        assert "the format DOT, which netemu does not read" in refusal(
            network=network("graph G {\n a -- b;\n}\n", name)
        )
    assert "keep only *Vertices and one of" in refusal(network=network("*Vertices 2\n*Edgeslist\n1 2\n", "g.net"))
    scipy.io.savemat("g.mat", {"A": 1 - np.eye(2), "W": np.full((2, 2), 0.5)})
    assert "network.variable: must name one" in refusal(network=network(None, "g.mat"))
    given = network(None, "g.mat", variable="A", weights={"path": "g.mat", "variable": "W"})
    assert planned(network=given).graph.weights.tolist() == [0.5, 0.5]


def test_gml_labels_stay_as_typed():
    text = 'graph [ node [ id 0 label "Room 2E1 east" ] node [ id 1 label "{}" ] edge [ source 0 target 1 ] ]'
    assert links(network(text.format("multigraph 1"), "g.gml")) == pairs([("Room 2E1 east", "multigraph 1")])
    assert links(network(text.format(""), "g.gml")) == pairs(["01"])


@pytest.mark.parametrize(
    "form", ["{}°{}'{}\"{}", "{}° {}\u2032 {}\u2033 {}", "{}d{}m{}s{}", "{3} {0} {1} {2}", "{}:{}:{}{}", "{}-{}-{}{}"]
)
def test_degrees_minutes_and_seconds(form):
    rows = [["a", form.format(45, 10, 30, "N"), form.format(0, 30, 0, "W")], ["b", "45.175", "0°30'E"]]
    text = pd.DataFrame(rows, columns=["id", "lat", "lon"]).to_csv(index=False)
    positions = planned(network=network(text, kind="positions", nearest=1)).graph.positions
    np.testing.assert_allclose(positions / [np.cos(np.radians(45.175)), 1], [[-0.5, 45.175], [0.5, 45.175]])
    assert "is not a latitude" in refusal(
        network=network(text.replace("lat,lon", "lon,lat"), kind="positions", nearest=1)
    )


@pytest.mark.parametrize("cell", ["1.3-", "1°75'E", "-1°30'E", "1.5°30'"])
def test_a_doubtful_angle_is_refused(cell):
    text = f"id,lat,lon\na,45,1\nb,45,{cell}\n"
    assert "line 3, column 'lon'" in refusal(network=network(text, kind="positions", nearest=1))


def test_a_matrix_with_more_than_ids_and_numbers():
    text = ",a,\u00fc\na,0,1\nu\u0308,1,0\n"
    assert len(links(network(text, kind="adjacency"))) == 1
    assert "state skip: ['Total']" in refusal(network=network(text + "Total,1,1\n", kind="adjacency"))
    assert len(links(network(text + "Total,1,1\n", kind="adjacency", skip="Total"))) == 1


def test_a_survey_may_state_its_percentages_in_the_header():
    assert links(
        network(
            "tx,rx,PDR (%)\na,b,90\nb,a,80\nb,c,1\nc,b,1\n", kind="survey", sender="tx", receiver="rx", delivery="pdr"
        )
    ) == pairs(["ab"])


def test_degrees_are_not_metres_and_an_altitude_is_no_id():
    rows, place = "501,45.10,-1.30\n502,45.105,-1.30\n503,45.90,-1.90\n", {"kind": "positions", "radius": 1000}
    assert "state latitude: 2 and longitude: 3" in refusal(network=network(rows, **place))
    assert links(network(rows, **place, latitude=2, longitude=3)) == pairs([(501, 502)])
    assert len(links(network(rows, **place, x=2, y=3))) == 3
    assert "look like degrees" in refusal(network=network("id,lat,lon\n" + rows, **place, x="lon", y="lat"))
    for heights in "altitude", "level":
        text = f"lat,lon,{heights}\n45.1,-1.3,20\n45.105,-1.3,131\n"
        assert "numbered: true" in refusal(network=network(text, **place))
        assert links(network(text, **place, numbered=True)) == pairs(["01"])


TRIO = {"kind": "edges", "edges": [["a", "b"], ["b", "é"]]}
WHEN = {"time": ["2024-01-31 23:00", "2024-02-01 00:00", "2024-02-01 01:00"]}
ENDS, IDS = {"src": ["a", "b", "b"], "dst": ["b", "a", "é"]}, {"sensor": ["a", "b", "é"]}
XY = {"x": [0.5, 1.25, 9.5], "y": [1.5, 2.25, 0.75]}
READERS = {
    "edges": (ENDS, "network", {"kind": "file"}),
    "positions": (IDS | XY, "network", {"kind": "positions", "radius": 2}),
    "survey": (ENDS | {"pdr": [0.9, 0.75, 0.5]}, "network", {"kind": "survey"}),
    "timed survey": (WHEN | ENDS | {"pdr": [0.9, 0.75, 0.5]}, "network", {"kind": "survey", "time": "time"}),
    "contacts": (WHEN | ENDS, "network", {"kind": "contacts"}),
    "tracks": (WHEN | IDS | XY, "network", {"kind": "moving", "radius": 2}),
    "log": (WHEN | IDS | XY, "signals", {"kind": "recorded", "regressors": ["x"], "output": "y"}),
    "values": (IDS | XY, "signals", {"kind": "values", "columns": ["x", "y"]}),
    "dataset": (IDS | XY, "signals", {"kind": "dataset", "regressors": ["x"], "output": "y"}),
}
ALGORITHMS = {"values": "average-consensus", "dataset": "gradient-tracking"}


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_takes_the_shared_keys(reader):
    columns, key, stated = READERS[reader]
    frame = pd.DataFrame(columns)

    def understood(path, **keys):
        scenario = {**SMALL, "steps": 3, "network": TRIO, "algorithms": [ALGORITHMS.get(reader, "diffusion-lms")]}
        plan = planned(scenario | {key: {**stated, "path": path, **keys}})
        (file,) = [*plan.graph.files, *plan.signals.files]
        return (
            file.first_row,
            file.rows,
            file.times,
            plan.graph.labels.tolist(),
            plan.graph.steps_present(range(3)).tolist(),
        )

    clean = understood(saved(frame.to_csv(index=False), "clean.csv"))
    assert clean[1] == 3
    more = pd.concat([frame[::-1].assign(keep="no"), frame.assign(keep="yes")]).rename(columns=str.upper)
    head, rows = more.to_csv(index=False, sep="^", decimal=",", lineterminator="\r\n").split("\n", 1)
    saved(f"Export\r\n{head}\nunits\r\n{rows}EOF\r\n".encode("cp1252"), "odd.txt")
    assert understood(
        "odd.txt", encoding="cp1252", separator="^", header=2, skip=[3, "EOF"], where={"keep": "yes"}
    ) == tuple(
        {name.upper(): value for name, value in part.items()} if isinstance(part, dict) else part for part in clean
    )
    frame.to_excel("book.xlsx", index=False)
    assert understood("book.xlsx") == clean
