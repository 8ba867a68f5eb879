import numpy as np
import pytest
from helpers import SCENARIOS, emulate, run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

import netemu

ALONE = {"kind": "path", "sensors": 1}


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.floats(0.05, 0.25), st.floats(0.05, 1))
def test_theorems_1_and_2_and_convergence_to_the_minor_component(seed, product, length):
    rng = np.random.default_rng(seed)
    basis, values = (
        ortho_group.rvs(4, random_state=rng),
        np.array([1, *rng.uniform(2, 5, 3)]) * 10 ** rng.uniform(-3, 3),
    )
    start = rng.normal(size=4)
    moller = {"kind": "moller", "eta": product / values.max(), "initial": start / np.linalg.norm(start) * length}
    signals = {"kind": "matrix", "matrix": (basis * values) @ basis.T}
    data = emulate(network=ALONE, steps=4000, signals=signals, algorithms=[moller])
    norm, upper = data["norm"].values[0, :, 0], 1 + 2 * product
    assert (norm < upper).all()
    assert (norm[1:] > (1 - product * (2 * upper**2 - 1)) ** np.arange(1, 4001) * length).all()
    w = data["estimate"].values[0, 0, 0]
    np.testing.assert_allclose(w * np.sign(w @ basis[:, 0]), basis[:, 0], atol=1e-6)
    assert data["angle"][0, 0, 0] == pytest.approx(np.arccos(abs(start @ basis[:, 0]) / np.linalg.norm(start)))


def test_the_network_finds_a_minor_component_that_no_sensor_can():
    together = emulate(SCENARIOS / "minor-component.yaml", runs=3)
    alone = emulate(SCENARIOS / "minor-component.yaml", runs=3, faults=["outage"])
    covariance = np.array([[3, 1.8, 1.2], [1.8, 2, 1.5], [1.2, 1.5, 1.6]])
    minor = np.linalg.eigh(covariance * (1 + np.eye(3)))[1][:, 0]
    assert np.abs(together["estimate"].values @ minor).min() > np.cos(0.1)
    assert alone["angle"].isel(step=-1).min() > 0.3


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_default_step_converges_at_any_scale(scale):
    signals = {"kind": "gaussian", "covariance": scale * np.array([[2, 1.5], [1.5, 2]])}
    data = emulate(network=ALONE, steps=5000, runs=5, signals=signals, algorithms=["moller"]).isel(step=-1)
    assert data["angle"].max() < 0.1
    assert abs(data["norm"] - 1).max() < 0.05


def test_the_default_decay_waits_for_a_narrow_gap_and_a_short_run_is_pointed_out():
    scenario = {
        "network": {"kind": "ring", "sensors": 5},
        "signals": {"kind": "gaussian", "covariance": np.diag([1, 2, 100])},
        "algorithms": ["moller"],
    }
    assert emulate(scenario, steps=60_000)["angle"][0, -1].max() < 0.03
    assert any("steps to settle" in note for note in run({**scenario, "steps": 100}).summary["notes"])


def test_the_minor_component_of_a_slow_state_space_model_is_exact():
    signals = {"kind": "state-space", "theta": [1, 1], "transition": [[0.95, 0], [0, 0.96]]}
    assert emulate(signals=signals, algorithms=["moller"])["minor_component"].values.tolist() == [1, 0]


def test_total_least_squares_removes_the_bias_of_least_squares():
    error = np.sqrt(emulate(SCENARIOS / "total-least-squares.yaml", runs=10)["mse"].isel(step=-1))
    assert error.sel(algorithm="total-least-squares").max() < 0.02
    assert error.sel(algorithm="diffusion-ls").min() > 0.4


def test_unequal_noise_is_whitened():
    common = {"kind": "total-least-squares", "eta": 0.01, "decay_steps": 500}
    algorithms = [{**common, "name": "plain"}, {**common, "regressor_std": 0.5, "output_std": 1}]
    result = run(SCENARIOS / "total-least-squares.yaml", overrides={"signals.noise.std": 1, "algorithms": algorithms})
    plain, whitened = np.sqrt(result.data["mse"].isel(step=-1).max("sensor"))
    assert plain > 0.15
    assert whitened < 0.04
    assert any("not equally noisy" in note for note in result.summary["notes"])


def test_check_tests_the_papers_conditions():
    def broken(**moller):
        changes = {"signals.matrix": [[4, 0], [0, 1]], "algorithms.0": {"kind": "moller", **moller}}
        conditions = netemu.check(SCENARIOS / "moller-matrix.yaml", overrides=changes)["conditions"]
        return [condition["assumption"].removeprefix("moller: ") for condition in conditions if not condition["holds"]]

    assert broken() == []
    assert broken(eta=0.07, initial=[2, 0]) == ["ηλ₁ ≤ 0.25", "‖w(0)‖ ≤ 1", "w(0) has a part along the minor component"]
