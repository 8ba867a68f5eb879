"""One channel's messages in flight, and the last that arrived on each link: what `delay` and `hold` need."""

from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import (
    Flags2,
    In4,
    Ints1,
    Ints2,
    Ints3,
    Out3,
    Out4,
    OutFlags3,
    OutInts3,
    OutSmallInts4,
    kernel,
)

# Stamps hold step + 1, so that 0 means never.
DUE, SENT, COUNT, BITS = range(4)
LATEST_SENT, LATEST_HEARD = range(2)


class Mailbox(NamedTuple):
    flying: Array  # (link, slot, component, run); a slot holds the newest message due at one step
    stamps: Array  # (link, slot, stamp, run)
    latest: Array  # (link, component, run)
    latest_stamps: Array

    @classmethod
    def empty(cls, links: int, longest_delay: int, components: int, runs: int) -> "Mailbox":
        slots = longest_delay + 1 if longest_delay else 0
        return cls(
            np.zeros((links, slots, components, runs)),
            np.zeros((links, slots, 4, runs), np.int32),
            np.zeros((links, components, runs)),
            np.zeros((links, 2, runs), np.int64),
        )

    def pass_on(
        self,
        steps: range,
        source: Array,
        rows: Array,
        lost: Array | None,
        lags: Array | None,
        deaf: Array,
        bits: Array,
        hold_steps: int,
        catching_up: bool,
    ) -> tuple[Array, Array, Array]:
        """Posts these steps' messages. Returns what is there to read, where nothing is, and the arrivals.

        The arrivals are (step, link, 2): messages and bits, summed over the runs. `catching_up` is for a channel
        that was not used at the step before, and also lands what fell due meanwhile.
        """
        links, components, runs = self.latest.shape
        if source.shape[2] != components:
            raise ValueError(f"a delayed or held message changed from {components} to {source.shape[2]} numbers")
        shape = len(steps), links, runs
        missing = np.zeros(shape, bool) if lost is None else lost.copy()
        lags = np.zeros((len(steps), links, 1), np.int64) if lags is None else np.ascontiguousarray(lags)
        read, arrived = np.empty((len(steps), *self.latest.shape)), np.zeros((len(steps), links, 2), np.int64)
        _pass_on(steps.start, source, rows, lags, deaf, bits, hold_steps, catching_up, *self, missing, read, arrived)
        return read, missing, arrived


@kernel
def _pass_on(
    start: int,
    source: In4,
    rows: Ints1,
    lags: Ints3,
    deaf: Flags2,
    bits: Ints2,
    hold_steps: int,
    catching_up: bool,
    flying: Out4,
    stamps: OutSmallInts4,
    latest: Out3,
    latest_stamps: OutInts3,
    missing: OutFlags3,
    read: Out4,
    arrived: OutInts3,
) -> None:
    """`missing` comes in as the messages that are lost."""
    links, slots, components, runs = flying.shape
    fresh = np.empty(runs, np.bool_)
    for s in range(len(source)):
        now = start + s + 1
        here = now % max(slots, 1)
        for e in range(links):
            for slot in range(slots) if catching_up and s == 0 else range(here, min(here + 1, slots)):
                # Selects and not branches, which random delays would keep mispredicting.
                count = size = 0
                for r in range(runs):
                    due, sent = stamps[e, slot, DUE, r], stamps[e, slot, SENT, r]
                    lands = (due > 0) & (due <= now)
                    count += lands * stamps[e, slot, COUNT, r]
                    size += lands * stamps[e, slot, BITS, r]
                    stamps[e, slot, DUE, r] *= not lands
                    stamps[e, slot, COUNT, r] *= not lands
                    stamps[e, slot, BITS, r] *= not lands
                    newest, heard = latest_stamps[e, LATEST_SENT, r], latest_stamps[e, LATEST_HEARD, r]
                    fresh[r] = lands & (sent > newest) & (not deaf[s, e])
                    latest_stamps[e, LATEST_SENT, r] = newest + fresh[r] * (sent - newest)
                    latest_stamps[e, LATEST_HEARD, r] = heard + fresh[r] * (now - heard)
                arrived[s, e, 0] += count
                arrived[s, e, 1] += size
                for c in range(components):
                    for r in range(runs):
                        new, old = flying[e, slot, c, r], latest[e, c, r]
                        latest[e, c, r] = new if fresh[r] else old
            row = rows[e]
            for r in range(runs):
                lag, posted = lags[s, e, r if lags.shape[2] > 1 else 0], not missing[s, e, r]
                if posted and lag:
                    slot = here + lag - (slots if here + lag >= slots else 0)
                    stamps[e, slot, DUE, r], stamps[e, slot, SENT, r] = now + lag, now
                    stamps[e, slot, COUNT, r] += 1
                    stamps[e, slot, BITS, r] += bits[s, e]
                    for c in range(components):
                        flying[e, slot, c, r] = source[s, row, c, r]
                elif posted:
                    arrived[s, e, 0] += 1
                    arrived[s, e, 1] += bits[s, e]
                fresh[r] = posted and not lag and not deaf[s, e]
                if fresh[r]:
                    latest_stamps[e, LATEST_SENT, r] = latest_stamps[e, LATEST_HEARD, r] = now
                heard = latest_stamps[e, LATEST_HEARD, r]
                missing[s, e, r] = deaf[s, e] or heard == 0 or now - heard > hold_steps
            for c in range(components):
                for r in range(runs):
                    new, old = source[s, row, c, r], latest[e, c, r]
                    read[s, e, c, r] = latest[e, c, r] = new if fresh[r] else old
