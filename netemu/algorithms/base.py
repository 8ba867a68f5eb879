"""The one interface of all algorithms.

An algorithm works on a block of sensors and a batch of runs, as arrays of (sensor, component, run). For each
batch of steps the runtime calls `prepare` once, and then `step` for each step.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
from pydantic import Field, PositiveFloat
from pydantic.fields import FieldInfo

from netemu.algorithms.combining import AnyCombineRule
from netemu.algorithms.sending import SendRule
from netemu.core.arrays import Array, Samples, State
from netemu.core.changes import WeightRule
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.medians import medians
from netemu.core.model import Label, Model, Vector
from netemu.core.per_sensor import in_order
from netemu.core.sums import total
from netemu.problems.base import Problem
from netemu.problems.regression import Regression
from netemu.signals.base import Measurements

# These are one value for all sensors, a list in their order, or a value by label. `at` turns them into arrays.
if TYPE_CHECKING:
    StepSize = Any
    Start = Any
else:
    StepSize = PositiveFloat | list[PositiveFloat] | dict[Label, PositiveFloat]
    Start = Vector | list[Vector] | dict[Label, Vector]


class Inbox(NamedTuple):
    """What a block's sensors received, with a row for each link. The arrays are the caller's to change."""

    values: Array  # (link, component, run); the receiver's own value where nothing was heard
    heard: Array  # (link, 1, run)
    weights: Array  # (link, 1, 1)
    receiver: Array  # (link,): own[receiver] lines a sensor's array up with its links
    sensors: int

    def total(self, by_link: Array) -> Array:
        """Returns each sensor's sum over its links, in their order."""
        return total(by_link, self.receiver, self.sensors)

    def median(self, own: Array) -> Array:
        """Returns the median of each sensor's own value and those that it heard, component by component."""
        if len(own) != self.sensors:
            raise ValueError(f"a median needs an own value for each of the {self.sensors} sensors, not {len(own)}")
        return medians(own, self.values, self.heard, self.receiver)


class Neighbours(Protocol):
    """An algorithm's `net`. Each of `mix`, `gap`, `gather`, `push` and `swap` is one exchange.

    With `send`, a mask of (row, 1, run), only some rows are sent. The others cost nothing, and count as missing.
    """

    def mix(self, value: Array, send: Array | None = None) -> Array:
        """Returns Σ_j a_ij v_j over the sensor and its neighbours."""

    def gap(self, value: Array, weighted: bool = True, send: Array | None = None) -> Array:
        """Returns v − mix(v), or unweighted, Σ_j (v_i − v_j) over the neighbours heard."""

    def gather(self, value: Array, send: Array | None = None) -> Inbox:
        """Returns each neighbour's message."""

    def push(self, value: Array) -> Array:
        """Shares the value out among the sensor and its receivers, so that the network's sum is kept under loss."""

    def swap(self, values: Array, send: Array | None = None) -> Inbox:
        """Sends each link's row to the neighbour at its other end, and returns what that neighbour sent back."""

    def confirm(self, flags: Array) -> Array:
        """Returns where both ends of a link have set its flag. It is an acknowledgement that is free and never lost."""

    @property
    def receiver(self) -> Array:
        """For each link, its own sensor: own[receiver] lines a sensor's array up with its links."""

    def total(self, by_link: Array) -> Array:
        """Returns each sensor's sum over its links, in their order."""

    @property
    def present(self) -> Array:
        """Whether each link is there at this step, as (link, 1, 1). A fault is not announced, so it does not show."""

    @property
    def degree(self) -> Array:
        """How many links lead to each sensor at this step, as (sensor, 1, 1)."""

    @property
    def sensor(self) -> Array:
        """Each sensor's number in natural order, as (sensor, 1, 1)."""

    def uniform(self, components: int, shared: bool = False) -> Array:
        """Returns new seeded numbers in [0, 1) for each sensor and run, or with `shared` the same for all sensors."""

    def normal(self, components: int, shared: bool = False) -> Array:
        """Returns new seeded numbers as `uniform` does, from the standard normal distribution."""


class Needs(NamedTuple):
    """What an algorithm asks of the network. The first five are also found by trying its first steps."""

    push: bool = False
    link_messages: bool = False
    gather: bool = False
    silence: bool = False
    link_state: bool = False
    own_weights: bool = False
    both_ways: bool = False
    symmetric_weights: bool = False
    current_messages: bool = False  # it cannot use one that is delayed, held or trimmed


