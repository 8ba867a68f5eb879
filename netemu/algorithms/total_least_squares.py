"""Total least squares by Möller's rule, for regressors that are themselves noisy."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat

from netemu.algorithms.base import Facts, Neighbours
from netemu.algorithms.moller import MinorRule
from netemu.core.arrays import Array, Sample, State
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.sums import dot
from netemu.signals.moments import Moments


class TotalLeastSquares(MinorRule):
    """w is the minor component of x = (φ, y), and θ = −w[:m] / w[m].

    That is unbiased only if all of x is equally noisy, so φ is first scaled to y's stated noise level.
    """

    kind: Literal["total-least-squares"] = "total-least-squares"
    regressor_std: PositiveFloat | list[PositiveFloat] | None = None
    output_std: PositiveFloat | None = None

    def scales(self, parameters: int) -> Array:
        return np.append(np.ones(parameters) * (self.output_std or 1) / (self.regressor_std or 1), 1)

    def start(self, estimate: Array) -> State:
        scales = self.scales(estimate.shape[1])[:, None]
        w = np.hstack([estimate, -np.ones_like(estimate[:, :1])]) / scales
        return State(estimate=estimate, w=w / np.sqrt(dot(w, w)))

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        scales = self.scales(sample.phi.shape[1])[:, None]
        x = np.hstack([sample.phi, sample.y]) * scales
        w = self.descend(state.w, x * dot(x, state.w), sample.step, net)
        return State(estimate=-scales[:-1] * w[:, :-1] / w[:, -1:], w=w)

    def settle(self, facts: Facts) -> Self:
        if (self.regressor_std is None) != (self.output_std is None):
            raise BadInput("state both regressor_std and output_std, or neither if φ and y are equally noisy")
        if isinstance(self.regressor_std, list) and len(self.regressor_std) != facts.parameters:
            message = f"lists {len(self.regressor_std)} levels for {facts.parameters} parameters"
            raise BadInput(message, "regressor_std")
        if Moments.of(facts.signals).source.whitening is not None:
            raise BadInput("total least squares cannot use whitened regressors, as whitening makes their noise uneven")
        return super().settle(facts)

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        yield from super().theory_conditions(facts)
        if self.output_std is None:
            biased = f"{self.name}: φ and y are not equally noisy, so it is biased; state regressor_std and output_std."
            assumption = f"{self.name}: φ and y are equally noisy"
            alike = Moments.of(facts.signals).source.equally_noisy(facts.signals.site)
            yield Condition(assumption, alike, "no levels are stated", biased, warns=True)
