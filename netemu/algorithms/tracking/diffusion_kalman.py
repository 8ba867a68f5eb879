"""The diffusion Kalman filter (Cattivelli and Sayed, 2010)."""

from typing import Literal

import numpy as np

from netemu.algorithms.base import Neighbours
from netemu.algorithms.tracking.base import Tracker
from netemu.core.arrays import State
from netemu.signals.tracking.measures import Reading


class DiffusionKalman(Tracker):
    """(Ω, q) = prior + own novel + the sum of the novels heard, and then x = mix(x)."""

    kind: Literal["diffusion-kalman"] = "diffusion-kalman"

    def step(self, state: State, sample: Reading, net: Neighbours) -> State:
        own = self.predict(state, sample)
        inbox = net.gather(own.novel)
        state = own.updated(own.prior + own.novel + inbox.total(np.where(inbox.heard, inbox.values, 0)))
        return state.replace(estimate=net.mix(state.estimate))
