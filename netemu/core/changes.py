"""How a network changes from step to step. Its `Graph` has every link that is ever present."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import In1, Ints1, Out2, kernel
from netemu.core.limits import LIMITS

WeightRule = Literal["metropolis", "uniform", "max-degree", "relative-degree", "hastings"]


class Present(NamedTuple):
    """The directed links that are present in some steps, with an entry for each step and link."""

    row: Array  # the step, counted from the first of them
    sender: Array
    receiver: Array

    def only(self, chosen: Array) -> "Present":
        return Present(*(values[chosen] for values in self))


class Changes:
    """The changes are the same in every run, as a random graph is."""

    sensors: int
    length: int | None = None  # in steps, where it comes from a record that ends

    def present(self, steps: range) -> Present:
        raise NotImplementedError

    def asleep(self, steps: range, sensors: Array) -> Array | None:
        """Returns which of these sensors sleep, as (step, sensor), if sensors ever do."""
        return None

    def around(self, near: Array) -> Self:
        """Returns what a block needs: at least the links with an end among the sensors that `near` flags."""
        return self


def rule_weights(rule: object, at_receiver: Array, at_sender: Array) -> Array | None:
    """Returns each link's weight from the degrees at its two ends, if the rule goes by those alone."""
    if rule == "metropolis":
        return 1 / (1 + np.maximum(at_sender, at_receiver))
    return 1 / (1 + at_receiver) if rule == "uniform" else None


@dataclass
class Trace(Changes):
    """Spells in which a directed link is present, for start ≤ step < stop, in order of their start."""

    sensors: int
    start: Array
    stop: Array
    sender: Array
    receiver: Array
    period: int
    repeats: bool

    def __post_init__(self) -> None:
        self.length = None if self.repeats else self.period
        self._latest_stop = np.maximum.accumulate(self.stop)

    @classmethod
    def joined(
        cls, sensors: int, start: Array, stop: Array, sender: Array, receiver: Array, period: int, repeats: bool
    ) -> Self:
        """Takes spells in any order, and makes one of those of a link that touch or overlap."""
        pairs, link = np.unique(receiver.astype(np.int64) * sensors + sender, return_inverse=True)
        order = np.lexsort((start, link))
        # Each link gets a stretch of one long time axis, so that one running maximum serves them all.
        link, shift = link[order], link[order] * (period + 1)
        start, reach = start[order] + shift, np.maximum.accumulate(stop[order] + shift)
        first = np.flatnonzero(start > np.concatenate([[-1], reach[:-1]]))
        start, stop = start[first] - shift[first], reach[np.append(first, len(reach))[1:] - 1] - shift[first]
        order = np.argsort(start, kind="stable")
        receiver, sender = np.divmod(pairs[link[first][order]], sensors)
        return cls(sensors, start[order], stop[order], sender, receiver, period, repeats)

    @classmethod
    def lasting(cls, sensors: int, sender: Array, receiver: Array) -> Self:
        """Returns the trace of links that are always present."""
        start, ends = np.zeros(len(sender), np.int64), (sender.astype(np.int64), receiver.astype(np.int64))
        return cls(sensors, start, start + LIMITS["steps"], *ends, LIMITS["steps"], True)

    def present(self, steps: range) -> Present:
        laps = range(steps.start // self.period, (steps.stop - 1) // self.period + 1)
        parts = [self._within(steps.start - lap * self.period, steps.stop - lap * self.period) for lap in laps]
        return Present(*map(np.concatenate, zip(*parts, strict=True)))

    def _within(self, first: int, last: int) -> Present:
        spells = np.arange(np.searchsorted(self._latest_stop, first, "right"), np.searchsorted(self.start, last))
        start = np.maximum(self.start[spells], first)
        lengths = (np.minimum(self.stop[spells], last) - start).clip(0)
        rows = np.arange(lengths.sum()) + np.repeat(start - first - (np.cumsum(lengths) - lengths), lengths)
        return Present(rows, *(np.repeat(ends[spells], lengths) for ends in (self.sender, self.receiver)))

    def around(self, near: Array) -> Self:
        kept = near[self.sender] | near[self.receiver]
        spells = {name: getattr(self, name)[kept] for name in ("start", "stop", "sender", "receiver")}
        return replace(self, **spells)


@dataclass(frozen=True)
class Levels:
    """A number for each of some links, which holds from the step at which it is set until it is set again."""

    keys: Array  # link × period + step, ascending. Every link has one for step 0.
    values: Array
    period: int
    links: Array

    @classmethod
    def constant(cls, values: Array) -> "Levels":
        return cls(np.arange(len(values)), values, 1, np.arange(len(values)))

    def __getitem__(self, chosen: Array | slice) -> "Levels":
        return replace(self, links=self.links[chosen])

    @property
    def lowest(self) -> Array:
        return np.minimum.reduceat(self.values, np.flatnonzero(self.keys % self.period == 0))[self.links]

    def at(self, steps: range) -> Array:
        """Returns the levels as (step or 1, link)."""
        levels = np.empty((len(steps) if self.period > 1 else 1, len(self.links)))
        _look_up(self.keys, self.values, self.period, np.ascontiguousarray(self.links), steps.start, levels)
        return levels


@kernel
def _look_up(keys: Ints1, values: In1, period: int, links: Ints1, start: int, levels: Out2) -> None:
    for column, link in enumerate(links):
        step = start % period
        row = link if period == 1 else np.searchsorted(keys, link * period + step, "right") - 1
        for s in range(len(levels)):
            levels[s, column] = values[row]
            step += 1
            if step == period and s + 1 < len(levels):
                step, row = 0, np.searchsorted(keys, link * period)
            elif row + 1 < len(keys) and keys[row + 1] == link * period + step:
                row += 1
