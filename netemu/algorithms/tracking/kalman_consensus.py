"""The Kalman-consensus filter (Olfati-Saber, 2009)."""

from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeFloat

from netemu.algorithms.base import Facts, Neighbours
from netemu.algorithms.tracking.base import Tracker
from netemu.core.arrays import State
from netemu.core.small_matrices import applied
from netemu.core.sums import dot
from netemu.signals.tracking.measures import Reading


class KalmanConsensus(Tracker):
    """(Ω, q) = prior + own novel + the sum of the novels heard, and then x += ε P Σ_j (x̄_j − x̄_i) / (1 + ‖P‖_F).

    P is the new covariance, where the paper has the old one.
    """

    kind: Literal["kalman-consensus"] = "kalman-consensus"
    epsilon: NonNegativeFloat | None = None

    def settle(self, facts: Facts) -> Self:
        # ‖P‖ / (1 + ‖P‖) is under 1 in any units, so this pull never overshoots the neighbours.
        epsilon = 1 / (1 + facts.largest_degree) if self.epsilon is None else self.epsilon
        return super().settle(facts).model_copy(update={"epsilon": epsilon})

    def step(self, state: State, sample: Reading, net: Neighbours) -> State:
        own, (sensors, size, runs) = self.predict(state, sample), state.estimate.shape
        inbox = net.gather(np.hstack([own.estimate, own.novel]))
        inbox.values[:, :size] -= own.estimate[inbox.receiver]
        apart, novel = np.split(inbox.total(np.where(inbox.heard, inbox.values, 0)), [size], axis=1)
        state = own.updated(own.prior + own.novel + novel)
        entries = state.covariance.reshape(sensors, -1, runs)
        pull = applied(state.covariance, apart) / (1 + np.sqrt(dot(entries, entries)))
        return state.replace(estimate=state.estimate + self.epsilon * pull)
