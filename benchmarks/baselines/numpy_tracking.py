"""Consensus on information from ranges, as a careful researcher writes it: batched over sensors and runs.

    python numpy_tracking.py lapack|unrolled STEPS RUNS [DRAWN.npz]

`lapack` inverts with np.linalg.inv. `unrolled` is tuned further, with elimination written out over whole arrays.
With a file of tracks and ranges, it takes those and draws none.
"""

import json
import sys
import time

import numpy as np
from workload import metropolis

INTERVAL, INTENSITY, STD = 0.1, 1e-4, 0.5
MEAN, VARIANCES = np.array([0.0, 0, 0.1, 0]), np.array([1, 1, 0.01, 0.01])
ANGLES = 2 * np.pi * np.arange(28) / 28
POSITIONS = 100 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
F = np.kron([[1, INTERVAL], [0, 1]], np.eye(2))
Q = INTENSITY * np.kron([[INTERVAL**3 / 3, INTERVAL**2 / 2], [INTERVAL**2 / 2, INTERVAL]], np.eye(2))


def lapack(matrices: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.inv(matrices.transpose(2, 3, 0, 1)).transpose(2, 3, 0, 1))


def unrolled(matrices: np.ndarray) -> np.ndarray:
    a = matrices.copy()
    for k in range(4):
        pivot = 1 / a[k, k]
        a[k, k] = 1
        a[k] *= pivot
        for row in {0, 1, 2, 3} - {k}:
            factor = a[row, k].copy()
            a[row, k] = 0
            a[row] -= factor * a[k]
    return a


def main(inverse, steps: int, runs: int, drawn=None) -> dict:
    """Arrays end in (sensor, run), so that each operation is on long rows."""
    weights, rng, n = metropolis().toarray(), np.random.default_rng(0), len(POSITIONS)
    places, both_sides, root = POSITIONS.T[:, :, None], np.kron(F, F), np.linalg.cholesky(Q)
    x = np.tile(MEAN[:, None, None], (1, n, runs))
    p = np.tile(np.diag(VARIANCES)[:, :, None, None], (1, 1, n, runs))
    target = MEAN[:, None] + np.sqrt(VARIANCES)[:, None] * rng.standard_normal((4, runs))
    mse, nees = np.empty((2, steps, n))
    start = time.perf_counter()
    for k in range(steps):
        if k:
            target = F @ target + root @ rng.standard_normal((4, runs))
            x = (F @ x.reshape(4, -1)).reshape(x.shape)
            p = (both_sides @ p.reshape(16, -1) + Q.reshape(16, 1)).reshape(p.shape)
        if drawn:
            target, z = drawn["track"][k], drawn["ranges"][k]
        else:
            offset = target[:2, None] - places
            z = np.sqrt(offset[0] ** 2 + offset[1] ** 2) + STD * rng.standard_normal((n, runs))
        omega = inverse(p)
        q = np.einsum("abnr,bnr->anr", omega, x)
        offset = x[:2] - places
        distance = np.sqrt(offset[0] ** 2 + offset[1] ** 2)
        h = offset / (distance * STD)
        omega[:2, :2] += h[:, None] * h
        q[:2] += h * ((z - distance) / STD + h[0] * x[0] + h[1] * x[1])
        omega, q = weights @ omega, weights @ q
        p = inverse(omega)
        x = np.einsum("abnr,bnr->anr", p, q)
        error = x - target[:, None]
        mse[k] = np.einsum("anr,anr->n", error[:2], error[:2]) / runs
        nees[k] = np.einsum("anr,anr->n", error, np.einsum("abnr,bnr->anr", omega, error)) / runs
    return {"seconds": time.perf_counter() - start, "rmse": np.sqrt(mse.mean()), "nees": nees.mean()}


if __name__ == "__main__":
    given = dict(np.load(sys.argv[4])) if sys.argv[4:] else None
    print(json.dumps(main({"lapack": lapack, "unrolled": unrolled}[sys.argv[1]], *map(int, sys.argv[2:4]), given)))
