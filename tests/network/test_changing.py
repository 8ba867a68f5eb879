"""Networks that change, each against a plain loop over its steps."""

import itertools
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, SocketEngine, advanced, command, emulate, log_of, planned, refusal, written
from hypothesis import given, settings
from hypothesis import strategies as st

import netemu

UNTIMED = {key: value for key, value in SMALL.items() if key != "steps"}
CONTACTS = "time,a,b\n0,x,y\n0,y,z\n1,z,x\n3,y,x\n"
PRESENT = [{"xy", "yz"}, {"xz"}, set(), {"xy"}]


def links_by_step(plan):
    """Each step's links as sets of their two labels joined, and for an undirected one in order."""
    graph, found = plan.graph, [set() for _ in range(plan.steps)]
    for row, a, b in zip(*graph.changes.present(range(plan.steps)), strict=True):
        if graph.directed or a < b:
            found[row].add(graph.labels[a] + graph.labels[b])
    return found


def contacts(text, **keys):
    Path("contacts.csv").write_text(text, encoding="utf-8", newline="")
    return {**UNTIMED, "network": {"kind": "contacts", "path": "contacts.csv", **keys}}


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (CONTACTS, {}),
        ("3 y x\n0 x y\n0 y z\n1 z x\n0 y x\n", {}),
        ("0\tx\ty\t1A\t1B\n0\ty\tz\t1B\t1B\n1\tz\tx\t1B\t1A\n3\ty\tx\t1B\t1A\n", {}),
        ("\ufeffBadges, day 1\r\n\r\nSource;TARGET;Time\r\nx;y;0\r\ny;z;0\r\n;;\r\nz;x;1\r\ny;x;3\r\n", {}),
        ("when,who,whom\n100,x,y\n119,y,z\n139,z,x\n160,y,x\n", {"time": "when", "interval": 20}),
        ("x y 0\ny z 0\nz x 1\ny x 3\n", {"source": 1, "target": 2, "time": 3}),
        ("time,a,b\n0.0,x,y\n0.05,y,z\n0.1,z,x\n0.3,y,x\n", {"interval": 0.1}),
        ("time,a,b\n30.1.2026 23:59,x,y\n30.1.2026 23:59,y,z\n31.1.2026 00:00,z,x\n31.1.2026 00:02,y,x\n", {}),
        ("a,b,start,end\nx,y,0,1\ny,z,0,0\nz,x,1,2\ny,x,3,4\n", {}),
        ("x y 0 1\ny z 0 1\nz x 1 2\ny x 3 4\n", {"source": 1, "target": 2, "start": 3, "end": 4}),
        ("0 C x y up\n0 C y z up\n1 C y x down\n1 C y z down\n1 C x z up\n2 C x z down\n3 C x y up", {}),
        ("time,a,b,state\n0,x,z,Down\n0,x,y,UP\n0,y,z,up\n1,x,y,down\n1,z,y,down\n1,x,z,up\n2,x,z,down\n3,x,y,up", {}),
    ],
)
def test_every_way_to_write_contacts_gives_the_same_steps(text, keys):
    assert links_by_step(planned(contacts(text, **keys))) == PRESENT


def test_a_trace_repeats_only_when_told_to():
    assert "ends after 4 steps, and the run has 9; state repeat: true" in refusal(contacts(CONTACTS), steps=9)
    assert links_by_step(planned(contacts(CONTACTS, repeat=True), steps=9)) == (PRESENT * 3)[:9]


def test_directed_contacts_go_one_way():
    assert links_by_step(planned(contacts(CONTACTS, directed=True))) == [{"xy", "yz"}, {"zx"}, set(), {"yx"}]


@pytest.mark.parametrize(
    ("text", "keys", "complaint"),
    [
        (CONTACTS, {"sensors": ["x", "y"]}, "contacts.csv, line 3: 'z' is not among the network's sensors"),
        ("a,b,start,end\nx,y,0,1\ny,z,5,2\n", {}, "line 3, column 'end': the contact ends before it starts"),
        ("time,a,b,event\n0,x,y,up\n1,x,y,gone\n", {}, "line 3, column 'event': 'gone' is neither up nor down"),
        ("1 2 0 5\n2 3 4 9\n", {}, "line 1: with no header, it is not clear which column is which"),
        ("1 2 100\n2 3 101\n3 1 102\n1 3 103\n", {}, "line 1: with no header, it is not clear which column is which"),
        ("1 2 100\n1 3 101\n2 3 102\n3 1 103\n", {}, "line 1: with no header, it is not clear which column is which"),
        ("a,b\nx,y\n", {}, "network.time: is required"),
        ("time,p,q,r\n0,x,y,z\n", {}, "network.source: is required"),
        ("time,a,b\n20,x,y\n40,x,y\n80,x,y\n", {}, "no two times are closer than 20"),
        ("time,a,b\n0,x,y\n1,x,y\nsoon,x,y\n", {}, "line 4, column 'time'"),
    ],
)
def test_bad_contacts_exit_2_with_the_place_and_the_cause(text, keys, complaint):
    outcome = command("check", written(contacts(text, **keys)))
    assert outcome.exit_code == 2
    assert complaint in outcome.stderr


