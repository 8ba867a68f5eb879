"""Gradient tracking (Nedić, Olshevsky and Shi, 2017). With one-way links it is push-pull (Pu and others, 2021)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from netemu.algorithms.base import Facts, Needs, Neighbours
from netemu.algorithms.fitting.base import GradientMethod
from netemu.algorithms.fitting.tracking_limit import tracking_limit
from netemu.core.arrays import Array, State
from netemu.core.conditions import Condition
from netemu.core.graph import Graph
from netemu.problems.fitting import FittingSample


class GradientTracking(GradientMethod):
    """θ⁺ = mix θ − μ d, and d⁺ = push(d) + ∇f_i(θ⁺) − ∇f_i(θ), from d = ∇f_i(θ₀). So Σ d stays Σ ∇f_i.

    The state keeps d − ∇f_i(θ), which starts at 0 and takes one gradient a step.
    """

    kind: Literal["gradient-tracking"] = "gradient-tracking"

    @property
    def network_needs(self) -> Needs:
        return Needs(push=True)

    def start(self, estimate: Array) -> State:
        return State(estimate=estimate, correction=np.zeros_like(estimate))

    def step(self, state: State, sample: FittingSample, net: Neighbours) -> State:
        gradient = sample.objective.gradient(state.estimate)
        direction = gradient + state.correction
        estimate = net.mix(state.estimate) - self.step_size * direction
        return State(estimate=estimate, correction=net.push(direction) - gradient)

    def limit(self, graph: Graph) -> float:
        return tracking_limit(graph)

    def longest_useful(self, gap: float, condition: float) -> float:
        """The mean's error falls by μL / condition a step, and the sensors' differences by about gap² / μL."""
        return gap * condition**0.5

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        yield from super().theory_conditions(facts)
        late = next((fault.name for fault, _ in facts.faults if fault.longest_delay), None)
        otherwise = f"{self.name}: {late} delays messages, which lowers the μ that is safe. If it diverges, lower mu."
        yield Condition(f"{self.name}: no message is late", not late, late or "none is", otherwise, warns=True)
