"""Holds numbers past float64's range as a float and an exponent: φ = 2^e p, y = 2^e v and r = 4^f q.

Scaling by a power of two is exact, so results are bit-identical to plain float64 until that overflows.
Each sensor and run has its own e, and r has its own f, or it would underflow after a reset.
"""

import math

import numpy as np

from netemu.core.arrays import Array, State
from netemu.core.compiled import In2, Ints2, Out2, OutInts1, kernel

# Forgetting stops here, short of the denormals in which an estimate would jump.
FLOOR = 1e-200
# Where one mode outgrows another, rounding in y drowns the slower. Least squares stops once that could move its
# estimate by this share.
TRUSTED = 1e-7
EPSILON = 2.0**-52
_UNSCALED = np.zeros((0, 0), np.int64)


def fresh_energy(sensors: int, runs: int) -> State:
    """Returns the accumulated energy at the start, r = 1."""
    return State(r=np.ones((sensors, 1, runs)), r_exponent=np.zeros((sensors, 1, runs), np.int64))


def accumulate(memory: State, energy: Array, exponent: Array | None, forgetting: float) -> tuple[State, Array]:
    """Runs r ← λ r + ‖φ‖² over a batch. Returns the last r, and λ r_old at each step in that sample's units."""
    steps = len(energy)
    if memory.r_exponent.shape != memory.r.shape or (exponent is not None and exponent.shape != energy.shape):
        raise ValueError("r and ‖φ‖² must each have the shape of their exponents")
    r, r_exponent, past = memory.r.copy(), memory.r_exponent.copy(), np.empty(energy.shape)
    scales = _UNSCALED if exponent is None else exponent.reshape(steps, -1)
    flat = np.ascontiguousarray(energy).reshape(steps, r.size)
    _accumulate(flat, scales, forgetting, r.reshape(1, -1), r_exponent.reshape(-1), past.reshape(steps, -1))
    return State(r=r, r_exponent=r_exponent), past


@kernel
def _accumulate(energy: In2, exponent: Ints2, forgetting: float, r: Out2, r_exponent: OutInts1, past: Out2) -> None:
    for s in range(energy.shape[0]):
        for t in range(energy.shape[1]):
            old = r[0, t] * forgetting if r[0, t] > FLOOR else r[0, t]
            ahead = exponent[s, t] - r_exponent[t] if exponent.size else 0
            if ahead == 0:
                past[s, t], r[0, t] = old, old + energy[s, t]
                continue
            past[s, t] = max(math.ldexp(old, -2 * ahead), 1e-300)  # The floor keeps it from underflowing to 0.
            if ahead > 0:
                r[0, t], r_exponent[t] = past[s, t] + energy[s, t], exponent[s, t]
            else:
                r[0, t] = old + math.ldexp(energy[s, t], 2 * ahead)
