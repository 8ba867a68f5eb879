"""The one random generator: a hash of (seed, stream, sensor or link, run, step, exchange, component).

No draw depends on which others are made, so placement and added faults leave it alone. Stored results
depend on every constant here; tests/core/test_random.py pins the values.
"""

import hashlib
import math

import numpy as np

from netemu.core.arrays import Array, room
from netemu.core.compiled import Hashes2, Out4, U, inline, kernel

GOLDEN = U(0x9E3779B97F4A7C15)  # This and the numbers in `_splitmix` are those of SplitMix64.
DRAWS_AT_A_TIME = 1024  # So many pairs of normals stay in the fastest cache.


def _splitmix(z: Array) -> Array:
    z = (z ^ (z >> U(30))) * U(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> U(27))) * U(0x94D049BB133111EB)
    return z ^ (z >> U(31))


_scramble = inline(_splitmix)


class Stream:
    """A source of draws for some sensors or links, as arrays of (step, sensor or link, component, run)."""

    def __init__(self, seed: int, name: str, owners: Array, runs: range) -> None:
        digest = hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=8).digest()
        owned = _splitmix(U(int.from_bytes(digest, "little")) + GOLDEN * owners.astype(U))
        self._keys = _splitmix(owned[:, None] + GOLDEN * np.arange(runs.start, runs.stop, dtype=U))

    def uniform(self, steps: range, components: int = 1, exchange: int = 0) -> Array:
        """Returns draws that are uniform in [0, 1)."""
        out = room((len(steps), len(self._keys), components, self._keys.shape[1]))
        _uniform(self._keys, steps.start, exchange, out)
        return out

    def normal(self, steps: range, components: int = 1, exchange: int = 0) -> Array:
        out = room((len(steps), len(self._keys), components, self._keys.shape[1]))
        _normal(self._keys, steps.start, exchange, out)
        return out


@inline
def _counter_hash(step: int, exchange: int, component: int) -> Array:
    when = _scramble(GOLDEN * U(step + 1))  # type: ignore[arg-type]
    return _scramble(_scramble(when + GOLDEN * U(exchange)) + GOLDEN * U(component))


@kernel
def _uniform(keys: Hashes2, start: int, exchange: int, out: Out4) -> None:
    steps, owners, components, _ = out.shape
    flat, drawn = keys.reshape(-1), np.empty((1, keys.size if components > 1 else 0))
    for s in range(steps):
        for c in range(components):
            counter = _counter_hash(start + s, exchange, c)
            target = drawn[0] if components > 1 else out[s].reshape(-1)
            for t in range(len(flat)):
                target[t] = np.int64(_scramble(flat[t] ^ counter) >> U(11)) * 2.0**-53  # A float holds 53 bits.
            if components > 1:
                _copy_out(drawn, 0, 0, out, s, 0, owners, c)


@kernel
def _normal(keys: Hashes2, start: int, exchange: int, out: Out4) -> None:
    """Makes two normals from each 64 bits, by Box and Muller's method: 38 for the radius, and 26 for the direction.

    Power series stand in for log, sin and cos, good to 1e-9. Unlike the C library's they vectorise, and they
    give the same bits on every machine. Three short loops keep the processor busier than one long one would.
    """
    steps, owners, components, runs = out.shape
    pairs, flat = (components + 1) // 2, keys.reshape(-1)
    tile = max(1, DRAWS_AT_A_TIME // max(1, runs * pairs))
    counters, bits = np.empty(pairs, U), np.empty(pairs * tile * runs, U)
    drawn = np.empty((2, len(bits)))
    for s in range(steps):
        for pair in range(pairs):
            counters[pair] = _counter_hash(start + s, exchange, 2 * pair)
        for low in range(0, owners, tile):
            count = min(tile, owners - low)
            size = count * runs
            for pair in range(pairs):
                for t in range(size):
                    bits[U(pair * size + t)] = _scramble(flat[U(low * runs + t)] ^ counters[pair])
            for t in range(pairs * size):
                drawn[0, t] = _radius(bits[t])
            for t in range(pairs * size):
                drawn[0, t], drawn[1, t] = _point(bits[t], drawn[0, t])
            for c in range(components):
                _copy_out(drawn, c % 2, c // 2 * size, out, s, low, count, c)


@inline
def _copy_out(drawn: Array, row: int, at: int, out: Array, s: int, low: int, count: int, c: int) -> None:
    """Copies draws from `at` on in a row to one component of `count` owners."""
    runs = out.shape[3]
    if runs == 1:
        for i in range(count):
            out[s, U(low + i), c, 0] = drawn[row, U(at + i)]
    else:
        for i in range(count):
            for r in range(runs):
                out[s, U(low + i), c, r] = drawn[row, U(at + i * runs + r)]


@inline
def _radius(bits: Array) -> float:
    u = np.float64(np.int64(bits >> U(26)) + 0.5)
    power = (u.view(np.int64) - 0x3FE6A09E667F3BCD) >> 52  # These are the bits of √½, so √½ ≤ u / 2**power < √2.
    mantissa = np.int64(u.view(np.int64) - (power << 52)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    q = z * z
    log = 2 * z * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11))))))
    return math.sqrt((38 - power) * math.log(2) - log)  # The turn by π/4 in `_point` adds the missing √2.


@inline
def _point(bits: Array, radius: float) -> tuple[float, float]:
    """Takes 24 bits for an angle within a quarter of the circle, and 2 for the signs."""
    a = (np.int64((bits >> U(2)) & U(0xFFFFFF)) - (2**23 - 0.5)) * (math.pi / 2**25)  # The angle is within ±π/4.
    q = a * a
    sin = a * (1 - q * (1 / 6 - q * (1 / 120 - q * (1 / 5040 - q * (1 / 362880 - q * (1 / 39916800))))))
    cos = 1 - q * (1 / 2 - q * (1 / 24 - q * (1 / 720 - q * (1 / 40320 - q * (1 / 3628800)))))
    x, y = radius * (cos - sin), radius * (cos + sin)
    return (-x if bits & U(1) else x), (-y if bits & U(2) else y)
