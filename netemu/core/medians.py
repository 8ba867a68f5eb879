"""Medians over neighbourhoods. All components and runs are sorted side by side, with no branch on their values."""

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import Flags2, In3, Ints1, Out3, U, inline, kernel


def medians(own: Array, by_link: Array, heard: Array, receiver: Array) -> Array:
    """Returns the median of each sensor's own value and those heard on its links. A NaN counts as not heard."""
    own, by_link = np.ascontiguousarray(own, float), np.ascontiguousarray(by_link, float)
    if by_link.shape != (len(receiver), *own.shape[1:]):
        raise ValueError(f"a median needs own values with rows like those heard, {by_link.shape[1:]}, not {own.shape}")
    runs, out = own.shape[-1], np.empty(own.shape)
    flat = (len(own), own[0].size // runs, runs)
    if np.shape(heard) != (len(receiver), 1, runs):  # A caller's own mask may differ by component.
        by_link = np.ascontiguousarray(np.where(np.broadcast_to(heard, by_link.shape), by_link, np.nan))
        heard = np.ones((len(receiver), 1, runs), bool)
    first = np.searchsorted(receiver, np.arange(len(own) + 1))
    flags = np.ascontiguousarray(heard, bool)[:, 0]
    _medians(own.reshape(flat), by_link.reshape(-1, *flat[1:]), flags, first, out.reshape(flat))
    return out


@inline
def sort_columns(values: Array, rows: int) -> None:
    """Sorts each column of the first so many rows, by Batcher's merge exchange. No value may be NaN."""
    merged = 1
    while merged < rows:
        apart = merged
        while apart:
            for start in range(apart % merged, rows - apart, 2 * apart):
                for upper in range(start, min(start + apart, rows - apart)):
                    lower = upper + apart
                    if upper ^ lower < 2 * merged:  # Both rows are in the same stretch that is being merged.
                        for t in range(values.shape[1]):
                            a, b = values[upper, t], values[lower, t]
                            values[upper, t], values[lower, t] = b if b < a else a, a if b < a else b
            apart //= 2
        merged *= 2


@inline
def middle(values: Array, column: int, count: int) -> float:
    """Returns the median of the first so many values in a sorted column."""
    return (values[U((count - 1) // 2), column] + values[U(count // 2), column]) / 2


@kernel
def _medians(own: In3, by_link: In3, heard: Flags2, first: Ints1, out: Out3) -> None:
    sensors, components, runs = own.shape
    ranked = np.empty((np.max(first[1:] - first[:-1]) + 1, components * runs))
    counts = np.empty(components * runs, np.int64)
    for i in range(sensors):
        degree = first[i + 1] - first[i]
        for c in range(components):
            for r in range(runs):
                value, t = own[i, c, r], U(c * runs + r)
                ranked[degree, t], counts[t] = value if value == value else np.inf, value == value
        for j in range(degree):
            e = first[i] + j
            for c in range(components):
                for r in range(runs):
                    value, t = by_link[e, c, r], U(c * runs + r)
                    known = heard[e, r] & (value == value)
                    counts[t] += known
                    ranked[j, t] = value if known else np.inf
        sort_columns(ranked, degree + 1)
        for c in range(components):
            for r in range(runs):
                count = counts[c * runs + r]
                out[i, c, r] = middle(ranked, c * runs + r, count) if count else np.nan
