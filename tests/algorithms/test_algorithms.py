import numpy as np
import padasip
import pytest
from helpers import SMALL, STATEFUL, SocketEngine, advanced, assert_same, drawn, emulate, log_of, planned, refusal, run

from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset
from netemu.scenario import kinds
from netemu.scenario.kinds import FAULTS

# Averaging, fitting and tracking have conformance tests of their own.
ON_REGRESSORS = ("regression", "minor component")
ALGORITHMS = {kind: model for kind, model in kinds.ALGORITHMS.items() if model.problem.name in ON_REGRESSORS}
SIGNALS = kinds.SIGNALS.keys() - {"values", "dataset", "target"}
ALONE = {"kind": "path", "sensors": 1}
EVERY_FAULT = [
    *STATEFUL["faults"],
    {"kind": "packet-loss", "probability": 0.1},
    {"kind": "outage", "links": [[0, 1]], "start": 2, "stop": 9},
    {"kind": "partition", "groups": [[0, 4]], "start": 20, "stop": 25},
    {"kind": "quantize", "bits": 20},
    {"kind": "link-noise", "std": 1e-9},
    {"kind": "biased", "sensors": [3], "offset": 0.5},
    {"kind": "byzantine", "sensors": [0], "scale": 0.5, "std": 0.01, "start": 14, "stop": 18},
]
MOVING = {"theta": [0.5, 1, -0.3], "drift": 0.01, "jumps": [{"step": 9, "theta": [0.2, 1, 0]}], "relays": [4]}
MOVING |= {"noise": {"kind": "coloured", "std": 0.1}, "regressor_noise": {"kind": "heavy-tailed", "std": 0.1}}
EVERY_SIGNAL = [
    {"kind": "gaussian", "covariance": np.eye(3) + 0.3, "observes": [[0, 1], [1, 2]], **MOVING},
    {"kind": "ar", **MOVING},
    {"kind": "state-space", "transition": 0.5 * np.eye(2) + 0.1, "observation": [[1, 0], [0, 1], [1, 2]], **MOVING},
    {"kind": "arx", **MOVING},
    {"kind": "arx", "control": {"period": 6}, **MOVING},
    {"kind": "matrix", "matrix": [[2, 1], [1, 3]]},
    log_of(*(np.random.default_rng(0).normal(size=shape) for shape in [(30, 5, 3), (30, 5)])),
]


def assert_conforms(scenario):
    plan = planned(scenario)
    whole = dataset(plan, advanced(plan))
    assert np.isfinite(whole["estimate"]).all()
    assert (whole["mean_estimate"][:, 0] != whole["mean_estimate"][:, -1]).any("parameter").all()
    halfway = advanced(planned(scenario, **{"clock.window": 1}), SocketEngine(5), until=11)
    assert_same(whole, dataset(plan, advanced(plan, LocalEngine(2), halfway)))


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("kind", ALGORITHMS)
def test_every_algorithm_conforms_under_every_fault_and_across_a_resume(kind, runs):
    assert {fault["kind"] for fault in EVERY_FAULT} == set(FAULTS)
    signals = {**SMALL["signals"], "theta": np.linspace(-1, 1, 10)}
    assert_conforms(
        {**SMALL, **STATEFUL, "runs": runs, "signals": signals, "faults": EVERY_FAULT, "algorithms": [kind]}
    )


@pytest.mark.parametrize("signals", EVERY_SIGNAL, ids=lambda signals: signals["kind"])
def test_every_signal_conforms(signals):
    assert {each["kind"] for each in EVERY_SIGNAL} == set(SIGNALS)
    minor = signals["kind"] == "matrix"
    algorithms = (
        ["moller", "centralized-eigenvector"] if minor else ["distributed-sg", "diffusion-nlms", "centralized-ls"]
    )
    assert_conforms({**SMALL, **STATEFUL, "signals": signals, "algorithms": algorithms})


def test_all_algorithms_on_actors(shared_ray):
    scenario = {**SMALL, **STATEFUL, "faults": EVERY_FAULT, "algorithms": list(ALGORITHMS)}
    assert_same(run(scenario).data, run(scenario, engine="ray", actors=3).data)


