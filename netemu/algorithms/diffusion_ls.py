"""Diffusion least squares: sensors average their normal equations."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PrivateAttr

from netemu.algorithms.base import Algorithm, Facts, Neighbours
from netemu.algorithms.conditioning import refuse_lost_digits, usual_pivots
from netemu.algorithms.normal_equations import INFORMED, solved, with_sample
from netemu.core.arrays import Array, Sample, State
from netemu.core.conditions import Condition
from netemu.core.model import Forgetting
from netemu.core.scaled import EPSILON
from netemu.signals.moments import Moments

# Adding up a constant regressor rounds the same way each time, so a pivot gathers this share of rounding a step.
ROUNDING_A_STEP = 4 * EPSILON
# A new direction waits a step below this share of its usual pivot, as it would amplify the noise 30 times.
FIRM = 1e-3


class DiffusionLS(Algorithm):
    """Sets H = mix(λH + φφᵀ), b = mix(λb + φy) and θ = H⁻¹b, from H = 0, or from H = ridge·I and b = Hθ₀.

    While H is short of rank, θ moves to the nearest solution. H's lower triangle and b travel in one message, so
    that no loss can part them.
    """

    kind: Literal["diffusion-ls"] = "diffusion-ls"
    ridge: Annotated[PositiveFloat, Field(ge=1e-100)] | None = None
    forgetting: Forgetting = 1
    exchanges: Annotated[int, Field(ge=1, le=100_000)] = 1

    _firm: tuple[float, ...] = PrivateAttr(())

    def settle(self, facts: Facts) -> Self:
        settled = super().settle(facts)
        refuse_lost_digits(Moments.of(facts.signals), self.ridge, self.forgetting)
        if not self.ridge:
            settled._firm = tuple((FIRM * usual_pivots(Moments.of(facts.signals))).tolist())
        return settled

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        if self.combine_rule:
            otherwise = (
                f"{self.name}: combine treats each entry of the normal equations on its own, which leaves a bias in "
                "the estimates that more steps do not remove."
            )
            yield Condition(
                f"{self.name}: H and b are mixed alike", False, self.combine_rule.kind, otherwise, warns=True
            )

    def start(self, estimate: Array) -> State:
        sensors, parameters, runs = estimate.shape
        triangle = np.eye(parameters)[np.tril_indices(parameters)][:, None]
        equations = np.hstack([np.broadcast_to(triangle, (sensors, len(triangle), runs)), estimate])
        if self.ridge:
            return State(estimate=estimate, equations=self.ridge * equations)
        return State(estimate=estimate, equations=np.zeros(equations.shape), rank=np.zeros((sensors, 1, runs), int))

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        equations = with_sample(state.equations, sample.phi, sample.y, self.forgetting)
        for _ in range(self.exchanges):
            equations = net.mix(equations)
        parameters, exploding = sample.phi.shape[1], sample.exponent is not None
        firm = np.array(self._firm or np.zeros(parameters))
        if self.ridge:  # A ridge gives H full rank from the start.
            full = np.full(sample.y.shape, parameters)
            estimate, _ = solved(equations, state.estimate, full, exploding, INFORMED, firm)
            return State(estimate=estimate, equations=equations)
        remembered = sample.step if self.forgetting == 1 else min(sample.step, 1 / (1 - self.forgetting))
        informed = max(INFORMED, ROUNDING_A_STEP * remembered)
        estimate, rank = solved(equations, state.estimate, state.rank, exploding, informed, firm)
        return State(estimate=estimate, equations=equations, rank=rank)
