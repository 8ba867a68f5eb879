"""The Kalman filter of a sensor on its own."""

from collections.abc import Iterable
from typing import Literal

from netemu.algorithms.base import Facts, Needs, Neighbours
from netemu.algorithms.tracking.base import Tracker
from netemu.core.arrays import State
from netemu.core.conditions import Condition
from netemu.problems.tracking import observable_alone
from netemu.signals.tracking.measures import Reading


class Kalman(Tracker):
    """(Ω, q) = prior + own novel. For ranges and bearings it is the extended filter."""

    kind: Literal["kalman"] = "kalman"

    @property
    def network_needs(self) -> Needs:
        return Needs()

    def theory_conditions(self, facts: Facts) -> Iterable[Condition]:
        yield observable_alone(facts.signals, facts.graph.labels, self.name)
        yield from self._stays_current(facts)

    def step(self, state: State, sample: Reading, net: Neighbours) -> State:
        own = self.predict(state, sample)
        return own.updated(own.prior + own.novel)
