"""Newton's method on many small convex problems at once. No problem's numbers depend on the others in the stack."""

import math
from collections.abc import Callable

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import In3, In4, Out3, kernel
from netemu.core.sums import dot

MOST_STEPS, MOST_HALVINGS = 100, 60
SMALL_STEP = 1e-10  # of θ. The error that such a step leaves is about its square.
SMALL_PIVOT = 1e-15  # of its diagonal entry


def minimize(gradient: Callable[[Array], Array], hessian: Callable[[Array], Array], start: Array) -> Array:
    """Returns the minima, as (problem, component, run). A Hessian is (problem, row, column, run)."""
    theta, slope, going = start, gradient(start), np.ones((len(start), 1, start.shape[2]), bool)
    along, first = np.arange(start.shape[1]), None
    for _ in range(MOST_STEPS):
        curvature = np.ascontiguousarray(hessian(theta))
        _solve(curvature, np.ascontiguousarray(slope), step := np.empty(start.shape))
        diagonal = curvature[:, along, along]  # by which sizes are weighed, so that units do not matter
        length = dot(diagonal * step, step)
        first = length if first is None else first
        large = SMALL_STEP**2 * (dot(diagonal * theta, theta) + first)
        step = np.where(going, step, 0)
        if not (going := going & (length > large)).any():
            return theta - step
        share, slope = _line_search(gradient, theta, step, going)
        theta, going = theta - share * step, going & (share * share * length > large)
    return theta


def _line_search(gradient: Callable[[Array], Array], theta: Array, step: Array, going: Array) -> tuple[Array, Array]:
    """Returns the share of each step to take, and the gradient there.

    A convex function has fallen if its slopes halfway and at the end add up to a descent, so no values are needed.
    """
    share, end = np.ones(going.shape), gradient(theta - step)
    for _ in range(MOST_HALVINGS):
        halfway = gradient(theta - share / 2 * step)
        if not (too_far := going & ~(dot(halfway + end, step) >= 0)).any():
            break
        share, end = np.where(too_far, share / 2, share), np.where(too_far, halfway, end)
    return share, end


@kernel
def _solve(matrix: In4, right: In3, out: Out3) -> None:
    """Solves by Cholesky, and does not move along a direction that has no curvature."""
    problems, size, runs = right.shape
    lower = np.empty((size, size))
    for i in range(problems):
        for r in range(runs):
            for a in range(size):
                for b in range(a + 1):
                    rest = matrix[i, a, b, r]
                    for c in range(b):
                        rest -= lower[a, c] * lower[b, c]
                    if b < a:
                        lower[a, b] = rest / lower[b, b]
                    else:
                        lower[a, a] = math.sqrt(rest) if rest > SMALL_PIVOT * abs(matrix[i, a, a, r]) else math.inf
                rest = right[i, a, r]
                for c in range(a):
                    rest -= lower[a, c] * out[i, c, r]
                out[i, a, r] = rest / lower[a, a]
            for a in range(size - 1, -1, -1):
                rest = out[i, a, r]
                for c in range(a + 1, size):
                    rest -= lower[c, a] * out[i, c, r]
                out[i, a, r] = rest / lower[a, a]
