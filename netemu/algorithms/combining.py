"""`combine`: ways to mix that withstand neighbours who lie. They act in any algorithm's `mix` and `gap`.

Each works on d_j = v_j − v_i over the neighbours heard, and takes the arguments of `core.sums.pull`.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, SerializeAsAny

from netemu.core.arrays import Array
from netemu.core.compiled import Flags3, In2, In4, Ints1, Out4, inline, kernel
from netemu.core.model import Model, kinds_of, one_of

TRIMMED, MEDIAN, MEDIAN_FOR_ALL, CLIPPED = range(4)


class CombineRule(Model):
    kind: str

    @property
    def liars_withstood(self) -> int | None:
        """How many liars in one neighbourhood it is made for, where it states that."""
        return None

    def pull(self, *arguments: object) -> None:
        raise NotImplementedError

    def pull_unweighted(self, *arguments: object) -> None:
        self.pull(*arguments)


class Trimmed(CombineRule):
    """W-MSR: in each component, the `liars` largest of the d_j above 0 and as many of the smallest below 0 become 0."""

    kind: Literal["trimmed"] = "trimmed"
    liars: NonNegativeInt

    @property
    def liars_withstood(self) -> int:
        return self.liars

    def pull(self, *arguments: object) -> None:
        _combine(TRIMMED, float(self.liars), *arguments)  # type: ignore[arg-type]


class Median(CombineRule):
    """The median of the own value and those heard, in each component. An unweighted gap counts it once for each."""

    kind: Literal["median"] = "median"

    def pull(self, *arguments: object) -> None:
        _combine(MEDIAN, 0.0, *arguments)  # type: ignore[arg-type]

    def pull_unweighted(self, *arguments: object) -> None:
        _combine(MEDIAN_FOR_ALL, 0.0, *arguments)  # type: ignore[arg-type]


class Clipped(CombineRule):
    """Each d_j is shortened to a length of `radius` at most."""

    kind: Literal["clipped"] = "clipped"
    radius: PositiveFloat

    def pull(self, *arguments: object) -> None:
        _combine(CLIPPED, self.radius, *arguments)  # type: ignore[arg-type]


COMBINE_RULES = kinds_of(Trimmed, Median, Clipped)
AnyCombineRule = Annotated[SerializeAsAny[CombineRule], one_of(COMBINE_RULES)]


@kernel
def _combine(
    rule: int,
    setting: float,
    own: In4,
    source: In4,
    first: Ints1,
    rows: Ints1,
    weights: In2,
    changing: bool,
    lost: Flags3,
    renormalize: bool,
    mixed: bool,
    out: Out4,
) -> None:
    steps, sensors, components, runs = own.shape
    most = np.max(first[1:] - first[:-1]) + 1
    apart, weight = np.empty((components, most)), np.empty(most)
    for s in range(steps):
        now = weights[s if len(weights) > 1 else 0]
        for i in range(sensors):
            for r in range(runs):
                heard, share = 0, 1.0
                for e in range(first[i], first[i + 1]):
                    if lost.size and lost[s, e, r]:
                        share -= now[e]
                    elif now[e] > 0:
                        for c in range(components):
                            apart[c, heard] = source[s, rows[e], c, r] - own[s, i, c, r]
                        weight[heard], heard = now[e], heard + 1
                if rule == CLIPPED:
                    _clip(apart, weight, heard, setting)
                for c in range(components):
                    if rule in (MEDIAN, MEDIAN_FOR_ALL):
                        move = _median(apart[c], heard) * (heard + 1 if rule == MEDIAN_FOR_ALL else 1)
                    else:
                        if rule == TRIMMED:
                            _trim(apart[c], heard, setting)
                        move = 0.0
                        for j in range(heard):
                            move += weight[j] * apart[c, j]
                        move = move / max(share, 1e-300) if renormalize else move
                    out[s, i, c, r] = own[s, i, c, r] + move if mixed else -move


@inline
def _trim(apart: Array, heard: int, liars: float) -> None:
    """Of equal values, the later counts as the larger. One that is not a number is the largest of all."""
    for _ in range(int(min(liars, heard))):
        largest = smallest = 0
        for j in range(heard):
            largest = j if apart[j] >= apart[largest] or apart[j] != apart[j] else largest
            smallest = j if apart[j] < apart[smallest] or apart[smallest] != apart[smallest] else smallest
        apart[largest] = apart[largest] if apart[largest] < 0 else 0.0
        apart[smallest] = 0.0 if apart[smallest] < 0 else apart[smallest]


@inline
def _median(apart: Array, heard: int) -> float:
    """Sorts by insertion, which is quickest for a neighbourhood. One that is not a number goes last."""
    apart[heard] = 0.0  # the sensor itself
    for j in range(1, heard + 1):
        value, at = apart[j], j
        while at and (apart[at - 1] > value or apart[at - 1] != apart[at - 1]):
            apart[at], at = apart[at - 1], at - 1
        apart[at] = value
    return (apart[heard // 2] + apart[(heard + 1) // 2]) / 2


@inline
def _clip(apart: Array, weight: Array, heard: int, radius: float) -> None:
    for j in range(heard):
        length = 0.0
        for c in range(len(apart)):
            length += apart[c, j] * apart[c, j]
        weight[j] *= min(1.0, radius / np.sqrt(length))
        if not length < np.inf:  # it has no direction to follow
            apart[:, j], weight[j] = 0.0, 0.0
