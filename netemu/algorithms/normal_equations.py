"""Each sensor's normal equations Hθ = b, packed as (sensor, number, run): the rows of H's lower triangle, then b."""

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import In1, In3, Ints2, Out3, OutFlags2, OutInts3, U, inline, kernel
from netemu.core.scaled import EPSILON, FLOOR, TRUSTED

# A pivot below this share of its own diagonal entry is only rounding. The test does not depend on units.
INFORMED = 1e-12
# A direction that forgetting has worn down to this is dropped before it reaches the denormals.
FADED = 1e-50 * FLOOR
SIDE_BY_SIDE = 64  # So many sensors' or runs' equations are solved at once, which fills the processor's vectors.
SOLVED, SHORT_OF_RANK, SWAMPED = range(3)


def with_sample(equations: Array, phi: Array, y: Array, forgetting: float) -> Array:
    """Returns λH + φφᵀ and λb + φy."""
    sensors, parameters, runs = phi.shape
    if equations.shape != (sensors, parameters * (parameters + 3) // 2, runs):  # H takes m(m + 1)/2 and b takes m.
        raise ValueError("the equations must keep the shape that start gives them")
    _add_sample(np.ascontiguousarray(equations), phi, y, forgetting, new := np.empty(equations.shape))
    return new


def solved(
    equations: Array, estimate: Array, rank: Array, exploding: bool, informed: float, firm: Array
) -> tuple[Array, Array]:
    """Returns θ moved by the least Δ with HΔ = b − Hθ, and H's rank.

    So θ keeps what it knew of a direction that H has lost. A pivot counts if it is above the share `informed` of
    its diagonal entry, and one that raises the `rank` must be above its entry in `firm` too. If an exploding signal's
    rounding has swamped a direction, θ becomes NaN.
    """
    if rank.shape != (len(estimate), 1, estimate.shape[2]):
        raise ValueError("the equations' rank must keep the shape that start gives it")
    estimate, rank = estimate.copy(), rank.copy()
    short = rank[:, 0] < estimate.shape[1]
    _solve_full(equations, exploding, informed, estimate, short)
    if short.any():
        _solve_short(equations, np.argwhere(short).copy(), exploding, informed, firm, rank, estimate)
    return estimate, rank


@inline
def _packed(row: int, column: int) -> np.uint64:
    """Returns the index of H[row, column] in the packed equations, for column ≤ row. Row m is b."""
    return U(row * (row + 1) // 2 + column)


@inline
def _least_pivot(terms: float, largest: float, exploding: bool) -> float:
    """Returns the smallest pivot that can be trusted, given the size of the terms in a row of Hθ, and that of θ."""
    return EPSILON * terms / largest / TRUSTED if exploding and largest > 0 else -np.inf


@kernel
def _add_sample(old: In3, phi: In3, y: In3, forgetting: float, new: Out3) -> None:
    sensors, m, runs = phi.shape
    keep, value = np.empty(runs), np.empty(runs)
    for i in range(sensors):
        for r in range(runs):
            trace = 0.0
            for c in range(m):
                trace += old[i, _packed(c, c), r]
            keep[r] = forgetting if trace > FLOOR else 1.0
        for row in range(m + 1):
            for r in range(runs):
                value[r] = phi[i, row, r] if row < m else y[i, 0, r]
            for c in range(min(row + 1, m)):
                at = _packed(row, c)
                for r in range(runs):
                    new[i, at, r] = keep[r] * old[i, at, r] + value[r] * phi[i, c, r]


@kernel
def _solve_full(equations: In3, exploding: bool, informed: float, estimate: Out3, short: OutFlags2) -> None:
    """Solves by LDLᵀ where H has full rank. It leaves θ alone where `short` is set, and sets that where H has not."""
    sensors, m, runs = estimate.shape
    numbers, most = equations.shape[1], min(SIDE_BY_SIDE, sensors * runs)
    # The last axis of these goes through the problems that are being solved side by side.
    work, theta, least = np.empty((numbers, most)), np.empty((m, most)), np.empty((m, most))
    diagonal, inverse, factor, largest = np.empty((m, most)), np.empty((m, most)), np.empty(most), np.empty(most)
    sensor, run, outcome = np.empty(most, U), np.empty(most, U), np.empty(most, np.int64)
    for first in range(0, sensors * runs, most):
        count = min(most, sensors * runs - first)
        for k in range(count):
            sensor[k], run[k] = divmod(first + k, runs)
            outcome[k], largest[k] = SHORT_OF_RANK if short[sensor[k], run[k]] else SOLVED, 0.0
        for number in range(numbers):
            for k in range(count):
                work[number, k] = equations[sensor[k], number, run[k]]
        for c in range(m):
            for k in range(count):
                theta[c, k], diagonal[c, k], least[c, k] = estimate[sensor[k], c, run[k]], work[_packed(c, c), k], 0.0
                largest[k] = max(largest[k], abs(theta[c, k]))
        for row in range(m):  # b becomes b − Hθ.
            b = _packed(m, row)
            for c in range(m):
                at = _packed(max(row, c), min(row, c))
                for k in range(count):
                    term = work[at, k] * theta[c, k]
                    work[b, k], least[row, k] = work[b, k] - term, least[row, k] + abs(term)
        for c in range(m):
            for k in range(count):
                pivot = work[_packed(c, c), k]
                found = SOLVED if pivot > max(informed * diagonal[c, k], FADED) else SHORT_OF_RANK
                found = SWAMPED if pivot < _least_pivot(least[c, k], largest[k], exploding) else found
                outcome[k], inverse[c, k] = found if outcome[k] == SOLVED else outcome[k], 1 / pivot
            for row in range(c + 1, m + 1):
                for k in range(count):
                    factor[k] = work[_packed(row, c), k] * inverse[c, k]
                for later in range(c + 1, min(row + 1, m)):
                    at, above = _packed(row, later), _packed(later, c)
                    for k in range(count):
                        work[at, k] -= factor[k] * work[above, k]
        for c in range(m - 1, -1, -1):
            b = _packed(m, c)
            for later in range(c + 1, m):
                at, known = _packed(later, c), _packed(m, later)
                for k in range(count):
                    work[b, k] -= work[at, k] * work[known, k]
            for k in range(count):
                work[b, k] *= inverse[c, k]
        for k in range(count):
            short[sensor[k], run[k]] = outcome[k] == SHORT_OF_RANK
            for c in range(0 if outcome[k] == SHORT_OF_RANK else m):
                estimate[sensor[k], c, run[k]] += work[_packed(m, c), k] if outcome[k] == SOLVED else np.nan


@kernel
def _solve_short(
    equations: In3, problems: Ints2, exploding: bool, informed: float, firm: In1, rank: OutInts3, estimate: Out3
) -> None:
    """Solves where H may be short of rank. `problems` has a row for each such sensor and run."""
    m = estimate.shape[1]
    work, free = np.empty((m + 1, m)), np.empty((m, m))
    diagonal, least, nothing, used = np.empty(m), np.empty(m), np.zeros(m), np.empty(m, np.bool_)
    for i, r in problems:
        known = rank[i, 0, r]
        _load(equations, estimate, i, r, exploding, work, diagonal, least)
        rank[i, 0, r] = _eliminate(work, diagonal, least, informed, known, nothing, used)
        if rank[i, 0, r] > known:  # It is done again, with only those new pivots that are firm.
            _load(equations, estimate, i, r, exploding, work, diagonal, least)
            _eliminate(work, diagonal, least, informed, known, firm, used)
        _least_change(work, diagonal, used, free)
        for c in range(m):
            estimate[i, c, r] += work[m, c]


@inline
def _load(
    equations: Array, estimate: Array, i: int, r: int, exploding: bool, work: Array, diagonal: Array, least: Array
) -> None:
    """Fills `work` with all of H above b − Hθ, and `least` with the smallest pivots that can be trusted."""
    m, largest = len(diagonal), 0.0
    for c in range(m):
        largest = max(largest, abs(estimate[i, c, r]))
    for row in range(m):
        residual, terms = equations[i, _packed(m, row), r], 0.0
        for c in range(m):
            work[row, c] = equations[i, _packed(max(row, c), min(row, c)), r]
            residual -= work[row, c] * estimate[i, c, r]
            terms += abs(work[row, c] * estimate[i, c, r])
        work[m, row], diagonal[row], least[row] = residual, work[row, row], _least_pivot(terms, largest, exploding)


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
