"""Fitting, against scikit-learn and SciPy, and against equations that share no code with netemu."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import CASES, command, emulate, planned, run, worst_error
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

import netemu
from netemu.clock.placement import cut

RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(150, 3))
TARGET = {"squared": X @ [1, -2, 0.5] + RANDOM.normal(size=150)}
TARGET["logistic"] = (X @ [1, -1, 0.5] + RANDOM.logistic(size=150) > 0) * 1
EXACT = ["extra", "gradient-tracking", "admm"]
LOSS = {"kind": "packet-loss", "probability": 0.3}
HUBER = """
import numpy as np
from netemu import Loss, dot

class Huber(Loss):
    delta: float = 1

    def gradient(self, theta, phi, y):
        return phi * np.clip(dot(phi, theta) - y, -self.delta, self.delta)
"""


def table(x, y):
    return {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y, "sensor": np.arange(len(y)) % 6}


def fitting(loss="logistic", x=X, y=None, **signals):
    rows = table(x, TARGET[loss] if y is None else y)
    return {
        "steps": 600,
        "network": {"kind": "ring", "sensors": 6},
        "signals": {"kind": "dataset", "path": rows, "regressors": list("abc"), "output": "y", "loss": loss, **signals},
        "algorithms": ["centralized-optimum"],
    }


def model(loss, ridge=0, x=X, y=None):
    if loss == "squared":
        return Ridge(ridge, fit_intercept=False, solver="svd").fit(x, TARGET[loss] if y is None else y)
    options = {"fit_intercept": False, "solver": "newton-cholesky", "tol": 1e-14}
    return LogisticRegression(C=1 / ridge if ridge else np.inf, **options).fit(x, TARGET[loss] if y is None else y)


def off(data, optimum):
    return np.abs(data["estimate"].values - np.ravel(optimum)).max(axis=(1, 2, 3))


@pytest.mark.parametrize("where", [{"engine": "local"}, {"engine": "ray", "actors": 2}], ids=["local", "ray"])
def test_the_case(where, request):
    if where["engine"] == "ray":
        request.getfixturevalue("shared_ray")
    expected = json.loads((CASES / "fit/expected.json").read_text())
    assert worst_error(run(CASES / "fit/scenario.yaml", **where), expected) <= expected["tolerance"]


@settings(max_examples=20)
@given(st.sampled_from(list(TARGET)), st.sampled_from([0, 0.01, 30]), st.integers(0, 10**6))
def test_the_optimum_is_scikit_learns(loss, ridge, seed):
    random = np.random.default_rng(seed)
    x = (X + random.normal(size=3)) @ (np.eye(3) + 0.3 * random.normal(size=(3, 3)))
    data = emulate(fitting(loss, x, ridge=ridge), steps=1)
    np.testing.assert_allclose(data["estimate"][0, 0, 0], model(loss, ridge, x).coef_.ravel(), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("loss", TARGET)
def test_the_scores_are_scikit_learns(loss):
    x, y = X[:100], TARGET[loss][:100]
    data = emulate(fitting(loss, x, y, held_out_path=table(X[100:], TARGET[loss][100:])), steps=1).isel(step=-1)
    right = model(loss, 0, x, y)
    if loss == "logistic":
        np.testing.assert_allclose(data["loss"].mean(), log_loss(y, right.predict_proba(x)))
        np.testing.assert_allclose(data["accuracy"], right.score(X[100:], TARGET[loss][100:]))
    else:
        np.testing.assert_allclose(data["loss"].mean(), ((y - right.predict(x)) ** 2).mean() / 2)
        np.testing.assert_allclose(data["held_out_error"], ((TARGET[loss][100:] - right.predict(X[100:])) ** 2).mean())


@pytest.mark.parametrize("loss", TARGET)
def test_under_packet_loss_admm_and_tracking_reach_the_optimum_and_extra_does_not(loss):
    data = emulate(fitting(loss, deal="by-label", ridge=1), steps=900, algorithms=EXACT, faults=[LOSS])
    extra, *others = off(data, model(loss, 1).coef_)
    assert max(others) < 1e-6 < 0.01 < extra


@pytest.mark.parametrize("loss", TARGET)
def test_the_defaults_work_alike_in_any_units(loss):
    units, of_y = np.array([1e-9, 1, 1e12]), 1e5 if loss == "squared" else 1
    data = emulate(fitting(loss, X * units, TARGET[loss] * of_y), algorithms=["gradient-descent", *EXACT])
    descent, *others = off(data.assign(estimate=data["estimate"] * units / of_y), model(loss).coef_)
    assert max(others) < 1e-5 < descent < 0.15


@pytest.mark.parametrize(
    ("network", "algorithms"),
    [
        ({"kind": "edges", "directed": True, "edges": [[0, 3], *([n, (n + 1) % 6] for n in range(6))]}, EXACT[1:2]),
        ({"kind": "ring", "sensors": 6, "sleep": {"awake": 0.8}}, EXACT[1:]),
        ({"kind": "ring", "sensors": 8}, EXACT),  # of which two have no rows
    ],
    ids=["directed", "sleeping", "relays"],
)
def test_the_optimum_is_reached_on_other_networks(network, algorithms):
    data = emulate(fitting("squared"), steps=1200, network=network, algorithms=algorithms)
    assert off(data, model("squared").coef_).max() < 1e-6


def test_the_optimum_is_reached_after_a_reset():
    faults = [{"kind": "crash", "sensors": [1], "start": 10, "stop": 60, "reset": True}, LOSS]
    assert off(emulate(fitting("squared"), algorithms=EXACT[1:], faults=faults), model("squared").coef_).max() < 1e-6


@pytest.mark.parametrize(("kind", "limit"), [("gradient-descent", 2 / 3), ("gradient-tracking", 2 / 9)])
def test_check_finds_the_step_size_at_which_it_diverges(kind, limit):
    """Each sensor has 25 rows of 1, so L is 25, and the ring's least eigenvalue is −1/3."""
    scenario = fitting("squared", regressors=[{"constant": 1}])
    for share in 0.97, 1.03:
        algorithms = [{"kind": kind, "mu": share * limit / 25}]
        found = netemu.check(scenario, overrides={"algorithms": algorithms})
        (condition,) = (row for row in found["conditions"] if "μL" in row["assumption"])
        assert (
            condition["holds"] == (share < 1) == bool(emulate(scenario, algorithms=algorithms)["mse"][0, -1].max() < 1)
        )


