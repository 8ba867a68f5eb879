"""The interface of a signal source, and the part of it that one block holds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from netemu.core.arrays import Array, Samples, State
from netemu.core.conditions import Condition
from netemu.core.model import Model
from netemu.core.random import Stream
from netemu.network.graph import Graph

CONSTANT_THETA, FAIR_NOISE = "θ is constant", "The noise has mean 0 given the past"


@dataclass
class Site:
    """Some sensors and runs, with those sensors' own data and no other's."""

    sensors: Array
    parameters: int
    runs: range
    seed: int
    # Sensor first, or an axis of one where all sensors share the value.
    own: dict[str, Any]
    step: int = 0  # the one that is being drawn, for an error to name
    _streams: dict[str, Stream] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.sensors), self.parameters, len(self.runs)

    def part(self, rows: Array | slice, runs: range) -> "Site":
        own = {name: data if len(data) == 1 else data[rows] for name, data in self.own.items()}
        return Site(self.sensors[rows], self.parameters, runs, self.seed, own)

    def stream(self, name: str, shared: bool = False) -> Stream:
        """With `shared`, one draw serves all sensors."""
        if name not in self._streams:
            owners = np.zeros(1) if shared else self.sensors
            self._streams[name] = Stream(self.seed, f"signal/{name}", owners, self.runs)
        return self._streams[name]


class Ledger(NamedTuple):
    """What became of each row of a log: a count for each sensor and outcome."""

    sensors: list[str]
    outcomes: list[str]
    counts: Array


@dataclass
class Binding:
    """A signal joined to a network. Actors get `source`, which holds no sensor's data, and their part of `own`."""

    source: "Source"
    parameters: int
    own: dict[str, Any]
    steps: int | None = None  # how many a log spans
    names: list[str] | None = None  # of the regressors
    ledger: Ledger | None = None
    notes: list[str] = field(default_factory=list)


class Drawn(NamedTuple):
    state: State
    samples: Samples
    theta: Array | None = None  # (step, parameter, run or 1); for the scoring alone


class Source(Model):
    kind: str

    def bind(self, graph: Graph, steps: int | None) -> Binding:
        raise NotImplementedError

    def start(self, site: Site) -> State:
        return State()

    def draw(self, state: State, site: Site, steps: range, estimate: Array | None) -> Drawn:
        """`estimate` is given in closed loop, where `steps` is a single step."""
        raise NotImplementedError

    def conditions(self) -> list[Condition]:
        return [
            Condition(assumption, None, "the signals are not a model") for assumption in (CONSTANT_THETA, FAIR_NOISE)
        ]

    def theta_at(self, site: Site, step: int) -> Array:
        """Returns what errors are measured from at this step, as (parameter, run or 1)."""
        raise NotImplementedError

    def second_moment(self, site: Site) -> Array | None:
        """E[φφᵀ] averaged over the sensors, where it has a closed form."""
        return None

    def dimension(self) -> int:
        """How many parameters there are."""
        raise NotImplementedError

    @property
    def true_theta(self) -> list[float] | None:
        """θ at step 0, where it is known."""
        return None

    @property
    def pooled_theta(self) -> list[float] | None:
        """The least squares of a whole log, which stands in for a θ that is not known."""
        return None

    @property
    def thetas(self) -> list[list[float]]:
        """Every θ that the scenario states or implies."""
        return [theta for theta in (self.true_theta, self.pooled_theta) if theta]

    @property
    def has_output(self) -> bool:
        return self.true_theta is not None

    @property
    def closed_loop(self) -> bool:
        return False

    @property
    def explodes(self) -> bool:
        return False