@pytest.mark.parametrize("text", [CONTACTS, "20 7 8\n20 8 9\n40 9 7\n60 8 7\n"])
def test_contacts_are_not_taken_for_a_list_of_links(text):
    assert "this looks like a time and then two sensors; state kind: contacts" in refusal(
        contacts(text, kind="file"), steps=1
    )


def test_a_list_of_links_that_looks_like_contacts_can_be_read_by_number():
    scenario = contacts("20 7 8\n20 8 9\n40 9 7\n60 8 7\n", kind="file", header=False, source=1, target=2)
    assert planned(scenario, steps=1).graph.labels.tolist() == ["7", "8", "9", "20", "40", "60"]


@pytest.mark.parametrize(("log_start", "samples_from", "links_from"), [(102, 2, 0), (98, 0, 2)])
def test_a_log_and_a_trace_share_one_clock(log_start, samples_from, links_from):
    signals = log_of(np.ones((2 + 2 * (log_start < 100), 2, 1)), np.ones((2 + 2 * (log_start < 100), 2)))
    signals["path"]["time"] += log_start
    plan = planned(contacts("time,a,b\n100,0,1\n103,0,1\n", interval=1), signals=signals)
    assert plan.signals.site.own["rows"].step.min() == samples_from
    assert links_by_step(plan).index({"01"}) == links_from


def test_clocks_that_cannot_be_shared_are_refused():
    scenario = {
        **contacts("time,a,b\n0,0,1\n3,0,1\n", interval=1),
        "signals": log_of(np.ones((3, 2, 1)), np.ones((3, 2))),
    }
    assert "share one clock, and its interval is 1" in refusal(scenario, **{"signals.interval": 2})
    assert "only one has dates" in refusal(scenario, **{"signals.time_format": "unix"})
    scenario["signals"]["path"]["time"] += 50
    assert "run from 50 to 52 and from 0 to 3" in refusal(scenario)


def test_an_absent_link_is_neither_sent_on_nor_dropped():
    scenario = {**contacts(CONTACTS), "algorithms": ["diffusion-lms"], "faults": [{"kind": "outage", "start": 1}]}
    data = emulate(scenario)
    assert data["network_messages_sent"][0].values.tolist() == [0, 4, 6, 6, 8]
    assert data["network_messages_dropped"][0, 0].values.tolist() == [0, 0, 2, 2, 4]
    assert netemu.check(scenario)["traffic"]["diffusion-lms"]["messages"] == 8


