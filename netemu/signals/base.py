"""The interface of a signal source, a whole network's measurements, and the part of them that one block holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

from netemu.core.arrays import Array, Samples, State
from netemu.core.conditions import Condition
from netemu.core.graph import Graph
from netemu.core.model import Model
from netemu.core.random import Stream
from netemu.core.times import TimeAxis
from netemu.core.understood import Understood

T = TypeVar("T")


@dataclass
class Site:
    """Some sensors and runs, with those sensors' own data and no other's."""

    sensors: Array
    parameters: int
    runs: range
    seed: int
    # Each value has the sensor first, or an axis of one where all sensors share it.
    own: dict[str, Any] = field(default_factory=dict)
    step: int = 0  # the one that is being drawn, for an error to name
    _streams: dict[str, Stream] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.sensors), self.parameters, len(self.runs)

    def part(self, rows: Array | slice, runs: range) -> "Site":
        own = {name: data if len(data) == 1 else data[rows] for name, data in self.own.items()}
        return Site(self.sensors[rows], self.parameters, runs, self.seed, own)

    def stream(self, name: str, shared: bool = False) -> Stream:
        """Returns the random numbers of this name. With `shared`, one draw serves all sensors."""
        if name not in self._streams:
            owners = 0 * self.sensors[:1] if shared else self.sensors
            self._streams[name] = Stream(self.seed, f"signal/{name}", owners, self.runs)
        return self._streams[name]


class Holdout(NamedTuple):
    """The samples that are only scored, in the user's units. They stay with the driver."""

    sensor: Array
    values: Array  # φ and then y
    last_output: Array  # the same sensor's y before each sample, which is the naive forecast
    centre: Array  # the pooled least squares of the training part


@dataclass
class Measurements:
    """What a whole network measures. An actor gets `source`, which holds no sensor's data, and its part of `site`."""

    source: "Source"
    site: Site
    steps: int | None = None  # how many a log spans
    names: list[str] | None = None  # of the parameters, where the user gave them some
    ledger: dict[str, dict[str, int]] | None = None  # for each sensor, how many of its readings met each fate
    notes: list[str] = field(default_factory=list)
    axis: TimeAxis | None = None  # of a log, which a network that has times shares
    files: list[Understood] = field(default_factory=list)
    holdout: Holdout | None = None
    _derived: dict[Any, Any] = field(default_factory=dict)

    def derived(self, work_out: Callable[["Measurements"], T]) -> T:
        """Returns something that follows from the measurements. It is worked out once, even for a whole sweep."""
        if work_out not in self._derived:
            self._derived[work_out] = work_out(self)
        return self._derived[work_out]


class Drawn(NamedTuple):
    state: State
    samples: Samples
    truth: Array | None = None  # (step, parameter, run or 1); for the scoring alone


class Source(Model):
    kind: str

    has_y: ClassVar[bool] = False  # whether its samples have readings `y`, for a sensor's fault to alter

    @property
    def has_own_length(self) -> bool:
        """Whether it ends as a log does, so that a scenario need not state its steps."""
        return False

    def dimension(self) -> int:
        """Returns how many numbers an estimate has."""
        raise NotImplementedError

    def bind(self, graph: Graph, site: Site, steps: int | None) -> Measurements:
        """Reads and checks what it needs for this network, and puts each sensor's own data into `site`."""
        return Measurements(self, site)

    def start(self, site: Site) -> State:
        return State()

    def draw(self, state: State, site: Site, steps: range, estimate: Array | None) -> Drawn:
        """Returns a batch of samples. `estimate` is given in closed loop, where the batch is a single step."""
        raise NotImplementedError

    def gradient_noise(self, site: Site) -> Array | None:
        """Returns how much noise each sensor's samples put into its estimate, up to a common factor, if it is known."""
        return None

    def conditions(self) -> Sequence[Condition]:
        """Returns what most proofs assume of a signal, held against this one."""
        return ()

    @property
    def closed_loop(self) -> bool:
        """Whether the samples depend on the estimates, so that each algorithm needs samples of its own."""
        return False

    @property
    def explodes(self) -> bool:
        """Whether the samples grow without bound, and so come with exponents."""
        return False
