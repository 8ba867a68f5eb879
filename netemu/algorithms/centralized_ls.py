"""Least squares over every sample taken so far, at a fusion centre."""

import math
from typing import ClassVar, Literal

import numpy as np

from netemu.algorithms.base import Algorithm, Neighbours
from netemu.core.arrays import Array, Sample, State, batches
from netemu.core.compiled import In3, Ints2, Ints3, Out2, Out3, OutFlags2, OutInts2, kernel
from netemu.core.least_squares import RANK_TOLERANCE, least_norm
from netemu.core.scaled import EPSILON, TRUSTED

SOLVED_VALUES = 1_000_000  # at a time, as the singular value decomposition needs many copies of them


class CentralizedLS(Algorithm):
    """Keeps the triangle [R | Qᵀy] of a QR factorisation, as the normal equations lose half the digits.

    Each row has its own exponent, or what a crashed sensor taught would underflow beside the others' growth.
    While some direction is unseen, the estimate is the solution of least norm.
    """

    kind: Literal["centralized-ls"] = "centralized-ls"
    centralized: ClassVar[bool] = True
    takes_exponents: ClassVar[bool] = True

    def start(self, estimate: Array) -> State:
        _, m, runs = estimate.shape
        return State(estimate=estimate, triangle=np.zeros((1, m, m + 1, runs)), exponent=np.zeros((1, m, runs), int))

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        triangle, exponent = state.triangle[0].copy(), state.exponent[0].copy()
        _, m, runs = sample.phi.shape
        if (triangle.shape, exponent.shape) != ((m, m + 1, runs), (m, runs)):
            raise ValueError("the triangle and its exponents must keep the shapes that start gives them")
        exploding = sample.exponent is not None
        scales = np.zeros(sample.y.shape, int) if sample.exponent is None else sample.exponent
        _rotate_in(sample.phi, sample.y, scales, triangle, exponent)
        estimate, seen = np.empty(exponent.shape), np.empty(exponent.shape, bool)
        _solve(triangle, exponent, exploding, estimate, seen)
        short = np.flatnonzero(~seen.all(axis=0) & np.isfinite(estimate).all(axis=0))
        for part in batches(0, len(short), 1 + SOLVED_VALUES // m**2):
            some = short[part]
            rows = triangle[:, :, some].transpose(2, 0, 1)
            if exploding:
                rows = _alike(rows, exponent[:, some].T, seen[:, some].T)
            estimate[:, some] = least_norm(rows)[0].T
        return State(estimate=estimate[None], triangle=triangle[None], exponent=exponent[None])


def _alike(rows: Array, exponent: Array, seen: Array) -> Array:
    """Returns the rows on one exponent. One that carries a direction may not vanish, and any weight solves it."""
    own = np.frexp(np.abs(rows).max(axis=2))[1]
    below = exponent + own - (exponent + own).max(axis=1, keepdims=True)
    return np.ldexp(rows, (np.where(seen, below.clip(-20), below) - own)[:, :, None])


@kernel
def _rotate_in(phi: In3, y: In3, scales: Ints3, triangle: Out3, exponent: OutInts2) -> None:
    """Givens rotations. Of two rows, the upper leaves with the larger exponent and the lower with the smaller."""
    sensors, m, runs = phi.shape
    row, scale, turn = np.empty((m + 1, runs)), np.empty(runs, np.int64), np.empty((4, runs))
    for i in range(sensors):
        for r in range(runs):
            row[m, r], scale[r] = y[i, 0, r], scales[i, 0, r]
        for c in range(m):
            for r in range(runs):
                row[c, r] = phi[i, c, r]
        for c in range(m):
            needed = False
            for r in range(runs):
                a, b, ahead = triangle[c, c, r], row[c, r], scale[r] - exponent[c, r]
                needed |= b != 0
                if a == 0 or b == 0:  # an empty row takes the sample as it is
                    taken = b != 0
                    turn[0, r], turn[1, r], turn[2, r], turn[3, r] = not taken, taken, not taken, 0.0
                    exponent[c, r] += ahead * taken
                    continue
                heavy_a = math.ldexp(a, -2 * ahead) if ahead > 0 else a
                heavy_b = math.ldexp(b, 2 * ahead) if ahead < 0 else b
                inverse = 1 / math.sqrt(a * heavy_a + b * heavy_b)
                turn[0, r], turn[1, r] = heavy_a * inverse, heavy_b * inverse
                turn[2, r], turn[3, r] = a * inverse, b * inverse
                if ahead > 0:
                    exponent[c, r], scale[r] = scale[r], exponent[c, r]
            for later in range(c, m + 1 if needed else c):
                for r in range(runs):
                    upper, lower = triangle[c, later, r], row[later, r]
                    triangle[c, later, r] = turn[0, r] * upper + turn[1, r] * lower
                    row[later, r] = turn[2, r] * lower - turn[3, r] * upper


@kernel
def _solve(triangle: In3, exponent: Ints2, exploding: bool, estimate: Out2, seen: OutFlags2) -> None:
    """Solves by back substitution.

    An unseen direction gets 0. One that an exploding signal's rounding has drowned gets NaN.
    """
    m, runs = estimate.shape
    for r in range(runs):
        doubt, largest = 0.0, 0.0
        for c in range(m - 1, -1, -1):
            pivot, rest, column, output = abs(triangle[c, c, r]), triangle[c, m, r], 0.0, 0.0
            for other in range(c + 1, m):
                rest -= triangle[c, other, r] * estimate[other, r]
            for other in range(c):
                if triangle[other, c, r] != 0:
                    factor = math.ldexp(1.0, exponent[other, r] - exponent[c, r]) if exploding else 1.0
                    column = max(column, factor * abs(triangle[other, c, r]))
                    output = max(output, factor * abs(triangle[other, m, r]))
            seen[c, r] = pivot > RANK_TOLERANCE * column
            estimate[c, r] = rest / triangle[c, c, r] if seen[c, r] else 0.0 * rest
            largest = max(largest, abs(estimate[c, r]))
            doubt = max(doubt, EPSILON * output / pivot if seen[c, r] else 0.0)
        if exploding and doubt > TRUSTED * largest:
            estimate[0, r] = np.nan
