"""`holdout` and `whiten`."""

import re

import numpy as np
import pytest
from helpers import SMALL, STATEFUL, SocketEngine, advanced, assert_same, emulate, log_of, planned, refusal, run
from ruamel.yaml import YAML

import netemu
from netemu.engines.local import LocalEngine
from netemu.report.tables import result_tables
from netemu.results.dataset import dataset

ALGORITHMS = ["distributed-sg", "diffusion-nlms", "diffusion-ls", "consensus-innovations", "centralized-ls"]


def readings(seed):
    random = np.random.default_rng(seed)
    phi = random.normal(size=(40, 5, 3)) @ (random.normal(size=(3, 3)) * [100, 1, 0.01])
    return phi, phi @ random.normal(size=3) + random.normal(size=(40, 5))


def study(phi, y, algorithms=ALGORITHMS, **keys):
    return {"network": SMALL["network"], "signals": log_of(phi, y, **keys), "algorithms": algorithms}


@pytest.mark.parametrize("whiten", [False, True])
def test_the_held_out_part_is_scored_and_changes_nothing_else(whiten):
    (phi, y), algorithms = readings(0), [name for name in ALGORITHMS if whiten or name != "consensus-innovations"]
    result = run(study(phi, y, algorithms, holdout=10, whiten=whiten))
    data, alone = result.data, run(study(phi[:30], y[:30], algorithms, whiten=whiten))
    assert_same(data[list(alone.data)], alone.data)
    misses = y[30:, None] - np.einsum("tsp,asp->tas", phi[30:], data["estimate"].values[:, 0])
    np.testing.assert_allclose(data["holdout_mse"], (misses**2).mean(axis=0))
    centre = np.linalg.lstsq(phi[:30].reshape(-1, 3), y[:30].ravel())[0]
    right = {"centre": np.mean((y[30:] - phi[30:] @ centre) ** 2), "naive": np.mean((y[30:] - y[29:-1]) ** 2)}
    assert result.summary["holdout"] == pytest.approx(right)
    assert result.summary["algorithms"]["centralized-ls"]["holdout_mse"] == pytest.approx(right["centre"])
    assert result_tables(result.summary)[1].rows[-1][1] == f"{right['naive']:,.0f}"
    assert planned(study(phi, y, holdout=0.25)).steps == 30


@pytest.mark.parametrize("seed", range(3))
def test_whitening_is_a_change_of_coordinates_that_the_user_does_not_see(seed):
    (phi, y), start, theta = readings(seed), np.array([0.01, -1, 20]), np.array([1.0, 2, 3])
    rows = phi.reshape(-1, 3)
    root = np.linalg.qr(rows / np.sqrt(len(rows)), mode="r")  # Any root will do, as the rules ignore rotations.
    back = np.linalg.inv(root)

    def rules(initial):
        return [{"kind": kind, "initial": initial} for kind in ("distributed-sg", "diffusion-lms", "centralized-sg")]

    data = emulate(study(phi, y, rules(start), whiten=True, theta=theta), record=["estimates"])
    by_hand = emulate(study(phi @ back, y, rules(root @ start)), record=["estimates"])
    for name in "estimate", "mean_estimate", "estimate_by_step":
        np.testing.assert_allclose(data[name], by_hand[name].values @ back.T, rtol=1e-6)
    np.testing.assert_allclose(data["mse"], ((data["estimate_by_step"] - theta) ** 2).sum("parameter"), rtol=1e-6)
    np.testing.assert_allclose(data["theta"], theta, rtol=1e-6)


