"""The Kalman filter at a fusion centre."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import PrivateAttr

from netemu.algorithms.base import Algorithm, Facts, Needs, Neighbours
from netemu.algorithms.tracking.base import Tracker
from netemu.core.arrays import Array, State
from netemu.core.sums import total
from netemu.signals.tracking.measures import Reading


class CentralizedKalman(Tracker):
    """(Ω, q) = prior + every sensor's novel, all taken at the centre's x̄ and P."""

    kind: Literal["centralized-kalman"] = "centralized-kalman"
    centralized: ClassVar[bool] = True
    _sensors: int = PrivateAttr()

    @classmethod
    def as_reference_for(cls, algorithms: Sequence[Algorithm]) -> Self:
        return cls(initial=algorithms[0].initial)

    @property
    def network_needs(self) -> Needs:
        return Needs()

    def settle(self, facts: Facts) -> Self:
        settled = super().settle(facts)
        settled._sensors = len(facts.graph)
        return settled

    def start(self, estimate: Array) -> State:
        return super().start(estimate).replace(gated=np.zeros((1, self._sensors, estimate.shape[2]), bool))

    def step(self, state: State, sample: Reading, net: Neighbours) -> State:
        centre = self.predict(state, sample)
        novel = total(centre.novel, np.zeros(len(centre.novel), np.int64), 1)
        return centre.updated(centre.prior + novel).replace(gated=centre.gated.swapaxes(0, 1))
