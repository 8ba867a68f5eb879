"""The optimum of all sensors' rows together, at a fusion centre."""

from typing import ClassVar, Literal

import numpy as np

from netemu.algorithms.base import Neighbours
from netemu.algorithms.fitting.base import FittingAlgorithm
from netemu.core.arrays import State
from netemu.problems.fitting import FittingSample


class CentralizedOptimum(FittingAlgorithm):
    """θ = argmin Σ f_i, from the first step on."""

    kind: Literal["centralized-optimum"] = "centralized-optimum"
    centralized: ClassVar[bool] = True

    def step(self, state: State, sample: FittingSample, net: Neighbours) -> State:
        return State(estimate=np.broadcast_to(sample.objective.pooled_optimum, state.estimate.shape).copy())