def test_an_actor_holds_only_its_own_rows():
    spec = cut(planned(fitting("squared"), algorithms=EXACT), 6, [range(1)], apart=True)[2]
    sent = pickle.dumps(spec)
    assert [value.tobytes() in sent for value in TARGET["squared"]] == list(np.arange(150) % 6 == 2)


def test_your_own_gradient_reaches_scipys_optimum(shared_ray):
    Path("huber.py").write_text(HUBER)
    y = TARGET["squared"] * 100
    right = least_squares(
        lambda theta: X @ theta - y,
        np.zeros(3),
        lambda _: X,
        loss="huber",
        f_scale=60,
        ftol=None,
        xtol=1e-15,
        gtol=None,
    ).x
    scenario = fitting("squared", y=y) | {"steps": 200, "algorithms": ["extra", "admm", "centralized-optimum"]}
    scenario["signals"]["loss"] = {"kind": "custom", "path": "huber.py", "delta": 60}
    result = run(scenario, engine="ray", actors=2)
    assert off(result.data, right).max() < 1e-2 and off(result.data, right)[1:].max() < 1e-5
    again = run(result.folder / "scenario.yaml", overrides={"steps": 20})
    np.testing.assert_array_equal(again.data["mse"], result.data["mse"][:, :21])
    Path("huber.py").write_text(HUBER.replace("-self.delta", "-1"))
    with pytest.raises(netemu.BadInput, match="loss"):
        run(scenario, out=result.folder, resume=True)


def test_your_own_algorithm_is_checked_and_runs():
    Path("mine.py").write_text(
        "from netemu import FittingAlgorithm, State\n\n"
        "class Descent(FittingAlgorithm):\n"
        "    def step(self, state, sample, net):\n"
        "        return State(estimate=net.mix(state.estimate) - 0.01 * sample.objective.gradient(state.estimate))\n"
    )
    algorithms = [{"kind": "custom", "path": "mine.py"}, {"kind": "gradient-descent", "mu": 0.01}]
    scenario = fitting() | {"steps": 10, "algorithms": algorithms}
    assert netemu.check(scenario)["ok"]
    np.testing.assert_array_equal(*emulate(scenario)["estimate"].values)


def test_compare_sweep_and_expect():
    path = CASES / "fit/scenario.yaml"
    changes = {"algorithms": ["admm"], "steps": 120, "expect": {"tolerance": 1e-6}}
    result = run(path, study=netemu.compare, overrides=changes)
    assert result.ok and result.summary["algorithms"]["admm"]["gap"]["centralized-optimum"] < 1e-6
    assert command("run", path, "--engine", "local", "--no-report", "--set", "expect.tolerance=1e-6").exit_code == 1
    swept = netemu.sweep(path, {"algorithms.1.mu": [0.001, 0.01]}, engine="local", report=False)
    slow, quick = swept.data["final_error"].sel(algorithm="extra").values.ravel()
    assert slow > 2 * quick


def test_a_live_network_is_replayed_by_its_scenario():
    with netemu.Live(CASES / "fit/scenario.yaml", engine="local") as live:
        live.advance(4)
        live.crash("roof")
        stopped = live.estimates().sel(sensor="roof")[:4]
        live.advance(5)
        np.testing.assert_array_equal(live.estimates().sel(sensor="roof")[:4], stopped)
        live.recover("roof", reset=True)
        live.advance(5)
        assert len(live.messages()) == 5 * 32
        saved = live.save("live", report=False)
    np.testing.assert_array_equal(run("live/scenario.yaml").data["estimate"], saved.data["estimate"])
