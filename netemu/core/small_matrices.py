"""Algebra on many small matrices at once, as (sensor, row, column, run), with the same bits on any placement.

A *pair* is a vector and a symmetric matrix in one array of (sensor, number, run): the vector, and then the rows of
the upper triangle. Pairs can be added, scaled and sent as they are.
"""

import math
from functools import cache

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import In4, Ints2, Out3, Out4, kernel


def product(a: Array, b: Array) -> Array:
    """Returns a bᵀ. Either may have one sensor for all, and `a` one run for all."""
    sensors = max(len(a), len(b))
    if a.shape[2] != b.shape[2] or a.shape[3] not in (1, b.shape[3]) or {len(a), len(b)} - {1, sensors}:
        raise ValueError(f"matrices of the shapes {a.shape} and {b.shape} have no product")
    out = np.empty((sensors, a.shape[1], b.shape[1], b.shape[3]))
    _product(np.ascontiguousarray(a, float), np.ascontiguousarray(b, float), out)
    return out


def applied(matrix: Array, vector: Array) -> Array:
    return product(matrix, vector[:, None])[:, :, 0]


def paired(vector: Array, matrix: Array) -> Array:
    sensors, size, runs = vector.shape
    pair = np.empty((sensors, size * (size + 3) // 2, runs))
    pair[:, :size], rows = vector, _rows(size)
    for row in range(size):
        pair[:, rows[row, row] : rows[row, -1] + 1] = matrix[:, row, row:]
    return pair


def unpaired(pair: Array) -> tuple[Array, Array]:
    size = _size(pair)
    return pair[:, :size].copy(), pair.take(_rows(size), axis=1)


def invert(pair: Array) -> Array:
    """Turns (v, M) into (M⁻¹v, M⁻¹) in place, and returns it. It is NaN where M is not positive definite."""
    _invert(pair, _rows(_size(pair)))
    return pair


def squared_distance(vector: Array, covariance: Array) -> Array:
    """Returns vᵀ C⁻¹ v, as (sensor, 1, run)."""
    return applied(vector[:, None], invert(paired(vector, covariance))[:, : vector.shape[1]])


def _size(pair: Array) -> int:
    size = (math.isqrt(9 + 8 * pair.shape[1]) - 3) // 2
    if size * (size + 3) != 2 * pair.shape[1]:
        raise ValueError(f"{pair.shape[1]} numbers are not a vector and a symmetric matrix")
    return size


@cache
def _rows(size: int) -> Array:
    """Returns where each entry of the matrix is in a pair."""
    rows, upper = np.zeros((size, size), np.int64), np.triu_indices(size)
    rows[upper] = rows.T[upper] = size + np.arange(len(upper[0]))
    return rows


@kernel
def _product(a: In4, b: In4, out: Out4) -> None:
    sensors, rows, columns, runs = out.shape
    for s in range(sensors):
        i, j = min(s, len(a) - 1), min(s, len(b) - 1)
        for row in range(rows):
            for column in range(columns):
                for r in range(runs):
                    out[s, row, column, r] = 0.0
                for k in range(a.shape[2]):
                    factor = a[i, row, k, 0]
                    if a.shape[3] > 1:
                        for r in range(runs):
                            out[s, row, column, r] += a[i, row, k, r] * b[j, column, k, r]
                    elif factor != 0:  # most of a transition is zeros
                        for r in range(runs):
                            out[s, row, column, r] += factor * b[j, column, k, r]


@kernel
def _invert(pair: Out3, rows: Ints2) -> None:
    """Sweeps each pivot in turn, which keeps the symmetry and leaves −M⁻¹."""
    size, runs = len(rows), pair.shape[2]
    column, ratio = np.empty((size, runs)), np.empty((size, runs))
    for s in range(len(pair)):
        for k in range(size):
            at = np.uint64(rows[k, k])
            for r in range(runs):
                ratio[k, r] = 1 / pair[s, at, r] if pair[s, at, r] > 0 else np.nan
            for r in range(runs):
                column[k, r] = pair[s, k, r]
                pair[s, k, r] *= ratio[k, r]
            for r in range(runs):
                pair[s, at, r] = -ratio[k, r]
            for i in range(size):
                at = np.uint64(rows[i, k])
                for r in range(runs if i != k else 0):
                    column[i, r] = pair[s, at, r]
                for r in range(runs if i != k else 0):
                    pair[s, at, r] = column[i, r] * ratio[k, r]
            for i in range(size):
                for r in range(runs if i != k else 0):
                    ratio[i, r] = column[i, r] * ratio[k, r]
                for r in range(runs if i != k else 0):
                    pair[s, i, r] -= ratio[i, r] * column[k, r]
                for j in range(i, size if i != k else 0):
                    at = np.uint64(rows[i, j])
                    for r in range(runs if j != k else 0):
                        pair[s, at, r] -= ratio[i, r] * column[j, r]
        for t in range(size, pair.shape[1]):
            for r in range(runs):
                pair[s, t, r] = -pair[s, t, r]
