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
    inline,
    kernel,
)

# Every step in here is stored plus one, so that 0 means never.
LINK, SENT, BITS, NEXT_DUE, NEXT_PARCEL = range(5)  # a parcel's label
LATEST_SENT, LATEST_HEARD = range(2)
BUCKETS = 256  # step k has bucket k mod this
# After the buckets, `chains` has the first free parcel, how many are free, and the last step that has landed.
FREE, FREE_COUNT, LANDED = range(BUCKETS, BUCKETS + 3)
END = -1


class Delivery(NamedTuple):
    values: Array  # (step, link, component, run): what there is to read
    missing: Array  # (step, link, run): where there is nothing
    arrived: Array  # (step, link, 2): messages and bits, summed over the runs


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
        steps: range,
        source: Array,
        rows: Array,
        lost: Array,
        lags: Array | None,
        deaf: Array,
        bits: Array,
        hold_steps: int,
    ) -> Delivery:
        """Posts these steps' messages, and lands all that have fallen due since the channel was last used.

        It changes `lost` into the messages that are missing.
        """
        links, components, _ = self._latest.shape
        if source.shape[2] != components:
            raise ValueError(f"a delayed or held message changed from {components} to {source.shape[2]} numbers")
        delayed = 0 if lags is None else int(np.count_nonzero(lags.any(axis=2), axis=1).max())
        lags = np.zeros((len(steps), links, 1), np.int64) if lags is None else lags
        read = self._latest[None] if len(steps) == 1 else np.empty((len(steps), *self._latest.shape))
        delivery, done = Delivery(read, lost, np.zeros((len(steps), links, 2), np.int64)), 0
        while done < len(steps):
            if self._chains[FREE_COUNT] < delayed:
                self._grow(max(delayed, len(self._labels) // 2))
            held = self._values, self._due, self._labels, self._chains, self._latest, self._stamps
            done = _pass_on(steps.start, done, source, rows, lags, deaf, bits, hold_steps, delayed, *held, *delivery)
        return delivery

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
            label = parcels["link"], parcels["sent"], parcels["bits"], np.zeros(count, np.int64), np.arange(count) + END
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
    done: int,
    source: In4,
    rows: Ints1,
    lags: Ints3,
    deaf: Flags2,
    bits: Ints2,
    hold_steps: int,
    delayed: int,
    values: Out3,
    due: OutInts2,
    labels: OutInts2,
    chains: OutInts1,
    latest: Out3,
    stamps: OutInts3,
    read: Out4,
    missing: OutFlags3,
    arrived: OutInts3,
) -> int:
    """Returns how many steps are done, which is short of all if the pool must grow. `missing` comes in as `lost`."""
    links, components, runs = latest.shape
    fresh, each_run = np.empty(runs, np.bool_), lags.shape[2] > 1
    for s in range(done, len(source)):
        if chains[FREE_COUNT] < delayed:
            return s
        now = start + s + 1
        for step in range(now - BUCKETS if chains[LANDED] == END else max(chains[LANDED], now - BUCKETS), now):
            bucket = (step + 1) % BUCKETS
            following, chains[bucket] = chains[bucket], END
            while following != END:
                parcel, following = following, labels[following, NEXT_PARCEL]
                if labels[parcel, NEXT_DUE] <= now:
                    _land(parcel, now, s, deaf, values, due, labels, latest, stamps, arrived, fresh)
                _chain(parcel, labels, chains)
        chains[LANDED] = now
        for e in range(links):
            parcel, row, first_due, at_once = chains[FREE], rows[e], 0, 0
            for r in range(runs):
                lag, posted = lags[s, e, r if each_run else 0], not missing[s, e, r]
                if posted and lag:
                    due[parcel, r] = now + lag
                    first_due = min(first_due, now + lag) if first_due else now + lag
                at_once += posted and not lag
                fresh[r] = posted and not lag and not deaf[s, e]
                if fresh[r]:
                    stamps[e, LATEST_SENT, r] = stamps[e, LATEST_HEARD, r] = now
                heard = stamps[e, LATEST_HEARD, r]
                missing[s, e, r] = deaf[s, e] or heard == 0 or now - heard > hold_steps
            if at_once:
                arrived[s, e, 0] += at_once
                arrived[s, e, 1] += at_once * bits[s, e]
                for c in range(components):
                    for r in range(runs):
                        new, old = source[s, row, c, r], latest[e, c, r]
                        latest[e, c, r] = new if fresh[r] else old
            if first_due:
                chains[FREE] = labels[parcel, NEXT_PARCEL]
                chains[FREE_COUNT] -= 1
                labels[parcel, LINK], labels[parcel, SENT] = e, now
                labels[parcel, BITS], labels[parcel, NEXT_DUE] = bits[s, e], first_due
                for c in range(components):
                    for r in range(runs):
                        values[parcel, c, r] = source[s, row, c, r]
                _chain(parcel, labels, chains)
            for c in range(components if len(source) > 1 else 0):  # a single step is read where it lies
                for r in range(runs):
                    read[s, e, c, r] = latest[e, c, r]
    return len(source)


@inline
def _land(
    parcel: int,
    now: int,
    s: int,
    deaf: Array,
    values: Array,
    due: Array,
    labels: Array,
    latest: Array,
    stamps: Array,
    arrived: Array,
    fresh: Array,
) -> None:
    """Uses selects and not branches, which random delays would keep mispredicting."""
    e, sent, never = labels[parcel, LINK], labels[parcel, SENT], np.iinfo(np.int64).max
    count, next_due, hears = 0, never, not deaf[s, e]
    for r in range(len(fresh)):
        when, newest, heard = due[parcel, r], stamps[e, LATEST_SENT, r], stamps[e, LATEST_HEARD, r]
        lands = (when > 0) & (when <= now)
        count += lands
        due[parcel, r] = 0 if lands else when
        next_due = min(next_due, when if when > now else never)
        fresh[r] = lands & (sent > newest) & hears
        stamps[e, LATEST_SENT, r] = sent if fresh[r] else newest
        stamps[e, LATEST_HEARD, r] = now if fresh[r] else heard
    labels[parcel, NEXT_DUE] = 0 if next_due == never else next_due
    arrived[s, e, 0] += count
    arrived[s, e, 1] += count * labels[parcel, BITS]
    for c in range(latest.shape[1]):
        for r in range(len(fresh)):
            new, old = values[parcel, c, r], latest[e, c, r]
            latest[e, c, r] = new if fresh[r] else old


@inline
def _chain(parcel: int, labels: Array, chains: Array) -> None:
    """Puts a parcel into the bucket of its next landing, or back into the pool if it is empty."""
    chain = labels[parcel, NEXT_DUE] % BUCKETS if labels[parcel, NEXT_DUE] else FREE
    labels[parcel, NEXT_PARCEL], chains[chain] = chains[chain], parcel
    chains[FREE_COUNT] += chain == FREE
