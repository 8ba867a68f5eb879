"""One channel's messages in flight, and the last that arrived on each link: what `delay` and `hold` need.

A *parcel* holds what one link was given at one step, in all runs, until the last of those messages has landed.
Parcels come from a pool that grows on demand, so memory follows what is really in flight. Each is chained into the
bucket of the next step at which one of its messages is due, so a step touches only the parcels that land.
"""

from typing import NamedTuple

import numpy as np

from netemu.block.spec import Saved
from netemu.core.arrays import Array
from netemu.core.compiled import (
    Flags2,
    Flags3,
    In4,
    Ints1,
    Ints2,
    Ints3,
    Out3,
    Out4,
    OutFlags3,
    OutInts1,
    OutInts2,
    OutInts3,
    U,
    inline,
    kernel,
)
from netemu.faults.schedule import FOR_EVER

# Every step in here is stored plus one, so that 0 means never.
LINK, SENT, BITS, NEXT_DUE, NEXT_PARCEL = range(5)  # a parcel's label
LATEST_SENT, LATEST_HEARD = range(2)
BUCKETS = 256  # step k has bucket k mod this
# After the buckets, `chains` has the first free parcel, how many are free, and the last step that has landed.
FREE, FREE_COUNT, LANDED = range(BUCKETS, BUCKETS + 3)
END = -1


class Arrivals(NamedTuple):
    """What all channels share during a batch. A batch may list only some of the block's links, each in a column."""

    start: int  # its first step
    links: Array  # each column's link
    columns: Array  # each listed link's column
    present: Array  # (step, column)
    deaf: Array  # (step, column): where the receiver is down
    bits: Array  # (step, column): how many each number takes
    counts: Array  # (step, column, 2): the messages and bits that have landed, summed over the runs


