"""The mean-square theory against a plain Kronecker form and against runs, and the steady state."""

import numpy as np
import pytest
from helpers import SCENARIOS, SMALL, SocketEngine, advanced, assert_same, drawn, emulate, planned, refusal, run

import netemu
from netemu.engines.local import LocalEngine
from netemu.report.sweep_tables import sweep_tables
from netemu.results.dataset import dataset
from netemu.theory.mean_square import recursions

N, M = 4, 3
EDGES = [[0, 1], [1, 2], [2, 0], [2, 3]]
A = np.array([[1, 1, 1, 0], [1, 1, 1, 0], [1, 1, 1, 1], [0, 0, 1, 1]]) / np.array([[3], [3], [4], [2]])
RULES = {
    "atc": {"kind": "diffusion-lms"},
    "cta": {"kind": "diffusion-lms", "order": "combine-then-adapt"},
    "consensus": {"kind": "consensus-lms"},
    "alone": {"kind": "lms"},
    "centre": {"kind": "centralized-lms"},
}


def study(seed, **more):
    """A scenario with unequal sensors, and each one's covariance."""
    random = np.random.default_rng(seed)
    root, power = random.normal(size=(M, M)), random.uniform(0.5, 1.5, N)
    covariance = [np.eye(M), np.diag([0.5, 1, 0.5]), (root @ root.T + np.eye(M)) / 4][seed % 3]
    observes = [[0, 1], [1, 2]] if seed % 2 else [[0, 1, 2]]
    masks = [np.isin(range(M), observes[i % len(observes)]) for i in range(N)]
    signals = {"kind": "gaussian", "theta": random.normal(size=M), "covariance": covariance, "power": power}
    signals |= {"observes": observes, "noise": {"std": random.uniform(0.1, 0.3, N)}}
    scenario = {
        "steps": 40,
        "network": {"kind": "edges", "edges": EDGES, "weights": "uniform"},
        "signals": signals,
        "algorithms": [{"name": name, "mu": 0.1, **rule} for name, rule in RULES.items()],
    }
    return scenario | more, [p * covariance * np.outer(mask, mask) for p, mask in zip(power, masks, strict=True)]


def kronecker(name, covariances, mu, noise):
    """Returns F and q of vec P ← F vec P + q, from Isserlis's theorem."""
    central, mu = name == "centre", np.broadcast_to(mu, N)
    places = [np.eye(M) if central else np.kron(np.eye(N)[:, [i]], np.eye(M)) for i in range(N)]
    lifted = [place @ r @ place.T for place, r in zip(places, covariances, strict=True)]
    mu, size = mu / N if central else mu, len(places[0])
    first, beside, last = (np.kron(A, np.eye(M)) if name == x else np.eye(size) for x in ("cta", "consensus", "atc"))
    mean = beside - sum(m * r for m, r in zip(mu, lifted, strict=True))
    fourth = sum(m * m * (np.kron(r, r) + np.outer(r, r)) for m, r in zip(mu, lifted, strict=True))
    added = sum(m * m * s * s * r.ravel() for m, s, r in zip(mu, noise, lifted, strict=True))
    return np.kron(last, last) @ (np.kron(mean, mean) + fourth) @ np.kron(first, first), np.kron(last, last) @ added


def iterated(f, q, errors, steps):
    p = np.outer(errors, errors).ravel()
    for _ in range(steps):
        p = f @ p + q
    return np.broadcast_to(p.reshape(errors.size, -1).diagonal().reshape(-1, M).sum(axis=1), N)


@pytest.mark.parametrize("seed", range(6))
def test_the_recursion_and_its_limit_on_mu_agree_with_the_kronecker_form(seed):
    scenario, covariances = study(seed)
    theta, noise, data = scenario["signals"]["theta"], scenario["signals"]["noise"]["std"], emulate(scenario)
    for name, (_, recursion) in zip(RULES, recursions(planned(scenario)), strict=True):
        right = iterated(*kronecker(name, covariances, 0.1, noise), np.tile(theta, 1 if name == "centre" else N), 40)
        np.testing.assert_allclose(data["theory_mse"].sel(algorithm=name, step=40), right, rtol=1e-10)
        limit = recursion.largest_stable_mu()
        below, above = (np.linalg.eigvals(kronecker(name, covariances, x * limit, noise)[0]) for x in (0.99, 1.01))
        assert np.abs(below).max() < 1 + 1e-9 < np.abs(above).max()


@pytest.mark.parametrize("seed", [1, 5])
def test_runs_land_on_the_theory(seed):
    scenario, _ = study(seed, runs=4000)
    data = emulate(scenario, **{"signals.relays": [1], "signals.noise.kind": "uniform"})
    np.testing.assert_allclose(data["mse"], data["theory_mse"], rtol=0.12)
    np.testing.assert_allclose(data["steady_mse"], data["theory_steady_mse"], rtol=0.12)


