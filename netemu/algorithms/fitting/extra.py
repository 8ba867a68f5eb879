"""EXTRA (Shi, Ling, Wu and Yin, 2015), with W̃ = (I + W) / 2."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from netemu.algorithms.assumptions import unfaulted
from netemu.algorithms.base import Facts, Needs, Neighbours
from netemu.algorithms.fitting.base import GradientMethod
from netemu.core.arrays import Array, State
from netemu.core.conditions import Condition
from netemu.problems.fitting import FittingSample


class Extra(GradientMethod):
    """Gradient descent, corrected by the sum of (mix θ − θ) / 2 over the steps before. It needs μL < 1 + λ_min.

    The difference of two such steps is θ⁺ = θ + mix θ − (θ⁻ + (mix θ)⁻) / 2 − μ (g − g⁻).
    """

    kind: Literal["extra"] = "extra"

    @property
    def network_needs(self) -> Needs:
        return Needs(both_ways=True, symmetric_weights=True)

    def start(self, estimate: Array) -> State:
        return State(estimate=estimate, correction=np.zeros_like(estimate))

    def step(self, state: State, sample: FittingSample, net: Neighbours) -> State:
        mixed = net.mix(state.estimate)
        estimate = mixed - self.step_size * sample.objective.gradient(state.estimate) + state.correction
        return State(estimate=estimate, correction=state.correction + (mixed - state.estimate) / 2)

    def longest_useful(self, gap: float, condition: float) -> float:
        """The mean's error falls by μL / condition a step, and the sensors' differences by about gap / 2μL."""
        return (gap * condition / 2) ** 0.5

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        yield from super().theory_conditions(facts)
        lasting = "it never makes up for a message that was lost or altered, so the optimum is no longer promised"
        yield unfaulted(self, facts, lasting, warns=True)
        if facts.graph.changes or self.combine_rule or self.send_rule:
            detail = "its links change" if facts.graph.changes else "it has combine or send"
            otherwise = f"{self.name}: its weights change from step to step, so the optimum is no longer promised."
            yield Condition(f"{self.name}: the weights are fixed", False, detail, otherwise, warns=True)
