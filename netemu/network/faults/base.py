"""What every fault states, and the hooks through which it acts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from netemu.core.arrays import Array, Samples
from netemu.core.errors import BadInput
from netemu.core.model import Label, Model, Pair
from netemu.core.random import Stream
from netemu.network.graph import Graph, Links


class Reach(NamedTuple):
    """Where a fault acts: a level for each directed link, 0 where it does not, and a flag for each sensor."""

    links: Array | None = None
    sensors: Array | None = None

    def part(self, links: Array | slice, sensors: Array) -> "Reach":
        return Reach(
            None if self.links is None else self.links[links], None if self.sensors is None else self.sensors[sensors]
        )


class Fault(Model):
    """Holds for start ≤ step < stop. Its name, by default its kind and ordinal, picks its random stream."""

    kind: str
    name: Label | None = None
    start: NonNegativeInt = 0
    stop: NonNegativeInt | None = None

    # The keys that name sensors. An actor gets its own part of the reach in their place.
    naming: ClassVar[tuple[str, ...]] = ("sensors", "links", "groups")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.stop is not None and self.stop < self.start:
            raise BadInput(f"comes before start, which is {self.start}", "stop")
        return self

    def reach(self, graph: Graph) -> Reach:
        raise NotImplementedError

    def idle(self) -> str | None:
        """Why its parameters keep it from ever firing, if they do."""
        return None

    def meets(self, steps: range) -> bool:
        return self.start < steps.stop and (self.stop is None or self.stop > max(steps.start, self.start))

    def holds(self, steps: range) -> Array:
        each = np.arange(steps.start, steps.stop)
        return (each >= self.start) & (self.stop is None or each < self.stop)

    def initial(self, at: "Placed") -> dict[str, Array]:
        """Its state, by link if it acts on links and by sensor if not."""
        return {}

    # Each hook serves a batch of steps. Masks and lags are (step, link, run), or broadcast to that.

    def cuts(self, at: "Placed", steps: range) -> Array | None:
        """Links that are down for whole steps."""
        return None

    def loses(self, at: "Placed", steps: range, channel: int) -> Array | None:
        """Single messages that are lost."""
        return None

    def lags(self, at: "Placed", steps: range, channel: int) -> Array | None:
        return None

    def corrupts(self, at: "Placed", samples: Samples) -> Samples:
        return samples


class LinkFault(Fault):
    """On every link, unless limited to some `links` or to the links of some `sensors`."""

    links: list[Pair] | None = None
    sensors: list[Label] | None = None
    one_way: bool = False  # only from the first of a pair to the second, or away from `sensors`

    def reach(self, graph: Graph) -> Reach:
        chosen = np.full(len(graph.links), self.links is None and self.sensors is None)
        if self.one_way and chosen.any():
            raise BadInput("needs links or sensors, to tell which way", "one_way")
        for place, (a, b) in enumerate(self.links or []):
            chosen[graph.link(a, b, "links", place)] = True
            chosen[graph.link(b, a)] |= not self.one_way
        if self.sensors:
            flags = graph.chosen(self.sensors, "sensors")
            chosen |= flags[graph.links.sender] | (flags[graph.links.receiver] & (not self.one_way))
        return Reach(links=chosen)


class Distortion(LinkFault):
    """Changes messages on their way. Those of lower `rank` act first."""

    rank: ClassVar[int]

    def distort(self, at: "Placed", messages: Array, steps: range, channel: int) -> Array:
        raise NotImplementedError

    def bits_sent(self) -> int:
        """For each number."""
        return 64


@dataclass
class Placed:
    """A fault as one block has it."""

    fault: Fault
    reach: Reach
    links: Links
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

    def _stream(self, a: Array, b: Array) -> Stream:
        return Stream(self.seed, f"fault/{self.fault.name}", a.astype(np.int64) << 32 | b, self.runs)

    def on_links(self, steps: range) -> Array:
        """Where and when it acts, as (step, link, 1)."""
        assert self.reach.links is not None
        return self.fault.holds(steps)[:, None, None] & (self.reach.links != 0)[:, None]

    def on_sensors(self, steps: range) -> Array:
        """As (step, sensor)."""
        assert self.reach.sensors is not None
        return self.fault.holds(steps)[:, None] & self.reach.sensors
