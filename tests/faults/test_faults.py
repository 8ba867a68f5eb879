import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import SMALL, advanced, drawn, emulate, log_of, planned, refusal, run

import netemu
from netemu.block.medium import Medium
from netemu.clock.placement import cut
from netemu.results.dataset import dataset

LOSSES = [
    {"kind": "link-failure", "probability": 0.4, "mean_burst": 3},
    {"kind": "packet-loss", "probability": 0.4},
    {"kind": "outage", "links": [[0, 1]], "one_way": True},
    {"kind": "partition", "groups": [[0, 1]], "stop": 20},
    {"kind": "crash", "sensors": [2], "start": 4, "stop": 9, "reset": True},
    {"kind": "delay", "up_to": 3},
]


def fates(channels=(0,), **changes):
    plan = planned(**changes)
    (spec,) = cut(plan, 1, [range(plan.scenario.runs)])
    medium = Medium(spec)
    medium.begin(range(plan.steps))
    return plan, [medium.masks(channel) for channel in channels]


@pytest.mark.parametrize("on_loss", ["self", "renormalize", "hold"])
@pytest.mark.parametrize("delay", [{"steps": 0}, {"steps": 2}, {"steps": 0, "up_to": 3}], ids=str)
def test_against_a_simulation_of_single_messages(on_loss, delay):
    """Diffusion LMS, with each message quantized, lost, delayed and read one at a time."""
    rng = np.random.default_rng(1)
    phi, y = rng.normal(size=(50, 4, 2)), rng.normal(size=(50, 4))
    faults = [
        {"kind": "packet-loss", "probability": 0.4},
        {"kind": "delay", **delay},
        {"kind": "quantize", "grid": 0.01},
        {"kind": "crash", "sensors": [1], "start": 10, "stop": 13, "reset": True},
    ]
    changes = {"steps": 50, "network": {"kind": "star", "sensors": 4}, "signals": log_of(phi, y), "on_loss": on_loss}
    changes |= {"algorithms": [{"kind": "diffusion-lms", "mu": 0.1}], "hold_steps": 3}
    plan, (fate,) = fates(faults=faults[:2], **changes)
    links = list(zip(plan.graph.links.sender, plan.graph.links.receiver, strict=True))
    theta, flying, held, newest, delivered = np.zeros((4, 2)), [], {}, {}, np.zeros(len(links))
    for k in range(50):
        down = {1} if 10 <= k < 13 else set()
        if k == 13:
            theta[1], held = 0, {link: kept for link, kept in held.items() if link[1] != 1}
        own = np.array(
            [
                t if i in down else t + 0.1 * p * (v - p @ t)
                for i, (t, p, v) in enumerate(zip(theta, phi[k], y[k], strict=True))
            ]
        )
        for e, link in enumerate(links):
            if not fate.lost[k, e, 0] and not down & set(link):
                flying.append((k + fate.lags[k, e, 0], k, link, np.round(own[link[0]] / 0.01) * 0.01))
        for due, sent, link, value in flying:
            if due == k and link[1] not in down:
                delivered[links.index(link)] += 1
                if sent > newest.get(link, -1):
                    newest[link], held[link] = sent, (k, value)
        for i in range(4):
            age = 3 if on_loss == "hold" else 0
            heard = [value for link, (at, value) in held.items() if link[1] == i and k - at <= age and i not in down]
            weights = np.array([1 - (3 if i == 0 else 1) / 4, *[1 / 4] * len(heard)])
            weights[0] += 0 if on_loss == "renormalize" else 1 - weights.sum()
            theta[i] = weights @ np.array([own[i], *heard]) / weights.sum()
    data = emulate(faults=faults, **changes)
    np.testing.assert_allclose(data["estimate"][0, 0], theta, atol=1e-13)
    np.testing.assert_array_equal(data["messages_delivered"][0], delivered)
    np.testing.assert_array_equal(data["bytes_delivered"][0], 16 * delivered)


@pytest.mark.parametrize(("fault", "burst"), [({}, 1 / 0.8), ({"mean_burst": 8}, 8), ({"mean_burst": 1}, 1)])
def test_links_fail_at_the_stated_rate_and_burst_length(fault, burst):
    changes = {"steps": 4000, "runs": 20, "faults": [{"kind": "link-failure", "probability": 0.2, **fault}]}
    plan, (first, second) = fates((0, -1), **changes)
    np.testing.assert_array_equal(first.lost, second.lost)
    np.testing.assert_array_equal(first.lost, first.lost[:, np.argsort(plan.graph.links.sender, kind="stable")])
    assert first.lost.sum() / (first.lost[1:] & ~first.lost[:-1]).sum() == pytest.approx(burst, rel=0.04)
    data = emulate(**changes)
    assert data["messages_dropped"].sum() / data["messages_sent"].sum() == pytest.approx(0.2, rel=0.04)


def test_packets_are_lost_and_delayed_each_on_its_own():
    faults = [{"kind": "packet-loss", "probability": 0.3}, {"kind": "delay", "steps": 1, "up_to": 3}]
    plan, (first, second) = fates((0, 1), steps=4000, runs=5, faults=faults)
    reverse = first.lost[:, np.argsort(plan.graph.links.sender, kind="stable")]
    assert first.lost.mean() == pytest.approx(0.3, abs=0.005)
    for other in second.lost, reverse, np.roll(first.lost, 1, axis=0), np.roll(first.lost, 1, axis=2):
        assert (first.lost & other).mean() == pytest.approx(0.09, abs=0.004)
    np.testing.assert_allclose(np.bincount(first.lags.ravel()) / first.lags.size, [0, 1 / 3, 1 / 3, 1 / 3], atol=0.005)


