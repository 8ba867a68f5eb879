"""The manual's own algorithms and faults do what it says, wherever they run."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, SMALL, STATEFUL, SocketEngine, advanced, assert_same, drawn, emulate, planned, refusal, run

import netemu
from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset

MANUAL = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
VALUES = {"kind": "values", "values": [[1, 0], [2, 0], [3, 0], [4, 5], [10, 0]]}
LOSS = {"kind": "packet-loss", "probability": 0.3}
ONE_WAY = {"kind": "edges", "edges": [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2]], "directed": True}
MOVING = {"kind": "moving", "sensors": 5, "radius": 0.5, "speed": 0.1, "sleep": {"awake": 0.9}}


def own(name, **keys):
    Path(f"{name}.py").write_text(next(text for text in EXAMPLES if f"class {name}(" in text))
    return {"kind": "custom", "path": f"{name}.py", "class": name, **keys}


def everything(network):
    faults = [*STATEFUL["faults"], own("Fading", depth=0.8), own("TwoFaced", sensors=[3], start=8, stop=15)]
    return {**SMALL, **STATEFUL, "network": network, "faults": faults, "algorithms": [own("Surprised"), own("Changes")]}


@pytest.mark.parametrize("network", [SMALL["network"], MOVING], ids=["fixed", "moving"])
def test_placement_and_resume_change_nothing(network):
    for scenario in everything(network), {**everything(network), "signals": VALUES, "algorithms": [own("Ratio")]}:
        scenario["faults"] = [fault for fault in scenario["faults"] if fault["kind"] != "stuck"]
        plan = planned(scenario)
        halfway = advanced(planned(scenario, **{"clock.window": 1}), SocketEngine(5), until=11)
        assert_same(dataset(plan, advanced(plan)), dataset(plan, advanced(plan, LocalEngine(2), halfway)))


def test_they_run_on_actors_pass_check_and_run_again_from_their_folder(shared_ray):
    scenario = everything(MOVING)
    assert netemu.check(scenario)["ok"]
    on_actors = run(scenario, engine="ray", out="first", report=True)
    assert_same(on_actors.data, run("first/scenario.yaml").data)
    assert Path("first/figures/spoke.png").exists()


def test_silence_costs_nothing_and_is_not_loss():
    data = emulate(steps=400, runs=8, algorithms=[own("Surprised")], faults=[LOSS]).isel(algorithm=0)
    spoken = 2 * data["spoke"].sum().item()  # on a ring
    assert 0.1 < spoken / 4000 < 0.2
    assert data["messages_sent"].sum() == pytest.approx(spoken)
    assert data["bytes_sent"].sum() == pytest.approx(16 * spoken)
    assert data["messages_unsent"].sum() == pytest.approx(4000 - spoken)
    assert data["messages_dropped"].sum() == pytest.approx(0.3 * spoken, rel=0.1)


@pytest.mark.parametrize("network", [SMALL["network"], ONE_WAY, {**MOVING, "sleep": None}])
def test_push_keeps_the_sum_under_loss(network):
    data = emulate(steps=600, network=network, signals=VALUES, algorithms=[own("Ratio")], faults=[LOSS])
    np.testing.assert_allclose(data["estimate"][0, 0], [[4, 1]] * 5, rtol=1e-9)


def test_a_message_for_each_link_reaches_that_neighbour():
    samples, theta = drawn()[0], np.zeros((5, 2))
    for phi, y in zip(samples.phi[..., 0], samples.y[..., 0], strict=True):
        theta = theta + 0.1 * (y - (phi * theta).sum(axis=1, keepdims=True)) * phi
        theta = theta + 0.5 * (np.roll(theta, 1, axis=0) + np.roll(theta, -1, axis=0) - 2 * theta) / 3
    np.testing.assert_allclose(emulate(algorithms=[own("Changes", least=0)])["estimate"][0, 0], theta, atol=1e-12)


def test_the_example_with_state_for_each_link_recovers_from_a_reset_and_delays():
    assert emulate({**SMALL, **STATEFUL}, steps=400, algorithms=[own("Changes")])["mse"][0, -1].max() < 0.01


def test_a_channel_of_ones_own_loses_what_it_says():
    data = emulate(steps=100, runs=200, algorithms=["diffusion-lms"], faults=[own("Fading", depth=0.8)])
    lost = np.diff(data["network_messages_dropped"][0, 0]) / 10
    np.testing.assert_allclose(lost, 0.8 * np.sin(np.pi * np.arange(100) / 100) ** 2, atol=0.05)


def test_a_live_network_starts_and_stops_any_fault_and_replays():
    scenario = {**SMALL, "algorithms": ["diffusion-lms"], "faults": [{"kind": "link-noise", "std": 0.1}]}
    with netemu.Live(scenario, engine="local") as live:
        live.advance(3)
        live.stop("link-noise-1")
        live.advance(1)
        honest = live.messages().query("sender == '3'")["value"]
        np.testing.assert_array_equal(*honest)
        lying = live.start(own("TwoFaced", sensors=[2]))
        live.start({"kind": "byzantine", "sensors": [0], "scale": 0, "offset": 7, "name": "seven"})
        live.advance(1)
        np.testing.assert_array_equal([*live.messages().query("sender == '0'")["value"]], [[7, 7]] * 2)
        live.stop(lying)
        late = live.start({"kind": "delay", "steps": 2})
        live.advance(5)
        live.stop(late)
        down = live.start({"kind": "crash", "sensors": [4]})
        live.advance(2)
        live.stop(down, reset=True)
        for wrong, complaint in [
            (lambda: live.stop(late), "no fault called 'by-hand-3' is going on"),
            (lambda: live.stop("seven", reset=True), "only a crash can end with a reset"),
            (lambda: live.start({"kind": "outage", "links": [[0, 2]]}), "no link between '0' and '2'"),
            (lambda: live.start({"kind": "outage", "start": 3}), "leave out 'start'"),
            (lambda: live.start({"kind": "outage", "name": "seven"}), "two faults are called 'seven'"),
        ]:
            with pytest.raises(netemu.BadInput, match=complaint):
                wrong()
        live.advance(4)
        saved = live.save("live", report=False)
    np.testing.assert_array_equal(run("live/scenario.yaml").data["estimate"], saved.data["estimate"])
    assert saved.data["lies"].values.tolist() == [True, False, True, False, False]


@pytest.mark.parametrize(
    ("name", "keys", "network", "complaint"),
    [
        ("Changes", {"combine": "median"}, SMALL["network"], "combine: would be bypassed"),
        ("Changes", {"send": {"threshold": 1, "at_least_every": 2}}, SMALL["network"], "send: would be bypassed"),
        ("MedianNLMS", {"combine": "median"}, SMALL["network"], "combines them itself"),
        ("Changes", {}, ONE_WAY, "needs links that go both ways"),
    ],
)
def test_what_would_be_wrong_in_silence_is_refused(name, keys, network, complaint):
    assert complaint in refusal(network=network, algorithms=[own(name, **keys)])
