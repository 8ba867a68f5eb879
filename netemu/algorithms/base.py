"""The one interface of all algorithms.

An algorithm works on a block of sensors and a batch of runs, as arrays of (sensor, component, run). For each
batch of steps the runtime calls `prepare` once, and then `step` for each step.
"""

from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from netemu.core.arrays import Array, Sample, Samples, State
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.model import Label, Model, Vector


class Inbox(NamedTuple):
    """What a block's sensors received, with a row for each link. The arrays are the caller's to change."""

    values: Array  # (link, component, run); the receiver's own value where nothing was heard
    heard: Array  # (link, 1, run)
    weights: Array  # (link, 1, 1)
    receiver: Array  # (link,): own[receiver] lines a sensor's array up with its links
    sensors: int

    def total(self, by_link: Array) -> Array:
        """Each sensor's sum over its links, in their order."""
        out = np.zeros((self.sensors, *by_link.shape[1:]))
        np.add.at(out, self.receiver, by_link)
        return out

    def median(self, own: Array) -> Array:
        """Of each sensor's own value and those that it heard, component by component."""
        out, degree = np.array(own, float), np.bincount(self.receiver, minlength=self.sensors)
        heard, first = np.where(self.heard, self.values, np.nan), np.cumsum(degree) - degree
        for size in np.unique(degree):
            alike = np.flatnonzero(degree == size)
            ranked = np.sort(np.hstack([out[alike, None], heard[first[alike, None] + np.arange(size)]]), axis=1)
            count = np.count_nonzero(~np.isnan(ranked), axis=1, keepdims=True)
            low, high = (np.take_along_axis(ranked, place, axis=1) for place in ((count - 1) // 2, count // 2))
            out[alike] = (low + high)[:, 0] / 2
        return out


class Neighbours(Protocol):
    """Each call is one exchange: every sensor sends its row of `value` to each of its neighbours."""

    def mix(self, value: Array) -> Array:
        """Σ_j a_ij v_j over the sensor and its neighbours."""

    def gap(self, value: Array, weighted: bool = True) -> Array:
        """v − mix(v), or unweighted, Σ_j (v_i − v_j) over the neighbours heard."""

    def gather(self, value: Array) -> Inbox:
        """Each neighbour's message."""


class Power(NamedTuple):
    """The size of the samples' coordinates, φ and then y."""

    mean: Array  # (sensor, coordinate): mean squares
    peak: Array  # (coordinate,): the largest squares


class Facts(Protocol):
    """What whoever deploys a network knows of it, for choosing defaults. Each is worked out when asked for."""

    @property
    def parameters(self) -> int: ...
    @property
    def names(self) -> list[str]:
        """The regressors' titles."""

    @property
    def largest_degree(self) -> int: ...
    @property
    def diameter(self) -> tuple[int, bool]:
        """And whether that is exact, or only a lower bound."""

    def pilot(self) -> Iterator[tuple[Array, Array]]:
        """Yields a whole log or a model's first steps, in pieces: each sample's sensor, and its φ and y."""

    @property
    def power(self) -> Power: ...
    @property
    def pooled(self) -> Array:
        """The mean of (φ, y)(φ, y)ᵀ over the network."""

    @property
    def given_matrix(self) -> Array | None: ...
    @property
    def correlation(self) -> Array:
        """R, pooled over the sensors."""

    @property
    def minor_component(self) -> Array: ...
    @property
    def steps(self) -> int: ...
    @property
    def explodes(self) -> bool:
        """Whether the signals grow without bound."""

    @property
    def equally_noisy(self) -> bool | None:
        """Whether φ and y have one level of noise, where that is known."""

    @property
    def ideal_conditions(self) -> list[Condition]:
        """What most proofs assume: symmetric weights, no faults, a constant θ and noise of mean 0."""

    @property
    def faults_that_zero_small_numbers(self) -> list[str]: ...


class Algorithm(Model):
    kind: str = "custom"
    name: Label | None = None
    initial: Vector | None = None

    takes_exponents: ClassVar[bool] = False  # others get true values, and are stopped at overflow
    centralized: ClassVar[bool] = False  # has one estimate, and sees every sensor's sample
    finds_minor_component: ClassVar[bool] = False  # and so needs no y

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

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        raise NotImplementedError(f"{type(self).__name__} must define step(self, state, sample, net)")

    def start_memory(self, sensors: int, runs: int) -> State:
        """The state of `prepare`."""
        return State()

    def prepare(self, memory: State, samples: Samples, net: Neighbours) -> tuple[State, tuple[Array, ...]]:
        """Work that needs no estimate, for a batch of steps at once. All its arrays have steps in front."""
        return memory, ()