@pytest.mark.parametrize(
    "change",
    [
        {"signals.kind": "ar"},
        {"signals.drift": 0.01},
        {"signals.noise.kind": "coloured"},
        {"signals.regressor_noise": {"std": 0.1}},
        {"faults": [{"kind": "packet-loss", "probability": 0.1}]},
        {"algorithms.0.adaptive_weights": 0.1},
        {"algorithms.0.kind": "diffusion-nlms"},
    ],
    ids=str,
)
def test_there_is_no_theory_where_it_would_be_wrong(change):
    assert "theory_mse" not in emulate({**SMALL, "algorithms": ["diffusion-lms"]}, **change)


def test_check_gives_the_largest_stable_step_size():
    # Alone, with white regressors of m parameters, the limit is 2 / (m + 2).
    found = netemu.check({**SMALL, "algorithms": [{"kind": "lms", "mu": 0.6}, {"kind": "diffusion-lms", "mu": 0.6}]})
    assert "lms: μ is 0.6, and the largest stable one is 0.5," in found["verdict"]
    assert [each["holds"] for each in found["conditions"] if "mean square" in each["assumption"]] == [False, True]


def test_a_costly_theory_waits_to_be_asked_for():
    large = {**SMALL, "steps": 100, "network": {"kind": "ring", "sensors": 400}, "algorithms": ["diffusion-lms", "sg"]}
    assert "theory_mse" not in emulate(large)
    known = emulate(large, record=["theory"])["theory_mse"].notnull()
    assert known[0].all()
    assert not known[1].any()
    assert "There is no theory" in run({**SMALL, "record": ["theory"]}).summary["notes"][0]


def test_the_standard_error_is_the_spread_from_seed_to_seed():
    scenario = {**SMALL, "steps": 200, "runs": 10, "algorithms": [{"kind": "diffusion-lms", "mu": 0.1}]}
    points = netemu.sweep(scenario, {"seed": range(25)}, engine="local", report=False).summary["points"]
    found = [point["algorithms"]["diffusion-lms"] for point in points]
    means, errors = (np.array([each[key] for each in found]) for key in ("steady_mse", "steady_mse_se"))
    assert errors.mean() == pytest.approx(means.std(ddof=1), rel=0.35)
    assert means.mean() == pytest.approx(found[0]["theory_steady_mse"], abs=3 * errors.mean() / 5)


def test_the_steady_state_leaves_out_a_sensor_while_it_is_down():
    result = run({**SMALL, "steps": 100, "faults": [{"kind": "crash", "sensors": [2], "start": 50}]})
    late = result.data["mse"].sel(step=slice(91, None)).drop_sel(sensor="2")
    np.testing.assert_allclose(result.data["steady_mse"].drop_sel(sensor="2"), late.mean("step"))
    assert result.data["steady_mse"].sel(sensor="2").isnull().all()
    assert result.summary["algorithms"]["distributed-sg"]["steady_mse"] == pytest.approx(float(late.mean()))


def test_emse_and_the_estimates_are_recorded_on_request():
    scenario = {**SMALL, "algorithms": ["diffusion-lms", "centralized-lms"], "record": ["emse", "estimates"]}
    data, (samples, _) = emulate(scenario), drawn(scenario)
    wrong = [1, -2] - data["estimate_by_step"].values
    np.testing.assert_allclose(data["mse"], (wrong**2).sum(axis=3))
    np.testing.assert_allclose(data["emse"][:, 1:], (samples.phi[..., 0] * wrong[:, :-1]).sum(axis=3) ** 2)
    np.testing.assert_allclose(data["network_emse"][:, 1:], data["emse"][:, 1:].mean("sensor"))
    assert not {"emse", "estimate_by_step"} & set(emulate())
    plan = planned(scenario)
    assert_same(data, dataset(plan, advanced(plan, LocalEngine(2), advanced(plan, SocketEngine(5), until=11))))
    assert "record: emse needs" in refusal(SCENARIOS / "averaging.yaml", record=["emse"])


def test_a_star_sets_the_key_of_each_entry_that_has_it():
    scenario = {**SMALL, "runs": 2, "algorithms": ["lms", "diffusion-ls", {"kind": "diffusion-lms", "mu": 1}]}
    swept = netemu.sweep(scenario, {"algorithms.*.mu": [0.02, 0.1]}, engine="local", report=False)
    for index, mu in enumerate([0.02, 0.1]):
        right = emulate(scenario, **{"algorithms.0.mu": mu, "algorithms.2.mu": mu})
        np.testing.assert_array_equal(swept.data["estimate"][index], right["estimate"])
    assert "±" in sweep_tables(swept.summary, 10)[1].rows[0][1]
    assert "did you mean 'mu'?" in refusal(scenario, **{"algorithms.*.muu": 1})
    assert "algorithms[0].mu" in refusal(scenario, **{"algorithms.*.mu": -1}).replace(".0.", "[0].")


def test_power_needs_a_value_for_every_sensor():
    assert "has no value for '4'" in refusal(**{"signals.power": dict.fromkeys(range(4), 1)})
    assert "lists 2 values for 5 sensors" in refusal(**{"signals.power": [1, 2]})
