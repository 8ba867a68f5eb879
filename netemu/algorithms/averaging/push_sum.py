"""Push-sum (Kempe, Dobra and Gehrke, 2003), with the running totals of Hadjicostis, Vaidya and Domínguez-García."""

from typing import Literal

import numpy as np

from netemu.algorithms.averaging.base import AveragingAlgorithm
from netemu.algorithms.base import Needs, Neighbours
from netemu.core.arrays import Array, State
from netemu.problems.averaging import AveragingSample

# The totals grow with the steps, and so does their rounding. Above this weight a step, s / w keeps six digits.
LEAST_WEIGHT = 1e-10


class PushSum(AveragingAlgorithm):
    """(s, w) = push(s, w), from (own value, 1), and θ = s / w. It needs no symmetry, and withstands loss."""

    kind: Literal["push-sum"] = "push-sum"

    @property
    def network_needs(self) -> Needs:
        return Needs(push=True)

    def start(self, estimate: Array) -> State:
        return State(estimate=estimate, mass=np.concatenate([estimate, np.ones_like(estimate[:, :1])], axis=1))

    def step(self, state: State, sample: AveragingSample, net: Neighbours) -> State:
        mass = net.push(state.mass)
        s, w = mass[:, :-1], mass[:, -1:]
        return State(estimate=np.where(w > LEAST_WEIGHT * (1 + sample.step), s / w, state.estimate), mass=mass)
