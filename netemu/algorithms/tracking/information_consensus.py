"""Consensus on information (Battistelli and Chisci, 2014), and its hybrid with consensus on measurements."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from netemu.algorithms.base import Facts, Neighbours
from netemu.algorithms.tracking.base import Tracker
from netemu.core.arrays import State
from netemu.core.conditions import Condition
from netemu.signals.tracking.measures import Reading


class InformationConsensus(Tracker):
    """(Ω, q) = prior + novel_weight × novel, mixed `exchanges` times.

    With symmetric weights and a novel_weight of the number of sensors, more exchanges tend to the centre's filter.
    """

    kind: Literal["information-consensus"] = "information-consensus"
    exchanges: Annotated[int, Field(ge=1, le=10_000)] = 1
    novel_weight: PositiveFloat = 1

    def theory_conditions(self, facts: Facts) -> Iterable[Condition]:
        yield from super().theory_conditions(facts)
        name, weight = self.name, self.novel_weight
        otherwise = f"{name} can be overconfident, as its novel_weight is over 1."
        yield Condition(
            f"{name}: no reading counts more than once", weight <= 1, f"novel_weight is {weight:g}", otherwise
        )

    def step(self, state: State, sample: Reading, net: Neighbours) -> State:
        own = self.predict(state, sample)
        fused = own.prior + self.novel_weight * own.novel
        for _ in range(self.exchanges):
            fused = net.mix(fused)
        return own.updated(fused)
