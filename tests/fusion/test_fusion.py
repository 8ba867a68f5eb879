"""Fused steps must give the bits of plain ones, and a step that cannot be fused must be left alone."""

import math
from collections import Counter

import numpy as np
import pytest
import xarray as xr
from helpers import SMALL, SocketEngine, advanced, planned
from pydantic import PrivateAttr

import netemu
from netemu import State, dot
from netemu.clock import placement
from netemu.engines.local import LocalEngine
from netemu.fusion.loop import FusedSteps
from netemu.results.dataset import dataset


class Own(netemu.Algorithm):
    """A user's algorithm that uses every operation that can be fused."""

    mu: float = 0.05
    recorded_state = ("power",)

    def start(self, estimate):
        return State(estimate=estimate, speed=np.zeros_like(estimate), power=np.ones_like(estimate[:, :1]))

    def step(self, state, sample, net):
        error = sample.y - dot(sample.phi, state.estimate)
        power = net.mix(0.9 * state.power + error**2 / 10)
        clipped = np.where(abs(error) > 1, np.sign(error), error)
        speed = state.speed / 2
        speed += np.where(sample.phi <= 0, -clipped, clipped) * np.sqrt(abs(sample.phi) / power)
        speed *= np.where(error < -2, 0.5, np.where(power >= 3, 0.7, 1))
        rate = self.mu * math.pi / np.sqrt(1 + sample.step) ** 0.3
        estimate = state.estimate + rate * speed - 0.01 * net.gap(speed, weighted=False)
        return state.replace(estimate=net.mix(estimate), speed=speed, power=power)


ALGORITHMS = [
    {"kind": "distributed-sg", "diffusion_rounds": 2},
    {"kind": "diffusion-nlms"},
    {"kind": "diffusion-lms", "order": "combine-then-adapt"},
    {"kind": "consensus-innovations"},
    {"kind": "consensus-lms"},
    {"kind": "sg"},
    Own(),
]
FAULTS = [
    {"kind": "packet-loss", "probability": 0.3},
    {"kind": "link-failure", "probability": 0.4, "mean_burst": 3, "start": 9},
    {"kind": "crash", "sensors": [1], "start": 10, "stop": 14, "reset": True},
    {"kind": "byzantine", "sensors": [2], "scale": 0.5, "start": 20, "stop": 23},
    {"kind": "stuck", "sensors": [3], "start": 3, "stop": 20},
]
NETWORKS = [
    {"kind": "ring", "sensors": 5},
    {"kind": "random-regular", "sensors": 8, "degree": 3},
    {"kind": "star", "sensors": 6},
    {"kind": "moving", "sensors": 7, "radius": 0.5, "speed": 0.1},
]
ENGINES = [LocalEngine, lambda: LocalEngine(blocks=3), lambda: SocketEngine(blocks=4)]


@pytest.fixture
def fused(monkeypatch):
    """Counts the steps that were fused, by the algorithm's name."""
    counts, take = Counter(), FusedSteps.take

    def counting(self, state, samples, *rest):
        histories = take(self, state, samples, *rest)
        counts[self._algorithm.name] += len(samples.steps) * (histories is not None)
        return histories

    monkeypatch.setattr(FusedSteps, "take", counting)
    return counts


def assert_fusing_changes_nothing(monkeypatch, plan, engine=LocalEngine, pause=None, reset=lambda: None):
    ends = []
    for least in (math.inf, 0):
        reset()
        monkeypatch.setattr(placement, "FUSED_VALUES", least)
        ends.append(advanced(plan, engine(), pause and advanced(plan, engine(), until=pause)))
    plain, quick = ends
    xr.testing.assert_identical(dataset(plan, plain), dataset(plan, quick))
    assert plain.state.keys() == quick.state.keys()
    for name, values in plain.state.items():
        assert values.tobytes() == quick.state[name].tobytes(), name
    return plain


@pytest.mark.parametrize("seed", range(21))
def test_fused_steps_give_the_same_bits(seed, fused, monkeypatch):
    rng = np.random.default_rng(seed)
    plan = planned(
        seed=seed,
        clock={"window": 7},
        runs=int(rng.choice([1, 1, 3, 8, 11])),
        network=rng.choice(NETWORKS),
        signals={**SMALL["signals"], "theta": rng.normal(size=rng.choice([1, 3, 9])).tolist()},
        algorithms=[ALGORITHMS[seed % len(ALGORITHMS)]],
        faults=list(rng.choice(FAULTS, rng.integers(4), replace=False)),
        on_loss=str(rng.choice(["self", "renormalize"])),
    )
    assert_fusing_changes_nothing(monkeypatch, plan, ENGINES[seed % len(ENGINES)], int(rng.choice([0, 12])) or None)
    assert fused.total() >= 7


