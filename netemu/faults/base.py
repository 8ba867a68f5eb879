"""What every fault states about itself, and the hooks through which it acts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from netemu.core.arrays import Array, Samples, State, checked_state
from netemu.core.changes import Levels
from netemu.core.errors import BadInput
from netemu.core.graph import Graph, Links
from netemu.core.model import Label, Model, Pair
from netemu.core.random import Stream

NOBODY = np.zeros(0, np.int64)
FULL_PRECISION = 64  # Each number of a message has this many bits.


class Targets(NamedTuple):
    """The directed links and the sensors that a fault acts on, by their numbers in ascending order.

    A fault costs time and memory in proportion to these, and not to the size of the network.
    """

    links: Array = NOBODY
    sensors: Array = NOBODY
    strengths: Levels | None = None  # It has one for each of `links`, if the fault is not equally strong on all.
    leaving: Array = NOBODY  # These links leave its sensors. Only a fault that resets sensors lists them.

    def within(self, links: Array | slice, sensors: Array | slice) -> "Targets":
        """Returns those among a block's links and sensors, numbered as the block numbers them."""
        kept, own_links = _among(self.links, links)
        strengths = None if self.strengths is None else self.strengths[kept]
        return Targets(own_links, _among(self.sensors, sensors)[1], strengths, _among(self.leaving, links)[1])


def _among(numbers: Array, held: Array | slice) -> tuple[Array | slice, Array]:
    """Returns which of the numbers are held, and where."""
    if isinstance(held, slice):
        kept = slice(*np.searchsorted(numbers, [held.start, held.stop]))
        return kept, numbers[kept] - held.start if held.start else numbers[kept]
    if len(numbers) > len(held):  # The shorter is looked up in the longer.
        return _among(held, numbers)[::-1]  # type: ignore[return-value]
    positions = np.searchsorted(held, numbers)
    found = np.flatnonzero(held[positions.clip(max=len(held) - 1)] == numbers)
    return found, positions[found]


class Fault(Model):
    """A fault holds for start ≤ step < stop. Its name, by default its kind and ordinal, picks its random stream."""

    kind: str = "custom"
    name: Label | None = None
    start: NonNegativeInt = 0
    stop: NonNegativeInt | None = None

    # The keys that name sensors. An actor gets its own part of the targets in their place.
    naming: ClassVar[tuple[str, ...]] = ("sensors", "links", "groups")
    # Its sensors measure and hear nothing, their estimates stand still, and they are not scored.
    halts: ClassVar[bool] = False
    # Its sensors send falsehoods, so they are not scored, and figures mark them.
    lies: ClassVar[bool] = False
    # Of two faults that alter a message, the one of lower rank acts first.
    rank: ClassVar[int] = 0

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.stop is not None and self.stop < self.start:
            raise BadInput(f"must not come before start, which is {self.start}", "stop")
        return self

    def targets(self, graph: Graph) -> Targets:
        raise NotImplementedError

    def idle(self) -> str | None:
        """Says why its parameters keep it from ever firing, if they do."""
        return None

    def while_it_holds(self, steps: range) -> range:
        return range(max(steps.start, self.start), steps.stop if self.stop is None else min(steps.stop, self.stop))

    @property
    def unscored(self) -> bool:
        return self.halts or self.lies

    @property
    def drops_messages(self) -> bool:
        return self._defines("cuts") or self._defines("loses")

    @property
    def loses_single_messages(self) -> bool:
        return self._defines("loses")

    @property
    def alters_messages(self) -> bool:
        return self._defines("alters")

    @property
    def drops_everything(self) -> bool:
        """Whether no message at all crosses its links while it holds."""
        return False

    @property
    def shortest_delay(self) -> int:
        return 0

    @property
    def longest_delay(self) -> int:
        return 0

    @property
    def bits_sent(self) -> int:
        """How many bits travel for each number of a message."""
        return FULL_PRECISION

    @property
    def zeroes_small_numbers(self) -> bool:
        return False

    @property
    def resets_at(self) -> int | None:
        """The step at which its sensors start anew, if they do."""
        return None

    @property
    def keeps_state(self) -> bool:
        return self._defines("initial")

    def initial(self, here: "LocalFault") -> dict[str, Array]:
        """Returns its state, with a row for each of its links, or for each of its sensors if it has no links."""
        return {}

    # Each hook gets some steps at which the fault holds, and works on the fault's own links alone.
    # Masks and lags are (step, link, run), or broadcast to that.

    def cuts(self, here: "LocalFault", steps: range) -> Array | None:
        """Returns the links that are down for whole steps."""
        return None

    def loses(self, here: "LocalFault", steps: range, channel: int) -> Array | None:
        """Returns the single messages that are lost."""
        return None

    def lags(self, here: "LocalFault", steps: range, channel: int) -> Array | None:
        """Returns how many steps each message takes, up to `longest_delay`."""
        return None

    def alters(self, here: "LocalFault", messages: Array, steps: range, channel: int) -> Array:
        """Returns the messages as they arrive, as (step, link, component, run)."""
        return messages

    def corrupts(self, here: "LocalFault", samples: Samples) -> Array | None:
        """Returns y as its sensors read it. `samples` holds those sensors alone."""
        return None

    def _defines(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Fault, hook)


