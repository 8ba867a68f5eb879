"""Adds up over parameters and neighbours, always in index order.

`@`, `einsum` and `sum` round differently with an array's shape, and so with the number of actors.
"""

from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array, in_full, room
from netemu.core.compiled import Flags3, In2, In3, In4, Ints1, Out2, Out3, Out4, U, inline, kernel, prefetch

FLOAT = np.dtype(float)
AHEAD = 8  # Messages are prefetched this many sensors before they are needed.
SHORT_ROW, PAST_CACHE = 32, 100_000  # Prefetching pays up to this many floats a message, and above this many a step.
NOTHING_LOST = np.zeros((0, 0, 0), bool)


class Heard(NamedTuple):
    """One exchange, as its receivers have it. Sensor i's links are those from first[i] to first[i + 1]."""

    own: Array  # (step, sensor, component, run)
    source: Array  # Link e's message is source[:, rows[e]].
    first: Array
    rows: Array
    weights: Array  # (step or 1, link), with 0 for a link that is absent
    lost: Array  # (step, link, run), or NOTHING_LOST


def dot(a: Array, b: Array) -> Array:
    """Returns Σ a·b over components, which takes (..., component, run) to (..., 1, run)."""
    if hasattr(a, "traced_dot"):  # a stand-in for an array, while a step is being fused
        return a.traced_dot(b)
    if (shape := a.shape) != b.shape:
        return dot(*np.broadcast_arrays(a, b))
    if len(shape) < 2 or not shape[-2]:
        raise ValueError(f"dot needs arrays of (..., component, run), not of the shape {shape}")
    a, b = np.ascontiguousarray(a, FLOAT), np.ascontiguousarray(b, FLOAT)
    if len(shape) != 3:
        flat = (-1, *shape[-2:])
        return dot(a.reshape(flat), b.reshape(flat)).reshape(*shape[:-2], 1, shape[-1])
    out = room((shape[0], 1, shape[2]))
    _dot(a, b, 1, out)
    return out


def dot_each(a: Array, shared: Array) -> Array:
    """Returns the `dot` of each sensor in (step, sensor, component, run) with one shared (step, component, run)."""
    steps, sensors, components, runs = a.shape
    shared = in_full(shared, (steps, components, runs))
    out = room((steps * sensors, 1, runs))
    _dot(np.ascontiguousarray(a).reshape(-1, components, runs), shared, sensors, out)
    return out.reshape(steps, sensors, 1, runs)


def total(by_link: Array, receiver: Array, sensors: int) -> Array:
    """Returns each sensor's sum over its links, in their order."""
    if len(by_link) != len(receiver) or not 0 <= receiver.min(initial=0) <= receiver.max(initial=0) < sensors:
        raise ValueError(f"a total needs a row for each of the {len(receiver)} links, not {len(by_link)}")
    out = np.zeros((sensors, *by_link.shape[1:]))
    rows = np.ascontiguousarray(by_link, FLOAT).reshape(len(by_link), out[0].size)
    _total(rows, np.ascontiguousarray(receiver, np.int64), out.reshape(sensors, -1))
    return out


@kernel
def _total(by_link: In2, receiver: Ints1, out: Out2) -> None:
    for e in range(len(receiver)):
        for t in range(out.shape[1]):
            out[U(receiver[e]), t] += by_link[e, t]


def transform(matrix: Array, vector: Array) -> Array:
    """Multiplies a matrix of (..., row, column, run) by a vector of (..., column, run)."""
    result = matrix[..., 0, :] * vector[..., :1, :]
    for column in range(1, vector.shape[-2]):
        result += matrix[..., column, :] * vector[..., column : column + 1, :]
    return result


@kernel
def _dot(a: In3, b: In3, repeats: int, out: Out3) -> None:
    components, runs = a.shape[1:]
    for j in range(len(b)):
        for i in range(U(j * repeats), U((j + 1) * repeats)):
            if runs == 1:
                total = a[i, 0, 0] * b[j, 0, 0]
                for c in range(1, components):
                    total += a[i, c, 0] * b[j, c, 0]
                out[i, 0, 0] = total
                continue
            for r in range(runs):
                out[i, 0, r] = a[i, 0, r] * b[j, 0, r]
            for c in range(1, components):
                for r in range(runs):
                    out[i, 0, r] += a[i, c, r] * b[j, c, r]


