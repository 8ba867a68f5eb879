"""Gan and Liu, "Convergence of the Distributed SG Algorithm Under Cooperative Excitation Condition"."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from netemu.algorithms.base import Facts, Neighbours
from netemu.algorithms.sg import Gradient
from netemu.core.arrays import Array, Sample, Samples, State
from netemu.core.errors import BadInput
from netemu.core.sums import dot


class DistributedSG(Gradient):
    """Algorithm 1:

        x  = ‖φ‖² / r, mixed Q times
        z  = x (θ − mix θ)
        θ += μ φ e / r − μ ν (z − mix z)

    It converges on a connected graph with symmetric weights if μ(1 + 4ν) < 1, Q is at least the diameter,
    and the sensors together excite every direction.
    """

    kind: Literal["distributed-sg"] = "distributed-sg"
    nu: NonNegativeFloat = 0.7
    diffusion_rounds: Annotated[int, Field(ge=0, le=100_000)] | None = None  # Q; by default the diameter
    consensus: Literal["diffused", "constant"] = "diffused"  # constant: x = 1

    def prepare(self, memory: State, samples: Samples, net: Neighbours) -> tuple[State, tuple[Array, ...]]:
        energy = dot(samples.phi, samples.phi)
        memory, r = self.divisor(memory, energy, samples.exponent)
        if self.consensus == "constant":
            return memory, (self.mu / r, np.ones_like(r))
        x = energy / r
        for _ in range(self.diffusion_rounds or 0):
            x = net.mix(x)
        return memory, (self.mu / r, x)

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        rate, x = sample.prepared
        error = sample.y - dot(sample.phi, state.estimate)
        z = x * net.gap(state.estimate)
        return State(estimate=state.estimate + rate * error * sample.phi - self.mu * self.nu * net.gap(z))

    def settle(self, facts: Facts) -> Self:
        settled = super().settle(facts)
        if self.diffusion_rounds is not None or self.consensus == "constant":
            return settled
        diameter, exact = facts.diameter
        if not exact:
            message = f"is required above 5,000 sensors; the diameter is at least {diameter}"
            raise BadInput(message, "diffusion_rounds")
        return settled.model_copy(update={"diffusion_rounds": diameter})

    def cautions(self, facts: Facts) -> list[str]:
        found = []
        if (bound := self.mu * (1 + 4 * self.nu)) >= 1:
            found.append(f"μ(1+4ν) is {bound:.3g}, not below 1, so the theory does not promise stability.")
        diameter, exact = facts.diameter
        if self.consensus == "diffused" and (self.diffusion_rounds or 0) < diameter:
            found.append(
                f"Q is {self.diffusion_rounds}, below the diameter of {'' if exact else 'at least '}{diameter}, "
                "so the theory does not promise that distant sensors' excitation makes it converge."
            )
        return found
