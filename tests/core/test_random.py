import hashlib
import math

import numpy as np
import pytest
from helpers import emulate
from scipy import stats

from netemu.core.random import Stream

MASK, GOLDEN = 2**64 - 1, 0x9E3779B97F4A7C15


def splitmix(z):
    z &= MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def bits(seed, name, owner, run, step, exchange, component):
    key = int.from_bytes(hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=8).digest(), "little")
    key = splitmix(splitmix(key + GOLDEN * owner) + GOLDEN * run)
    return splitmix(key ^ splitmix(splitmix(splitmix(GOLDEN * (step + 1)) + GOLDEN * exchange) + GOLDEN * component))


def test_the_generator_is_the_one_that_stored_results_used():
    """In plain integers, with the C library's log, sin and cos."""
    assert splitmix(GOLDEN) == 0xE220A8397B1DCDAF  # SplitMix64's published first output
    stream = Stream(7, "x", np.array([0, 5, 2**40]), range(3, 6))
    uniform, normal = stream.uniform(range(9, 40), 3, -2), stream.normal(range(9, 40), 3, -2)
    for s, i, c, r in np.ndindex(uniform.shape):
        where = 7, "x", [0, 5, 2**40][i], 3 + r, 9 + s, -2
        assert uniform[s, i, c, r] == (bits(*where, c) >> 11) / 2**53
        drawn = bits(*where, c - c % 2)
        radius = math.sqrt(-2 * math.log(((drawn >> 26) + 0.5) / 2**38))
        angle = ((drawn >> 2 & 0xFFFFFF) + 0.5) / 2**24 * math.pi / 2
        expected = radius * (math.sin if c % 2 else math.cos)(angle) * (-1 if drawn & 1 + c % 2 else 1)
        assert normal[s, i, c, r] == pytest.approx(expected, abs=1e-8)


def test_distributions():
    stream = Stream(1, "x", np.arange(50), range(40))
    normal, uniform = stream.normal(range(200), 10).ravel(), stream.uniform(range(200), 10).ravel()
    assert stats.kstest(normal, "norm").pvalue > 0.001
    assert stats.kstest(uniform, "uniform").pvalue > 0.001
    for power, moment, variance in (1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96):
        assert abs((normal**power).mean() - moment) < 4 * math.sqrt(variance / normal.size)
    assert stats.binomtest(int((np.abs(normal) > 4).sum()), normal.size, 2 * stats.norm.sf(4)).pvalue > 0.001


@pytest.mark.parametrize("kind", ["uniform", "normal"])
def test_no_two_counters_are_correlated(kind):
    def draw(seed=1, name="x", exchange=0):
        values = getattr(Stream(seed, name, np.arange(32), range(32)), kind)(range(100), 8, exchange)
        return stats.zscore(values, axis=None)

    base = draw()
    others = [draw(seed=2), draw(name="y"), draw(exchange=1), draw(exchange=-1)]
    others += [np.roll(base, shift, axis) for axis in range(4) for shift in (1, 2)]
    for other in others:
        for power in 1, 2:
            assert abs(np.corrcoef(base.ravel() ** power, other.ravel() ** power)[0, 1]) < 4.5 / math.sqrt(base.size)


def test_adding_an_algorithm_a_fault_or_runs_leaves_the_other_draws():
    loss = {"kind": "packet-loss", "probability": 0.3}
    before = emulate(faults=[loss])["estimate"][0, 0]
    more = {"algorithms": ["diffusion-lms", "distributed-sg"], "runs": 3}
    after = emulate(faults=[{"kind": "link-failure", "probability": 0}, loss], **more)["estimate"][1, 0]
    np.testing.assert_array_equal(before, after)
    assert not np.array_equal(before, emulate(faults=[{**loss, "name": "other"}])["estimate"][0, 0])
