"""The Kalman filters against FilterPy, plain NumPy, their own promises, and answers from outside the project."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter, KalmanFilter
from helpers import CASES, SocketEngine, advanced, assert_same, drawn, emulate, planned, run, worst_error
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2
from targets import FILTERS, PLACES, PRIOR, TRACKING, F, Q, logged, target

import netemu
from netemu.clock.placement import cut
from netemu.core import small_matrices
from netemu.engines.local import LocalEngine
from netemu.results.dataset import dataset
from netemu.scenario.kinds import ALGORITHMS

ROUGH = [
    {"kind": "packet-loss", "probability": 0.2},
    {"kind": "link-failure", "probability": 0.1, "mean_burst": 4},
    {"kind": "crash", "sensors": [1], "start": 5, "stop": 14, "reset": True},
    {"kind": "crash", "sensors": [3], "start": 8, "stop": 20},
    {"kind": "stuck", "sensors": [2], "start": 9, "stop": 13},
    {"kind": "biased", "sensors": [4], "offset": 0.1},
    {"kind": "quantize", "bits": 40},
]


def assert_case(folder, **where):
    expected, result = json.loads((folder / "expected.json").read_text()), run(folder / "scenario.yaml", **where)
    assert worst_error(result, expected) <= expected["tolerance"]
    for name, right in expected.get("rmse", {}).items():
        assert result.summary["algorithms"][name]["rmse"] == pytest.approx(right, abs=expected["tolerance"])


def test_the_case_of_linear_readings():
    assert_case(CASES / "target")


def test_the_case_on_actors(shared_ray):
    assert_case(CASES / "target", engine="ray", actors=2)


def test_the_real_log_needs_its_gate(public_data):
    if not (folder := public_data.parent / "cases/uwb").exists():
        pytest.skip("the scenarios for the public data are not beside it")
    assert_case(folder)
    ungated = run(folder / "scenario.yaml", overrides={"signals.gate": "none", "algorithms": ["centralized-kalman"]})
    assert ungated.summary["algorithms"]["centralized-kalman"]["rmse"] == pytest.approx(4.1, abs=0.1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(size=st.integers(1, 7), sensors=st.integers(1, 3), runs=st.sampled_from([1, 2, 19]), seed=st.integers(0, 99))
def test_small_matrices_agree_with_lapack(size, sensors, runs, seed):
    rng = np.random.default_rng(seed)
    a, y = rng.normal(size=(sensors, runs, size + 2, size)), rng.normal(size=(sensors, runs, size + 2))
    m, v = a.mT @ a, np.einsum("srki,srk->sri", a, y)
    solved = np.linalg.solve(m, v[..., None])[..., 0]

    def ours(values):
        return np.moveaxis(values, 1, -1)

    x, inverse = small_matrices.inverse_of_pair(pair := small_matrices.normal_pair(ours(a), ours(y)))
    np.testing.assert_allclose(x, ours(solved), rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(inverse, ours(np.linalg.inv(m)), rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(small_matrices.inverse_pair(x, inverse), pair, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(small_matrices.product(ours(a), ours(m)), ours(a @ m), atol=1e-12)
    np.testing.assert_allclose(small_matrices.squared_distance(ours(v), ours(m))[:, 0], (v * solved).sum(axis=-1))
    assert np.isnan(small_matrices.inverse_pair(ours(v), -ours(m))).all()


def test_the_centre_agrees_with_filterpy_and_so_does_the_smoothed_track():
    rng, stds = np.random.default_rng(0), np.linspace(0.2, 1, 5)
    transition, observation, y = 0.6 * rng.normal(size=(3, 3)), rng.normal(size=(5, 2, 3)), rng.normal(size=(40, 5, 2))
    noise = np.diag([0.1, 0.2, 0.3]) + 0.05
    signals = target(
        motion={"kind": "linear", "transition": transition, "covariance": noise},
        prior={"mean": [1, 2, 3], "covariance": 2},
        measures={"observation": dict(enumerate(observation)), "std": stds},
        log=logged(y),
        gate="none",
    )
    data = emulate(TRACKING, signals=signals, steps=40, algorithms=["centralized-kalman"])
    peer = KalmanFilter(3, 10)
    peer.x, peer.P, peer.F, peer.Q = np.array([1.0, 2, 3]), 2 * np.eye(3), transition, noise
    peer.H, peer.R = observation.reshape(10, 3), np.diag(np.repeat(stds**2, 2))
    means, covariances, *_ = peer.batch_filter(y.reshape(40, 10), update_first=True)
    np.testing.assert_allclose(data["first_run"][0, 1:], means, atol=1e-10)
    smoothed = peer.rts_smoother(means, covariances)[0]
    np.testing.assert_allclose(data["track"][1:], smoothed, atol=1e-10)
    np.testing.assert_allclose(data["mse"][0, 1:, 0], ((means - smoothed) ** 2).sum(axis=1), atol=1e-10)


@pytest.mark.parametrize("kind", ["range", "bearing"])
def test_the_extended_filter_and_its_scores_agree_with_filterpy(kind):
    """The target passes behind the sensors, where bearings jump from π to −π."""

    def h(x):
        dx, dy = (x[:2] - PLACES).T
        return np.sqrt(dx**2 + dy**2 + 1.5**2) if kind == "range" else np.arctan2(dy, dx)

    def jacobian(x):  # by differences, so it shares no formula with the product
        return np.column_stack([wrapped(h(x + 1e-5 * axis), h(x - 1e-5 * axis)) / 2e-5 for axis in np.eye(4)])

    def wrapped(a, b):
        return a - b if kind == "range" else np.angle(np.exp(1j * (a - b)))

    signals = target(measures={"kind": kind, "std": 0.05, "height": 1.5})
    samples, truth = drawn(TRACKING, signals=signals)
    y, truth = samples.y[:, :, 0, 0], truth[:, :, 0]
    assert np.std([wrapped(read, h(x)) for read, x in zip(y, truth, strict=True)]) == pytest.approx(0.05, rel=0.15)
    assert kind == "range" or np.abs(np.diff(y, axis=0)).max() > 6
    data = emulate(TRACKING, signals=signals, algorithms=["centralized-kalman"]).isel(algorithm=0)
    peer = ExtendedKalmanFilter(4, 5)
    peer.x, peer.P, peer.F, peer.Q, peer.R = np.array(PRIOR["mean"], float), 0.1 * np.eye(4), F, Q, 0.05**2 * np.eye(5)
    for step, (read, x) in enumerate(zip(y, truth, strict=True), 1):
        peer.update(read, jacobian, h, residual=wrapped)
        now, error = data.sel(step=step), peer.x - x
        np.testing.assert_allclose(now["first_run"], peer.x, atol=1e-7)
        np.testing.assert_allclose(now["mse"], error[:2] @ error[:2], rtol=1e-4)
        np.testing.assert_allclose(now["nees"], error @ np.linalg.solve(peer.P, error), rtol=1e-4)
        np.testing.assert_array_equal(now["track"], x)
        peer.predict()


def test_the_centres_nees_is_inside_its_band_and_consensus_is_cautious_unless_it_counts_twice():
    signals = target(measures={"std": 1, "radius": 25})
    double = {"kind": "information-consensus", "name": "double", "novel_weight": 20}
    algorithms = ["centralized-kalman", "information-consensus", double]
    result = run(TRACKING, overrides={"signals": signals, "runs": 200, "steps": 100, "algorithms": algorithms})
    low, high = chi2.ppf([0.025, 0.975], 4 * 200) / 200
    np.testing.assert_allclose(result.data["nees_band"], [low, high])
    centre, cautious, _ = result.data["nees"].values
    assert ((low < centre) & (centre < high)).mean() > 0.88
    assert result.summary["algorithms"]["centralized-kalman"]["nees"] == pytest.approx(4, rel=0.04)
    assert cautious.max() < high
    assert [note.split()[0] for note in result.summary["notes"] if "overconfident" in note] == ["double"]


def test_many_exchanges_reach_the_centre():
    hybrid = {"kind": "information-consensus", "exchanges": 60, "novel_weight": 5}
    assert emulate(TRACKING, algorithms=[hybrid, "centralized-kalman"])["gap"][0].max() < 1e-18


def test_the_gate_throws_out_just_the_outliers():
    samples, _ = drawn(TRACKING)
    y, spoiled = samples.y[..., 0].copy(), ([7, 20, 21], [3, 0, 3])
    y[spoiled] += 30
    data = emulate(TRACKING, signals=target(log=logged(y)), algorithms=FILTERS[1:])
    assert (data["gated"].values[:, 1:][:, *spoiled] == 1).all() and (data["gated"].sum(["step", "sensor"]) == 3).all()
    y[spoiled] = np.nan
    without = emulate(TRACKING, signals=target(log=logged(y), gate="none"), algorithms=FILTERS[1:])
    np.testing.assert_array_equal(data["estimate"], without["estimate"])


def test_a_sensor_reads_only_within_its_radius():
    samples, truth = drawn(TRACKING, runs=3, signals=target(measures={"kind": "range", "std": 0.5, "radius": 8}))
    near = np.linalg.norm(truth[:, None, :2] - PLACES[:, :, None], axis=2) <= 8
    assert 0.1 < near.mean() < 0.9
    np.testing.assert_array_equal(samples.weight[:, :, 0], 2 * near)
    assert not samples.y[:, :, 0][~near].any()


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_units_change_nothing(scale):
    def estimates(unit):
        signals = target(
            motion={"interval": 0.5, "intensity": 0.01 * unit**2},
            prior={"mean": unit * np.array(PRIOR["mean"]), "covariance": 0.1 * unit**2},
            positions=dict(enumerate(unit * PLACES)),
            measures={"kind": "range", "std": 0.1 * unit},
            gate=3,
        )
        data = emulate(TRACKING, signals=signals, algorithms=FILTERS[1:])
        assert np.sqrt(data["mse"][:, -1].max()) < unit
        return data["estimate"].drop_sel(algorithm="kalman-consensus") / unit  # whose 1 + ‖P‖ has units

    np.testing.assert_allclose(estimates(scale), estimates(1), atol=1e-7)


def test_bearings_in_degrees_are_the_same():
    radians = emulate(TRACKING, **{"signals.measures": {"kind": "bearing", "std": 0.02}})
    degrees = emulate(TRACKING, **{"signals.measures": {"kind": "bearing", "std": np.degrees(0.02), "unit": "degrees"}})
    np.testing.assert_allclose(degrees["estimate"], radians["estimate"], atol=1e-9)


@pytest.mark.parametrize(
    ("runs", "changes"),
    [
        (1, {"measures": {"kind": "bearing", "std": 0.05}, "gate": 3}),
        (3, {"measures": {"kind": "range", "std": 0.1, "radius": 12}, "gate": 3, "relays": [0]}),
        (2, {"measures": {"std": [1, 2, 3, 4, 5]}, "log": logged(np.random.default_rng(0).normal(size=(30, 5, 2)))}),
    ],
)
def test_every_filter_has_the_same_bits_on_any_placement_and_across_a_resume(runs, changes):
    assert set(FILTERS) == {kind for kind, model in ALGORITHMS.items() if model.problem.name == "tracking"}
    scenario = {**TRACKING, "runs": runs, "signals": target(**changes), "algorithms": FILTERS, "faults": ROUGH}
    plan = planned(scenario)
    whole = dataset(plan, advanced(plan))
    assert np.isfinite(whole["estimate"]).all()
    halfway = advanced(planned(scenario, **{"clock.window": 1}), SocketEngine(5), until=11)
    assert_same(
        whole.drop_vars("first_run"),
        (cut_up := dataset(plan, advanced(plan, LocalEngine(2), halfway))).drop_vars("first_run"),
    )
    np.testing.assert_allclose(whole["first_run"], cut_up["first_run"], atol=1e-9)  # a mean over blocks
    np.testing.assert_array_equal(
        whole["estimate"], dataset(plan, advanced(plan, LocalEngine(1, None, True)))["estimate"]
    )


def test_an_actor_holds_only_its_own_readings_and_place():
    y = 1000 + np.random.default_rng(0).random((30, 5, 1))
    signals = target(measures={"kind": "range", "std": [0.11, 0.12, 0.13, 0.14, 0.15]}, log=logged(y))
    spec = cut(planned(TRACKING, signals=signals), 5, [range(1)], apart=True)[0]
    (own,), held = spec.site.sensors, pickle.dumps(spec)
    assert [values[0].tobytes() in held for values in y[3]] == [sensor == own for sensor in range(5)]
    assert spec.site.own["position"].shape == (1, 3, 1) and spec.site.own["std"].size == 1


def test_the_users_own_filter_in_the_manual_is_information_consensus():
    page = (Path(__file__).parents[2] / "docs/tracking.md").read_text()
    Path("mine.py").write_text(page.split("```python\n")[1].split("```")[0])
    scenario = {**TRACKING, "algorithms": [{"kind": "custom", "path": "mine.py"}, "information-consensus"]}
    assert netemu.check(scenario)["ok"]
    np.testing.assert_array_equal(*emulate(scenario)["estimate"].values)
