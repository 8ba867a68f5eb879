"""Consensus + innovations, with gains that decay."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat

from netemu.algorithms.base import Algorithm, Facts, Neighbours
from netemu.algorithms.lms import innovation
from netemu.core.arrays import Sample, State


class ConsensusInnovations(Algorithm):
    """θ_i += −β_k Σ_j (θ_i − θ_j) + α_k φ e, over the neighbours heard.

    α_k = alpha / t**alpha_decay and β_k = beta / t**beta_decay, with t = 1 + k / decay_steps.
    """

    kind: Literal["consensus-innovations"] = "consensus-innovations"
    alpha: PositiveFloat = 0.05
    beta: PositiveFloat | None = None  # by default 1 / (1 + the largest degree), which is stable
    alpha_decay: NonNegativeFloat = 1
    beta_decay: NonNegativeFloat = 0.25
    decay_steps: PositiveFloat = 100

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        t = 1 + sample.step / self.decay_steps
        alpha, beta = self.alpha * t**-self.alpha_decay, self.beta * t**-self.beta_decay
        consensus = beta * net.gap(state.estimate, weighted=False)
        return State(estimate=state.estimate - consensus + innovation(sample, state.estimate, alpha))

    def settle(self, facts: Facts) -> Self:
        return super().settle(facts).model_copy(update={"beta": self.beta or 1 / (1 + facts.largest_degree)})
