"""Finds the largest eigenvalue of a symmetric operator by Lanczos iteration, in a fixed number of products."""

from collections.abc import Callable

import numpy as np
import scipy  # Its submodules are slow to import, and load only when they are first used.

from netemu.core.arrays import Array


def largest_eigenvalue(apply: Callable[[Array], Array], shape: tuple[int, ...], iterations: int) -> float:
    """Returns an estimate from below. ARPACK would take minutes where eigenvalues crowd, as on a long path."""
    vector = np.random.default_rng(0).standard_normal(shape)
    vector, before = vector / np.linalg.norm(vector), np.zeros(shape)
    diagonal, off_diagonal = [], [0.0]
    for _ in range(min(iterations, vector.size)):
        product = apply(vector) - off_diagonal[-1] * before
        diagonal.append(np.vdot(product, vector))
        product -= diagonal[-1] * vector
        off_diagonal.append(float(np.linalg.norm(product)))
        if off_diagonal[-1] <= 1e-12 * max(map(abs, diagonal)):  # Only rounding is left, so the estimate is exact.
            break
        before, vector = vector, product / off_diagonal[-1]
    return float(scipy.linalg.eigvalsh_tridiagonal(np.array(diagonal), np.array(off_diagonal[1:-1]))[-1])