@pytest.mark.parametrize(
    ("algorithm", "peer"),
    [
        ({"kind": "lms", "mu": 0.05}, lambda: padasip.filters.FilterLMS(4, mu=0.05, w="zeros")),
        ({"kind": "diffusion-nlms", "mu": 0.5}, lambda: padasip.filters.FilterNLMS(4, mu=0.5, eps=1, w="zeros")),
        ({"kind": "diffusion-ls", "ridge": 0.1}, lambda: padasip.filters.FilterRLS(4, mu=1, eps=0.1, w="zeros")),
        (
            {"kind": "diffusion-ls", "ridge": 0.1, "forgetting": 0.95},
            lambda: padasip.filters.FilterRLS(4, mu=0.95, eps=0.1, w="zeros"),
        ),
    ],
)
def test_one_sensor_agrees_with_padasip(algorithm, peer):
    rng = np.random.default_rng(2)
    phi, y = rng.normal(size=(200, 1, 4)), rng.normal(size=(200, 1))
    _, errors, history = peer().run(y[:, 0], phi[:, 0])
    data = emulate(network=ALONE, steps=200, signals=log_of(phi, y), algorithms=[algorithm])
    np.testing.assert_allclose(data["mean_estimate"][0, :-1], history, atol=1e-10)
    np.testing.assert_allclose(data["prediction_error"][0, 1:, 0], errors**2, atol=1e-9)


def test_consensus_innovations_and_the_scores_follow_their_definitions():
    samples, _ = drawn(runs=2)
    laplacian = 2 * np.eye(5) - np.roll(np.eye(5), 1, 0) - np.roll(np.eye(5), -1, 0)
    theta = np.zeros((5, 2, 2))
    for k, (phi, y) in enumerate(zip(samples.phi, samples.y, strict=True)):
        t = 1 + k / 100
        theta = (
            theta
            - np.tensordot(laplacian, theta, 1) / 3 / t**0.25
            + 0.05 / t * phi * (y - (phi * theta).sum(1, keepdims=True))
        )
    data = emulate(runs=2, algorithms=["consensus-innovations"]).isel(algorithm=0, step=-1)
    error = ((theta - [[1], [-2]]) ** 2).sum(axis=1)
    np.testing.assert_allclose(data["estimate"], theta.transpose(2, 0, 1), atol=1e-13)
    np.testing.assert_allclose(data["mse"], error.mean(axis=1))
    np.testing.assert_allclose(data["worst_error"], error.max(axis=0))
    np.testing.assert_allclose(data["disagreement"], theta.var(axis=0).sum(axis=0))


def test_more_exchanges_close_on_the_pooled_answer():
    algorithms = [{"kind": "diffusion-ls", "name": str(n), "exchanges": n, "ridge": 1e-9} for n in (1, 40)]
    gap = emulate(algorithms=[*algorithms, "centralized-ls"])["gap"].max("sensor").values[:, 0]
    assert gap[0] > 1e-7
    assert gap[1] < 1e-18


@pytest.mark.parametrize("steps", [1, 2, 9])
def test_centralized_ls_has_least_norm_while_short_of_rank(steps):
    rng = np.random.default_rng(3)
    phi, y = rng.normal(size=(9, 2, 5)) * [1, 100, 1, 0, 1], rng.normal(size=(9, 2))
    phi[:, :, 4] = 3 * phi[:, :, 0] - phi[:, :, 2]
    data = emulate(
        network={"kind": "path", "sensors": 2}, steps=steps, signals=log_of(phi, y), algorithms=["centralized-ls"]
    )
    expected = np.linalg.lstsq(phi[:steps].reshape(-1, 5), y[:steps].ravel())[0]
    np.testing.assert_allclose(data["estimate"][0, 0, 1], expected, atol=1e-10)


