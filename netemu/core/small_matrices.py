"""Algebra on many small matrices at once, as (sensor, row, column, run), with the same bits on any placement.

A *pair* is a vector and a symmetric matrix in one array of (sensor, number, run): the vector, and then the rows of
the upper triangle. Pairs can be added, scaled and sent as they are. Where a matrix that is to be inverted is not
positive definite, the result is NaN.
"""

import math
from functools import cache

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import In3, In4, Ints2, Out3, Out4, U, inline, kernel


def product(a: Array, b: Array) -> Array:
    """Returns a bᵀ. Either may have one sensor for all, and `a` one run for all."""
    sensors = max(len(a), len(b))
    if a.shape[2] != b.shape[2] or a.shape[3] not in (1, b.shape[3]) or {len(a), len(b)} - {1, sensors}:
        raise ValueError(f"matrices of the shapes {a.shape} and {b.shape} have no product")
    _product(_plain(a), _plain(b), out := np.empty((sensors, a.shape[1], b.shape[1], b.shape[3])))
    return out


def applied(matrix: Array, vector: Array) -> Array:
    return product(matrix, vector[:, None])[:, :, 0]


def inverse_pair(vector: Array, matrix: Array) -> Array:
    """Returns the pair (M⁻¹v, M⁻¹)."""
    sensors, size, runs = _shape(vector, matrix)
    pair = np.empty((sensors, size * (size + 3) // 2, runs))
    _invert(_plain(vector), _plain(matrix).reshape(sensors, -1, runs), _in_full(size), pair, pair, _in_pair(size))
    return pair


def inverse_of_pair(pair: Array) -> tuple[Array, Array]:
    """Returns M⁻¹v and M⁻¹."""
    pair, (sensors, numbers, runs) = _plain(pair), pair.shape
    size = (math.isqrt(9 + 8 * numbers) - 3) // 2
    if size * (size + 3) != 2 * numbers:
        raise ValueError(f"{numbers} numbers are not a vector and a symmetric matrix")
    vector, matrix = np.empty((sensors, size, runs)), np.empty((sensors, size * size, runs))
    _invert(pair, pair, _in_pair(size), vector, matrix, _in_full(size))
    return vector, matrix.reshape(sensors, size, size, runs)


def normal_pair(matrix: Array, vector: Array) -> Array:
    """Returns the pair (Aᵀv, AᵀA)."""
    sensors, rows, size, runs = matrix.shape
    if vector.shape != (sensors, rows, runs):
        raise ValueError(f"a matrix of the shape {matrix.shape} does not go with a vector of {vector.shape}")
    _normal(_plain(matrix), _plain(vector), pair := np.empty((sensors, size * (size + 3) // 2, runs)))
    return pair


def squared_distance(vector: Array, covariance: Array) -> Array:
    """Returns vᵀ C⁻¹ v, as (sensor, 1, run)."""
    sensors, _, runs = _shape(vector, covariance)
    _squared_distance(_plain(vector), _plain(covariance), out := np.zeros((sensors, 1, runs)))
    return out


def _plain(values: Array) -> Array:
    return np.ascontiguousarray(values, float)


def _shape(vector: Array, matrix: Array) -> tuple[int, int, int]:
    sensors, size, runs = vector.shape
    if matrix.shape != (sensors, size, size, runs):
        raise ValueError(f"a matrix of the shape {matrix.shape} does not go with a vector of {vector.shape}")
    return sensors, size, runs


@cache
def _in_pair(size: int) -> Array:
    """Returns where each entry of the matrix is in a pair."""
    rows, upper = np.zeros((size, size), np.int64), np.triu_indices(size)
    rows[upper] = rows.T[upper] = size + np.arange(len(upper[0]))
    return rows


@cache
def _in_full(size: int) -> Array:
    return np.arange(size * size).reshape(size, size)


@kernel
def _product(a: In4, b: In4, out: Out4) -> None:
    sensors, rows, columns, runs = out.shape
    for s in range(sensors):
        i, j = U(min(s, len(a) - 1)), U(min(s, len(b) - 1))
        for row in range(rows):
            out[s, row] = 0.0
            for k in range(a.shape[2]):
                factor = a[i, row, k, 0]
                if a.shape[3] > 1:
                    for column in range(columns):
                        for r in range(runs):
                            out[s, row, column, r] += a[i, row, k, r] * b[j, column, k, r]
                elif factor != 0:  # most of a transition is zeros
                    for column in range(columns):
                        for r in range(runs):
                            out[s, row, column, r] += factor * b[j, column, k, r]


@kernel
def _normal(a: In4, v: In3, pair: Out3) -> None:
    sensors, rows, size, runs = a.shape
    for s in range(sensors):
        pair[s] = 0.0
        for k in range(rows):
            at = U(size)
            for i in range(size):
                for r in range(runs):
                    pair[s, i, r] += a[s, k, i, r] * v[s, k, r]
                for j in range(U(i), U(size)):
                    for r in range(runs):
                        pair[s, at, r] += a[s, k, i, r] * a[s, k, j, r]
                    at += U(1)


@inline
def _reciprocal(pivot: float) -> float:
    return 1 / pivot if pivot > 0 else np.nan


@kernel
def _invert(vector: In3, matrix: In3, where: Ints2, out_vector: Out3, out_matrix: Out3, out_where: Ints2) -> None:
    """Sweeps each pivot of the upper triangle in turn, with the vector as one more column. That leaves −M⁻¹."""
    size, runs = U(len(where)), vector.shape[2]
    m, column, ratio = np.empty((size, size + U(1), runs)), np.empty((size + U(1), runs)), np.empty(runs)
    for s in range(len(vector)):
        for i in range(size):
            for r in range(runs):
                m[i, size, r] = vector[s, i, r]
            for j in range(i, size):
                at = U(where[i, j])
                for r in range(runs):
                    m[i, j, r] = matrix[s, at, r]
        for k in range(size):
            for r in range(runs):
                ratio[r] = _reciprocal(m[k, k, r])
                m[k, k, r] = -ratio[r]
            for i in range(size + U(1)):
                low, high = min(i, k), max(i, k)
                for r in range(runs if i != k else 0):
                    column[i, r] = m[low, high, r]
                    m[low, high, r] *= ratio[r]
            for i in range(size):
                low, high = min(i, k), max(i, k)
                for j in range(i, size + U(1) if i != k else i):
                    for r in range(runs if j != k else 0):
                        m[i, j, r] -= column[j, r] * m[low, high, r]
        for i in range(size):
            for r in range(runs):
                out_vector[s, i, r] = m[i, size, r]
            for j in range(size):
                at, low, high = U(out_where[i, j]), min(i, j), max(i, j)
                for r in range(runs if i <= j or out_where[i, j] != out_where[j, i] else 0):
                    out_matrix[s, at, r] = -m[low, high, r]


@kernel
def _squared_distance(vector: In3, matrix: In4, out: Out3) -> None:
    """Eliminates as for LDLᵀ, and adds up each (L⁻¹v)² / d."""
    size, runs = U(vector.shape[1]), vector.shape[2]
    m, ratio = np.empty((size, size + U(1), runs)), np.empty(runs)
    for s in range(len(vector)):
        for i in range(size):
            for r in range(runs):
                m[i, size, r] = vector[s, i, r]
            for j in range(i, size):
                for r in range(runs):
                    m[i, j, r] = matrix[s, i, j, r]
        for k in range(size):
            for r in range(runs):
                ratio[r] = _reciprocal(m[k, k, r])
                out[s, 0, r] += m[k, size, r] * ratio[r] * m[k, size, r]
            for i in range(k + U(1), size):
                for j in range(i, size + U(1)):
                    for r in range(runs):
                        m[i, j, r] -= m[k, i, r] * ratio[r] * m[k, j, r]
