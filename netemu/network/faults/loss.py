"""Faults that lose messages."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.model import Label, Probability
from netemu.network.faults.base import Fault, LinkFault, Placed, Reach
from netemu.network.graph import Graph


class Chance(LinkFault):
    probability: Probability

    def idle(self) -> str | None:
        return None if self.probability else "its probability is 0"


class LinkFailure(Chance):
    """A link is down both ways for a whole step, `probability` of the time.

    With `mean_burst`, it stays down for that many steps on average (Gilbert and Elliott's two-state chain).
    """

    kind: Literal["link-failure"] = "link-failure"
    mean_burst: Annotated[float, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.mean_burst is not None and self.probability > (most := self.mean_burst / (1 + self.mean_burst)):
            message = f"can be at most {most:.3g} with bursts of {self.mean_burst:g}, as a step parts them"
            raise BadInput(message, "probability")
        return self

    def initial(self, at: Placed) -> dict[str, Array]:
        return {} if self.mean_burst is None else {"down": np.zeros((len(at.links), len(at.runs)), bool)}

    def cuts(self, at: Placed, steps: range) -> Array:
        draws = at.each_link.uniform(steps)[:, :, 0]
        down = draws < self.probability
        if self.mean_burst is not None:
            stays = draws < 1 - 1 / self.mean_burst
            begins = draws < self.probability / (self.mean_burst * (1 - self.probability))
            for place, step in enumerate(steps):
                if step > self.start:  # the first step is drawn from the chain's steady state
                    down[place] = (at.state["down"] & stays[place]) | (~at.state["down"] & begins[place])
                at.state["down"] = down[place].copy()
        return down & at.on_links(steps)


class PacketLoss(Chance):
    """Each message, in each direction, is lost on its own."""

    kind: Literal["packet-loss"] = "packet-loss"

    def loses(self, at: Placed, steps: range, channel: int) -> Array:
        assert at.reach.links is not None  # a survey gives each link its own level
        rate = self.probability * at.reach.links[:, None]
        return (at.each_direction.uniform(steps, 1, channel)[:, :, 0] < rate) & at.on_links(steps)


class Outage(LinkFault):
    """Links are down from start to stop."""

    kind: Literal["outage"] = "outage"

    def cuts(self, at: Placed, steps: range) -> Array:
        return at.on_links(steps)


class Partition(Fault):
    """No message passes between groups. Sensors in no group form one more."""

    kind: Literal["partition"] = "partition"
    groups: Annotated[dict[Label, list[Label]] | list[list[Label]], Field(min_length=1)]

    def reach(self, graph: Graph) -> Reach:
        group = np.zeros(len(graph), int)
        named: dict = self.groups if isinstance(self.groups, dict) else dict(enumerate(self.groups))
        for number, (name, members) in enumerate(named.items(), 1):
            flags = graph.chosen(members, "groups", name)
            if group[flags].any():
                raise BadInput(f"sensor {graph.labels[flags & (group > 0)][0]!r} is in two groups", "groups", name)
            group[flags] = number
        return Reach(links=group[graph.links.sender] != group[graph.links.receiver])

    def cuts(self, at: Placed, steps: range) -> Array:
        return at.on_links(steps)
