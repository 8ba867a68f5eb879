"""Least squares by QR, with the rank judged in a way that the columns' units cannot sway."""

import numpy as np

from netemu.core.arrays import Array

# A direction counts as seen when it is this large beside its own column.
RANK_TOLERANCE = 1e-11
FACTORED_ROWS = 50_000  # at a time, which stay in the cache


def least_squares(rows: Array) -> tuple[Array, int]:
    """Returns θ for rows of (φ, y), and the rank of the φ. Short of full rank, θ is the solution of least norm."""
    parameters = rows.shape[1] - 1
    triangle = np.zeros((parameters + 1, parameters + 1))
    for first in range(0, len(rows), FACTORED_ROWS):
        triangle[:] = np.linalg.qr(np.vstack([triangle, rows[first : first + FACTORED_ROWS]]), mode="r")
    (theta,), (rank,) = least_norm(triangle[None, :-1])
    if rank == parameters:  # back substitution keeps the digits of every column, however small
        theta = np.linalg.solve(triangle[:-1, :-1], triangle[:-1, -1])
    return theta, int(rank)


def least_norm(triangles: Array) -> tuple[Array, Array]:
    """Returns the solution of least norm and the rank, for each of a stack of triangles [R | Qᵀy]."""
    r, b = triangles[:, :, :-1], triangles[:, :, -1:]
    size = np.linalg.norm(r, axis=1)[:, :, None]
    size[size == 0] = 1
    # With the columns scaled alike, any solution will do at first.
    left, values, right = np.linalg.svd(r / size.mT)
    seen = (values > RANK_TOLERANCE)[:, :, None]
    solution = right.mT @ np.where(seen, left.mT @ b / np.where(seen, values[:, :, None], 1), 0) / size
    # Then its part along the unseen directions goes. Rounding in those would outweigh a column with large units.
    unseen = right.mT @ (right * ~seen)
    unseen = np.where(np.abs(unseen) > RANK_TOLERANCE, unseen, 0) / size
    unseen /= np.abs(unseen).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    for n in np.flatnonzero(~seen.all(axis=(1, 2))):
        from scipy.linalg import lstsq

        # This is QR with pivots, as an SVD may not converge where so many singular values are equal.
        solution[n] -= unseen[n] @ lstsq(unseen[n], solution[n], RANK_TOLERANCE, lapack_driver="gelsy")[0]
    return solution[:, :, 0], seen.sum(axis=(1, 2))
