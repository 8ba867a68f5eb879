"""Scenarios whose answers were computed outside the project, the small ones in 40 digits."""

import json
import re

import mpmath
import numpy as np
import pytest
from helpers import CASES, SMALL, drawn, emulate, run, worst_error

ENGINES = [{"engine": "local"}, {"engine": "ray", "actors": 2}]


def assert_case(folder, **where):
    expected = json.loads((folder / "expected.json").read_text())
    result = run(folder / "scenario.yaml", **where)
    assert worst_error(result, expected) <= expected["tolerance"]
    for count in expected.keys() & {"sensors", "links", "samples"}:
        assert result.summary[count] == expected[count]


@pytest.mark.parametrize("where", ENGINES, ids=["local", "ray"])
@pytest.mark.parametrize("case", ["relay", "outage", "family", "moller", "steady-state", "contacts", "liars", "quiet"])
def test_case(case, where, shared_ray):
    assert_case(CASES / case, **where)


def test_the_papers_example_at_full_size():
    assert_case(CASES / "paper")


@pytest.mark.parametrize("where", ENGINES, ids=["local", "ray"])
@pytest.mark.parametrize("case", ["motes", "brittany-lags", "brittany-spatial"])
def test_real_log(case, where, public_data, shared_ray):
    if not (folder := public_data.parent / "cases" / case).exists():
        pytest.skip("the scenarios for the public data are not beside it")
    assert_case(folder, **where)


@pytest.mark.parametrize("problem", ["Norris", "Pontius", "Longley"])
def test_centralized_ls_gets_nine_digits_of_nist(problem, public_data):
    text = (public_data / "nist" / f"{problem}.dat").read_text()
    certified = np.array(re.findall(r"^\s+B\d\s+(\S+)", text, re.MULTILINE), float)
    rows = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:])
    columns = {f"c{n}": column for n, column in enumerate(rows.T)}
    regressors = [
        {"constant": 1},
        *list(columns)[1:],
        *([{"column": "c1", "power": 2}] if problem == "Pontius" else []),
    ]
    log = {**columns, "time": np.arange(len(rows)) // 2, "sensor": np.arange(len(rows)) % 2}
    signals = {"kind": "recorded", "path": log, "regressors": regressors, "output": "c0"}
    data = emulate({"network": {"kind": "path", "sensors": 2}, "signals": signals, "algorithms": ["centralized-ls"]})
    np.testing.assert_allclose(data["estimate"][0, 0, 0], certified, rtol=1e-9)


def test_the_papers_example_stays_finite_for_100_000_steps():
    data = emulate(CASES / "paper/scenario.yaml", steps=100_000, runs=1)
    assert np.isfinite(data["mse"]).all()
    assert data["mse"].sel(algorithm="distributed-sg", step=100_000).max() < 1e-20
    alone = 385 - (np.arange(28) % 10 + 1) ** 2
    np.testing.assert_allclose(data["mse"].sel(algorithm="sg", step=100_000), alone, rtol=1e-12)


@pytest.mark.parametrize("reset", [False, True])
def test_exponents_agree_with_40_digits_past_overflow(reset):
    """A reset leaves r at 1 beside a signal of 3**700."""
    signals = {
        "kind": "state-space",
        "theta": [1, 2],
        "transition": 3,
        "observes": "one-coordinate",
        "noise": {"std": 1},
    }
    faults = [{"kind": "crash", "sensors": [0], "start": 690, "stop": 700, "reset": reset}]
    algorithms = [{"kind": "distributed-sg", "mu": 0.01}, {"kind": "centralized-sg", "mu": 0.01}]
    scenario = {**SMALL, "steps": 720, "network": {"kind": "path", "sensors": 2}, "signals": signals, "faults": faults}
    samples, _ = drawn(scenario)
    assert samples.exponent.max() > 1024
    with mpmath.workdps(40):
        exact = np.vectorize(lambda value, exponent: mpmath.ldexp(value, int(exponent)), otypes=[object])
        phi, y = exact(samples.phi, samples.exponent)[..., 0], exact(samples.y, samples.exponent)[:, :, 0, 0]
        theta, r, central, total = np.zeros((2, 2), object), np.ones(2, object), np.zeros(2, object), 1
        for k in range(720):
            if reset and k == 700:
                theta[0], r[0] = 0, 1
            laplacian = np.array([[0.5, -0.5], [-0.5, 0.5]]) * (not 690 <= k < 700)
            energy = (phi[k] ** 2).sum(axis=1)
            r, total = r + energy, total + energy.sum()
            x = energy / r - laplacian @ (energy / r)
            step = ((y[k] - (phi[k] * theta).sum(axis=1)) / r)[:, None] * phi[k]
            theta = theta + 0.01 * step - 0.01 * 0.7 * laplacian @ (x[:, None] * (laplacian @ theta))
            central = central + (y[k] - phi[k] @ central) @ phi[k] / total * 0.01
    found = emulate(scenario, algorithms=algorithms)["estimate"][:, 0]
    np.testing.assert_allclose(found, np.array([theta, [central, central]], float), rtol=0, atol=1e-13)
