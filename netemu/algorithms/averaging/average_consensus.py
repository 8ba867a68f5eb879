"""Average consensus (Xiao and Boyd, 2004)."""

from collections.abc import Iterator
from typing import Literal

from netemu.algorithms.assumptions import keeps_the_sum, unfaulted
from netemu.algorithms.averaging.base import AveragingAlgorithm
from netemu.algorithms.base import Facts, Neighbours
from netemu.core.arrays import State
from netemu.core.conditions import Condition
from netemu.problems.averaging import AveragingSample


class AverageConsensus(AveragingAlgorithm):
    """θ = mix θ. The sensors agree on the mean only if each one's weight over all its receivers is 1."""

    kind: Literal["average-consensus"] = "average-consensus"

    def step(self, state: State, sample: AveragingSample, net: Neighbours) -> State:
        return State(estimate=net.mix(state.estimate))

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        yield keeps_the_sum(self, facts, "agrees on a weighted mean. Use push-sum to find the true one")
        if self.combine_rule or self.send_rule:
            otherwise = f"{self.name}: with combine or send, the sensors agree on a value that is not the mean."
            yield Condition(
                f"{self.name}: it mixes current values in full", False, "it does not", otherwise, warns=True
            )
        yield unfaulted(
            self,
            facts,
            "the value that the sensors agree on moves off the mean if a message is late, altered or lost one way",
        )
