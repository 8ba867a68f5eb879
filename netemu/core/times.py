"""How the times in users' files fall on steps."""

from typing import Any, NamedTuple

import numpy as np

from netemu.core.arrays import Array

ROUNDING = 1e-6  # of a step; so 0.3 is in step 3 when a step is 0.1


def written(time: Any) -> str:
    """Returns a date or a counter's value as a message shows it."""
    if isinstance(time, np.datetime64):
        return str(time.astype("datetime64[us]")).replace("T", " ").removesuffix(".000000")
    return f"{time:.15g}"


class Timing(NamedTuple):
    """What a scenario says of the times in a network's file."""

    interval: float | str | None
    repeats: bool


class TimeAxis(NamedTuple):
    origin: Any  # the time of step 0, as a number or a date
    length: Any  # of a step

    def elapsed(self, time: Array) -> Array:
        """Returns the times in steps, with their fractions."""
        return (time - self.origin) / self.length

    def holding(self, time: Array) -> Array:
        """Returns the step in which each time lies."""
        return np.floor(self.elapsed(time) + ROUNDING).astype(np.int64)

    def after(self, time: Array) -> Array:
        """Returns the first step that begins at each time or later."""
        return np.ceil(self.elapsed(time) - ROUNDING).astype(np.int64)
