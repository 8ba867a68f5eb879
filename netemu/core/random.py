"""The one random generator: a hash of (seed, stream, sensor or link, run, step, exchange, component).

No draw depends on which others are made, so placement and added faults leave it alone. Stored results
depend on every constant here; tests/core/test_random.py pins the values.
"""

import hashlib
import math

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import Hashes2, Out4, U, inline, kernel

GOLDEN = U(0x9E3779B97F4A7C15)  # This and the numbers in `_splitmix` are those of SplitMix64.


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
        out = np.empty((len(steps), len(self._keys), components, self._keys.shape[1]))
        _uniform(self._keys, steps.start, exchange, out)
        return out

    def normal(self, steps: range, components: int = 1, exchange: int = 0) -> Array:
        out = np.empty((len(steps), len(self._keys), components, self._keys.shape[1]))
        _normal(self._keys, steps.start, exchange, out)
        return out


@inline
def _counter_hash(step: int, exchange: int, component: int) -> Array:
    when = _scramble(GOLDEN * U(step + 1))  # type: ignore[arg-type]
    return _scramble(_scramble(when + GOLDEN * U(exchange)) + GOLDEN * U(component))


@kernel
def _uniform(keys: Hashes2, start: int, exchange: int, out: Out4) -> None:
    steps, owners, components, runs = out.shape
    flat, drawn = keys.reshape(-1), np.empty(keys.size if components > 1 else 0)
    for s in range(steps):
        for c in range(components):
            counter = _counter_hash(start + s, exchange, c)
            target = drawn if components > 1 else out[s].reshape(-1)
            for t in range(len(flat)):
                target[t] = np.int64(_scramble(flat[t] ^ counter) >> U(11)) * 2.0**-53  # A float holds 53 bits.
            if components > 1:
                _copy_out(drawn, out, s, 0, owners, c, runs)


@kernel
def _normal(keys: Hashes2, start: int, exchange: int, out: Out4) -> None:
    steps, owners, components, runs = out.shape
    tile = max(1, 256 // runs)  # About 256 draws at a time stay in the cache.
    first, second = np.empty(tile * runs), np.empty(tile * runs)
    for s in range(steps):
        for low in range(0, owners, tile):
            count = min(tile, owners - low)
            flat = keys[low : low + count].reshape(-1)
            for c in range(0, components, 2):
                counter = _counter_hash(start + s, exchange, c)
                for t in range(len(flat)):
                    first[t], second[t] = _box_muller(_scramble(flat[t] ^ counter))
                _copy_out(first, out, s, low, count, c, runs)
                if c + 1 < components:
                    _copy_out(second, out, s, low, count, c + 1, runs)


@inline
def _copy_out(drawn: Array, out: Array, s: int, low: int, count: int, c: int, runs: int) -> None:
    if runs == 1:
        for i in range(count):
            out[s, U(low + i), c, 0] = drawn[i]
    else:
        for i in range(count):
            for r in range(runs):
                out[s, U(low + i), c, r] = drawn[U(i * runs + r)]


@inline
def _box_muller(bits: Array) -> tuple[float, float]:
    """Makes two normals from 64 bits: 38 for the radius, 24 for the angle and 2 for the signs.

    Power series stand in for log, sin and cos, good to 1e-9. Unlike the C library's they vectorise, and they
    give the same bits on every machine.
    """
    u = np.float64(np.int64(bits >> U(26)) + 0.5)
    power = (u.view(np.int64) - 0x3FE6A09E667F3BCD) >> 52  # These are the bits of √½, so √½ ≤ u / 2**power < √2.
    mantissa = np.int64(u.view(np.int64) - (power << 52)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    q = z * z
    log = 2 * z * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11))))))
    radius = math.sqrt((38 - power) * math.log(2) - log)  # The turn by π/4 below adds the missing √2.
    a = (np.int64((bits >> U(2)) & U(0xFFFFFF)) - (2**23 - 0.5)) * (math.pi / 2**25)  # The angle is within ±π/4.
    q = a * a
    sin = a * (1 - q * (1 / 6 - q * (1 / 120 - q * (1 / 5040 - q * (1 / 362880 - q * (1 / 39916800))))))
    cos = 1 - q * (1 / 2 - q * (1 / 24 - q * (1 / 720 - q * (1 / 40320 - q * (1 / 3628800)))))
    x, y = radius * (cos - sin), radius * (cos + sin)
    return (-x if bits & U(1) else x), (-y if bits & U(2) else y)
