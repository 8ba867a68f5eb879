"""Drives one algorithm through batches of samples."""

from itertools import repeat
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array, Sample, Samples, State
from netemu.runtime.sampler import checked
from netemu.runtime.scoring import Scores
from netemu.runtime.spec import Blame, Rules, Saved, prefixed, within


class Learner:
    def __init__(self, algorithm: Algorithm, rules: Rules, shape: tuple[int, int, int], who: str) -> None:
        """`shape` is that of the samples. A centralized algorithm has one estimate for all of them."""
        self.algorithm, self._rules, self._seen = algorithm, rules, shape
        self._shape = (1, *shape[1:]) if algorithm.centralized else shape
        self._minor = rules.minor_component if algorithm.finds_minor_component else None
        self._blame = Blame(f"algorithm {algorithm.name!r}", who)
        with self._blame.at(0):
            self.state, self._memory = self._fresh()

    def new_scores(self, window: range) -> Scores:
        return Scores.empty(window, self._seen, self._minor is not None)

    def advance(self, samples: Samples, theta: Array | None, net: Any, scores: Scores) -> None:
        """`net` is told which step of the batch it serves."""
        algorithm, blame, unit = self.algorithm, self._blame, None
        if samples.exponent is not None:
            unit = np.ldexp(1.0, -2 * samples.exponent) if algorithm.takes_exponents else np.ones(samples.y.shape)
            samples = samples if algorithm.takes_exponents else samples.unscaled()
        history = np.empty((len(samples.steps) + 1, *self._seen))
        history[0] = self.state.estimate
        with blame.at(samples.steps.start):
            memory, prepared = algorithm.prepare(self._memory, samples, net)
            optional = (repeat(None) if values is None else values for values in (samples.exponent, samples.matrix))
            each = zip(*prepared, strict=True) if prepared else repeat(())
            state = self.state
            for place, sample in enumerate(map(Sample, samples.phi, samples.y, samples.steps, *optional, each)):
                net.place, net.exchanges, blame.step = place, 0, sample.step
                state = algorithm.step(state, sample, net)
                if not isinstance(state, State) or state.estimate.shape != self._shape:
                    raise ValueError(f"step must return a netemu.State whose estimate has the shape {self._shape}")
                history[place + 1] = state.estimate
            self.state, self._memory = self._checked(state), self._checked(memory)
        scores.add(history, samples, theta, unit, self._rules.diverge_above, self._minor)

    def reset(self, sensors: Array) -> None:
        """These sensors start anew."""
        for now, fresh in zip((self.state, self._memory), self._fresh(), strict=True):
            for name, values in vars(fresh).items():
                chosen = sensors.reshape(-1, *[1] * (values.ndim - 1))
                setattr(now, name, np.where(chosen, values, getattr(now, name)))

    def save(self) -> Saved:
        return prefixed("state/", vars(self.state)) | prefixed("memory/", vars(self._memory))

    def restore(self, saved: Saved) -> None:
        self.state, self._memory = State(**within(saved, "state/")), State(**within(saved, "memory/"))

    def _fresh(self) -> tuple[State, State]:
        estimate = np.empty(self._shape)
        estimate[:] = np.array(self.algorithm.initial)[:, None]
        state = self._checked(self.algorithm.start(estimate))
        if not hasattr(state, "estimate") or state.estimate.shape != self._shape:
            raise ValueError(f"start must return a netemu.State whose estimate has the shape {self._shape}")
        return state, self._checked(self.algorithm.start_memory(self._shape[0], self._shape[2]))

    def _checked(self, state: State) -> State:
        arrays = vars(checked(state, self._shape[0], self._shape[2]))
        return State(**{name: np.ascontiguousarray(values) for name, values in arrays.items()})
