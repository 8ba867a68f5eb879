"""Step sizes and starts for each sensor, and weights for each algorithm."""

import numpy as np
import pytest
from helpers import (
    SCENARIOS,
    SMALL,
    STATEFUL,
    SocketEngine,
    advanced,
    assert_same,
    drawn,
    emulate,
    planned,
    refusal,
    run,
)

import netemu
from netemu.clock.placement import cut
from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset

NETWORK = {"kind": "edges", "edges": [[0, 1], [1, 2], [2, 0], [2, 3], [3, 4]]}
NEAR = np.eye(5)
NEAR[tuple(np.transpose(NETWORK["edges"]))] = 1
NEAR = np.maximum(NEAR, NEAR.T)
SIZE = NEAR.sum(axis=1)


def unequal(seed):
    random = np.random.default_rng(seed)
    mu, initial = random.uniform(0.02, 0.2, 5), random.normal(size=(5, 2))
    signals = {**SMALL["signals"], "power": random.uniform(0.5, 2, 5), "noise": {"std": random.uniform(0.1, 1, 5)}}
    own = {"mu": dict(reversed(list(enumerate(mu)))), "initial": initial}
    algorithms = [{"kind": "diffusion-lms", "name": w, "weights": w, **own} for w in ("relative-degree", "hastings")]
    return {**SMALL, "network": NETWORK, "signals": signals, "algorithms": [*algorithms, "consensus-lms"]}, mu, initial


def matrix(data, name):
    weights = np.diag(data["self_weight"].sel(algorithm=name).values)
    weights[data["receiver"], data["sender"]] = data["weight"].sel(algorithm=name)
    return weights


@pytest.mark.parametrize("seed", range(3))
def test_each_sensor_uses_its_own_values_and_each_algorithm_its_own_weights(seed):
    scenario, mu, initial = unequal(seed)
    data, (samples, _) = emulate(scenario), drawn(scenario)
    np.testing.assert_allclose(matrix(data, "relative-degree"), NEAR * SIZE / (NEAR @ SIZE)[:, None])
    # The point of Hastings's rule is that each sensor counts in inverse proportion to its noise.
    counts = 1 / (scenario["signals"]["noise"]["std"] ** 2 * scenario["signals"]["power"])
    np.testing.assert_allclose(counts @ matrix(data, "hastings"), counts)
    assert matrix(data, "hastings").min() >= 0
    for name, rate, theta in ("relative-degree", mu, initial), ("hastings", mu, initial):
        for phi, y in zip(samples.phi[..., 0], samples.y[..., 0, 0], strict=True):
            theta = matrix(data, name) @ (theta + (rate * (y - (phi * theta).sum(axis=1)))[:, None] * phi)
        np.testing.assert_allclose(data["estimate"].sel(algorithm=name)[0], theta)
        network_wide = emulate(scenario, **{"network.weights": name, "algorithms.*.weights": None})
        np.testing.assert_array_equal(network_wide["mse"].sel(algorithm=name), data["mse"].sel(algorithm=name))
    np.testing.assert_array_equal(data["mse"][2], emulate(scenario, algorithms=["consensus-lms"])["mse"][0])


def test_the_theory_follows_them():
    data = emulate(unequal(0)[0], runs=5000)
    np.testing.assert_allclose(data["mse"], data["theory_mse"], rtol=0.15)


def test_they_give_the_same_bits_on_any_placement_and_a_block_gets_only_its_own():
    scenario, mu, initial = unequal(1)
    plan = planned(scenario | STATEFUL)
    resumed = advanced(plan, LocalEngine(2), advanced(plan, SocketEngine(5), until=11))
    assert_same(dataset(plan, advanced(plan)), dataset(plan, resumed))
    for spec in cut(plan, 5, [range(2)], apart=True):
        assert spec.source.power is None
        np.testing.assert_array_equal(spec.algorithms[0].mu.ravel(), mu[spec.site.sensors])
        np.testing.assert_array_equal(spec.algorithms[0].initial, initial[spec.site.sensors])


def test_they_reach_real_actors(shared_ray):
    scenario = unequal(0)[0] | {"record": ["emse", "estimates"]}
    assert_same(run(scenario).data, run(scenario, engine="ray", actors=3).data)


def test_they_are_saved_and_compared():
    scenario, mu, initial = unequal(2)
    scenario["algorithms"] += [{"kind": "distributed-sg", "initial": initial}, {"kind": "sg", "mu": mu}]
    result = run(scenario | {"faults": STATEFUL["faults"][2:3]}, study=netemu.compare, out="out")
    assert result.ok
    assert result.summary["comparison"]["distributed-sg"]["not_covered"] is None
    for sensor, own in enumerate(mu):
        alone = emulate(scenario | {"faults": STATEFUL["faults"][2:3]}, algorithms=[{"kind": "sg", "mu": own}])
        np.testing.assert_array_equal(result.data["mse"].sel(algorithm="sg")[:, sensor], alone["mse"][0, :, sensor])
    assert run("out/scenario.yaml", out="out", resume=True, overrides={"steps": 40}).ok


def test_a_sweep_of_the_noise_weighs_anew():
    scenario = {**unequal(0)[0], "network": {**NETWORK, "weights": "hastings"}, "algorithms": ["diffusion-lms"]}
    swept = netemu.sweep(scenario, {"signals.noise.std.0": [0.1, 2]}, engine="local", report=False)
    np.testing.assert_array_equal(swept.data["weight"][1], emulate(scenario, **{"signals.noise.std.0": 2})["weight"])
    assert (swept.data["weight"][0] != swept.data["weight"][1]).any()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"algorithms": [{"kind": "lms", "mu": [0.1, 0.2]}]}, "mu: lists 2 values for 5 sensors"),
        ({"algorithms": [{"kind": "lms", "mu": {"9": 0.1}}]}, "no sensor '9'"),
        ({"algorithms.0.initial": [[0, 0]] * 4 + [[1]]}, "has 1 values for 2 parameters at sensor '4'"),
        ({"algorithms.0.initial": []}, "lists 0 values"),
        ({"algorithms": [{"kind": "moller", "initial": [[1, 0]] * 5}]}, "one start for all"),
        ({"algorithms": [{"kind": "centralized-lms", "initial": [[1, 0]] * 5}]}, "one start for all"),
        ({"algorithms": [{"kind": "centralized-lms", "weights": "uniform"}]}, "weights: would not be used"),
        ({"network.weights": "hastings", "signals.noise": None}, "network.weights: hastings weighs"),
        ({"algorithms.0.weights": "hastings", "signals.relays": [3]}, "unlike '3'"),
    ],
)
def test_what_cannot_be_is_refused(changes, said):
    assert said in refusal(**changes)


@pytest.mark.parametrize("key", ["network.weights", "algorithms.0.weights"])
def test_a_changing_network_refuses_weights_that_it_cannot_follow(key):
    assert "does not change" in refusal(SCENARIOS / "moving.yaml", **{key: "relative-degree"})
