"""Sensors that sleep. One that sleeps takes no sample, has no link and keeps its estimate."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from netemu.core.arrays import Array
from netemu.core.changes import Changes, Present, Trace
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.limits import LIMITS
from netemu.core.model import Model
from netemu.core.random import Stream


class Sleep(Model):
    """A sensor is awake at each step with the probability `awake`, or for that share of every `period` steps."""

    awake: Annotated[float, Field(gt=0, le=1)]
    period: Annotated[int, Field(ge=1, le=LIMITS["steps"])] | None = None
    together: bool = False  # With this all sensors sleep at the same steps.

    @model_validator(mode="after")
    def _whole_steps(self) -> Self:
        if self.period and abs((steps := self.awake * self.period) - max(1, round(steps))) > 0.05:
            problem = f"{self.awake:g} of {self.period} steps is not a whole number of steps"
            raise BadInput(f"{problem}; change awake or period", "awake")
        return self

    def over(self, graph: Graph, seed: int) -> Changes:
        links = graph.changes or Trace.lasting(len(graph), graph.links.sender, graph.links.receiver)
        return Sleeping(self, seed, links)


@dataclass
class Sleeping(Changes):
    sleep: Sleep
    seed: int
    awake_links: Changes  # These would be present if no sensor slept.

    def __post_init__(self) -> None:
        self.sensors, self.length = self.awake_links.sensors, self.awake_links.length

    def asleep(self, steps: range, sensors: Array) -> Array:
        sleep = self.sleep
        stream = Stream(self.seed, "sleep", 0 * sensors if sleep.together else sensors, range(1))
        if sleep.period is None:
            return stream.uniform(steps)[:, :, 0, 0] >= sleep.awake
        phase = 0 * sensors if sleep.together else (stream.uniform(range(1)).ravel() * sleep.period).astype(np.int64)
        return (np.arange(steps.start, steps.stop)[:, None] + phase) % sleep.period >= round(sleep.awake * sleep.period)

    def present(self, steps: range) -> Present:
        links, asleep = self.awake_links.present(steps), self.asleep(steps, np.arange(self.sensors))
        return links.only(~(asleep[links.row, links.sender] | asleep[links.row, links.receiver]))

    def around(self, near: Array) -> Self:
        return replace(self, awake_links=self.awake_links.around(near))
