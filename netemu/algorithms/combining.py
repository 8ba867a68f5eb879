"""`combine`: ways to mix that withstand neighbours who lie. They act in any algorithm's `mix` and `gap`.

Each works on d_j = v_j − v_i over the neighbours heard, and says how far a sensor moves: mix(v) = v + move.
The kernels treat all of a sensor's components and runs side by side, as one row for each link.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, SerializeAsAny

from netemu.core.arrays import Array
from netemu.core.compiled import Flags3, In2, In4, Ints1, Out4, U, inline, kernel
from netemu.core.medians import middle, sort_columns
from netemu.core.model import Model, kinds_of, one_of
from netemu.core.sums import Heard, renormalize_heard


class CombineRule(Model):
    kind: str

    @property
    def liars_withstood(self) -> int | None:
        """How many liars in one neighbourhood it is made for, where it states that."""
        return None

    def move(self, heard: Heard, weighted: bool, renormalize: bool) -> Array:
        """Returns each sensor's move. With `renormalize`, the weight of what was lost goes to the rest."""
        raise NotImplementedError


class Trimmed(CombineRule):
    """W-MSR: in each component, the `liars` largest of the d_j above 0 and as many of the smallest below 0 become 0."""

    kind: Literal["trimmed"] = "trimmed"
    liars: NonNegativeInt

    @property
    def liars_withstood(self) -> int:
        return self.liars

    def move(self, heard: Heard, weighted: bool, renormalize: bool) -> Array:
        _trimmed(*heard, min(self.liars, len(heard.rows)), move := np.zeros(heard.own.shape))
        return _renormalized(move, heard) if renormalize else move


class Median(CombineRule):
    """The median of the own value and those heard, in each component. An unweighted gap counts it once for each."""

    kind: Literal["median"] = "median"

    def move(self, heard: Heard, weighted: bool, renormalize: bool) -> Array:
        _median(*heard, not weighted, move := np.empty(heard.own.shape))
        return move


class Clipped(CombineRule):
    """Each d_j is shortened to a length of `radius` at most."""

    kind: Literal["clipped"] = "clipped"
    radius: PositiveFloat

    def move(self, heard: Heard, weighted: bool, renormalize: bool) -> Array:
        _clipped(*heard, self.radius, move := np.zeros(heard.own.shape))
        return _renormalized(move, heard) if renormalize else move


COMBINE_RULES = kinds_of(Trimmed, Median, Clipped)
AnyCombineRule = Annotated[SerializeAsAny[CombineRule], one_of(COMBINE_RULES)]


def _renormalized(move: Array, heard: Heard) -> Array:
    if heard.lost.size:
        renormalize_heard(heard.first, heard.weights, heard.lost, move)
    return move


@inline
def _differences(heard: tuple, s: int, i: int, if_lost: float, apart: Array, weight: Array) -> int:
    """Fills in a row for each link that is present, and returns how many there are. A NaN counts as infinite."""
    own, source, first, rows, weights, lost = heard
    components, runs = own.shape[2:]
    mine, theirs, width = own.reshape(-1), source.reshape(-1), U(components * runs)
    at, now, count = U(s * own.shape[1] + i) * width, min(s, len(weights) - 1), 0
    for e in range(first[i], first[i + 1]):
        if weights[now, e] > 0:
            there = U(s * source.shape[1] + rows[e]) * width
            for t in range(width):
                d = theirs[there + t] - mine[at + t]
                apart[count, t] = d if d == d else np.inf
            for c in range(components if lost.size else 0):
                for r in range(runs):
                    column = U(c * runs + r)
                    apart[count, column] = if_lost if lost[s, e, r] else apart[count, column]
            weight[count], count = weights[now, e], count + 1
    return count


@kernel
def _trimmed(
    own: In4, source: In4, first: Ints1, rows: Ints1, weights: In2, lost: Flags3, liars: int, move: Out4
) -> None:
    """Of equal values, that on the later link counts as the larger."""
    most, width = np.max(first[1:] - first[:-1]), own.shape[2] * own.shape[3]
    apart, weight = np.empty((most, width)), np.empty(most)
    largest, smallest, total = np.empty(width), np.empty(width), move.reshape(len(own), own.shape[1], width)
    for s in range(len(own)):
        for i in range(own.shape[1]):
            count = _differences((own, source, first, rows, weights, lost), s, i, 0.0, apart, weight)
            for _ in range(min(liars, count)):
                for t in range(width):
                    largest[t] = smallest[t] = 0.0
                for j in range(count):
                    for t in range(width):
                        d, high, low = apart[j, t], largest[t], smallest[t]
                        largest[t], smallest[t] = d if d > high else high, d if d < low else low
                for j in range(count):
                    _drop_once(apart, count - 1 - j, largest)
                    _drop_once(apart, j, smallest)
            for j in range(count):
                a = weight[j]
                for t in range(width):
                    total[s, i, t] += a * apart[j, t]


@inline
def _drop_once(apart: Array, row: int, sought: Array) -> None:
    """Sets the values that are sought to 0, and seeks those no more."""
    for t in range(len(sought)):
        d, wanted = apart[row, t], sought[t]
        apart[row, t], sought[t] = 0.0 if d == wanted else d, 0.0 if d == wanted else wanted


@kernel
def _median(
    own: In4, source: In4, first: Ints1, rows: Ints1, weights: In2, lost: Flags3, for_each: bool, move: Out4
) -> None:
    steps, sensors, components, runs = own.shape
    most = np.max(first[1:] - first[:-1]) + 1
    apart, weight, voices = np.empty((most, components * runs)), np.empty(most), np.empty(runs, np.int64)
    for s in range(steps):
        for i in range(sensors):
            count = _differences((own, source, first, rows, weights, lost), s, i, np.inf, apart, weight)
            for t in range(apart.shape[1]):
                apart[count, t] = 0.0  # This is the sensor itself.
            sort_columns(apart, count + 1)
            for r in range(runs):
                voices[r] = count + 1
            for e in range(first[i], first[i + 1] if lost.size else 0):
                for r in range(runs if weights[min(s, len(weights) - 1), e] > 0 else 0):
                    voices[r] -= lost[s, e, r]
            for c in range(components):
                for r in range(runs):
                    move[s, i, c, r] = middle(apart, c * runs + r, voices[r]) * (voices[r] if for_each else 1)


@kernel
def _clipped(
    own: In4, source: In4, first: Ints1, rows: Ints1, weights: In2, lost: Flags3, radius: float, move: Out4
) -> None:
    steps, sensors, components, runs = own.shape
    most = np.max(first[1:] - first[:-1])
    apart, weight, factor = np.empty((most, components * runs)), np.empty(most), np.empty(runs)
    by_component = apart.reshape(len(apart), components, runs)
    for s in range(steps):
        for i in range(sensors):
            for j in range(_differences((own, source, first, rows, weights, lost), s, i, 0.0, apart, weight)):
                for r in range(runs):
                    factor[r] = 0.0
                for c in range(components):
                    for r in range(runs):
                        factor[r] += by_component[j, c, r] * by_component[j, c, r]
                a = weight[j]
                for r in range(runs):
                    factor[r] = a * min(1.0, radius / np.sqrt(factor[r]))
                for c in range(components):
                    for r in range(runs):
                        # An infinite difference has the factor 0, as it has no direction to follow.
                        term = factor[r] * by_component[j, c, r]
                        move[s, i, c, r] += term if factor[r] else 0.0
