"""Faults of the sensors themselves."""

from typing import ClassVar, Literal

import numpy as np

from netemu.core.arrays import Array, Samples
from netemu.core.graph import Graph
from netemu.core.model import Label
from netemu.faults.base import Fault, LocalFault, Targets
from netemu.faults.loss import Cut


class SensorFault(Fault):
    """A sensor fault acts on some `sensors`."""

    sensors: list[Label]

    def targets(self, graph: Graph) -> Targets:
        return Targets(sensors=graph.chosen(self.sensors, "sensors"))


class Crash(SensorFault, Cut):
    """A sensor measures, sends and hears nothing. It returns with its state, or with `reset` as new."""

    kind: Literal["crash"] = "crash"
    reset: bool = False

    halts: ClassVar[bool] = True

    def targets(self, graph: Graph) -> Targets:
        down = graph.chosen(self.sensors, "sensors")
        leaving = graph.links_from(down)
        return Targets(np.union1d(graph.links_into(down), leaving), down, leaving=leaving)

    @property
    def resets_at(self) -> int | None:
        return self.stop if self.reset and self.stop != self.start else None


class Biased(SensorFault):
    """A sensor adds `offset` to each reading of y."""

    kind: Literal["biased"] = "biased"
    offset: float

    def idle(self) -> str | None:
        return None if self.offset else "its offset is 0"

    def corrupts(self, here: LocalFault, samples: Samples) -> Array:
        return samples.y + (self.offset if samples.exponent is None else np.ldexp(self.offset, -samples.exponent))


class Stuck(SensorFault):
    """A sensor reads y as `value`, or without one repeats its first reading from `start` on."""

    kind: Literal["stuck"] = "stuck"
    value: float | None = None

    def initial(self, here: LocalFault) -> dict[str, Array]:
        shape = len(here.targets.sensors), 1, len(here.runs)
        return {"y": np.full(shape, np.nan if self.value is None else self.value), "exponent": np.zeros(shape, int)}

    def corrupts(self, here: LocalFault, samples: Samples) -> Array:
        taken, held = samples.taken[:, :, None, None], here.state
        exponent = np.zeros(samples.y.shape, int) if samples.exponent is None else samples.exponent
        sticks = np.isnan(held["y"]) & taken.any(axis=0)
        first = taken.argmax(axis=0)[None]
        for name, values in ("y", samples.y), ("exponent", exponent):
            held[name] = np.where(sticks, np.take_along_axis(values, first, axis=0)[0], held[name])
        return np.ldexp(held["y"], held["exponent"] - exponent)
