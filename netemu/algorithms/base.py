"""The one interface of all algorithms.

An algorithm works on a block of sensors and a batch of runs, as arrays of (sensor, component, run). For each
batch of steps the runtime calls `prepare` once, and then `step` for each step.
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from netemu.core.arrays import Array, Samples, State
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.model import Label, Model, Vector
from netemu.problems.base import Problem
from netemu.problems.regression import Regression
from netemu.signals.base import Measurements


class Inbox(NamedTuple):
    """What a block's sensors received, with a row for each link. The arrays are the caller's to change."""

    values: Array  # (link, component, run); the receiver's own value where nothing was heard
    heard: Array  # (link, 1, run)
    weights: Array  # (link, 1, 1)
    receiver: Array  # (link,): own[receiver] lines a sensor's array up with its links
    sensors: int

    def total(self, by_link: Array) -> Array:
        """Returns each sensor's sum over its links, in their order."""
        out = np.zeros((self.sensors, *by_link.shape[1:]))
        np.add.at(out, self.receiver, by_link)
        return out

    def median(self, own: Array) -> Array:
        """Returns the median of each sensor's own value and those that it heard, component by component."""
        out, degree = np.array(own, float), np.bincount(self.receiver, minlength=self.sensors)
        heard, first = np.where(self.heard, self.values, np.nan), np.cumsum(degree) - degree
        for size in np.unique(degree):
            alike = np.flatnonzero(degree == size)
            ranked = np.sort(np.hstack([out[alike, None], heard[first[alike, None] + np.arange(size)]]), axis=1)
            count = np.count_nonzero(~np.isnan(ranked), axis=1, keepdims=True)
            low, high = (np.take_along_axis(ranked, index, axis=1) for index in ((count - 1) // 2, count // 2))
            out[alike] = (low + high)[:, 0] / 2
        return out


class Neighbours(Protocol):
    """Each call is one exchange: every sensor sends its row of `value` to each of its neighbours."""

    def mix(self, value: Array) -> Array:
        """Returns Σ_j a_ij v_j over the sensor and its neighbours."""

    def gap(self, value: Array, weighted: bool = True) -> Array:
        """Returns v − mix(v), or unweighted, Σ_j (v_i − v_j) over the neighbours heard."""

    def gather(self, value: Array) -> Inbox:
        """Returns each neighbour's message."""


class Facts(Protocol):
    """What whoever deploys a network knows of it, for choosing defaults and judging conditions."""

    @property
    def signals(self) -> Measurements: ...
    @property
    def parameters(self) -> int: ...
    @property
    def steps(self) -> int: ...
    @property
    def largest_degree(self) -> int: ...
    @property
    def diameter(self) -> tuple[int, bool]:
        """The diameter, and whether that is exact or only a lower bound."""

    @property
    def ideal_conditions(self) -> list[Condition]:
        """What most proofs assume: symmetric weights, no faults, a constant θ and noise of mean 0."""

    @property
    def faults_that_zero_small_numbers(self) -> list[str]: ...


class PaperRule(NamedTuple):
    """Gan and Liu's rule by its parameters, from which the matrix form repeats an algorithm."""

    initial: list[float]
    mu: float = 0.25
    forgetting: float = 1
    gain: float = 1
    nu: float | None = None  # None for no cooperation
    diffusion_rounds: int | None = None  # None for x = 1


class Algorithm(Model):
    kind: str = "custom"
    name: Label | None = None
    initial: Vector | None = None

    problem: ClassVar[type[Problem]] = Regression
    takes_exponents: ClassVar[bool] = False  # others get true values, and are stopped at overflow
    centralized: ClassVar[bool] = False  # has one estimate, and sees every sensor's sample

    @classmethod
    def as_reference_for(cls, algorithms: Sequence["Algorithm"]) -> Self:
        """Returns the centralized algorithm with the parameters that make it a fair match for these."""
        return cls()

    @property
    def paper_rule(self) -> PaperRule | None:
        """Its parameters in the matrix form, if it is a case of that."""
        return None

    def settle(self, facts: Facts) -> Self:
        """Fills in the defaults that depend on the scenario."""
        if self.initial is not None and len(self.initial) != facts.parameters:
            raise BadInput(f"has {len(self.initial)} values for {facts.parameters} parameters", "initial")
        return self.model_copy(update={"initial": self.initial or [0.0] * facts.parameters})

    def conditions(self, facts: Facts) -> Iterable[Condition]:
        """Yields what its theory assumes, each held against the scenario."""
        return ()

    def advice(self, facts: Facts) -> str | None:
        """Says what to try when it ends far from the answer."""
        return None

    def bounds(self, facts: Facts) -> dict[str, float | bool] | None:
        """Returns what its theorems promise of this run, for the report to draw."""
        return None

    def start(self, estimate: Array) -> State:
        return State(estimate=estimate)

    def step(self, state: State, sample: Any, net: Neighbours) -> State:
        """Returns the next state. `sample` is of its problem's type, which for regression is `netemu.Sample`."""
        raise NotImplementedError(f"{type(self).__name__} must define step(self, state, sample, net)")

    def start_memory(self, sensors: int, runs: int) -> State:
        """Returns the first state of `prepare`."""
        return State()

    def prepare(self, memory: State, samples: Samples, net: Neighbours) -> tuple[State, tuple[Array, ...]]:
        """Does the work that needs no estimate, for a batch at once. All its arrays have steps in front."""
        return memory, ()
