"""What the algorithms of averaging share."""

from typing import ClassVar, Self

from netemu.algorithms.base import Algorithm, Facts
from netemu.core.errors import BadInput
from netemu.problems.averaging import Averaging
from netemu.problems.base import Problem


class AveragingAlgorithm(Algorithm):
    """Each sensor's estimate starts as its own value."""

    problem: ClassVar[type[Problem]] = Averaging

    def settle(self, facts: Facts) -> Self:
        if any(self.initial or ()):
            raise BadInput("does not apply, as each sensor starts from its own value", "initial")
        return super().settle(facts)