def test_actors_without_a_present_link_between_them_do_not_talk(monkeypatch):
    from netemu.transport.sockets import SocketWire

    talking, swap = [], SocketWire.swap
    monkeypatch.setattr(SocketWire, "swap", lambda self, *given: talking.extend(given[5:]) or swap(self, *given))
    advanced(planned(contacts(CONTACTS), algorithms=["diffusion-lms"]), SocketEngine(3))
    assert sum(flags.sum() for flags in talking) == 8


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(["both", "either", "own"]), st.sampled_from([None, 1, 7.5]))
def test_a_survey_is_replayed_as_a_loop_would(seed, directions, max_age):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"time": np.append(rng.uniform(0, 30, 59), 0), "delivery": rng.integers(5, size=60) / 4})
    rows[["sender", "receiver"]] = [rng.choice(list("wxyz"), 2, replace=False) for _ in range(60)]
    keys = {"directed": True} if directions == "own" else {"directions": directions}
    network = {
        "kind": "survey",
        "path": rows,
        "time": "time",
        "interval": 2,
        "max_age": max_age,
        "repeat": True,
        **keys,
    }
    plan, period = planned(network=network, steps=40), int(rows["time"].max() // 2) + 1

    def ratio(a, b, step):
        own = [row for row in rows.itertuples() if (row.sender, row.receiver) == (a, b) and row.time // 2 <= step]
        last = [row for row in own if row.time // 2 == max(row.time for row in own) // 2]
        fresh = last and (max_age is None or max(row.time for row in last) + max_age > 2 * step)
        return np.mean([row.delivery for row in last]) if fresh else 0

    ratios = {(a + b, step): ratio(a, b, step) for a, b in itertools.permutations("wxyz", 2) for step in range(period)}
    judge = {"both": min, "either": max, "own": lambda there, back: there}[directions]
    pairs = [a + b for a, b in itertools.permutations("wxyz", 2) if a < b or directions == "own"]
    graph, losses = plan.graph, plan.graph.loss.at(range(3, 40))
    names = graph.labels[graph.links.sender] + graph.labels[graph.links.receiver]
    for step, found in enumerate(links_by_step(plan)):
        assert found == {ab for ab in pairs if judge(ratios[ab, step % period], ratios[ab[::-1], step % period]) >= 0.5}
        if step >= 3:
            np.testing.assert_allclose(1 - losses[step - 3], [ratios[ab, step % period] for ab in names], atol=1e-12)


def test_a_replayed_survey_loses_what_it_says():
    rows = {
        "sender": [0, 1] * 3,
        "receiver": [1, 0] * 3,
        "time": [0, 0, 50, 50, 99, 99],
        "delivery": [1, 1, 0.6, 1, 0.6, 1],
    }
    network = {"kind": "survey", "path": rows, "time": "time", "interval": 1}
    data = emulate(UNTIMED, network=network, runs=200, algorithms=["diffusion-lms"])
    assert data["network_messages_dropped"][0, 0].sel(step=50) == 0
    assert data["messages_dropped"][0, 0].values == pytest.approx([0, 20], abs=1)
    assert "to replay the changes, state time: time" in refusal(network={"kind": "survey", "path": rows})


def test_waypoints_keep_their_speed_their_square_and_their_radius():
    network = {"kind": "moving", "sensors": 9, "radius": 30, "speed": [4, 6], "pause": 3, "side": 100}
    plan = planned(network=network, steps=900)
    places = plan.graph.tracks(range(900))
    moved = np.linalg.norm(np.diff(places, axis=0), axis=1)
    assert 0 <= places.min() < 5 < 95 < places.max() <= 100
    assert moved.max() <= 6
    assert 4 < np.median(moved) < 6
    # A leg is 52.1 long on average, and takes that times the mean of 1 / speed. Two of a pause's steps are whole.
    assert (moved == 0).mean() == pytest.approx(2 / (52.1 * np.log(1.5) / 2 + 3), rel=0.1)
    for here, found in zip(places, links_by_step(plan), strict=True):
        pairs = itertools.combinations(range(9), 2)
        assert found == {f"{a}{b}" for a, b in pairs if np.linalg.norm(here[:, a] - here[:, b]) <= 30}
    np.testing.assert_array_equal(planned(network=network).graph.tracks(range(20, 30)), places[20:30])


@pytest.mark.parametrize("degrees", [False, True])
def test_logged_positions_are_interpolated(degrees):
    """Sensor b passes a at 10 m a step, and c is there for two steps only."""
    metres = np.array([0, 0, -40, 40, 0, 0])
    rows = {"id": list("aabbcc"), "time": [0, 80, 0, 80, 10, 20], "x": metres, "y": 0 * metres}
    axes = {"latitude": "x", "longitude": "y"} if degrees else {}
    rows["x"] = 50 + metres / 111_195 if degrees else metres
    plan = planned(UNTIMED, network={"kind": "moving", "path": rows, "radius": 15, "interval": 10, **axes})
    assert links_by_step(plan) == [set(), {"ac"}, {"ac"}, {"ab"}, {"ab"}, {"ab"}, set(), set(), set()]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"sensors": 5}, "network.speed: is required"),
        ({"sensors": 5, "speed": 2}, "network.speed: would cross the square"),
        ({"sensors": 5, "speed": 0.1, "interval": 1}, "network.interval: needs path"),
        ({"sensors": 10**5, "speed": 0.1}, "past the limit of 3,000 moving sensors"),
        ({"path": {"id": [1, 1], "time": [0, 0], "x": [0, 1], "y": [0, 0]}}, "row 2: sensor '1' is somewhere else"),
    ],
)
def test_bad_motion_is_refused(keys, complaint):
    assert complaint in refusal(network={"kind": "moving", "radius": 1, **keys})