@pytest.mark.parametrize("forgetting", [0.5, 0.9, 0.999])
def test_a_long_silence_leaves_agreed_estimates_alone(forgetting):
    phi, y = np.zeros((20_050, 3, 2)), np.zeros((20_050, 3))
    phi[:50], y[:50] = np.random.default_rng(4).normal(size=(50, 1, 2)), np.arange(50)[:, None] % 3
    algorithms = [
        {"kind": kind, **({"forgetting": forgetting} if "forgetting" in model.model_fields else {})}
        for kind, model in ALGORITHMS.items()
    ]
    data = emulate(network={"kind": "path", "sensors": 3}, steps=len(y), signals=log_of(phi, y), algorithms=algorithms)
    before = data["mean_estimate"].sel(step=50)
    assert (abs(before).sum("parameter") > 1e-3).all()
    assert np.abs((data["estimate"] - before).values).max() < 1e-12


def test_diffusion_ls_keeps_what_it_knew_of_a_direction_that_falls_silent():
    phi = np.random.default_rng(5).normal(size=(5000, 1, 2))
    phi[50:, :, 1] = 0.7 * phi[50:, :, 0]
    algorithms = [{"kind": "diffusion-ls", "forgetting": 0.9}]
    data = emulate(network=ALONE, steps=5000, signals=log_of(phi, phi @ [1, 2]), algorithms=algorithms)
    np.testing.assert_allclose(data["estimate"][0, 0, 0], [1, 2], atol=0.01)


def test_those_that_cannot_follow_exploding_signals_say_so():
    signals = {"kind": "state-space", "theta": [1, 2], "transition": 1.2, "observes": "one-coordinate"}
    kinds = [kind for kind, model in ALGORITHMS.items() if model.problem.name == "regression"]
    assert "cannot follow exploding signals" in refusal(signals=signals, algorithms=["moller"])
    with pytest.warns(RuntimeWarning, match="cannot follow"):
        result = run({**SMALL, "steps": 2100, "signals": signals, "algorithms": kinds})
    for kind in kinds:
        follows = ALGORITHMS[kind].takes_exponents
        assert ("failure" in result.summary["algorithms"][kind]) != follows
        assert np.isfinite(result.data["estimate"].sel(algorithm=kind)).any() == follows


@pytest.mark.parametrize("unseen", [0, 1])
def test_centralized_ls_keeps_what_a_crashed_sensor_taught_while_the_others_explode(unseen):
    signals = {
        "kind": "state-space",
        "theta": [1, 2, 3, 4][: 3 + unseen],
        "transition": 3,
        "observes": "one-coordinate",
    }
    faults = [{"kind": "crash", "sensors": [1], "start": 30}]
    data = emulate(steps=1500, signals=signals, faults=faults, algorithms=["centralized-ls"], **{"network.sensors": 3})
    np.testing.assert_allclose(data["estimate"][0, 0, 0], [1, 2, 3, 0][: 3 + unseen], atol=1e-12)


@pytest.mark.parametrize("transition", [[[1.2, 0], [0, 0.5]], [[1.2, 0], [0.3, 1.1]]])
def test_least_squares_stops_before_rounding_drowns_a_slower_mode(transition):
    signals = {"kind": "state-space", "theta": [1.1, 2.3], "transition": transition}
    with pytest.warns(RuntimeWarning, match="cannot follow"):
        result = run({**SMALL, "steps": 600, "signals": signals, "algorithms": ["centralized-ls", "diffusion-ls"]})
    assert len(result.problems) == 2
    assert np.isfinite(result.data["mse"].sel(step=40)).all()
    assert result.data["mse"].sel(step=slice(40, None)).max() < 1e-11


def test_the_papers_rule_on_stationary_data_is_explained():
    notes = run({**SMALL, "steps": 200}).summary["notes"]
    assert any("hardly moves" in note and "forgetting" in note for note in notes)
    helped = run({**SMALL, "steps": 200, "algorithms": [{"kind": "distributed-sg", "forgetting": 0.9}]})
    assert not helped.summary["notes"]
    assert helped.summary["algorithms"]["distributed-sg"]["mse_max"] < 0.05
