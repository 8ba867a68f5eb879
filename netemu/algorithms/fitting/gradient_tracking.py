"""Gradient tracking (Nedić, Olshevsky and Shi, 2017). With one-way links it is push-pull (Pu and others, 2021)."""

from typing import Literal

import numpy as np

from netemu.algorithms.base import Needs, Neighbours
from netemu.algorithms.fitting.base import GradientMethod
from netemu.algorithms.fitting.tracking_limit import tracking_limit
from netemu.core.arrays import Array, State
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
