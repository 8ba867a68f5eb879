"""Faults that delay or change messages."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.network.faults.base import Distortion, LinkFault, Placed


class Delay(LinkFault):
    """Messages take `steps`, or with `up_to` a whole number of steps drawn evenly from `steps` to that."""

    kind: Literal["delay"] = "delay"
    steps: NonNegativeInt = 0
    up_to: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _a_range(self) -> Self:
        if self.longest < self.steps:
            raise BadInput(f"is below steps, which is {self.steps}", "up_to")
        return self

    @property
    def longest(self) -> int:
        return self.steps if self.up_to is None else self.up_to

    def idle(self) -> str | None:
        return None if self.longest else "it delays by 0 steps"

    def lags(self, at: Placed, steps: range, channel: int) -> Array:
        if self.longest == self.steps:
            return self.steps * at.on_links(steps)
        draws = at.each_direction.uniform(steps, 1, channel)[:, :, 0]
        return (self.steps + (draws * (self.longest - self.steps + 1)).astype(np.int64)) * at.on_links(steps)


class Quantize(Distortion):
    """Rounds each number to `bits` significant bits, or to a multiple of `grid`."""

    kind: Literal["quantize"] = "quantize"
    bits: Annotated[int, Field(ge=1, le=53)] | None = None
    grid: PositiveFloat | None = None
    rank: ClassVar[int] = 0

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.bits is None) == (self.grid is None):
            raise BadInput("state one of bits and grid")
        return self

    def distort(self, at: Placed, messages: Array, steps: range, channel: int) -> Array:
        if self.bits is None:
            return np.rint(messages / self.grid) * self.grid
        fraction, exponent = np.frexp(messages)
        return np.ldexp(np.rint(fraction * 2.0**self.bits), exponent - self.bits)

    def bits_sent(self) -> int:
        """A sign and float64's exponent travel too, and the leading bit need not."""
        return 64 if self.bits is None else self.bits + 11


class LinkNoise(Distortion):
    """Adds Gaussian noise to each number."""

    kind: Literal["link-noise"] = "link-noise"
    std: NonNegativeFloat
    rank: ClassVar[int] = 1

    def idle(self) -> str | None:
        return None if self.std else "its std is 0"

    def distort(self, at: Placed, messages: Array, steps: range, channel: int) -> Array:
        return messages + self.std * at.each_direction.normal(steps, messages.shape[2], channel)
