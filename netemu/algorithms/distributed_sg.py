"""Gan and Liu, "Convergence of the Distributed SG Algorithm Under Cooperative Excitation Condition"."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from netemu.algorithms.base import Facts, Neighbours, PaperRule
from netemu.algorithms.sg import Gradient
from netemu.core.arrays import Array, Sample, Samples, State
from netemu.core.conditions import Condition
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

    @property
    def paper_rule(self) -> PaperRule | None:
        """A subclass may have changed the update, so it has none."""
        if type(self) is not DistributedSG or not self.has_one_mu:
            return None
        if self.combine_rule or self.send_rule or self.weights_rule:
            return None
        rounds = self.diffusion_rounds if self.consensus == "diffused" else None
        return PaperRule(self.initial or [], self.mu, self.forgetting, self.gain, self.nu, rounds)

    def settle(self, facts: Facts) -> Self:
        settled = super().settle(facts)
        if self.diffusion_rounds is not None or self.consensus == "constant":
            return settled
        diameter, exact = facts.diameter
        if not exact:
            message = (
                "is required above 5,000 sensors, where its default, the network's diameter, takes too long to find. "
                f"That diameter is at least {diameter}"
            )
            raise BadInput(message, "diffusion_rounds")
        return settled.model_copy(update={"diffusion_rounds": diameter})

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        yield from facts.ideal_conditions
        name, bound = self.name, np.max(self.mu) * (1 + 4 * self.nu)
        unstable = (
            f"{name}: μ(1+4ν) is {bound:.3g}, not below 1, so the theory does not promise stability. Lower mu or nu."
        )
        yield Condition(f"{name}: μ(1+4ν) < 1", bound < 1, f"{bound:.4g}", unstable, warns=True)
        if not self.has_one_mu:
            yield Condition(
                f"{name}: all sensors have one μ", False, "each has its own", f"{name}: μ differs by sensor."
            )
        if (self.forgetting, self.gain, self.consensus) != (1, 1, "diffused"):
            changed = "forgetting, gain or consensus is changed"
            yield Condition(f"{name}: the rule is the paper's", False, changed, f"{name}: {changed} from the paper's.")
        if self.consensus == "constant":
            return
        rounds, (diameter, exact) = self.diffusion_rounds or 0, facts.diameter
        known = f"{'' if exact else 'at least '}{diameter}"
        yield Condition(
            f"{name}: Q ≥ diameter",
            rounds >= diameter if exact or not diameter <= rounds < 2 * diameter else None,
            f"Q is {rounds}, the diameter {known}",
            f"{name}: Q is {rounds}, below the diameter of {known}, so what one sensor measures does not reach "
            "all others within a step, and the theory does not promise convergence. Raise diffusion_rounds.",
            warns=True,
        )
        for fault in facts.faults_that_zero_small_numbers[:1]:
            ends = (
                f"{fault} rounds to a grid, so the consensus gain x arrives as 0 once it is small, and the sensors "
                "then stop cooperating. Quantize with bits to avoid that."
            )
            yield Condition(
                "A small consensus gain x is not rounded to 0", False, f"{fault} has a grid", ends, warns=True
            )