@pytest.mark.parametrize("runs", [1, 2])
def test_a_network_too_large_for_the_cache_gives_the_same_bits(runs, fused, monkeypatch):
    network = {"kind": "random-regular", "sensors": 51_000, "degree": 4}
    plan = planned(steps=3, runs=runs, network=network, algorithms=ALGORITHMS[:1])
    assert_fusing_changes_nothing(monkeypatch, plan, lambda: LocalEngine(blocks=1))
    assert fused.total() == 3


def test_an_algorithms_own_weights_are_fused_and_a_step_size_for_each_sensor_is_not(fused, monkeypatch):
    algorithms = [{"kind": "diffusion-lms", "weights": "uniform"}, {"kind": "lms", "mu": [0.1, 0.2, 0.1, 0.3]}]
    plan = planned(network={"kind": "star", "sensors": 4}, algorithms=algorithms, faults=FAULTS[:1])
    assert_fusing_changes_nothing(monkeypatch, plan)
    assert fused == {"diffusion-lms": 30, "lms": 0}


def test_runs_diverge_at_the_same_steps(fused, monkeypatch):
    plan = planned(steps=150, runs=8, clock={"window": 10}, algorithms=[{"kind": "lms", "mu": 1.3}])
    failed = assert_fusing_changes_nothing(monkeypatch, plan).record.failed
    assert failed.any() and not failed.all() and fused.total()


def test_a_short_job_is_not_compiled_and_a_long_one_is(fused):
    advanced(planned(steps=1000))
    assert not fused
    advanced(planned(steps=5000))
    assert fused.total() == 5000


CALLS, RATE, GENERATOR = [], 0.1, np.random.default_rng(0)


def noting():
    CALLS.append(None)
    return len(CALLS)


def guarded(value):
    try:
        return np.exp(value)
    except:  # noqa: E722
        return value


def in_place(value):
    value *= 0.5
    return value


HARD = {
    "a side effect": lambda self, state, sample: 1 / noting(),
    "a private list": lambda self, state, sample: self._seen.append(1) or 1 / len(self._seen),
    "a list that is a parameter": lambda self, state, sample: self.seen.append(1) or 1 / len(self.seen),
    "a generator of its own": lambda self, state, sample: GENERATOR.random(),
    "NumPy's generator": lambda self, state, sample: np.random.rand(),
    "a branch on the step": lambda self, state, sample: 0.1 if sample.step % 2 else 0.2,
    "a test of the step": lambda self, state, sample: 0.1 * (sample.step == 3),
    "a branch on a value": lambda self, state, sample: 0.1 if (sample.y > 0).any() else 0.2,
    "a function that may round otherwise": lambda self, state, sample: np.tanh(sample.y) + abs(sample.y) ** 0.3,
    "a caught refusal": lambda self, state, sample: guarded(-abs(sample.y)),
    "a change to the state": lambda self, state, sample: in_place(state.estimate),
    "flags as numbers": lambda self, state, sample: (sample.y > 0) + (sample.y > -1),
    "who has a sample": lambda self, state, sample: np.where(sample.taken, 0.1, 0.2),
}


def scaled_by(gain):
    class Scaled(netemu.Algorithm):
        seen: list[int] = []  # noqa: RUF012
        _seen: list = PrivateAttr(default_factory=list)

        def step(self, state, sample, net):
            change = gain(self, state, sample) * (sample.y - dot(sample.phi, state.estimate)) * sample.phi
            return State(estimate=net.mix(state.estimate + 0.1 * change))

    return Scaled()


@pytest.mark.parametrize("case", HARD)
def test_what_cannot_be_fused_runs_as_it_is(case, fused, monkeypatch):
    plan = planned(algorithms=[scaled_by(HARD[case])])

    def reset():
        for kept in (CALLS, plan.scenario.algorithms[0].seen, plan.scenario.algorithms[0]._seen):
            kept.clear()
        np.random.seed(0)
        GENERATOR.bit_generator.state = np.random.PCG64(0).state

    assert_fusing_changes_nothing(monkeypatch, plan, reset=reset)
    assert fused and not fused.total()


def test_a_step_is_no_longer_fused_once_a_number_that_it_reads_has_changed(fused, monkeypatch):
    class Slowing(type(scaled_by(lambda *_: RATE))):
        def prepare(self, memory, samples, net):
            globals()["RATE"] = 0.1 if samples.steps.start < 20 else 0.01
            return memory, ()

    monkeypatch.setitem(globals(), "RATE", 0.1)
    plan = planned(algorithms=[Slowing()], clock={"window": 10})
    assert_fusing_changes_nothing(monkeypatch, plan, reset=lambda: globals().update(RATE=0.1))
    assert fused.total() == 20


def test_a_mistake_in_a_step_is_still_blamed_on_its_step(monkeypatch):
    monkeypatch.setattr(placement, "FUSED_VALUES", 0)
    with pytest.raises(netemu.RunFailed, match=r"(?s)failed at step 12 .*ZeroDivisionError"):
        advanced(planned(algorithms=[scaled_by(lambda self, state, sample: 0.1 / (12 - sample.step))]))
