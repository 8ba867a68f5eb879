"""Drives one algorithm through batches of samples, and checks all that it returns."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.block.scoring import Scorer, Window
from netemu.block.spec import Saved, blaming, prefixed, within
from netemu.core.arrays import Array, BadReturn, Samples, State, checked_state
from netemu.fusion.loop import FusedSteps
from netemu.problems.base import Problem
from netemu.signals.base import Site


class Learner:
    def __init__(
        self, algorithm: Algorithm, problem: Problem, site: Site, who: str, receiver: Array, fuse: bool = False
    ) -> None:
        """`receiver` has each link's sensor. A centralized algorithm has no links, and one estimate for all sensors."""
        self.algorithm, self._problem, self._site, self._who, self._receiver = algorithm, problem, site, who, receiver
        self._seen = site.shape
        self._shape = (1, *site.shape[1:]) if algorithm.centralized else site.shape
        self._watched = {*problem.watched_state, *algorithm.recorded_state}
        # What the sensors hold from the start is in every sample that has a field of its name, and is scored with.
        self._held = {name: site.own[name] for name in getattr(problem.sample, "_fields", ()) if name in site.own}
        self._by_link: dict[str, int] = {}  # the state's arrays with a row for each link, and how many rows that is
        self._step = 0
        self._fused = FusedSteps(algorithm, problem.sample, self._held) if fuse else None
        with self._blaming():
            self.state, self._memory = self._fresh()

    def begin_window(self, window: Window, failed_at: Array, diverge_above: float) -> None:
        """Starts to score a window. `failed_at` has the step from which each of the block's runs is left out."""
        self._failed_at = failed_at
        self.scorer = Scorer(window, self._seen, failed_at, diverge_above)

    def advance(
        self,
        samples: Samples,
        truth: Array | None,
        net: Any,
        halted: Array | None = None,
        unscored: Array | None = None,
    ) -> None:
        """Takes and scores a batch. The flags are (step, sensor): who stands still, and who is not scored."""
        samples = samples if self.algorithm.takes_exponents else samples.unscaled()
        steps, self._step = samples.steps, samples.steps.start
        with self._blaming():
            memory, prepared = self._prepared(samples, net)
            steady = self._failed_at.min() > steps.stop and (halted is None or not halted.any())
            if self._fused and steady and (fused := self._fused.take(self.state, samples, prepared, net)):
                self.state = State(**{name: values[-1] for name, values in fused.items()})
                history, states = fused["estimate"], {name: fused[name] for name in self._watched}
            else:
                history, states = self._take_steps(samples, prepared, net, halted)
            self._memory = _contiguous(memory)
        scored = np.ones(samples.taken.shape, bool) if unscored is None else ~unscored
        if steps.start == 0:  # the start is scored as if it had followed a step with no samples
            nothing = samples.part(slice(1)).without(np.ones((1, 1), bool))
            first = {name: values[:1] for name, values in states.items()}
            self._score(0, history[[0, 0]], nothing, None if truth is None else truth[:1], first, scored[:1])
        self._score(
            steps.start + 1, history, samples, truth, {name: values[1:] for name, values in states.items()}, scored
        )

    def _score(
        self, first: int, history: Array, samples: Samples, truth: Array | None, states: Saved, scored: Array
    ) -> None:
        scores = self._problem.score(history, samples, truth, self._held | states)
        scores.values.update({name: states[name][:, :, 0] for name in self.algorithm.recorded_state})
        self.scorer.add(first, history[1:], scores, scored)

    def _take_steps(
        self, samples: Samples, prepared: tuple[Array, ...], net: Any, halted: Array | None
    ) -> tuple[Array, Saved]:
        """Returns the estimates and the watched arrays, before the batch and after each step."""
        history = np.empty((len(samples.steps) + 1, *self._seen))
        history[0] = self.state.estimate
        watched = {name: _begun(getattr(self.state, name), len(history)) for name in self._watched}
        step, state, layout = self.algorithm.step, self.state, _layout(self.state)
        names = sorted(vars(state))
        first_failure = int(self._failed_at.min())
        fresh = self._fresh()[0] if first_failure <= samples.steps.stop else None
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
            for name, values in watched.items():
                values[row + 1] = getattr(state, name)
            if fresh is not None and first_failure <= sample.step + 1:
                # A run that has failed is held at the start, as the algorithm may choke on its numbers.
                state = _either(self._failed_at <= sample.step + 1, fresh, state)
        self.state = _contiguous(state)
        return history, watched

    def _each_sample(self, samples: Samples, prepared: tuple[Array, ...]) -> Iterator[Any]:
        """Cuts a batch into the problem's samples. A field that the signal lacks is None."""
        by_step = {
            **{name: repeat(held) for name, held in self._held.items()},
            **samples.fields,
            "step": samples.steps,
            "taken": samples.taken[:, :, None, None],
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
                rows = chosen[self._receiver] if now is self.state and name in self._by_link else chosen
                setattr(now, name, np.where(rows.reshape(-1, *[1] * (values.ndim - 1)), values, getattr(now, name)))

    def save(self) -> Saved:
        """Returns its arrays. The names of those with a row for each link start with "link/"."""
        state = {
            f"{'link' if name in self._by_link else 'state'}/{name}": values
            for name, values in vars(self.state).items()
        }
        return state | prefixed("memory/", vars(self._memory))

    def restore(self, saved: Saved) -> None:
        self.state = State(**within(saved, "state/"), **within(saved, "link/"))
        self._memory = State(**within(saved, "memory/"))

    def _fresh(self) -> tuple[State, State]:
        algorithm, (sensors, parameters, runs), links = self.algorithm, self._shape, len(self._receiver)
        estimate, self._by_link = np.empty(self._shape), {}
        estimate[:] = self._problem.first_estimate(self._site, algorithm.initial, algorithm.centralized)
        state = self._checked(algorithm.start(estimate), "start")
        on_links = checked_state(algorithm.start_links(np.zeros((links, parameters, runs))), links, runs)
        self._by_link = dict.fromkeys(vars(on_links), links)
        for name in algorithm.recorded_state:
            if np.shape(vars(state).get(name, 0)) != (sensors, 1, runs):
                raise BadReturn(f"{name!r} is recorded, so start must give it the shape {(sensors, 1, runs)}")
        memory = checked_state(algorithm.start_memory(sensors, runs), sensors, runs)
        # These are copies, or two names for one array would part ways only after a resume.
        copies = {name: values.copy() for name, values in (vars(state) | vars(on_links)).items()}
        return State(**copies), _contiguous(memory)

    def _checked(self, state: State, method: str) -> State:
        if not isinstance(state, State) or np.shape(vars(state).get("estimate", 0)) != self._shape:
            raise BadReturn(f"{method} must return a netemu.State whose estimate has the shape {self._shape}")
        return checked_state(state, self._shape[0], self._shape[2], self._by_link)

    def _blaming(self) -> Any:
        return blaming(f"algorithm {self.algorithm.name!r}", self._who, lambda: self._step)


def _begun(first: Array, length: int) -> Array:
    """Returns room for an array's history, with its first value in place."""
    history = np.empty((length, *first.shape))
    history[0] = first
    return history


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
