"""Counts the protocol's messages: one for each link, exchange, step and run, however they were batched."""

import numpy as np

from netemu.block.medium import LinkMasks, Medium
from netemu.core.arrays import Array
from netemu.core.compiled import Flags3, Ints1, Ints2, OutInts2, kernel

# The other entries are the causes of drops. What is sent, and neither dropped nor in flight, has been delivered.
SENT, UNSENT, IN_FLIGHT = "sent", "unsent", "in flight"


class Traffic:
    """One algorithm's traffic into one block. The last axis is (messages, bits), summed over the runs."""

    def __init__(self, medium: Medium, runs: int, mailed: bool) -> None:
        """With `mailed`, what is sent and not dropped is in flight until it lands."""
        self._medium, self._runs, self._mailed = medium, runs, mailed
        self.by_link: dict[str, Array] = {}  # with an axis of one where all links are alike
        self._waiting: list[Array] = []  # the widths of channels in a row that have the same masks
        self._masks = LinkMasks()

    def begin_window(self, window: range) -> None:
        self._window = window
        self.by_step: dict[str, Array] = {}

    def count(self, masks: LinkMasks, widths: Array, silent: Array | None) -> None:
        """Counts a channel for the batch. `widths` has a message's numbers at each step, or 0 where there was none.

        `silent` has the messages that were not sent, as (step, link, run).
        """
        if silent is not None:
            unsent = _runs_flagged(silent) * self._present
            counts = {SENT: self._runs * self._present - unsent, UNSENT: unsent}
            for code, cause in enumerate(masks.dropped, 1):
                counts[cause] = _runs_flagged((masks.causes == code) & ~silent)
            return self._book([widths], counts)
        if masks is not self._masks:
            self.end_batch()
        self._masks = masks
        self._waiting.append(widths)

    def end_batch(self) -> None:
        if self._waiting:
            self._book(self._waiting, {SENT: self._runs * self._present, **self._masks.dropped})
        self._waiting = []

    def land(self, arrived: Array, deaf: dict[str, Array]) -> None:
        """Counts what has come out of the mail, as (step, link, 2), and what of it found its receiver down."""
        for column, unit in enumerate(np.eye(2, dtype=np.int64)):
            self._add(IN_FLIGHT, -arrived[:, :, column], unit[None])
            for cause, mask in deaf.items():
                self._add(cause, arrived[:, :, column] * mask, unit[None])

    @property
    def _present(self) -> Array:
        return np.ones((1, 1), bool) if (present := self._medium.links.present) is None else present

    def _book(self, widths: list[Array], counts: dict[str, Array]) -> None:
        """`widths` is (channel, step), and `counts` has the number of runs by entry, as (step or 1, link or 1)."""
        sizes = np.array([np.sign(widths), widths]).sum(axis=1).T  # the messages and numbers on a link at each step
        if self._mailed:
            dropped = (runs for entry, runs in counts.items() if entry not in (SENT, UNSENT))
            counts[IN_FLIGHT] = counts[SENT] - sum(dropped)
        for entry, runs in counts.items():
            if isinstance(bits := self._medium.bits, int):
                self._add(entry, runs, sizes * [1, bits])
            else:
                self._add(entry, runs, sizes * [1, 0])
                self._add(entry, runs * bits, sizes * [0, 1])

    def _add(self, entry: str, counts: Array, each: Array) -> None:
        """Adds `counts` of (step or 1, link or 1) to an entry, with the messages and bits of `each`, (step or 1, 2)."""
        steps, links = self._medium.steps, self._medium.links
        if entry not in self.by_step:
            self.by_step[entry] = np.zeros((len(self._window), 2), np.int64)
        by_step, by_link = np.zeros((len(steps), 2), np.int64), np.zeros((counts.shape[1], 2), np.int64)
        _tally(np.ascontiguousarray(counts, np.int64), np.ascontiguousarray(each), by_step, by_link)
        when = slice(steps.start - self._window.start, steps.stop - self._window.start)
        self.by_step[entry][when] += by_step * (len(links) if len(by_link) == 1 else 1)
        if isinstance(links.index, slice):
            self.by_link[entry] = self.by_link.get(entry, 0) + by_link
            return
        if entry not in self.by_link:
            self.by_link[entry] = np.zeros((len(self._medium.every_link), 2), np.int64)
        _add_rows(by_link, links.index, self.by_link[entry])


def _runs_flagged(flags: Array) -> Array:
    """Does `flags.sum(axis=2)`, which NumPy is slow at when the runs are few."""
    _count_flags(flags, counts := np.empty(flags.shape[:2], np.int64))
    return counts


@kernel
def _count_flags(flags: Flags3, counts: OutInts2) -> None:
    for s in range(flags.shape[0]):
        for link in range(flags.shape[1]):
            count = 0
            for r in range(flags.shape[2]):
                count += flags[s, link, r]
            counts[s, link] = count


@kernel
def _tally(counts: Ints2, each: Ints2, by_step: OutInts2, by_link: OutInts2) -> None:
    for s in range(len(by_step)):
        now, (messages, bits), total = counts[min(s, len(counts) - 1)], each[min(s, len(each) - 1)], 0
        for link in range(len(now)):
            by_link[link, 0] += now[link] * messages
            by_link[link, 1] += now[link] * bits
            total += now[link]
        by_step[s, 0], by_step[s, 1] = total * messages, total * bits


@kernel
def _add_rows(amounts: Ints2, rows: Ints1, totals: OutInts2) -> None:
    """Does `totals[rows] += amounts` in a tenth of NumPy's time."""
    for n in range(len(rows)):
        for column in range(2):
            totals[rows[n], column] += amounts[min(n, len(amounts) - 1), column]
