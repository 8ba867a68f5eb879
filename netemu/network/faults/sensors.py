"""Faults of the sensors themselves."""

from dataclasses import replace
from typing import Literal

import numpy as np

from netemu.core.arrays import Array, Samples
from netemu.core.model import Label
from netemu.network.faults.base import Fault, Placed, Reach
from netemu.network.graph import Graph


class SensorFault(Fault):
    sensors: list[Label]

    def reach(self, graph: Graph) -> Reach:
        return Reach(sensors=graph.chosen(self.sensors, "sensors"))


class Crash(SensorFault):
    """A sensor measures, sends and hears nothing. It returns with its state, or with `reset` as new."""

    kind: Literal["crash"] = "crash"
    reset: bool = False

    def reach(self, graph: Graph) -> Reach:
        down = graph.chosen(self.sensors, "sensors")
        return Reach(down[graph.links.sender] | down[graph.links.receiver], down)

    def cuts(self, at: Placed, steps: range) -> Array:
        return at.on_links(steps)

    def corrupts(self, at: Placed, samples: Samples) -> Samples:
        return samples.without(at.on_sensors(samples.steps))

    @property
    def resets_at(self) -> int | None:
        return self.stop if self.reset and self.stop != self.start else None


class Biased(SensorFault):
    """Adds `offset` to each reading of y."""

    kind: Literal["biased"] = "biased"
    offset: float

    def idle(self) -> str | None:
        return None if self.offset else "its offset is 0"

    def corrupts(self, at: Placed, samples: Samples) -> Samples:
        offset = self.offset if samples.exponent is None else np.ldexp(self.offset, -samples.exponent)
        return replace(samples, y=np.where(_affected(at, samples), samples.y + offset, samples.y))


class Stuck(SensorFault):
    """Reads y as `value`, or without one repeats its first reading from `start` on."""

    kind: Literal["stuck"] = "stuck"
    value: float | None = None

    def initial(self, at: Placed) -> dict[str, Array]:
        assert at.reach.sensors is not None
        shape = (len(at.reach.sensors), 1, len(at.runs))
        return {"y": np.full(shape, np.nan if self.value is None else self.value), "exponent": np.zeros(shape, int)}

    def corrupts(self, at: Placed, samples: Samples) -> Samples:
        affected, held = _affected(at, samples), at.state
        exponent = np.zeros(samples.y.shape, int) if samples.exponent is None else samples.exponent
        sticks = np.isnan(held["y"]) & affected.any(axis=0)
        first = affected.argmax(axis=0)[None]
        for name, values in ("y", samples.y), ("exponent", exponent):
            held[name] = np.where(sticks, np.take_along_axis(values, first, axis=0)[0], held[name])
        return replace(samples, y=np.where(affected, np.ldexp(held["y"], held["exponent"] - exponent), samples.y))


def _affected(at: Placed, samples: Samples) -> Array:
    return (at.on_sensors(samples.steps) & samples.taken)[:, :, None, None]