@kernel
def pull(
    own: In4, source: In4, first: Ints1, rows: Ints1, weights: In2, lost: Flags3, changing: bool, mixed: bool, out: Out4
) -> None:
    """Writes Σ weight · (own − neighbour's) over the links not lost to `out`, or with `mixed`, own minus that sum.

    Its first arguments are those of `Heard`. Summing differences leaves sensors that agree exactly where they are,
    and a lost link's weight with its receiver.
    """
    steps, sensors, components, runs = own.shape
    width = components * runs
    if width == 1 and not lost.size and not changing:
        _pull_numbers(own.reshape(steps, -1), source.reshape(steps, -1), first, rows, weights[0], mixed, out)
        return
    mine, theirs, total = own.reshape(-1), source.reshape(-1), out.reshape(-1)
    scattered = 1 < width <= SHORT_ROW and source.size > PAST_CACHE * steps
    for s in range(steps):
        now = weights[s if len(weights) > 1 else 0]
        for i in range(sensors):
            at, base = U((s * sensors + i) * width), s * source.shape[1]
            low, high = U(first[i]), U(first[i + 1])
            if scattered:
                for e in range(U(first[min(i + AHEAD, sensors)]), U(first[min(i + AHEAD + 1, sensors)])):
                    start = theirs.ctypes.data + U(8 * (base + rows[e]) * width)  # A float has 8 bytes.
                    prefetch(start)
                    prefetch(start + U(8 * width - 1))
            if lost.size:
                _pull_heard(own, source, rows, now, lost, out, s, i, low, high)
            elif changing:  # an absent link weighs 0, and what lies in its row must not be read
                for t in range(U(width)):
                    total[at + t] = 0.0
                for e in range(low, high):
                    a, x = now[e], U((base + rows[e]) * width)
                    for t in range(U(width if a else 0)):
                        total[at + t] += a * (mine[at + t] - theirs[x + t])
            else:
                for t in range(U(width)):
                    total[at + t] = 0.0
                # Three links a pass save loads and stores, and add in the same order.
                while low + U(3) <= high:
                    a, b, c = now[low], now[low + U(1)], now[low + U(2)]
                    x = U((base + rows[low]) * width)
                    y = U((base + rows[low + U(1)]) * width)
                    z = U((base + rows[low + U(2)]) * width)
                    for t in range(U(width)):
                        v = mine[at + t]
                        gap = total[at + t] + a * (v - theirs[x + t])
                        total[at + t] = gap + b * (v - theirs[y + t]) + c * (v - theirs[z + t])
                    low += U(3)
                for e in range(low, high):
                    a, x = now[e], U((base + rows[e]) * width)
                    for t in range(U(width)):
                        total[at + t] += a * (mine[at + t] - theirs[x + t])
            if mixed:
                for t in range(U(width)):
                    total[at + t] = mine[at + t] - total[at + t]


@inline
def _pull_numbers(
    own: Array, source: Array, first: Array, rows: Array, weights: Array, mixed: bool, out: Array
) -> None:
    """Does `pull` for messages of one number. Four steps at a time share the work of finding the neighbours."""
    steps, sensors = own.shape
    for s in range(U(0), U(steps - steps % 4), U(4)):
        t, u, v = s + U(1), s + U(2), s + U(3)
        for i in range(sensors):
            a = b = c = d = 0.0
            for e in range(U(first[i]), U(first[i + 1])):
                weight, j = weights[e], U(rows[e])
                a, b = a + weight * (own[s, i] - source[s, j]), b + weight * (own[t, i] - source[t, j])
                c, d = c + weight * (own[u, i] - source[u, j]), d + weight * (own[v, i] - source[v, j])
            if mixed:
                a, b, c, d = own[s, i] - a, own[t, i] - b, own[u, i] - c, own[v, i] - d
            out[s, i, 0, 0], out[t, i, 0, 0], out[u, i, 0, 0], out[v, i, 0, 0] = a, b, c, d
    for s in range(U(steps - steps % 4), U(steps)):
        for i in range(sensors):
            a = 0.0
            for e in range(U(first[i]), U(first[i + 1])):
                a += weights[e] * (own[s, i] - source[s, U(rows[e])])
            out[s, i, 0, 0] = own[s, i] - a if mixed else a


@inline
def _pull_heard(
    own: Array,
    source: Array,
    rows: Array,
    weights: Array,
    lost: Array,
    out: Array,
    s: int,
    i: int,
    low: np.uint64,
    high: np.uint64,
) -> None:
    components, runs = own.shape[2:]
    for c in range(components):
        for r in range(runs):
            out[s, i, c, r] = 0.0
    for e in range(low, high):
        a, j = weights[e], U(rows[e])
        if not a:
            continue
        if runs > 1:
            for c in range(components):
                for r in range(runs):
                    term = a * (own[s, i, c, r] - source[s, j, c, r])
                    out[s, i, c, r] += 0.0 if lost[s, e, r] else term
        elif not lost[s, e, 0]:
            for c in range(components):
                out[s, i, c, 0] += a * (own[s, i, c, 0] - source[s, j, c, 0])


@kernel
def renormalize_heard(first: Ints1, weights: In2, lost: Flags3, sums: Out4) -> None:
    """Divides each sensor's sum by the weight that is left once its lost links are taken away."""
    steps, sensors, components, runs = sums.shape
    share = np.empty(runs)
    for s in range(steps):
        now = weights[s if len(weights) > 1 else 0]
        for i in range(sensors):
            for r in range(runs):
                share[r] = 1.0
            for e in range(first[i], first[i + 1]):
                for r in range(runs):
                    share[r] -= now[e] * lost[s, e, r]
            for c in range(components):
                for r in range(runs):
                    sums[s, i, c, r] /= max(share[r], 1e-300)  # The floor prevents 0 / 0 when every link is lost.
