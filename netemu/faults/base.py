"""What every fault states about itself, and the hooks through which it acts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from netemu.core.arrays import Array, Samples
from netemu.core.errors import BadInput
from netemu.core.graph import Graph, Links
from netemu.core.model import Label, Model, Pair
from netemu.core.random import Stream

NOBODY = np.zeros(0, np.int64)
FULL_PRECISION = 64  # bits for each number of a message


class Targets(NamedTuple):
    """The directed links and the sensors that a fault acts on, by their numbers in ascending order.

    A fault costs time and memory in proportion to these, and not to the size of the network.
    """

    links: Array = NOBODY
    sensors: Array = NOBODY
    strengths: Array | None = None  # for each of `links`, where the fault is not equally strong on all

    def within(self, links: Array | slice, sensors: Array | slice) -> "Targets":
        """Returns those among a block's links and sensors, numbered as the block numbers them."""
        kept, own_links = _among(self.links, links)
        strengths = None if self.strengths is None else self.strengths[kept]
        return Targets(own_links, _among(self.sensors, sensors)[1], strengths)


def _among(numbers: Array, held: Array | slice) -> tuple[Array | slice, Array]:
    """Returns which of the numbers are held, and where."""
    if isinstance(held, slice):
        kept = slice(*np.searchsorted(numbers, [held.start, held.stop]))
        return kept, numbers[kept] - held.start if held.start else numbers[kept]
    _, found, positions = np.intersect1d(numbers, held, assume_unique=True, return_indices=True)
    return found, positions


class Fault(Model):
    """A fault holds for start ≤ step < stop. Its name, by default its kind and ordinal, picks its random stream."""

    kind: str
    name: Label | None = None
    start: NonNegativeInt = 0
    stop: NonNegativeInt | None = None

    # The keys that name sensors. An actor gets its own part of the targets in their stead.
    naming: ClassVar[tuple[str, ...]] = ("sensors", "links", "groups")
    # Its sensors measure and hear nothing, their estimates stand still, and they are not scored.
    halts: ClassVar[bool] = False
    # Of two faults that alter a message, the one of lower rank acts first.
    rank: ClassVar[int] = 0

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.stop is not None and self.stop < self.start:
            raise BadInput(f"comes before start, which is {self.start}", "stop")
        return self

    def targets(self, graph: Graph) -> Targets:
        raise NotImplementedError

    def idle(self) -> str | None:
        """Says why its parameters keep it from ever firing, if they do."""
        return None

    def while_it_holds(self, steps: range) -> range:
        return range(max(steps.start, self.start), steps.stop if self.stop is None else min(steps.stop, self.stop))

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
    one_way: bool = False  # only from the first of a pair to the second, or away from `sensors`

    def targets(self, graph: Graph) -> Targets:
        if self.links is None and self.sensors is None:
            if self.one_way and len(graph.links):
                raise BadInput("needs links or sensors, to tell which way", "one_way")
            return Targets(graph.every_link)
        pairs = enumerate(self.links or [])
        named = np.array([graph.link(a, b, "links", index) for index, (a, b) in pairs], np.int64)
        chosen = np.concatenate([named, graph.back(graph.links_into(graph.chosen(self.sensors or [], "sensors")))])
        return Targets(np.unique(chosen) if self.one_way else np.union1d(chosen, graph.back(chosen)))


@dataclass
class LocalFault:
    """A fault as one block has it: with the block's share of its targets, its random streams and its state."""

    fault: Fault
    targets: Targets
    links: Links  # those among the targets
    runs: range
    seed: int
    state: dict[str, Array] = field(init=False)

    def __post_init__(self) -> None:
        self.state = self.fault.initial(self)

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
