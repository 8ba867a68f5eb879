"""Faults that lose messages."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.model import Label, Probability
from netemu.faults.base import Fault, LinkFault, LocalFault, Targets


class Cut(Fault):
    """Its links are down for as long as it holds."""

    @property
    def drops_everything(self) -> bool:
        return True

    def cuts(self, here: LocalFault, steps: range) -> Array:
        return np.ones((1, 1, 1), bool)


class Chance(LinkFault):
    probability: Probability

    @property
    def drops_everything(self) -> bool:
        return self.probability == 1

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
            message = (
                f"can be at most {most:.3g} with bursts of {self.mean_burst:g} steps, "
                "as a link is up for at least one step between two bursts"
            )
            raise BadInput(message, "probability")
        return self

    @property
    def keeps_state(self) -> bool:
        return self.mean_burst is not None

    def initial(self, here: LocalFault) -> dict[str, Array]:
        return {} if self.mean_burst is None else {"down": np.zeros((len(here.links), len(here.runs)), bool)}

    def cuts(self, here: LocalFault, steps: range) -> Array:
        draws = here.each_link.uniform(steps)[:, :, 0]
        down = draws < self.probability
        if self.mean_burst is not None:
            stays = draws < 1 - 1 / self.mean_burst
            begins = draws < self.probability / (self.mean_burst * (1 - self.probability))
            for row, step in enumerate(steps):
                if step > self.start:  # the first step is drawn from the chain's steady state
                    down[row] = (here.state["down"] & stays[row]) | (~here.state["down"] & begins[row])
                here.state["down"] = down[row].copy()
        return down


class PacketLoss(Chance):
    """Each message, in each direction, is lost on its own."""

    kind: Literal["packet-loss"] = "packet-loss"

    def loses(self, here: LocalFault, steps: range, channel: int) -> Array:
        rate = self.probability if here.targets.strengths is None else here.strengths(steps)  # as a survey has them
        return here.each_direction.uniform(steps, 1, channel)[:, :, 0] < rate


class Outage(LinkFault, Cut):
    """Links are down from start to stop."""

    kind: Literal["outage"] = "outage"


class Partition(Cut):
    """No message passes between groups. Sensors in no group form one more."""

    kind: Literal["partition"] = "partition"
    groups: Annotated[dict[Label, list[Label]] | list[list[Label]], Field(min_length=1)]

    def targets(self, graph: Graph) -> Targets:
        group = np.zeros(len(graph), int)
        named: dict = self.groups if isinstance(self.groups, dict) else dict(enumerate(self.groups))
        for number, (name, labels) in enumerate(named.items(), 1):
            members = graph.chosen(labels, "groups", name)
            if len(taken := members[group[members] > 0]):
                raise BadInput(f"sensor {graph.labels[taken[0]]!r} is in two groups", "groups", name)
            group[members] = number
        return Targets(np.flatnonzero(group[graph.links.sender] != group[graph.links.receiver]))
