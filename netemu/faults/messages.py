"""Faults that delay or change messages."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from netemu.core.arrays import Array
from netemu.core.errors import BadInput
from netemu.faults.base import FULL_PRECISION, LinkFault, LocalFault

Steps = Annotated[NonNegativeInt, Field(le=10**15)]


class Delay(LinkFault):
    """Messages take `steps`, or with `up_to` a whole number of steps drawn evenly from `steps` to that."""

    kind: Literal["delay"] = "delay"
    steps: Steps = 0
    up_to: Steps | None = None

    @model_validator(mode="after")
    def _a_range(self) -> Self:
        if self.longest_delay < self.steps:
            raise BadInput(f"is below steps, which is {self.steps}", "up_to")
        return self

    @property
    def shortest_delay(self) -> int:
        return self.steps

    @property
    def longest_delay(self) -> int:
        return self.steps if self.up_to is None else self.up_to

    def idle(self) -> str | None:
        return None if self.longest_delay else "it delays by 0 steps"

    def lags(self, here: LocalFault, steps: range, channel: int) -> Array:
        if self.longest_delay == self.steps:
            return np.full((1, 1, 1), self.steps)
        draws = here.each_direction.uniform(steps, 1, channel)[:, :, 0]
        draws *= self.longest_delay - self.steps + 1
        lags = draws.astype(np.int64)
        lags += self.steps
        return lags


class Quantize(LinkFault):
    """Rounds each number to `bits` significant bits, or to a multiple of `grid`."""

    kind: Literal["quantize"] = "quantize"
    bits: Annotated[int, Field(ge=1, le=53)] | None = None
    grid: PositiveFloat | None = None

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.bits is None) == (self.grid is None):
            raise BadInput("state one of bits and grid")
        return self

    def alters(self, here: LocalFault, messages: Array, steps: range, channel: int) -> Array:
        if self.bits is None:
            return np.rint(messages / self.grid) * self.grid
        fraction, exponent = np.frexp(messages)
        return np.ldexp(np.rint(fraction * 2.0**self.bits), exponent - self.bits)

    @property
    def zeroes_small_numbers(self) -> bool:
        return self.grid is not None

    @property
    def bits_sent(self) -> int:
        """A sign and float64's exponent travel too, and the leading bit need not."""
        return FULL_PRECISION if self.bits is None else self.bits + 11


class LinkNoise(LinkFault):
    """Adds Gaussian noise to each number."""

    kind: Literal["link-noise"] = "link-noise"
    std: NonNegativeFloat
    rank: ClassVar[int] = 1

    def idle(self) -> str | None:
        return None if self.std else "its std is 0"

    def alters(self, here: LocalFault, messages: Array, steps: range, channel: int) -> Array:
        return messages + self.std * here.each_direction.normal(steps, messages.shape[2], channel)