class Mailbox:
    def __init__(self, links: int, components: int, runs: int) -> None:
        self._latest = np.zeros((links, components, runs))
        self._stamps = np.zeros((links, 2, runs), np.int64)
        self._values: Array = np.zeros((0, components, runs))
        self._due: Array = np.zeros((0, runs), np.int64)
        self._labels: Array = np.zeros((0, NEXT_PARCEL + 1), np.int64)
        self._chains = np.full(LANDED + 1, END)
        self._chains[FREE_COUNT] = 0

    def pass_on(
        self,
        batch: Arrivals,
        first_row: int,
        source: Array,
        rows: Array,
        lost: Array,
        lags: Array,
        delayed_links: int,
        hold_steps: int,
    ) -> tuple[Array, Array, Array]:
        """Posts some steps' messages, and lands all that have fallen due since the channel was last used.

        Returns an array with what there is to read, each column's row in that, and the missing as (step, column, run).
        """
        steps, (_, components, runs) = len(source), self._latest.shape
        if source.shape[2] != components:
            change = f"changed from {components} to {source.shape[2]} numbers"
            raise ValueError(f"a message that can be delayed or held must keep its size, but it {change}")
        # A single step is read where it lies.
        read = np.empty((steps if steps > 1 else 0, len(rows), components, runs))
        missing, needed, done = np.empty((steps, len(rows), runs), bool), delayed_links + 1, 0
        while done < steps:
            if self._chains[FREE_COUNT] < needed:
                self._grow(max(needed, len(self._labels) // 2))
            held = self._values, self._due, self._labels, self._chains, self._latest, self._stamps
            done = _pass_on(*batch, first_row, done, source, rows, lost, lags, hold_steps, needed, *held, read, missing)
        return (read, np.arange(len(rows)), missing) if steps > 1 else (self._latest[None], batch.links, missing)

    def links_in_flight(self) -> Array:
        return self._labels[self._labels[:, NEXT_DUE] > 0, LINK]

    def forget(self, links: Array) -> None:
        """Drops what has arrived on these links. What is in flight still comes."""
        self._stamps[links, LATEST_HEARD] = 0

    def blank(self, runs: Array) -> None:
        """Clears the numbers of runs that have diverged, on which users' code may choke."""
        self._latest[..., runs] = self._values[..., runs] = 0

    def save(self) -> tuple[Saved, Saved]:
        """Returns the arrays with a row for each link, and those with a row for each parcel."""
        flying = np.flatnonzero(self._due.any(axis=1))
        link, sent, bits = self._labels[flying, : BITS + 1].T
        parcels = {"link": link, "sent": sent, "bits": bits, "due": self._due[flying], "values": self._values[flying]}
        return {"latest": self._latest, "latest_stamps": self._stamps}, parcels

    @classmethod
    def restored(cls, by_link: Saved, parcels: Saved) -> "Mailbox":
        box = cls(*by_link["latest"].shape)
        box._latest, box._stamps = by_link["latest"], by_link["latest_stamps"]
        if count := len(parcels.get("link", ())):
            # They all start in one bucket. The first landing looks into every bucket, and chains each where it belongs.
            box._values, box._due = parcels["values"], parcels["due"]
            label = parcels["link"], parcels["sent"], parcels["bits"], np.ones(count, np.int64), np.arange(count) + END
            box._labels, box._chains[0] = np.column_stack(label), count - 1
        return box

    def _grow(self, more: int) -> None:
        before = len(self._labels)
        self._values, self._due, self._labels = (
            np.concatenate([held, np.zeros((more, *held.shape[1:]), held.dtype)])
            for held in (self._values, self._due, self._labels)
        )
        self._labels[before:, NEXT_PARCEL] = np.append(np.arange(before + 1, before + more), self._chains[FREE])
        self._chains[FREE] = before
        self._chains[FREE_COUNT] += more


@kernel
def _pass_on(
    start: int,
    links: Ints1,
    columns: Ints1,
    present: Flags2,
    deaf: Flags2,
    bits: Ints2,
    counts: OutInts3,
    first_row: int,
    done: int,
    source: In4,
    rows: Ints1,
    lost: Flags3,
    lags: Ints3,
    hold_steps: int,
    needed: int,
    values: Out3,
    due: OutInts2,
    labels: OutInts2,
    chains: OutInts1,
    latest: Out3,
    stamps: OutInts3,
    read: Out4,
    missing: OutFlags3,
) -> int:
    """Returns how many steps are done, which is short of all if the pool must grow."""
    _, components, runs = latest.shape
    width, fresh = U(components * runs), np.empty(runs, np.int64)
    sent, held, kept, given = source.reshape(-1), values.reshape(-1), latest.reshape(-1), read.reshape(-1)
    in_pool, on_link = values.view(np.int64), latest.view(np.int64)
    for s in range(done, len(source)):
        if chains[FREE_COUNT] < needed:
            return s
        row = first_row + s
        now = start + row + 1
        for step in range(now - BUCKETS if chains[LANDED] == END else max(chains[LANDED], now - BUCKETS), now):
            bucket = (step + 1) % BUCKETS
            following, chains[bucket] = chains[bucket], END
            while following != END:
                parcel, following = following, labels[following, NEXT_PARCEL]
                if labels[parcel, NEXT_DUE] <= now:
                    e = columns[labels[parcel, LINK]]
                    landed = _land(parcel, now, not deaf[row, e], in_pool, due, labels, on_link, stamps, fresh)
                    counts[row, e, 0] += landed
                    counts[row, e, 1] += landed * labels[parcel, BITS]
                _chain(parcel, labels, chains)
        chains[LANDED] = now
        for e in range(len(links)):
            if not present[row, e]:  # Such a link weighs 0, so what lies in its row is not read.
                for r in range(runs):
                    missing[s, e, r] = True
                continue
            parcel, link = chains[FREE], links[e]
            first_due = _post(parcel, now, lost, lags, s, e, due)
            if first_due:
                chains[FREE], chains[FREE_COUNT] = labels[parcel, NEXT_PARCEL], chains[FREE_COUNT] - 1
                labels[parcel, LINK], labels[parcel, SENT] = link, now
                labels[parcel, BITS], labels[parcel, NEXT_DUE] = components * bits[row, e], first_due
                _copy(sent, s * source.shape[1] + rows[e], held, parcel, width)
                if first_due == now:
                    landed = _land(parcel, now, not deaf[row, e], in_pool, due, labels, on_link, stamps, fresh)
                    counts[row, e, 0] += landed
                    counts[row, e, 1] += landed * labels[parcel, BITS]
                _chain(parcel, labels, chains)
            oldest = FOR_EVER if deaf[row, e] else max(1, now - hold_steps)
            for r in range(runs):
                missing[s, e, r] = stamps[link, LATEST_HEARD, r] < oldest
            if read.size:
                _copy(kept, link, given, s * len(links) + e, width)
    return len(source)


@inline
def _copy(source: Array, row: int, target: Array, target_row: int, width: np.uint64) -> None:
    """Copies a row from one flat array to another."""
    there, here = U(row) * width, U(target_row) * width
    for t in range(width):
        target[here + t] = source[there + t]


@inline
def _post(parcel: int, now: int, lost: Array, lags: Array, s: int, e: int, due: Array) -> int:
    """Notes when each run's message on a link is due. Returns a step before which none is, or 0 if all are lost."""
    runs, earliest = due.shape[1], now
    if lags.shape[2] > 1:
        for r in range(runs):
            due[parcel, r] = now + lags[s, e, r]
    else:
        earliest += lags[s, e, 0] if lags.size else 0
        for r in range(runs):
            due[parcel, r] = earliest
    gone = 0
    for r in range(runs if lost.size else 0):
        gone += lost[s, e, r]
        due[parcel, r] *= 1 - lost[s, e, r]
    return earliest if gone < runs else 0


@inline
def _land(
    parcel: int,
    now: int,
    hears: bool,
    values: Array,
    due: Array,
    labels: Array,
    latest: Array,
    stamps: Array,
    fresh: Array,
) -> int:
    """Lands a parcel's messages that are due, and counts them.

    Branches would be slow under random delays. So it chooses with masks of all ones or all zeros, and takes the
    values by their bits.
    """
    link, sent, runs = labels[parcel, LINK], labels[parcel, SENT], len(fresh)
    count, next_due, news = 0, FOR_EVER, sent if hears else 0
    for r in range(runs):
        when, newest, heard = due[parcel, r], stamps[link, LATEST_SENT, r], stamps[link, LATEST_HEARD, r]
        over = _below(when, now + 1)
        lands = over & _below(0, when)
        newer = lands & _below(newest, news)
        count, next_due = count - lands, min(next_due, when | over & FOR_EVER)
        due[parcel, r], fresh[r] = when & ~over, newer
        stamps[link, LATEST_SENT, r], stamps[link, LATEST_HEARD, r] = max(newest, sent & newer), max(heard, now & newer)
    labels[parcel, NEXT_DUE] = next_due if next_due < FOR_EVER else 0
    for c in range(latest.shape[1]):
        for r in range(runs):
            latest[link, c, r] = values[parcel, c, r] & fresh[r] | latest[link, c, r] & ~fresh[r]
    return count


@inline
def _below(a: int, b: int) -> int:
    """Returns −1, which is all ones, if a < b, and otherwise 0."""
    return (a - b) >> 63


@inline
def _chain(parcel: int, labels: Array, chains: Array) -> None:
    """Puts a parcel into the bucket of its next landing, or back into the pool if it is empty."""
    chain = labels[parcel, NEXT_DUE] % BUCKETS if labels[parcel, NEXT_DUE] else FREE
    labels[parcel, NEXT_PARCEL], chains[chain] = chains[chain], parcel
    chains[FREE_COUNT] += chain == FREE
