"""The kernels that treat many runs side by side, against plain NumPy on one sensor and run at a time."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netemu import Inbox
from netemu.algorithms.combining import Clipped, Median, Trimmed
from netemu.algorithms.normal_equations import INFORMED, solved, with_sample
from netemu.core.sums import Heard

SEEDS = st.integers(0, 10**6)


def neighbourhoods(rng):
    """Returns each link's receiver, and the shape of the sensors' values. Some sensors have no links."""
    degrees = rng.choice([0, 1, 2, 3, 6, 17, 40], rng.integers(1, 6))
    return np.repeat(np.arange(len(degrees)), degrees), (len(degrees), rng.integers(1, 4), rng.choice([1, 3, 37]))


@settings(max_examples=25)
@given(SEEDS)
def test_an_inboxs_median_is_numpys(seed):
    rng = np.random.default_rng(seed)
    receiver, (sensors, components, runs) = neighbourhoods(rng)
    own = rng.normal(size=(sensors, components, runs))
    values = rng.choice([*rng.normal(size=30), np.nan, np.inf], (len(receiver), components, runs))
    heard = rng.random((len(receiver), 1, runs)) < 0.7
    known = np.where(heard, values, np.nan)
    right = [np.nanmedian([own[i], *known[receiver == i]], axis=0) for i in range(sensors)]
    np.testing.assert_array_equal(Inbox(values, heard, None, receiver, sensors).median(own), right)


def plain_move(rule, apart, weights):
    if isinstance(rule, Median):
        return np.median([np.zeros(apart.shape[1]), *apart], axis=0)
    if isinstance(rule, Clipped):
        return weights @ (apart * rule.radius / np.maximum(rule.radius, np.linalg.norm(apart, axis=1, keepdims=True)))
    rank = np.argsort(np.argsort(apart, axis=0, kind="stable"), axis=0)
    dropped = ((rank < rule.liars) & (apart < 0)) | ((rank >= len(apart) - rule.liars) & (apart > 0))
    return weights @ np.where(dropped, 0, apart)


@pytest.mark.parametrize("rule", [Median(), Trimmed(liars=1), Trimmed(liars=3), Clipped(radius=1.5)], ids=repr)
@settings(max_examples=10)
@given(SEEDS, st.booleans())
def test_a_rule_with_ties_losses_and_absent_links(rule, seed, renormalize):
    rng = np.random.default_rng(seed)
    receiver, shape = neighbourhoods(rng)
    (sensors, _, runs), links = shape, len(receiver)
    own, source = (rng.integers(-3, 4, (2, rows, *shape[1:])) * 1.0 for rows in (sensors, links))
    weights, lost = rng.random((2, links)) / 50 * (rng.random((2, links)) < 0.8), rng.random((2, links, runs)) < 0.3
    rows, first = rng.permutation(links), np.searchsorted(receiver, np.arange(sensors + 1))
    move = rule.move(Heard(own, source, first, rows, weights, lost), True, renormalize)
    for s, i, r in itertools.product(range(2), range(sensors), range(runs)):
        heard, missed = ((receiver == i) & (weights[s] > 0) & (lost[s, :, r] == gone) for gone in (False, True))
        right = plain_move(rule, source[s, rows[heard], :, r] - own[s, i, :, r], weights[s, heard])
        share = 1 - weights[s, missed].sum() if renormalize and not isinstance(rule, Median) else 1
        np.testing.assert_allclose(move[s, i, :, r], right / share, atol=1e-14)


@settings(max_examples=10)
@given(SEEDS)
def test_equations_of_any_rank_side_by_side_give_the_solution_of_least_norm(seed):
    rng, (sensors, m, runs) = np.random.default_rng(seed), (9, 5, 11)
    phi, y = rng.normal(size=(12, sensors, m, runs)), rng.normal(size=(12, sensors, 1, runs))
    taken = rng.choice([0, 1, 3, 12], (sensors, 1, runs))
    phi *= np.arange(12)[:, None, None, None] < taken
    equations = np.zeros((sensors, m * (m + 3) // 2, runs))
    for sample in zip(phi, y, strict=True):
        equations = with_sample(equations, *sample, 1.0)
    start, claimed = np.zeros((sensors, m, runs)), np.full(taken.shape, m)
    estimate, rank = solved(equations, start, claimed, False, 1e3 * INFORMED, np.zeros(m))
    np.testing.assert_array_equal(rank, taken.clip(max=m))
    for i, r in itertools.product(range(sensors), range(runs)):
        right = np.linalg.lstsq(phi[:, i, :, r], y[:, i, 0, r])[0]
        np.testing.assert_allclose(estimate[i, :, r], right, rtol=1e-7, atol=1e-9)


def test_a_median_takes_a_mask_that_differs_by_component():
    values = np.array([[2.0, 90], [90, 4], [3, 6]])[:, :, None]
    inbox = Inbox(values, values < 50, None, np.zeros(3, int), 1)
    assert inbox.median(np.zeros((1, 2, 1))).ravel().tolist() == [2, 4]
