import numpy as np
import pytest
from helpers import SCENARIOS, drawn, emulate, planned, refusal
from scipy import signal, stats

from netemu.block.sampler import Sampler
from netemu.clock.placement import cut


def lagged(values):
    return np.corrcoef(values[1:].ravel(), values[:-1].ravel())[0, 1]


@pytest.mark.parametrize(
    ("noise", "law", "correlation"),
    [
        ({"kind": "gaussian"}, stats.norm(), 0),
        ({"kind": "uniform"}, stats.uniform(-(3**0.5), 12**0.5), 0),
        ({"kind": "heavy-tailed", "degrees_of_freedom": 5}, stats.t(5, scale=0.6**0.5), 0),
        ({"kind": "coloured", "correlation": 0.7}, stats.norm(), 0.7),
    ],
)
def test_noise_has_its_law_and_each_sensors_level(noise, law, correlation):
    levels = {"4": 5, "0": 1, "1": 2, "2": 3, "3": 4}
    samples, _ = drawn(
        steps=40, runs=2000, signals={"kind": "gaussian", "theta": [0], "noise": {**noise, "std": levels}}
    )
    unit = samples.y / np.arange(1, 6)[:, None, None]
    for step in 0, 39:
        assert stats.kstest(unit[step].ravel(), law.cdf).pvalue > 0.001
    assert lagged(unit) == pytest.approx(correlation, abs=0.01)


def test_ar_regressors_have_their_covariance_and_correlation():
    covariance = [[2, -1], [-1, 3]]
    samples, _ = drawn(
        steps=400, runs=100, signals={"kind": "ar", "theta": [1, 2], "correlation": 0.6, "covariance": covariance}
    )
    np.testing.assert_allclose(np.cov(samples.phi.transpose(2, 0, 1, 3).reshape(2, -1)), covariance, atol=0.05)
    assert lagged(samples.phi) == pytest.approx(0.6, abs=0.01)
    np.testing.assert_allclose(samples.y[:, :, 0], np.einsum("sicr,c->sir", samples.phi, [1, 2]), atol=1e-14)


def test_state_space_follows_equation_33_bit_for_bit_until_overflow():
    base = {"kind": "state-space", "theta": [1, 2]}
    xi = drawn(steps=600, signals={**base, "transition": 0})[0].phi[..., 0]
    a, b, c = np.array([[1.5, 0.3], [-0.2, 1.4]]), np.array([[1, 0.5], [0, 2]]), np.arange(20.0).reshape(5, 2, 2)
    samples, _ = drawn(steps=600, signals={**base, "transition": a, "input": b, "observation": c})
    assert samples.exponent.max() > 200

    def times(matrix, vectors):
        return matrix[..., 0] * vectors[:, :1] + matrix[..., 1] * vectors[:, 1:]

    u = np.zeros((5, 2))
    for found, drive in zip(samples.unscaled().phi[..., 0], xi, strict=True):
        u = times(a, u) + times(b, drive)
        np.testing.assert_array_equal(found, times(c, u))


def test_a_hidden_exploding_state_is_refused():
    signals = {"kind": "state-space", "theta": [1], "transition": [[1.5, 0], [0, 0.5]], "observation": [[0, 1]]}
    assert "hides a state" in refusal(signals=signals)


def test_arx_is_the_filter_that_scipy_computes():
    samples, _ = drawn(steps=100, signals={"kind": "arx", "theta": [0.9, -0.3, 1, 0.4], "output_lags": 2})
    np.testing.assert_allclose(
        samples.y[:, :, 0], signal.lfilter([1, 0.4], [1, -0.9, 0.3], samples.phi[:, :, 2], axis=0), atol=1e-13
    )


def test_adaptive_control_learns_the_plant_and_then_tracks_the_reference():

    learnt = emulate(SCENARIOS / "closed-loop.yaml", runs=1)["estimate"].sel(algorithm="diffusion-ls").values
    plant = Sampler(
        cut(
            planned(SCENARIOS / "closed-loop.yaml", runs=1, **{"signals.input_std": 0, "signals.noise": None}),
            1,
            [range(1)],
        )[0]
    )
    outputs = [plant.draw(range(k, k + 1), learnt.transpose(1, 2, 0))[0].y.mean() for k in range(40)]
    np.testing.assert_allclose(outputs, [1] * 20 + [-1] * 20, atol=0.05)


def test_theta_drifts_and_jumps_and_relays_measure_nothing():
    signals = {
        "kind": "gaussian",
        "theta": [1, 2],
        "drift": 0.1,
        "jumps": [{"step": 10, "theta": [5, 5]}],
        "relays": [3],
    }
    samples, theta = drawn(runs=4000, signals=signals)
    np.testing.assert_allclose(theta[[0, 9, 10]].mean(axis=2), [[1, 2], [1, 2], [5, 5]], atol=0.02)
    np.testing.assert_allclose(theta[[0, 25]].std(axis=2), [[0, 0], [0.5, 0.5]], atol=0.02)
    np.testing.assert_allclose(samples.y[:, :, 0], np.einsum("sicr,scr->sir", samples.phi, theta), atol=1e-13)
    assert samples.taken.sum(axis=0).tolist() == [30, 30, 30, 0, 30]
    assert not samples.phi[:, 3].any()