@pytest.mark.parametrize(("fault", "on_loss"), list(itertools.product(LOSSES, ["self", "renormalize", "hold"])))
def test_noise_free_sensors_that_start_at_theta_stay_there(fault, on_loss):
    kinds = "distributed-sg", "diffusion-lms", "consensus-lms", "consensus-innovations"
    algorithms = [{"kind": kind, "initial": [0.1, -2.3]} for kind in kinds]
    data = emulate(
        signals={"kind": "gaussian", "theta": [0.1, -2.3]}, algorithms=algorithms, faults=[fault], on_loss=on_loss
    )
    assert data["mse"].max() == 0
    assert (data["messages_delivered"].sum("link") < data["messages_sent"].sum("link")).all()


def test_traffic_is_counted_by_link_cause_and_step():
    faults = [
        {"kind": "outage", "links": [[0, 1]], "one_way": True, "start": 5, "stop": 15},
        {"kind": "crash", "sensors": [1], "start": 10, "stop": 20},
        {"kind": "quantize", "bits": 5, "links": [[3, 4]], "start": 20},
    ]
    data = emulate(faults=faults, runs=3).isel(algorithm=0)  # Q = 2, so 4 exchanges of 1, 1, 2 and 2 numbers

    def link(sender, receiver):
        return data.isel(link=int(np.argmax((data["sender"] == sender).values & (data["receiver"] == receiver).values)))

    assert (data["messages_sent"] == 4 * 30).all()
    assert link(0, 1)["messages_dropped"].to_series().to_dict() == {"outage": 40, "crash": 20}
    assert link(1, 0)["bytes_dropped"].to_series().to_dict() == {"outage": 0, "crash": 480}
    assert link(3, 4)["bytes_sent"] == 6 * (20 * 8 + 10 * 2)
    assert data["network_messages_delivered"].sel(step=[5, 10, 30]).values.tolist() == [200, 380, 1020]
    assert data["samples"].values.tolist() == [30, 20, 30, 30, 30]


def test_quantize_and_link_noise_change_what_is_received():
    def received(*faults):
        algorithms = [{"kind": "consensus-lms", "initial": [math.pi, -1000.3]}]
        with netemu.Live(
            {**SMALL, "runs": 500, "algorithms": algorithms, "faults": list(faults)}, engine="local"
        ) as live:
            live.advance()
            return np.stack(live.messages()["value"])

    assert (received({"kind": "quantize", "bits": 4}) == [3.25, -1024]).all()
    noisy = received({"kind": "link-noise", "std": 0.2}, {"kind": "quantize", "grid": 1})
    np.testing.assert_allclose([noisy.mean(axis=0), noisy.std(axis=0)], [[3, -1000], [0.2, 0.2]], atol=0.01)


@pytest.mark.parametrize("signal", [{"kind": "gaussian"}, {"kind": "state-space", "transition": 1e3}])
def test_biased_and_stuck_readings(signal):
    faults = [
        {"kind": "biased", "sensors": [0], "offset": 1e25, "start": 3, "stop": 12},
        {"kind": "stuck", "sensors": [1], "start": 9},
        {"kind": "stuck", "sensors": [2], "value": 7},
    ]
    signals = {**signal, "theta": [1, 2]}
    expected, found = (drawn(signals=signals, faults=each)[0].unscaled().y[:, :, 0, 0].copy() for each in ([], faults))
    expected[3:12, 0] += 1e25
    expected[9:, 1], expected[:, 2] = expected[9, 1], 7
    np.testing.assert_array_equal(found, expected)


def test_a_fault_on_no_link_is_refused_and_one_that_cannot_fire_is_pointed_out():
    assert "faults.0.links.0: the network has no link between '0' and '2'" in refusal(
        faults=[{"kind": "outage", "links": [[0, 2]]}]
    )
    assert "at most 0.667" in refusal(faults=[{"kind": "link-failure", "probability": 0.9, "mean_burst": 2}])
    idle = [
        {"kind": "outage", "start": 30},
        {"kind": "packet-loss", "probability": 0},
        {"kind": "partition", "groups": [range(5)]},
    ]
    assert sum("can never fire" in note for note in planned(faults=idle).notes) == 3


def test_milestones_and_expectations_are_judged_on_every_step():

    faults = [{"kind": "biased", "sensors": [0], "offset": 30, "start": 101, "stop": 102}]
    changes = {"steps": 200, "runs": 4, "algorithms": [{"kind": "diffusion-nlms", "mu": 1}], "faults": faults}
    plan = planned(expect={"tolerance": 0.05, "by_step": 90}, **changes)
    inside = dataset(plan, advanced(plan))["worst_error"].values[0] <= 0.05
    thinned = dataset(coarse := replace(plan, recorded_values=25), advanced(coarse))
    assert thinned["step"].values.tolist() == [0, 64, 128, 192, 200]
    assert (thinned["worst_error"][0, 1:] <= 0.05).all()
    assert not thinned["meets_expectation"].any()
    np.testing.assert_array_equal(thinned["steps_to_tolerance"][0], inside.argmax(axis=0))
    np.testing.assert_array_equal(thinned["steps_to_regain"][0, 0], inside[102:].argmax(axis=0))
    assert run({**SMALL, **changes, "expect": {"tolerance": 0.05, "by_step": 150}}).ok
