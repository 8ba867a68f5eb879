"""`send`: a sensor sends only what has changed enough. It acts in any algorithm's exchanges."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from netemu.core.arrays import Array, BadReturn
from netemu.core.compiled import Flags2, In4, Out3, OutFlags3, OutInts2, kernel
from netemu.core.model import Model


class SendRule(Model):
    """A sensor sends if it never has, if ‖v − what it last sent‖ > threshold, or if it has been silent for too long."""

    threshold: NonNegativeFloat
    at_least_every: Annotated[int, Field(ge=1, le=10**9)]

    def decide(self, values: Array, first_step: int, last: dict[str, Array], met: Array, sending: Array) -> None:
        """Clears the flags in `sending` of those that stay silent, and updates `last`, a channel's memory.

        `met` flags who has just gained a link, as (step, sensor). The new neighbour has heard nothing, so they send.
        """
        steps, sensors, components, runs = values.shape
        if not last:  # a step is stored plus one, so that 0 means never
            last |= {"value": np.zeros(values.shape[1:]), "step": np.zeros((sensors, runs), np.int64)}
        if (size := last["value"].shape[1]) != components:
            raise BadReturn(
                f"with send, a message must keep its size, but it changed from {size} to {components} numbers"
            )
        flags = sending.reshape(steps, sensors, runs)
        _decide(values, first_step, self.threshold, self.at_least_every, last["value"], last["step"], met, flags)


@kernel
def _decide(
    values: In4, first: int, threshold: float, every: int, last: Out3, when: OutInts2, met: Flags2, sending: OutFlags3
) -> None:
    steps, sensors, components, runs = values.shape
    for s in range(steps):
        now = first + s + 1
        for i in range(sensors):
            for r in range(runs):
                moved = 0.0
                for c in range(components):
                    moved += (values[s, i, c, r] - last[i, c, r]) ** 2
                due = when[i, r] == 0 or now - when[i, r] >= every or met[s, i]
                sending[s, i, r] &= due or not np.sqrt(moved) <= threshold
                if sending[s, i, r]:
                    when[i, r] = now
                    for c in range(components):
                        last[i, c, r] = values[s, i, c, r]
