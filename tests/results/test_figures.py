"""No figure depends on what is recorded, on the data's units, on a sensor that is down or on a run that diverged."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, SocketEngine, advanced, assert_same, command, drawn, emulate, log_of, planned, run, written
from hypothesis import given, settings
from hypothesis import strategies as st

import netemu
from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset
from netemu.results.summary import finite, summarise
from netemu.theory.diagnostics import diagnose

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RING = {"kind": "ring", "sensors": 4}


def summary_of(plan):
    snapshot = advanced(plan)
    return finite(summarise(plan, snapshot, dataset(plan, snapshot)))


def logged(scale=(1, 1), output=1, steps=300):
    rng = np.random.default_rng(0)
    phi = rng.normal(size=(steps, 4, 2))
    y = phi @ [1, -2] + 0.1 * rng.normal(size=(steps, 4))
    return log_of(phi * scale, y * output), np.linalg.lstsq(phi.reshape(-1, 2), y.ravel())[0] * output / np.array(scale)


@pytest.mark.parametrize("steps", [500, 40_000])
def test_the_prediction_error_counts_the_stations_that_thinning_skips(steps):
    rng = np.random.default_rng(0)
    time, sensor = np.divmod(np.arange(4 * steps), 4)
    time, sensor = (values[(sensor % 2 == 0) | (time % 2 == 0)] for values in (time, sensor))
    x = rng.normal(size=len(time))
    y = 2 * x + np.where(sensor % 2, 3, 0.1) * rng.normal(size=len(time))
    theta, squares = np.zeros(4), []
    for i, a, b in zip(sensor, x, y, strict=True):
        squares.append((b - a * theta[i]) ** 2)
        theta[i] += 0.01 * a * (b - a * theta[i])
    signals = {
        "kind": "recorded",
        "path": {"time": time, "sensor": sensor, "x": x, "y": y},
        "regressors": ["x"],
        "output": "y",
    }
    plan = replace(planned({"network": RING, "signals": signals, "algorithms": ["lms"]}), recorded_values=400)
    right = np.mean(np.array(squares)[time >= 0.9 * steps])
    assert summary_of(plan)["algorithms"]["lms"]["prediction_error"] == pytest.approx(right, rel=1e-12)


def test_nothing_else_in_a_summary_or_the_fitted_rate_depends_on_thinning():
    faults = [{"kind": "crash", "sensors": [1], "start": 31, "stop": 77}, {"kind": "packet-loss", "probability": 0.2}]
    whole = planned(
        steps=301, runs=3, faults=faults, expect={"tolerance": 3}, algorithms=["distributed-sg", "centralized-ls"]
    )
    thinned = replace(whole, recorded_values=100)
    assert summary_of(whole) == summary_of(thinned)
    rates = [diagnose(plan, dataset(plan, advanced(plan)))[0]["fitted_rate"] for plan in (whole, thinned)]
    np.testing.assert_array_equal(*rates)


def test_thinning_starts_where_a_variable_would_pass_its_limit():
    plans = [replace(planned(steps=steps), recorded_values=500) for steps in (99, 100)]
    assert [dataset(plan, advanced(plan))["mse"].size for plan in plans] == [500, 255]


@pytest.mark.parametrize("algorithm", ["diffusion-nlms", "moller"])
def test_a_sensor_that_is_down_is_left_out_of_every_figure(algorithm):
    signals = {**SMALL["signals"], "covariance": [[2, 1], [1, 2]]}
    faults = [{"kind": "crash", "sensors": [4]}, {"kind": "crash", "sensors": [0], "start": 100, "stop": 110}]
    scenario = {**SMALL, "steps": 600, "signals": signals, "algorithms": [algorithm], "faults": faults}
    result = run({**scenario, "expect": {"tolerance": 0.1}}, study=netemu.compare, report=True)
    data, figures = result.data.isel(algorithm=0), result.summary["algorithms"][algorithm]
    up, estimate = data["mse"].values[:, :4].copy(), data["estimate"].values[0, :4]
    up[101:111, 0] = np.nan
    assert result.ok
    assert data["mse"][-1, 4] > 0.5 > 0.1 > max(figures["gap"].values()) * (algorithm == "moller")
    np.testing.assert_array_equal(data["worst_error"][:, 0], np.nanmax(up, axis=1))
    np.testing.assert_allclose(data["network_mse"], np.nanmean(up, axis=1))
    np.testing.assert_allclose(data["mean_estimate"][-1], estimate.mean(axis=0))
    assert [figures[key] for key in ("mse_max", "mse_mean", "disagreement")] == pytest.approx(
        [up[-1].max(), up[-1].mean(), estimate.var(axis=0).sum()]
    )
    assert list(figures["gap"].values()) == data["gap"].values[:, :4].max(axis=1).tolist()
    curve = "angle" if algorithm == "moller" else "error"
    assert pd.read_csv(result.folder / f"figures/{curve}.csv")["worst sensor"][600] < 0.35


def test_with_every_sensor_down_nothing_is_met():
    result = run(
        {**SMALL, "faults": [{"kind": "crash", "sensors": range(5), "start": 9}], "expect": {"tolerance": 9}},
        report=True,
    )
    assert (result.ok, result.summary["algorithms"]["distributed-sg"]["mse_max"]) == (False, None)


@pytest.mark.parametrize("masking", [{"kind": "crash", "sensors": [4]}, {"kind": "outage", "sensors": [4]}])
def test_a_sensor_that_is_lost_anyway_does_not_hide_the_link_that_matters(masking):
    signals = {**SMALL["signals"], "theta": [1, 2], "observes": [[0], [1], [0], [1], []]}
    scenario = {"steps": 400, "network": {"kind": "path", "sensors": 5}, "signals": signals, "faults": [masking]}
    summary = netemu.sweep(
        {**scenario, "algorithms": ["diffusion-nlms"]}, each="link", engine="local", report=False
    ).summary
    assert summary["points"][0]["values"] == {"failed_link": "0 – 1"}
    assert "0 – 1 matters most" in summary["verdict"]
    assert " mse of 4" in summary["verdict"]


@pytest.mark.parametrize("scale", [(1, 1), (1e-9, 1e9), (1e6, 1e-3)])
def test_with_no_theta_errors_are_from_the_pooled_least_squares_of_the_whole_log(scale):
    signals, pooled = logged(scale)
    result = run({"steps": 100, "network": RING, "signals": signals, "algorithms": ["diffusion-nlms"]})
    np.testing.assert_allclose(result.data["pooled_theta"], pooled, rtol=1e-10)
    np.testing.assert_allclose(
        result.data["mse"][0, -1], ((result.data["estimate"][0, 0].values - pooled) ** 2).sum(axis=1)
    )
    assert "pooled least squares" in result.summary["verdict"]


@pytest.mark.parametrize("output", [1, 1e-6])
def test_an_algorithm_that_learns_nothing_meets_no_expectation_and_wins_no_sweep(output):
    scenario = {"network": RING, "signals": logged(output=output)[0], "algorithms": ["diffusion-lms"]}
    scenario["expect"] = {"tolerance": 0.01}
    assert not run(scenario, overrides={"algorithms.0.mu": 1e-6}).ok
    swept = netemu.sweep(scenario, {"algorithms.0.mu": [1e-6, 0.05]}, engine="local", report=False).data
    assert swept["passed"].values.tolist() == [False, True]
    assert swept["final_error"][0, 0] > 1000 * swept["final_error"][1, 0]


def test_one_that_starts_at_the_answer_need_not_learn():
    assert run({**SMALL, "algorithms": [{"kind": "lms", "initial": [1, -2]}], "expect": {"tolerance": 0.01}}).ok


@pytest.mark.parametrize("factor", [2.0**-70, 2.0**70])
def test_the_units_of_y_change_no_verdict(factor):
    def outcome(unit):
        algorithms = ["distributed-sg", "diffusion-nlms", {"kind": "lms", "mu": 2}]
        signals = {"kind": "gaussian", "theta": [unit, -2 * unit], "noise": {"std": 0.1 * unit}}
        scenario = {**SMALL, "steps": 150, "signals": signals, "algorithms": algorithms, "tolerance": 0.1 * unit**2}
        figures = run(scenario, study=netemu.compare).summary["algorithms"].values()
        return [(one.get("failure"), one["steps_to_tolerance"], one["relative_error"]) for one in figures]

    assert outcome(factor) == outcome(1)
    assert [bool(failure) for failure, *_ in outcome(1)] == [False, False, True, False, False]


def test_a_run_that_ends_far_from_the_answer_says_so_whatever_its_options():
    rng = np.random.default_rng(0)
    phi = 10 + rng.normal(size=(300, 4, 1)) + 0.3 * rng.normal(size=(300, 4, 2))  # nearly proportional
    algorithms = [{"kind": "distributed-sg", "forgetting": 0.9}, "diffusion-ls"]
    summary = run({"network": RING, "signals": log_of(phi, phi @ [2, -1]), "algorithms": algorithms}).summary
    assert summary["verdict"].endswith(". distributed-sg ended far from the answer.")
    assert [note.split(" ended far")[0] for note in summary["notes"]] == ["distributed-sg"]


def test_the_advice_for_brittany_does_not_silence_the_warning(public_data):
    scenario = public_data.parent / "cases/brittany-lags/scenario.yaml"
    summary = run(scenario, overrides={"algorithms.0.forgetting": 0.9}).summary
    assert summary["verdict"].endswith(". distributed-sg ended far from the answer.")


MARGINAL = {**SMALL, "steps": 60, "runs": 50, "diverge_above": 30, "algorithms": [{"kind": "lms", "mu": 0.6}, "sg"]}


def test_a_diverged_run_is_one_run():
    outcome = command("run", written(MARGINAL), "--engine", "local", "--out", "out", "--no-report")
    result, samples = netemu.load("out"), drawn(MARGINAL)[0]
    theta, going, mse = np.zeros((5, 2, 50)), np.ones(50, bool), []
    for phi, y in zip(samples.phi, samples.y, strict=True):
        theta = theta + 0.6 * phi * (y - (phi * theta).sum(axis=1, keepdims=True))
        going &= ((theta**2).sum(axis=1) <= 30**2).all(axis=0)
        mse.append(((theta - [[1], [-2]]) ** 2).sum(axis=1)[:, going].mean(axis=1))
    data, failure = result.data.isel(algorithm=0), result.summary["algorithms"]["lms"]["failure"]
    assert 0 < (~going).sum() < 25
    np.testing.assert_allclose(data["estimate"], np.where(going, theta, np.nan).transpose(2, 0, 1), rtol=1e-6)
    np.testing.assert_allclose(data["mse"][1:], mse, rtol=1e-6)
    assert (outcome.exit_code, failure["share_of_runs"]) == (1, (~going).mean())
    assert f"{(~going).sum()} of 50 runs ({2 * (~going).sum()}%)" in outcome.stderr
    (point,) = netemu.sweep(MARGINAL, {"seed": [0]}, engine="local").summary["points"]
    assert {key: point["algorithms"]["lms"][key] for key in ("error", "status", "diverged")} == {
        "error": pytest.approx(mse[-1].max()),
        "status": "diverged",
        "diverged": (~going).mean(),
    }


@settings(max_examples=12)
@given(st.integers(0, 1000), st.integers(2, 5), st.integers(1, 60), st.integers(1, 59), st.booleans())
def test_diverged_runs_leave_the_same_bits_on_any_placement(seed, blocks, window, pause, closed_loop):
    changes = {"seed": seed, "runs": 40, "diverge_above": 4, "tolerance": 1, "faults": [{"kind": "delay", "up_to": 2}]}
    changes["algorithms"] = [{"kind": "diffusion-lms", "mu": 0.25 if closed_loop else 0.7}, "centralized-sg"]
    changes |= (
        {"signals": {"kind": "arx", "theta": [0.5, 1], "control": {}, "noise": {"std": 0.1}}} if closed_loop else {}
    )
    plan, windowed = planned(MARGINAL, **changes), planned(MARGINAL, **changes, clock={"window": window})
    resumed = advanced(windowed, LocalEngine(2), advanced(windowed, SocketEngine(blocks), until=pause))
    whole = dataset(plan, advanced(plan))
    assert whole["failed_at"].notnull().any()
    assert_same(whole, dataset(plan, resumed))


def test_diverged_runs_on_actors(shared_ray):
    assert_same(run(MARGINAL, engine="ray", actors=3).data, emulate(MARGINAL))
    assert np.isfinite(emulate(MARGINAL)["estimate"][0]).any()
