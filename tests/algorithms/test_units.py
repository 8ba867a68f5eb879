"""`diffusion-ls` gives the pooled answer in any units, or says which regressor stands in the way."""

import numpy as np
import pytest
from helpers import SMALL, emulate, log_of, refusal, run

COMPLETE = {"kind": "complete", "sensors": 4}
Z = np.random.default_rng(0).normal(size=(1000, 4, 4))
ONES, NOISE, SECONDS = np.ones((1000, 4)), 0.01 * Z[..., 3], np.arange(1000.0)[:, None] + np.zeros(4)


def fit(columns, y, **parameters):
    signals = log_of(np.stack(columns, axis=2), y)
    return {"network": COMPLETE, "signals": signals, "algorithms": [{"kind": "diffusion-ls", **parameters}]}


def estimate(scenario):
    return emulate(scenario)["estimate"].values[0, 0]


def pooled(columns, y):
    phi = np.stack(columns, axis=2).reshape(y.size, -1)
    size = np.linalg.norm(phi, axis=0)
    return np.broadcast_to(np.linalg.lstsq(phi / size, y.ravel())[0] / size, (4, len(columns)))


@pytest.mark.parametrize(
    "units", [(1e-9, 1e-9, 1e-9), (1e9, 1e9, 1e9), (1, 2e-6, 1), (1e-9, 1, 1e9), (1e9, 1e-9, 1e-4)], ids=str
)
def test_a_log_in_any_units_gives_the_pooled_answer(units):
    plain = [ONES, Z[..., 0], Z[..., 0] + Z[..., 1]]
    columns, y = [unit * column for unit, column in zip(units, plain, strict=True)], sum(plain) + NOISE
    np.testing.assert_allclose(estimate(fit(columns, y)), pooled(columns, y), rtol=1e-10)


def test_pressure_in_pascals_keeps_six_digits():
    columns, y = [ONES, 101325 + 5 * Z[..., 0]], 20 + 0.5 * Z[..., 0] + NOISE
    np.testing.assert_allclose(estimate(fit(columns, y)), pooled(columns, y), rtol=1e-6)


@pytest.mark.parametrize("units", [(1e-9, 1e-9), (1e9, 1e9), (1e-9, 1e9)], ids=str)
def test_a_model_in_any_units_gives_the_centres_answer(units):
    signals = {"kind": "state-space", "transition": 0.5, "observation": np.diag(units), "noise": {"std": 0.1}}
    signals["theta"] = [1 / units[0], -2 / units[1]]
    data = emulate(network=COMPLETE, runs=20, signals=signals, algorithms=["diffusion-ls", "centralized-ls"])
    np.testing.assert_allclose(data["estimate"][0], data["estimate"][1], rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize("parameters", [{}, {"ridge": 1e-30}], ids=str)
@pytest.mark.parametrize("steps", [20, 1000])
@pytest.mark.parametrize("place", [0, 1])
def test_unix_seconds_are_refused_by_name_and_fit_once_centred(parameters, steps, place):
    columns, y = [ONES[:steps], Z[:steps, :, 0]], (20 + 0.01 * SECONDS + Z[..., 0] + NOISE)[:steps]
    columns.insert(place, 1.7e9 + SECONDS[:steps])
    scenario, mean = fit(columns, y, **parameters), 1.7e9 + (steps - 1) / 2
    message = refusal(scenario)
    assert f"algorithms.0: the regressor 'x{place}' differs so little" in message
    assert f"centre it by taking off its mean of {mean}" in message
    scenario["signals"]["regressors"][place] = {"column": f"x{place}", "offset": -mean}
    columns[place] = columns[place] - mean
    np.testing.assert_allclose(estimate(scenario), pooled(columns, y), rtol=1e-9)


def test_regressors_that_nearly_repeat_each_other_need_a_ridge():
    columns, y = [Z[..., 0], Z[..., 0] + 1e-9 * Z[..., 1]], 2 * Z[..., 0]
    assert "'x1' differs so little from a combination of 'x0'" in refusal(fit(columns, y))
    np.testing.assert_allclose(estimate(fit(columns, y, ridge=0.01)), 1, rtol=1e-4)


@pytest.mark.parametrize("parameters", [{}, {"ridge": 1e-40}], ids=str)
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_collinear_regressors_get_the_answer_of_least_norm(unit, parameters):
    columns = [unit * Z[..., 0], Z[..., 1] / unit, 3 * unit * Z[..., 0], 0 * ONES]
    found = estimate(fit(columns, 10 * Z[..., 0] + 2 * Z[..., 1], initial=[0, 0, 0, 7], **parameters))
    np.testing.assert_allclose(found, np.broadcast_to([1 / unit, 2 * unit, 3 / unit, 7], (4, 4)), rtol=1e-8)


@pytest.mark.parametrize("parameters", [1, 6])
def test_early_estimates_are_tame_in_small_units(parameters):
    covariance = 1e-18 * np.eye(parameters)
    signals = {"kind": "gaussian", "theta": [1e9] * parameters, "covariance": covariance, "noise": {"std": 0.1}}
    alone = {"kind": "path", "sensors": 1}
    mse = emulate(network=alone, runs=5000, signals=signals, algorithms=["diffusion-ls"])["mse"].values.ravel()
    assert (mse[1:] < mse[0]).all()
    assert mse[-1] < 1e-3 * mse[0]


def test_a_coordinate_that_arrives_late_is_tame_too():
    signals = {"kind": "gaussian", "theta": [1, 1, 1], "observes": "one-coordinate", "noise": {"std": 0.1}}
    path = {"kind": "path", "sensors": 3}
    mse = emulate(network=path, steps=4, runs=20_000, signals=signals, algorithms=["diffusion-ls"])["mse"]
    assert mse.max() == 3


def test_one_step_is_enough_where_it_is_the_whole_log():
    columns, y = [ONES[:1], 280 + Z[:1, :, 0]], Z[:1, :, 1]
    np.testing.assert_allclose(estimate(fit(columns, y)), pooled(columns, y), rtol=1e-8)


def test_a_long_sum_of_constants_does_not_invent_a_direction():
    ones = np.ones((100_000, 4))
    y = 1 + np.random.default_rng(1).normal(size=ones.shape)
    right = y.mean() * np.array([1, 37.3]) / (1 + 37.3**2)
    np.testing.assert_allclose(estimate(fit([ones, 37.3 * ones], y))[0], right, rtol=1e-6)


def test_a_drowned_mode_stops_it_however_small_theta_is():
    signals = {"kind": "state-space", "theta": [1.1e-9, 2.3e-9], "transition": [[1.2, 0], [0.3, 1.1]]}
    with pytest.warns(RuntimeWarning, match="cannot follow"):
        result = run({**SMALL, "steps": 600, "signals": signals, "algorithms": ["diffusion-ls"]})
    assert result.data["mse"].sel(step=slice(40, None)).max() < 1e-29


@pytest.mark.parametrize("unit", [1e-9, 1, 1e4, 1e9])
def test_the_centre_and_the_pooled_answer_have_least_norm_in_any_units(unit):
    a, b = np.random.default_rng(0).normal(size=(2, 20, 5))
    signals = log_of(np.stack([unit * a, b / unit, 3 * unit * a], axis=2), 10 * a + 2 * b)
    data = emulate(steps=20, signals=signals, algorithms=["centralized-ls"])
    for found in data["estimate"][0, 0, 0], data["pooled_theta"]:
        np.testing.assert_allclose(found * [unit, 1 / unit, unit], [1, 2, 3], rtol=1e-9)
