"""Sensors that lie, and the ways to mix that withstand them."""

import numpy as np
import pytest
from helpers import SCENARIOS, SMALL, drawn, emulate, planned, refusal, run
from hypothesis import given, settings
from hypothesis import strategies as st

RULES = [{"kind": "trimmed", "liars": 1}, {"kind": "trimmed", "liars": 2}, {"kind": "median"}]
RULES += [{"kind": "clipped", "radius": 0.1}]


def combined(rule, own, heard, weights):
    apart = heard - own
    if rule["kind"] == "median":
        return np.median([own, *heard], axis=0)
    if rule["kind"] == "clipped":
        return own + weights @ (apart * np.minimum(1, rule["radius"] / np.linalg.norm(apart, axis=1))[:, None])
    rank = np.argsort(np.argsort(apart, axis=0, kind="stable"), axis=0)
    dropped = ((rank < rule["liars"]) & (apart < 0)) | ((rank >= len(apart) - rule["liars"]) & (apart > 0))
    return own + weights @ np.where(dropped, 0, apart)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(RULES))
def test_each_rule_agrees_with_a_plain_loop(seed, rule):
    scenario = {
        **SMALL,
        "seed": seed,
        "network": {"kind": "erdos-renyi", "sensors": 7, "probability": 0.6, "connected": True},
    }
    scenario["algorithms"] = [{"kind": "diffusion-lms", "mu": 0.1, "combine": rule}]
    scenario["faults"] = [{"kind": "byzantine", "sensors": [1, 4], "scale": 0, "offset": 3}]
    graph, samples, theta = planned(scenario).graph, drawn(scenario)[0], np.zeros((7, 2))
    for phi, y in zip(samples.phi[..., 0], samples.y[..., 0], strict=True):
        adapted = theta + 0.1 * (y - (phi * theta).sum(axis=1, keepdims=True)) * phi
        sent = np.where(np.isin(np.arange(7), [1, 4])[:, None], 3, adapted)
        into = [graph.links.receiver == sensor for sensor in range(7)]
        theta = np.array(
            [combined(rule, adapted[i], sent[graph.links.sender[e]], graph.weights[e]) for i, e in enumerate(into)]
        )
    np.testing.assert_allclose(emulate(scenario)["estimate"][0, 0], theta, atol=1e-12)


def test_the_papers_algorithm_survives_two_liars_and_is_scored_without_them():
    result = run(SCENARIOS / "liars.yaml")
    errors = {name: found["mse_max"] for name, found in result.summary["algorithms"].items()}
    assert errors["trimmed"] < 1e-3 < 500 < errors["trusting"]
    honest = result.data["mse"].sel(algorithm="trusting", step=1500).drop_sel(sensor=["0", "8"])
    assert (errors["trusting"], result.summary["sensors_scored"]) == (honest.max(), 14)


@pytest.mark.parametrize(("second_starts", "beset"), [(9, True), (10, False)])
def test_it_says_where_more_liars_are_heard_at_once_than_are_trimmed(second_starts, beset):
    faults = [{"kind": "byzantine", "sensors": [0], "offset": 1, "stop": 10}]
    faults += [{"kind": "byzantine", "sensors": [2], "offset": 1, "start": second_starts}]
    plan = planned(algorithms=[{"kind": "diffusion-lms", "combine": RULES[0]}], faults=faults)
    assert (
        plan.warnings
        == [
            "diffusion-lms withstands 1 liar among a sensor's neighbours, but '1' can hear up to 2, so the lies get "
            "through. Raise liars under combine."
        ]
        * beset
    )


def test_rules_that_would_not_act_are_refused():
    assert "has adaptive weights" in refusal(
        algorithms=[{"kind": "diffusion-lms", "adaptive_weights": 0.1, "combine": "median"}]
    )
    assert "as it is centralized" in refusal(algorithms=[{"kind": "centralized-ls", "combine": "median"}])
    combine_first = {"kind": "diffusion-lms", "adaptive_weights": 0.1, "order": "combine-then-adapt"}
    assert "adaptive_weights" in refusal(algorithms=[combine_first])


def test_an_algorithm_that_a_rule_biases_says_so():
    assert "leaves a bias" in planned(algorithms=[{"kind": "diffusion-ls", "combine": "median"}]).warnings[0]
    values, median = (
        {"kind": "values", "values": [[n] for n in range(5)]},
        {"kind": "average-consensus", "combine": "median"},
    )
    assert "not the mean" in planned(signals=values, algorithms=[median]).warnings[0]


def test_an_expectation_is_missed_where_nobody_is_honest():
    faults = [{"kind": "byzantine", "sensors": list(range(5)), "std": 1e-6}]
    assert "none is scored" in run({**SMALL, "faults": faults, "expect": {"tolerance": 9}}).summary["verdict"]
