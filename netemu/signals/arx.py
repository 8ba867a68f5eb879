"""A plant at each sensor: y ← a₁y₁ + … + b₁u₁ + … + noise, with the newest values first and θ = (a, b)."""

from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from netemu.core.arrays import Array, State
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.model import Model
from netemu.core.sums import dot
from netemu.signals.base import Site
from netemu.signals.linear import Regressors, Signal


class Control(Model):
    """Picks the input that would bring y to the reference if the sensor's estimate were right."""

    reference: float = 1
    period: PositiveInt | None = None  # With this the reference is a square wave between ±reference.
    least_gain: PositiveFloat = 0.1  # b₁ is taken to be at least this large.
    limit: PositiveFloat = 100  # The input is clipped at this size.

    def input(self, step: int, phi: Array, estimate: Array, newest: int) -> Array:
        """Returns the input. `phi` has 0 where that input will go."""
        sign = -1 if self.period and step % self.period >= self.period / 2 else 1
        gain = estimate[:, newest : newest + 1]
        gain = np.where(gain < 0, -1, 1) * np.maximum(np.abs(gain), self.least_gain)
        return np.clip((sign * self.reference - dot(phi, estimate)) / gain, -self.limit, self.limit)


class Arx(Signal):
    """The input is white noise of `input_std`, added to the control law's if there is one."""

    kind: Literal["arx"] = "arx"
    output_lags: NonNegativeInt = 1
    input_std: NonNegativeFloat = 1
    control: Control | None = None

    @property
    def closed_loop(self) -> bool:
        return self.control is not None

    def own_data(self, graph: Graph) -> dict[str, Any]:
        if self.output_lags >= self.dimension():
            why = "as at least one of them must multiply the input"
            raise BadInput(f"must be less than the number of values in theta, {self.dimension()}, {why}", "output_lags")
        return {}

    def start(self, site: Site) -> State:
        return State(past=np.zeros(site.shape))

    def respond(
        self, state: State, site: Site, steps: range, estimate: Array | None, theta: Array, noise: Array
    ) -> tuple[Regressors, Array]:
        inputs = self.input_std * site.stream("regressors").normal(steps)
        phi, y = np.empty((len(steps), *site.shape)), np.empty(inputs.shape)
        past, newest = state.past.copy(), self.output_lags
        for row, step in enumerate(steps):
            if self.control and estimate is not None:
                inputs[row] += self.control.input(step, past, estimate, newest)
            past[:, newest : newest + 1] = inputs[row]
            phi[row], y[row] = past, dot(past, theta[row]) + noise[row]
            past[:, 1:], past[:, :1], past[:, newest] = phi[row, :, :-1], y[row], 0
        return Regressors(State(past=past), phi), y
