"""Sensors that lie."""

from typing import ClassVar, Literal

from pydantic import NonNegativeFloat

from netemu.core.arrays import Array
from netemu.core.graph import Graph
from netemu.faults.base import LocalFault, Targets
from netemu.faults.sensors import SensorFault


class Byzantine(SensorFault):
    """A liar computes honestly, and every message v that it sends becomes scale × v + offset + std × noise."""

    kind: Literal["byzantine"] = "byzantine"
    scale: float = 1
    offset: float = 0
    std: NonNegativeFloat = 0

    lies: ClassVar[bool] = True
    rank: ClassVar[int] = -1  # A lie comes before any fault of a link.

    def targets(self, graph: Graph) -> Targets:
        liars = graph.chosen(self.sensors, "sensors")
        return Targets(graph.links_from(liars), liars)

    def idle(self) -> str | None:
        honest = type(self) is Byzantine and (self.scale, self.offset, self.std) == (1, 0, 0)
        return "it changes nothing; state scale, offset or std" if honest else None

    def alters(self, here: LocalFault, messages: Array, steps: range, channel: int) -> Array:
        noise = self.std * here.each_direction.normal(steps, messages.shape[2], channel) if self.std else 0
        return self.scale * messages + self.offset + noise