class LinkFault(Fault):
    """A link fault acts on every link, unless it is limited to some `links` or to the links of some `sensors`."""

    links: list[Pair] | None = None
    sensors: list[Label] | None = None
    one_way: bool = False  # With this it acts only from the first of a pair to the second, or away from `sensors`.

    def targets(self, graph: Graph) -> Targets:
        if self.links is None and self.sensors is None:
            if self.one_way and len(graph.links):
                raise BadInput("needs the key links or sensors, to say in which direction the fault acts", "one_way")
            return Targets(graph.every_link)
        sensors, named = graph.chosen(self.sensors or [], "sensors"), []
        for index, (a, b) in enumerate(self.links or []):
            named += graph.between(a, b, self.one_way, "links", index)
        incoming = NOBODY if self.one_way else graph.links_into(sensors)
        return Targets(np.unique(np.concatenate([np.array(named, np.int64), graph.links_from(sensors), incoming])))


@dataclass
class LocalFault:
    """A fault as one block has it: with the block's share of its targets, its random streams and its state."""

    fault: Fault
    targets: Targets
    _block_links: Links
    _block_sensors: Array
    runs: range
    seed: int
    state: dict[str, Array] = field(init=False)
    _strengths: tuple[range, Array] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.state = self.fault.initial(self)

    @cached_property
    def links(self) -> Links:
        """Its links in this block, each with its `sender` and `receiver` by their numbers in natural order."""
        every = self._block_links
        return every if len(self.targets.links) == len(every) else every[self.targets.links]

    @property
    def sensors(self) -> Array:
        """Its sensors in this block, by their numbers in natural order."""
        return self._block_sensors[self.targets.sensors]

    def strengths(self, steps: range) -> Array:
        """Returns its targets' strengths as (step or 1, link, 1). Every channel of a batch asks for the same."""
        assert self.targets.strengths is not None
        if self._strengths is None or self._strengths[0] != steps:
            self._strengths = steps, self.targets.strengths.at(steps)[:, :, None]
        return self._strengths[1]

    def on(self, links: Array | slice) -> "LocalFault":
        """Returns it as it acts on a batch that lists only some of the block's links."""
        if isinstance(links, slice):
            return self
        targets = self.targets.within(links, slice(0, len(self._block_sensors)))
        return replace(self, targets=targets, _block_links=self._block_links[links])

    @cached_property
    def each_sensor(self) -> Stream:
        return self._stream(self.sensors, self.sensors)

    @cached_property
    def each_direction(self) -> Stream:
        return self._stream(self.links.sender, self.links.receiver)

    @cached_property
    def each_link(self) -> Stream:
        """Both ends of a link draw the same."""
        ends = self.links.sender, self.links.receiver
        return self._stream(np.minimum(*ends), np.maximum(*ends))

    def save(self, rows: int) -> dict[str, Array]:
        """Returns its state with a row for each of the block's links or sensors, which is how checkpoints hold it."""
        saved = {}
        checked_state(State(**self.state), len(self._rows), len(self.runs))
        for name, values in self.state.items():
            saved[self._key(name)] = whole = np.zeros((rows, *values.shape[1:]), values.dtype)
            whole[self._rows] = values
        return saved

    def restore(self, saved: dict[str, Array]) -> None:
        self.state |= {name: saved[self._key(name)][self._rows] for name in self.state if self._key(name) in saved}

    @property
    def _rows(self) -> Array:
        return self.targets.links if len(self.targets.links) else self.targets.sensors

    def _key(self, name: str) -> str:
        return f"fault/{self.fault.name!r}/{name}"

    def _stream(self, a: Array, b: Array) -> Stream:
        return Stream(self.seed, f"fault/{self.fault.name}", a.astype(np.int64) << 32 | b, self.runs)
