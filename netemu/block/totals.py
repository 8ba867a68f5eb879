"""The running totals of one channel of `push`. Those of both ends of a link are kept with its receiver."""

from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array, BadReturn
from netemu.core.compiled import Flags3, In1, In4, Ints1, Out3, Out4, kernel


class Shares(NamedTuple):
    """How the sensors share their values out at one step."""

    given: Array  # by each listed link's sender, and 0 where the link is absent
    kept: Array  # by each own sensor
    links: Array  # the listed links' numbers among the block's


class RunningTotals(NamedTuple):
    """Each array is (link, component, run)."""

    given: Array  # all that the sender has given, which is what it sends
    heard: Array  # the last total that arrived

    def give(self, shares: Shares, source: Array, rows: Array) -> Array:
        """Adds the senders' shares, and returns the totals as (1, link, component, run)."""
        if self.given.shape[1:] != source.shape[2:]:
            change = f"changed from {self.given.shape[1]} to {source.shape[2]} numbers"
            raise BadReturn(f"a pushed message must keep its size, but it {change}")
        sent = np.empty((1, len(rows), *source.shape[2:]))
        _give(source, rows, shares.given, shares.links, self.given, sent)
        return sent

    def take(self, shares: Shares, own: Array, arrived: Array, rows: Array, first: Array, lost: Array) -> Array:
        """Returns what each sensor keeps, plus what the totals that it hears have grown by.

        Link e's total is arrived[0, rows[e]].
        """
        _take(own, arrived, rows, first, lost, *shares, self.heard, out := np.empty(own.shape))
        return out


@kernel
def _give(source: In4, rows: Ints1, shares: In1, links: Ints1, given: Out3, sent: Out4) -> None:
    for e in range(len(rows)):
        link = links[e]
        for c in range(given.shape[1]):
            for r in range(given.shape[2]):
                if shares[e]:  # what lies in an absent link's row must not be read
                    given[link, c, r] += shares[e] * source[0, rows[e], c, r]
                sent[0, e, c, r] = given[link, c, r]


@kernel
def _take(
    own: In4,
    arrived: In4,
    rows: Ints1,
    first: Ints1,
    lost: Flags3,
    shares: In1,
    kept: In1,
    links: Ints1,
    heard: Out3,
    out: Out4,
) -> None:
    _, sensors, components, runs = own.shape
    for i in range(sensors):
        for c in range(components):
            for r in range(runs):
                out[0, i, c, r] = kept[i] * own[0, i, c, r]
        for e in range(first[i], first[i + 1]):
            for c in range(components if shares[e] else 0):
                for r in range(runs):
                    if not (lost.size and lost[0, e, r]):
                        out[0, i, c, r] += arrived[0, rows[e], c, r] - heard[links[e], c, r]
                        heard[links[e], c, r] = arrived[0, rows[e], c, r]
