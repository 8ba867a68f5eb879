"""What the algorithms of fitting share: the problem, and a step size that comes from the data."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from netemu.algorithms.base import Algorithm, Facts
from netemu.algorithms.spectrum import least_eigenvalue, spectral_gap
from netemu.core.arrays import Array
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.problems.base import Problem
from netemu.problems.curvature import curvature, lipschitz
from netemu.problems.fitting import Fitting

LEAST_LIMIT = 1e-6  # Weights with an eigenvalue of −1 allow no step at all.


def _one_message(given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(given)
    except ValidationError:
        raise BadInput("should be a number above 0, or a list with one for each parameter") from None


# One for all parameters, or one for each, which is the same as rescaling the columns.
EachParameter = Annotated[
    PositiveFloat | Annotated[list[PositiveFloat], Field(min_length=1)], WrapValidator(_one_message)
]


def column(values: float | list[float] | None) -> Array:
    """Returns the values shaped to multiply arrays of (sensor, parameter, run)."""
    return np.array(values).reshape(-1, 1)


def refuse_wrong_length(values: float | list[float] | None, facts: Facts, key: str) -> None:
    if isinstance(values, list) and len(values) != facts.parameters:
        raise BadInput(f"has {len(values)} values for {facts.parameters} parameters", key)


class FittingAlgorithm(Algorithm):
    problem: ClassVar[type[Problem]] = Fitting


class GradientMethod(FittingAlgorithm):
    """By default μ is a share of the limit, or less on a network that mixes slowly, in each parameter's own units."""

    mu: EachParameter | None = None

    share_of_limit: ClassVar[float] = 0.8

    @property
    def step_size(self) -> Array:
        return column(self.mu)

    def limit(self, graph: Graph) -> float:
        """Returns what μL must stay below, where L is the largest curvature of any sensor's objective."""
        return 1 + least_eigenvalue(graph)

    def longest_useful(self, gap: float, condition: float) -> float:
        """Returns the μL past which a network with this spectral gap cannot keep its sensors together."""
        return math.inf

    def settle(self, facts: Facts) -> Self:
        refuse_wrong_length(self.mu, facts, "mu")
        if self.mu is not None:
            return super().settle(facts)
        bends = facts.signals.derived(curvature)
        stable = self.share_of_limit * max(self.limit(facts.graph), LEAST_LIMIT)
        useful = self.longest_useful(spectral_gap(facts.graph), bends.largest / bends.least_at_optimum)
        mu = min(stable, useful) / (bends.largest * bends.scale)
        # Three digits read well, and are the same on every machine.
        return super().settle(facts).model_copy(update={"mu": [float(f"{each:.3g}") for each in mu]})

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        product, limit = lipschitz(facts.signals.site.own["objective"], np.array(self.mu)), self.limit(facts.graph)
        smaller = f"below {self.mu * limit / product:.3g}" if isinstance(self.mu, float) and product else "smaller"
        yield Condition(
            f"{self.name}: μL is below its limit",
            product < limit,
            f"{product:.3g}, against {limit:.3g}",
            f"{self.name}: the step size times the largest curvature, μL, is {product:.3g}, past its limit of "
            f"{limit:.3g}, so it may diverge; make mu {smaller}, or leave it out.",
            warns=True,
        )
