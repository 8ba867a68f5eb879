"""Drives one algorithm through batches of samples."""

from itertools import repeat
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array, Sample, Samples, State
from netemu.core.errors import RunFailed
from netemu.core.sums import dot
from netemu.runtime.sampler import checked
from netemu.runtime.scoring import Scores
from netemu.runtime.spec import Blame, Overran, Rules, Saved, prefixed, within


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
        samples = samples if self.algorithm.takes_exponents else samples.unscaled()
        history = np.empty((len(samples.steps) + 1, *self._seen))
        history[0] = self.state.estimate
        try:
            with self._blame.at(samples.steps.start):
                self._steps(samples, net, history)
        except RunFailed as error:
            done = history[: self._blame.step - samples.steps.start + 1]
            wild = ~(dot(done, done) <= self._rules.diverge_above**2).all(axis=(1, 2, 3))
            if error.__cause__ is None or not (scores.failure or wild.any()):
                raise
            overran = Overran(str(error))
            overran.diverged_at = scores.failure.step if scores.failure else samples.steps.start + int(wild.argmax())
            raise overran from None
        scores.add(history, samples, theta, self._rules.diverge_above, self._minor)

    def _steps(self, samples: Samples, net: Any, history: Array) -> None:
        step, state, blame, shape = self.algorithm.step, self.state, self._blame, self._shape
        names = set(vars(state))
        memory, prepared = self.algorithm.prepare(self._memory, samples, net)
        optional = (repeat(None) if values is None else values for values in (samples.exponent, samples.matrix))
        each = zip(*prepared, strict=True) if prepared else repeat(())
        for place, sample in enumerate(map(Sample, samples.phi, samples.y, samples.steps, *optional, each)):
            net.place, net.exchanges, blame.step = place, 0, sample.step
            state = step(state, sample, net)
            if not isinstance(state, State) or state.estimate.shape != shape:
                raise ValueError(f"step must return a netemu.State whose estimate has the shape {shape}")
            history[place + 1] = state.estimate
        self.state, self._memory = self._checked(state), self._checked(memory)
        if set(vars(state)) != names:  # a reset could not restore it
            raise ValueError(f"the state must keep the arrays that start gives it, {sorted(names)}, and gain none")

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
        # Copies, or two names for one array would part ways only after a resume.
        state = State(**{name: values.copy() for name, values in vars(state).items()})
        return state, self._checked(self.algorithm.start_memory(self._shape[0], self._shape[2]))

    def _checked(self, state: State) -> State:
        arrays = vars(checked(state, self._shape[0], self._shape[2]))
        return State(**{name: np.ascontiguousarray(values) for name, values in arrays.items()})
