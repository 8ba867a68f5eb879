"""The largest eigenvalue of a symmetric operator, in a fixed number of products."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from netemu.core.arrays import Array


def largest_eigenvalue(apply: Callable[[Array], Array], shape: tuple[int, ...], iterations: int) -> float:
    """Approached from below. ARPACK would go on for minutes where eigenvalues crowd, as on a long path."""
    vector = np.random.default_rng(0).standard_normal(shape)
    vector, before = vector / np.linalg.norm(vector), np.zeros(shape)
    diagonal, beside = [], [0.0]
    for _ in range(min(iterations, vector.size)):
        product = apply(vector) - beside[-1] * before
        diagonal.append(np.vdot(product, vector))
        product -= diagonal[-1] * vector
        beside.append(float(np.linalg.norm(product)))
        if beside[-1] <= 1e-12 * max(map(abs, diagonal)):
            break
        before, vector = vector, product / beside[-1]
    return float(eigvalsh_tridiagonal(np.array(diagonal), np.array(beside[1:-1]))[-1])