class Facts(Protocol):
    """What whoever deploys a network knows of it, for choosing defaults and judging conditions."""

    @property
    def signals(self) -> Measurements: ...
    @property
    def parameters(self) -> int: ...
    @property
    def steps(self) -> int: ...
    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of sensors, parameters and runs."""

    @property
    def graph(self) -> Graph: ...
    @property
    def largest_degree(self) -> int: ...
    @property
    def diameter(self) -> tuple[int, bool]:
        """The diameter, and whether that is exact or only a lower bound."""

    @property
    def ideal_conditions(self) -> list[Condition]:
        """What most proofs assume: a fixed network, symmetric weights, no faults, a constant θ and noise of mean 0."""

    @property
    def faults(self) -> Sequence[tuple[Any, Any]]:
        """Each fault with its targets. They are for judging conditions, and no default depends on them."""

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


class LMSForm(NamedTuple):
    """An LMS rule as the mean-square theory sees it: its step size, and when it mixes in relation to adapting."""

    mu: Any
    mixes: Literal["before", "beside", "after"] | None = None


class Algorithm(Model):
    kind: str = "custom"
    name: Label | None = None
    initial: Start | None = None
    # These are told to `net`. Their names leave `combine`, `send` and `weights` free for a subclass's own use.
    combine_rule: AnyCombineRule | None = Field(default=None, alias="combine")
    send_rule: SendRule | None = Field(default=None, alias="send")
    weights_rule: WeightRule | None = Field(default=None, alias="weights")  # by default the network's

    problem: ClassVar[type[Problem]] = Regression
    takes_exponents: ClassVar[bool] = False  # others get true values, and are stopped at overflow
    centralized: ClassVar[bool] = False  # has one estimate, and sees every sensor's sample
    per_sensor: ClassVar[tuple[str, ...]] = ()  # its numbers that may be stated for each sensor
    recorded_state: ClassVar[tuple[str, ...]] = ()  # arrays of (sensor, 1, run) that go into the dataset at each step

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        """Leaves the keys `combine`, `send` and `weights` to a subclass that has parameters of these names."""
        for key in {"combine", "send", "weights"} & cls.model_fields.keys():
            cls.model_fields[f"{key}_rule"] = FieldInfo(annotation=type(None), default=None)

    @property
    def network_needs(self) -> Needs:
        return Needs()

    @classmethod
    def as_reference_for(cls, algorithms: Sequence["Algorithm"]) -> Self:
        """Returns the centralized algorithm with the parameters that make it a fair match for these."""
        return cls()

    @property
    def paper_rule(self) -> PaperRule | None:
        """Its parameters in the matrix form, if it is a case of that."""
        return None

    @property
    def lms_form(self) -> LMSForm | None:
        """Its place in the mean-square theory. A subclass may have changed the update, so it has none."""
        return None

    def settle(self, facts: Facts) -> Self:
        """Fills in the defaults that depend on the scenario."""
        if self.starts_apart and (self.centralized or not self.problem.may_start_apart):
            raise BadInput("must be one list of numbers, as this algorithm has one start for all sensors", "initial")
        settled = {key: in_order(getattr(self, key), facts.graph, key) for key in self._stated_for_each}
        initial = settled.get("initial", self.initial) or [0.0] * facts.parameters
        for label, start in zip(facts.graph.labels, initial if self.starts_apart else [initial], strict=False):
            if len(start) != facts.parameters:
                where = f" at sensor {label!r}" * self.starts_apart
                raise BadInput(f"has {len(start)} values for {facts.parameters} parameters{where}", "initial")
        return self.model_copy(update=settled | {"initial": initial})

    @property
    def starts_apart(self) -> bool:
        """Whether each sensor has an `initial` of its own."""
        return isinstance(self.initial, dict) or self.initial == [] or np.ndim((self.initial or [0])[0]) > 0

    @property
    def _stated_for_each(self) -> list[str]:
        keys = [key for key in self.per_sensor if isinstance(getattr(self, key), list | dict)]
        return keys + ["initial"] * self.starts_apart

    def at(self, sensors: Sequence[int] | Array, link_weights: Array | None = None) -> Self:
        """Returns the settled algorithm as a block gets it, with these sensors' own values and no other's."""
        own: dict[str, Any] = {key: [getattr(self, key)[n] for n in sensors] for key in self._stated_for_each}
        own |= {key: np.array(own[key])[:, None, None] for key in own.keys() & self.per_sensor}
        return self.model_copy(update=own | {"weights_rule": link_weights}) if own or self.weights_rule else self

    @property
    def link_weights(self) -> Array | None:
        """In a block, the weight of each link, if the algorithm does not use the network's."""
        weights: object = self.weights_rule
        return weights if isinstance(weights, np.ndarray) else None

    def theory_conditions(self, facts: Facts) -> Iterable[Condition]:
        """Yields what its theory assumes, each held against the scenario."""
        return ()

    def advice_when_far(self, facts: Facts) -> str | None:
        """Says what to try when it ends far from the answer."""
        return None

    def theorem_bounds(self, facts: Facts) -> dict[str, float | bool] | None:
        """Returns what its theorems promise of this run, for the report to draw."""
        return None

    def start(self, estimate: Array) -> State:
        return State(estimate=estimate)

    def start_links(self, blank: Array) -> State:
        """Returns the state's arrays that have a row for each link. `blank` is zeros of (link, parameter, run)."""
        return State()

    def step(self, state: State, sample: Any, net: Neighbours) -> State:
        """Returns the next state. `sample` is of its problem's type, which for regression is `netemu.Sample`."""
        raise NotImplementedError(f"{type(self).__name__} must define step(self, state, sample, net)")

    def start_memory(self, sensors: int, runs: int) -> State:
        """Returns the first state of `prepare`."""
        return State()

    def prepare(self, memory: State, samples: Samples, net: Neighbours) -> tuple[State, tuple[Array, ...]]:
        """Does the work that needs no estimate, for a batch at once. All its arrays have steps in front."""
        return memory, ()
