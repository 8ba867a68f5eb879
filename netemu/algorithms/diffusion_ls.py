"""Diffusion least squares: sensors average their normal equations."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PrivateAttr

from netemu.algorithms.base import Algorithm, Facts, Neighbours
from netemu.algorithms.conditioning import refuse_lost_digits, usual_pivots
from netemu.core.arrays import Array, Sample, State
from netemu.core.compiled import In1, In3, Out3, OutInts3, inline, kernel
from netemu.core.conditions import Condition
from netemu.core.model import Forgetting
from netemu.core.scaled import EPSILON, FLOOR, TRUSTED
from netemu.signals.moments import Moments

# A pivot below this share of its own diagonal entry is only rounding. The test does not depend on units.
INFORMED = 1e-12
# Adding up a constant regressor rounds the same way each time, so in a long run that share grows by this each step.
ROUNDING_A_STEP = 4 * EPSILON
# A direction that forgetting has worn down to this is dropped before it reaches the denormals.
FADED = 1e-50 * FLOOR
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
            otherwise = f"{self.name}: combine treats each entry of H and b apart, which leaves a bias that stays."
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
        sensors, parameters, runs = sample.phi.shape
        equations = np.empty((sensors, parameters * (parameters + 3) // 2, runs))  # H takes m(m + 1)/2 and b takes m.
        if state.equations.shape != equations.shape or not (self.ridge or state.rank.shape == sample.y.shape):
            raise ValueError("the equations and their rank must keep the shapes that start gives them")
        _add_sample(state.equations, sample.phi, sample.y, self.forgetting, equations)
        for _ in range(self.exchanges):
            equations = net.mix(equations)
        estimate, exploding = state.estimate.copy(), sample.exponent is not None
        if self.ridge:  # A ridge gives H full rank from the start.
            _solve(equations, exploding, INFORMED, np.zeros(parameters), np.full(sample.y.shape, parameters), estimate)
            return State(estimate=estimate, equations=equations)
        remembered = sample.step if self.forgetting == 1 else min(sample.step, 1 / (1 - self.forgetting))
        informed, rank = max(INFORMED, ROUNDING_A_STEP * remembered), state.rank.copy()
        _solve(equations, exploding, informed, np.array(self._firm or np.zeros(parameters)), rank, estimate)
        return State(estimate=estimate, equations=equations, rank=rank)


@inline
def _packed(row: int, column: int) -> np.uint64:
    """Returns the index of H[row, column] in the packed equations, for column ≤ row. Row m is b."""
    return np.uint64(row * (row + 1) // 2 + column)


@kernel
def _add_sample(old: In3, phi: In3, y: In3, forgetting: float, new: Out3) -> None:
    sensors, m, runs = phi.shape
    for i in range(sensors):
        for r in range(runs):
            trace = 0.0
            for c in range(m):
                trace += old[i, _packed(c, c), r]
            keep = forgetting if trace > FLOOR else 1.0
            for row in range(m + 1):
                value = phi[i, row, r] if row < m else y[i, 0, r]
                for c in range(min(row + 1, m)):
                    new[i, _packed(row, c), r] = keep * old[i, _packed(row, c), r] + value * phi[i, c, r]


@inline
def _load(
    equations: Array, estimate: Array, i: int, r: int, exploding: bool, work: Array, diagonal: Array, least: Array
) -> None:
    """Fills `work` with H above b − Hθ, and `least` with the smallest pivots that an exploding signal can trust."""
    m, largest = len(diagonal), 0.0
    for row in range(m):
        residual, size = equations[i, _packed(m, row), r], 0.0
        for c in range(m):
            work[row, c] = equations[i, _packed(max(row, c), min(row, c)), r]
            residual -= work[row, c] * estimate[i, c, r]
            size += abs(work[row, c] * estimate[i, c, r])
        work[m, row], diagonal[row], least[row] = residual, work[row, row], EPSILON * size
        largest = max(largest, abs(estimate[i, row, r]))
    for row in range(m):
        least[row] = least[row] / largest / TRUSTED if exploding and largest > 0 else -np.inf


@inline
def _solve_full(work: Array, diagonal: Array, least: Array, informed: float, inverse: Array) -> bool:
    """Turns the last row of `work` into the change Δ in θ, by LDLᵀ. Returns False if H is short of rank."""
    m = len(diagonal)
    for c in range(m):
        if work[c, c] < least[c]:
            work[m, :] = np.nan
            return True
        if not work[c, c] > max(informed * diagonal[c], FADED):
            return False
        inverse[c] = 1 / work[c, c]
        for row in range(c + 1, m + 1):
            factor = work[row, c] * inverse[c]
            for later in range(c + 1, min(row + 1, m)):
                work[row, later] -= factor * work[later, c]
    for c in range(m - 1, -1, -1):
        for later in range(c + 1, m):
            work[m, c] -= work[later, c] * work[m, later]
        work[m, c] *= inverse[c]
    return True


@inline
def _eliminate(
    work: Array, diagonal: Array, least: Array, informed: float, known: int, firm: Array, used: Array
) -> int:
    """Runs Gauss–Jordan on the columns, taking firm and relatively large pivots first. Returns how many it used.

    The rank was `known` a step ago, and any pivot beyond that many must be firm, which means above its `firm` entry.
    """
    m = len(diagonal)
    used[:] = False
    for found in range(m):
        best, merit = -1, 0.0
        for c in range(m):
            share, is_firm = work[c, c] / diagonal[c], work[c, c] > firm[c]
            usable = not used[c] and work[c, c] > FADED and share > informed and (is_firm or found < known)
            if usable and is_firm + share > merit:
                best, merit = c, is_firm + share
        if best < 0:
            return found
        used[best] = True
        if found < known and work[best, best] < least[best]:
            work[m, best] = np.nan
        for c in range(m):
            if c != best and work[best, c] != 0:
                factor = work[best, c] / work[best, best]
                for row in range(m + 1):
                    work[row, c] -= factor * work[row, best]
                work[best, c] = 0.0
    return m


@inline
def _least_change(work: Array, diagonal: Array, used: Array, free: Array) -> None:
    """After `_eliminate`, turns the last row into the Δ that has no part along the directions which H leaves free."""
    m, count = len(diagonal), 0
    for c in range(m):
        work[m, c] = work[m, c] / work[c, c] if used[c] else 0.0 * work[m, c]  # The product keeps a NaN.
    for loose in range(m):
        if used[loose] or not diagonal[loose] > FADED:
            continue
        for c in range(m):
            part = -work[loose, c] / work[c, c] if used[c] else 0.0
            # Rounding in the part of a regressor with small units would outweigh the real parts.
            free[count, c] = part if part * part * diagonal[c] > INFORMED * diagonal[loose] else 0.0
        free[count, loose] = 1.0
        for earlier in range(count):
            _project_out(free[count], free[earlier])
        _project_out(work[m], free[count])
        count += 1


@inline
def _project_out(vector: Array, direction: Array) -> None:
    along, length = 0.0, 0.0
    for c in range(len(vector)):
        along += vector[c] * direction[c]
        length += direction[c] * direction[c]
    for c in range(len(vector)):
        vector[c] -= along / length * direction[c]


@kernel
def _solve(equations: In3, exploding: bool, informed: float, firm: In1, rank: OutInts3, estimate: Out3) -> None:
    """Adds to θ the least Δ with HΔ = b − Hθ, so θ keeps what it knew of a direction that H has lost.

    If an exploding signal's rounding has swamped a direction, θ becomes NaN, which stops the algorithm.
    """
    sensors, m, runs = estimate.shape
    work, free = np.empty((m + 1, m)), np.empty((m, m))
    diagonal, inverse, least, used = np.empty(m), np.empty(m), np.empty(m), np.empty(m, np.bool_)
    nothing = np.zeros(m)
    for i in range(sensors):
        for r in range(runs):
            known = rank[i, 0, r]
            _load(equations, estimate, i, r, exploding, work, diagonal, least)
            if known < m or not _solve_full(work, diagonal, least, informed, inverse):
                _load(equations, estimate, i, r, exploding, work, diagonal, least)
                rank[i, 0, r] = _eliminate(work, diagonal, least, informed, known, nothing, used)
                if rank[i, 0, r] > known:
                    _load(equations, estimate, i, r, exploding, work, diagonal, least)
                    _eliminate(work, diagonal, least, informed, known, firm, used)
                _least_change(work, diagonal, used, free)
            for c in range(m):
                estimate[i, c, r] += work[m, c]