def test_they_survive_placement_resuming_and_the_matrix_form():
    scenario = study(*readings(1), holdout=10, whiten=True)
    scenario["algorithms"] = [{"kind": "distributed-sg", "initial": [0.1, 1, 1]}, "centralized-ls"]
    plan = planned(scenario | STATEFUL)
    resumed = advanced(plan, LocalEngine(2), advanced(plan, SocketEngine(5), until=11))
    assert_same(dataset(plan, advanced(plan)), dataset(plan, resumed))
    assert plan.signals.site.own["rows"].step.max() == 29
    assert run(scenario | {"steps": 20}, study=netemu.compare, out="out").ok
    more = run("out/scenario.yaml", out="out", resume=True, overrides={"steps": 30})
    np.testing.assert_array_equal(more.data["holdout_mse"][:2], emulate(scenario)["holdout_mse"])


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"signals.holdout": 40}, "signals.holdout: leaves nothing to learn from"),
        ({"signals.holdout": 2.5}, "whole number of steps"),
        ({"signals.holdout": 10, "steps": 31}, "leaves 30 steps to learn from"),
        ({"signals.holdout": 10, "signals.output": None}, "needs a log with an output"),
        ({"signals.whiten": True, "signals.regressors": ["x0", "x1", "x0"]}, "signals.whiten: needs regressors that"),
        ({"signals.whiten": True, "algorithms": ["moller"]}, "cannot use whitened"),
    ],
)
def test_what_cannot_be_is_refused(changes, said):
    assert said in refusal(study(*readings(0)), **changes)


def brittany(public_data, regressors):
    """The hourly temperatures of Météo-France's stations in Brittany."""
    places = {"path": str(public_data / "molene/stations_decimal.csv"), "latitude": "lat", "longitude": "lon"}
    log = {"path": str(public_data / "molene/hourly_t.csv"), "time": "date", "time_format": "%Y%m%d%H%M%S"}
    log |= {"interval": "1h", "missing": ["mq"], "unknown_sensors": "drop", "holdout": 244}
    log |= {"output": {"column": "t", "offset": -273.15}, "regressors": [{"constant": 1}, *regressors]}
    return {
        "network": {"kind": "positions", "sensor": "numer_sta", "nearest": 3, **places},
        "signals": {"kind": "recorded", "sensor": "numer_sta", **log},
        "algorithms": [{"kind": "distributed-sg"}],
    }


def advised(result):
    """The keys that a run's advice states, as overrides."""
    found = re.findall(r"({.*?}) in the (algorithm|signals)", " ".join(result.summary["notes"]))
    under = {"algorithm": "algorithms.0", "signals": "signals"}
    return {f"{under[at]}.{key}": value for keys, at in found for key, value in YAML(typ="safe").load(keys).items()}


def test_on_brittany_the_advice_cures_the_papers_rule(public_data):
    scenario = brittany(public_data, [{"column": "t", "lag": lag, "offset": -273.15} for lag in (1, 2)])
    cure = advised(run(scenario))
    assert cure == {"algorithms.0.gain": 100, "algorithms.0.consensus": "constant", "signals.whiten": True}
    cured, half = run(scenario, overrides=cure), run(scenario, overrides=cure | {"signals.whiten": False})
    assert advised(half) == {"signals.whiten": True}
    assert ["far from" in each.summary["verdict"] for each in (cured, half)] == [False, True]
    assert any("worse than repeating" in note for note in half.summary["notes"])
    errors = [each.summary["algorithms"]["distributed-sg"]["holdout_mse"] for each in (cured, half)]
    assert [round(error, 2) for error in (*errors, *cured.summary["holdout"].values())] == [0.54, 0.80, 0.53, 0.57]
    assert cured.summary["steps"] == 500


def test_where_no_station_can_learn_alone_the_advice_is_least_squares(public_data):
    scenario = brittany(public_data, [{"attribute": "alt_m", "scale": 0.01}, {"attribute": "lat", "offset": -48}])
    result = run(scenario | {"algorithms": ["distributed-sg", "diffusion-ls"]})
    assert not advised(result)
    assert any("Use diffusion-ls" in note for note in result.summary["notes"])
    assert result.summary["algorithms"]["diffusion-ls"]["relative_error"] < 0.2