@pytest.mark.parametrize("period", [None, 8])
def test_a_sleeping_sensor_takes_no_sample_has_no_link_and_stands_still(period):
    network = {"kind": "complete", "sensors": 6, "sleep": {"awake": 0.25, "period": period}}
    plan = planned(network=network, steps=800, algorithms=[{"kind": "diffusion-lms", "mu": 0.001}])
    awake, data = (
        ~plan.graph.changes.asleep(range(800), np.arange(6)),
        emulate(plan.stated.model_dump(exclude_none=True)),
    )
    assert awake.mean() == pytest.approx(0.25, abs=0 if period else 0.02)
    np.testing.assert_array_equal(data["samples"], awake.sum(axis=0))
    np.testing.assert_array_equal(np.diff(data["mse"][0], axis=0) != 0, awake)
    assert data["messages_sent"].sum() == (awake.sum(axis=1) * (awake.sum(axis=1) - 1)).sum()


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.booleans())
def test_check_tells_over_how_many_steps_it_is_jointly_connected(seed, directed):
    rng = np.random.default_rng(seed)
    rows = np.array([[step // 2, *rng.choice(4, 2, replace=False)] for step in range(60)])
    network = {"kind": "contacts", "path": dict(zip(["time", "a", "b"], rows.T, strict=True)), "directed": directed}
    conditions = netemu.check({**UNTIMED, "network": network})["conditions"]
    detail = next(row["detail"] for row in conditions if "jointly" in row["assumption"])

    def connects(span):
        graphs = [nx.empty_graph(4, nx.DiGraph if directed else nx.Graph) for _ in range(30 // span)]
        for stretch, graph in enumerate(graphs):
            graph.add_edges_from(rows[rows[:, 0] // span == stretch, 1:].tolist())
        return all(nx.is_strongly_connected(graph.to_directed()) for graph in graphs)

    span = int(detail.split()[2])
    assert connects(span)
    assert not connects(span - 1)


def test_check_says_when_the_steps_that_are_run_never_connect_it():
    found = netemu.check({**contacts("time,a,b\n0,x,y\n1,x,y\n2,y,z\n"), "steps": 2})
    assert "The links of all its steps together do not connect the network." in found["verdict"]


def test_real_traces_run_over_their_whole_span(public_data):
    sfhh = {"kind": "contacts", "path": str(public_data / "contacts/SFHH_tij.dat.gz"), "interval": 20}
    data = emulate(UNTIMED, network=sfhh, algorithms=["diffusion-lms"])
    rows = np.loadtxt(sfhh["path"], int)
    assert (data.sizes["sensor"], data["step"][-1]) == (403, np.ptp(rows[:, 0]) // 20 + 1)
    assert data["messages_sent"].sum() == 2 * len(rows)
    columns = {"sender": "src", "receiver": "dst", "delivery": "pdr", "time": "datetime", "interval": "1min"}
    grenoble = {"kind": "survey", "path": str(public_data / "k7/grenoble.k7.gz"), **columns}
    data = emulate(UNTIMED, network=grenoble, algorithms=["diffusion-lms"])
    assert (data.sizes["sensor"], round(int(data["step"][-1]) / 60)) == (50, 48)


def test_a_run_says_when_sleepers_never_meet():
    plan = planned(network={"kind": "ring", "sensors": 6, "sleep": {"awake": 0.25, "period": 8}})
    parts = nx.number_connected_components(
        nx.Graph([*map(tuple, set().union(*links_by_step(plan))), *zip("012345", "012345", strict=True)])
    )
    assert f"not connected: the links that are present in its first 30 steps leave {parts} parts" in plan.warnings[0]
    assert not planned(network={"kind": "ring", "sensors": 6, "sleep": {"awake": 0.7}}).warnings


def test_a_live_network_ends_with_its_trace():
    with netemu.Live(contacts(CONTACTS), engine="local") as live:
        live.advance(3)
        with pytest.raises(netemu.BadInput, match="ends at step 4"):
            live.advance(2)
        live.advance(1)
        assert live.save(report=False).summary["steps"] == 4


def test_a_quiet_sensor_speaks_to_each_neighbour_that_it_meets():
    quiet = {"kind": "average-consensus", "send": {"threshold": 0, "at_least_every": 10}}
    scenario = {**contacts("0,x,y\n1,y,z\n", repeat=True), "signals": {"kind": "values", "values": [[0], [0], [9]]}}
    np.testing.assert_allclose(emulate(scenario, steps=99, algorithms=[quiet])["estimate"], 3)


def test_a_sleeping_kalman_filter_goes_on_predicting():
    target = {"kind": "target", "motion": {"intensity": 1e-4}, "measures": {"kind": "linear", "std": 1}}
    target["prior"] = {"mean": [0, 0, 5, 5], "covariance": 0.01}
    scenario = {**SMALL, "steps": 100, "runs": 100, "signals": target, "algorithms": ["kalman"]}
    assert emulate(scenario, **{"network.sleep": {"awake": 0.6}})["nees"].mean() == pytest.approx(4, rel=0.1)
    crash = {"kind": "crash", "sensors": [0], "start": 5, "stop": 9}
    assert "takes its old estimate for a current one" in planned(scenario, faults=[crash]).warnings[0]
