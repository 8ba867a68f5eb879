"""Decentralized gradient descent (Nedić and Ozdaglar, 2009; with a fixed step, Yuan, Ling and Yin, 2016)."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from netemu.algorithms.assumptions import keeps_the_sum
from netemu.algorithms.base import Facts, Neighbours
from netemu.algorithms.fitting.base import GradientMethod
from netemu.core.arrays import State
from netemu.core.conditions import Condition
from netemu.problems.fitting import FittingSample


class GradientDescent(GradientMethod):
    """θ = mix θ − μ ∇f_i(θ). It is stable for μL < 1 + λ_min, and stops short of the optimum in proportion to μ."""

    kind: Literal["gradient-descent"] = "gradient-descent"

    share_of_limit: ClassVar[float] = 0.1

    def step(self, state: State, sample: FittingSample, net: Neighbours) -> State:
        return State(estimate=net.mix(state.estimate) - self.step_size * sample.objective.gradient(state.estimate))

    def longest_useful(self, gap: float, condition: float) -> float:
        """It stops short by about μL / gap, and nears that point by μL / condition a step. This is a middle way."""
        return gap * condition**0.5

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        yield from super().theory_conditions(facts)
        yield keeps_the_sum(self, facts, "gives some sensors' rows more weight. Use gradient-tracking instead")

    def advice_when_far(self, facts: Facts) -> str:
        return (
            "It may need more steps. Even then it stops short of the optimum, by a distance in proportion to mu. "
            "gradient-tracking goes all the way."
        )
