"""Drives one algorithm through batches of samples, and checks all that it returns."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.block.scoring import Scorer, Window
from netemu.block.spec import Saved, blaming, prefixed, within
from netemu.core.arrays import Array, BadReturn, Samples, State, checked_state
from netemu.problems.base import Problem


class Learner:
    def __init__(self, algorithm: Algorithm, problem: Problem, shape: tuple[int, int, int], who: str) -> None:
        """`shape` has the sensors, parameters and runs. A centralized algorithm has one estimate for all sensors."""
        self.algorithm, self._problem, self._seen, self._who = algorithm, problem, shape, who
        self._shape = (1, *shape[1:]) if algorithm.centralized else shape
        self._step = 0
        with self._blaming():
            self.state, self._memory = self._fresh()

    def begin_window(self, window: Window, failed_at: Array, diverge_above: float) -> None:
        """Starts to score a window. `failed_at` has the step from which each of the block's runs is left out."""
        self._failed_at = failed_at
        self.scorer = Scorer(window, self._seen, failed_at, diverge_above)

    def advance(self, samples: Samples, truth: Array | None, net: Any, halted: Array | None = None) -> None:
        """Takes and scores a batch of steps. `halted` has the sensors that are down, as (step, sensor)."""
        samples = samples if self.algorithm.takes_exponents else samples.unscaled()
        steps, self._step = samples.steps, samples.steps.start
        history = np.empty((len(steps) + 1, *self._seen))
        history[0] = self.state.estimate
        with self._blaming():
            self._take_steps(samples, net, halted, history)
        scored = np.ones(samples.taken.shape, bool) if halted is None else ~halted
        if steps.start == 0:  # the start is scored as if it had followed a step with no samples
            start, nothing = history[[0, 0]], samples.part(slice(1)).without(np.ones((1, 1), bool))
            self.scorer.add(
                0, start[1:], self._problem.score(start, nothing, None if truth is None else truth[:1]), scored[:1]
            )
        self.scorer.add(steps.start + 1, history[1:], self._problem.score(history, samples, truth), scored)

    def _take_steps(self, samples: Samples, net: Any, halted: Array | None, history: Array) -> None:
        step, state, layout = self.algorithm.step, self.state, _layout(self.state)
        names = sorted(vars(state))
        first_failure = int(self._failed_at.min())
        fresh = self._fresh()[0] if first_failure <= samples.steps.stop else None
        memory, prepared = self._prepared(samples, net)
        for row, sample in enumerate(self._each_sample(samples, prepared)):
            self._step = sample.step
            net.begin_step(row)
            state = step(state, sample, net)
            if _layout(state) != layout:
                layout = _layout(self._checked(state, "step"))
                if sorted(vars(state)) != names:  # a reset could not restore it
                    raise BadReturn(f"the state must keep the arrays that start gives it, {names}, and gain none")
            if halted is not None and halted[row].any():
                state = state.replace(estimate=np.where(halted[row, :, None, None], history[row], state.estimate))
            history[row + 1] = state.estimate
            if fresh is not None and first_failure <= sample.step + 1:
                # A run that has failed is held at the start, as the algorithm may choke on its numbers.
                state = _either(self._failed_at <= sample.step + 1, fresh, state)
        self.state, self._memory = _contiguous(state), _contiguous(memory)

    def _each_sample(self, samples: Samples, prepared: tuple[Array, ...]) -> Iterator[Any]:
        """Cuts a batch into the problem's samples. A field that the signal lacks is None."""
        by_step = {
            **samples.fields,
            "step": samples.steps,
            "prepared": zip(*prepared, strict=True) if prepared else repeat(()),
        }
        kind: Any = self._problem.sample
        return map(kind, *(by_step.get(name, repeat(None)) for name in kind._fields))

    def _prepared(self, samples: Samples, net: Any) -> tuple[State, tuple[Array, ...]]:
        memory, prepared = self.algorithm.prepare(self._memory, samples, net)
        if vars(checked_state(memory, self._shape[0], self._shape[2])).keys() != vars(self._memory).keys():
            raise BadReturn(f"prepare must keep the arrays that start_memory gives it, {sorted(vars(self._memory))}")
        if not isinstance(prepared, tuple | list) or any(len(values) != len(samples.steps) for values in prepared):
            raise BadReturn(f"prepare must return a tuple of arrays that each have its {len(samples.steps)} steps")
        return memory, prepared

    def reset(self, sensors: Array) -> None:
        """Makes these sensors start anew."""
        chosen = np.isin(np.arange(self._shape[0]), sensors)
        for now, fresh in zip((self.state, self._memory), self._fresh(), strict=True):
            for name, values in vars(fresh).items():
                setattr(now, name, np.where(chosen.reshape(-1, *[1] * (values.ndim - 1)), values, getattr(now, name)))

    def save(self) -> Saved:
        return prefixed("state/", vars(self.state)) | prefixed("memory/", vars(self._memory))

    def restore(self, saved: Saved) -> None:
        self.state, self._memory = State(**within(saved, "state/")), State(**within(saved, "memory/"))

    def _fresh(self) -> tuple[State, State]:
        estimate = np.empty(self._shape)
        estimate[:] = np.array(self.algorithm.initial)[:, None]
        state = self._checked(self.algorithm.start(estimate), "start")
        memory = checked_state(self.algorithm.start_memory(self._shape[0], self._shape[2]), *self._shape[::2])
        # These are copies, or two names for one array would part ways only after a resume.
        return State(**{name: values.copy() for name, values in vars(state).items()}), _contiguous(memory)

    def _checked(self, state: State, method: str) -> State:
        if not isinstance(state, State) or np.shape(vars(state).get("estimate", 0)) != self._shape:
            raise BadReturn(f"{method} must return a netemu.State whose estimate has the shape {self._shape}")
        return checked_state(state, self._shape[0], self._shape[2])

    def _blaming(self) -> Any:
        return blaming(f"algorithm {self.algorithm.name!r}", self._who, lambda: self._step)


def _layout(state: Any) -> list[tuple] | None:
    """Returns what tells, quickly enough for every step, that a state is still like one that was checked."""
    try:
        return [(name, values.shape, values.dtype) for name, values in vars(state).items()]
    except (AttributeError, TypeError):
        return None


def _either(chosen: Array, one: State, other: State) -> State:
    return State(**{name: np.where(chosen, getattr(one, name), values) for name, values in vars(other).items()})


def _contiguous(state: State) -> State:
    return State(**{name: np.ascontiguousarray(values) for name, values in vars(state).items()})
