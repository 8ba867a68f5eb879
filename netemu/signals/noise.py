"""Measurement noise. Every kind has mean 0 and the stated standard deviation."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, SerializeAsAny

from netemu.core.arrays import Array
from netemu.core.graph import Graph
from netemu.core.model import Label, Model, kinds_of, one_of
from netemu.core.per_sensor import in_order
from netemu.core.random import Stream
from netemu.core.sums import dot

Correlation = Annotated[float, Field(gt=-1, lt=1)]


class Noise(Model):
    kind: str
    # One level, a list in the sensors' order, or a level by label.
    std: NonNegativeFloat | list[NonNegativeFloat] | dict[Label, NonNegativeFloat]

    remembers: ClassVar[bool] = False  # whether a draw depends on the one before

    def levels(self, graph: Graph) -> Array:
        """Returns the standard deviations, as (sensor or 1, 1, 1)."""
        levels = in_order(self.std, graph, "std", "level") if isinstance(self.std, list | dict) else self.std
        return np.array(levels, float).reshape(-1, 1, 1)

    def unit(self, stream: Stream, steps: range, last: Array) -> Array:
        """Returns a batch with variance 1. `last` is the step before, as (sensor, component, run)."""
        raise NotImplementedError


class GaussianNoise(Noise):
    kind: Literal["gaussian"] = "gaussian"

    def unit(self, stream: Stream, steps: range, last: Array) -> Array:
        return stream.normal(steps, last.shape[1])


class UniformNoise(Noise):
    kind: Literal["uniform"] = "uniform"

    def unit(self, stream: Stream, steps: range, last: Array) -> Array:
        return (stream.uniform(steps, last.shape[1]) - 0.5) * math.sqrt(12)


class HeavyTailedNoise(Noise):
    """This noise follows Student's t."""

    kind: Literal["heavy-tailed"] = "heavy-tailed"
    degrees_of_freedom: Annotated[int, Field(ge=3, le=30)] = 3

    def unit(self, stream: Stream, steps: range, last: Array) -> Array:
        freedom, (sensors, components, runs) = self.degrees_of_freedom, last.shape
        parts = stream.normal(steps, components * freedom, 1).reshape(-1, sensors, components, freedom, runs)
        return stream.normal(steps, components) * np.sqrt((freedom - 2) / dot(parts, parts)[..., 0, :])


class ColouredNoise(Noise):
    """This noise is Gaussian, and correlated from one step to the next."""

    kind: Literal["coloured"] = "coloured"
    correlation: Correlation = 0.9

    remembers: ClassVar[bool] = True

    def unit(self, stream: Stream, steps: range, last: Array) -> Array:
        return correlated(stream.normal(steps, last.shape[1]), steps, last, self.correlation)


def correlated(white: Array, steps: range, last: Array, correlation: float) -> Array:
    """Turns white draws, in place, into a first-order autoregression that is stationary from step 0."""
    white[int(steps.start == 0) :] *= math.sqrt(1 - correlation**2)
    for now in white:
        now += correlation * last
        last = now
    return white


NOISES = kinds_of(GaussianNoise, UniformNoise, HeavyTailedNoise, ColouredNoise)
AnyNoise = Annotated[SerializeAsAny[Noise], one_of(NOISES, default="gaussian")]
