"""Counts the protocol's messages: one for each link, exchange, step and run, however they were batched."""

import numpy as np

from netemu.block.medium import LinkMasks, Medium
from netemu.core.arrays import Array
from netemu.core.compiled import Ints1, Ints2, OutInts2, kernel

# The other entries are the causes of drops. What is sent, and neither dropped nor in flight, has been delivered.
SENT, UNSENT, IN_FLIGHT = "sent", "unsent", "in flight"
EVERY_STEP = slice(None)


class Traffic:
    """One algorithm's traffic into one block. The last axis is (messages, bits), summed over the runs."""

    def __init__(self, medium: Medium, runs: int) -> None:
        self._medium, self._runs = medium, runs
        self.by_link: dict[str, Array] = {}  # with an axis of one where all links are alike

    def begin_window(self, window: range) -> None:
        self._window = window
        self.by_step: dict[str, Array] = {}

    def count(self, masks: LinkMasks, widths: Array, mailed: bool) -> None:
        """Counts channels that share their masks. `widths` is (channel, step): a message's numbers, or 0 for none."""
        present = self._medium.links.present
        sent = np.full((1, 1), self._runs) if present is None else self._runs * present
        self._book(EVERY_STEP, np.array([np.sign(widths), widths]).sum(axis=1).T, {SENT: sent, **masks.dropped}, mailed)

    def count_with_silence(self, rows: slice, masks: LinkMasks, width: int, silent: Array, mailed: bool) -> None:
        """Counts one exchange in some rows of the batch. `silent` has the messages not sent, as (step, link, run)."""
        present = self._medium.links.present
        possible, unsent = 1 if present is None else present[rows], silent.sum(axis=2)
        counts = {SENT: (self._runs - unsent) * possible, UNSENT: unsent * possible}
        for code, cause in enumerate(masks.dropped, 1):
            assert masks.causes is not None
            counts[cause] = ((masks.causes[rows] == code) & ~silent).sum(axis=2)
        self._book(rows, np.array([[1, width]]), counts, mailed)

    def land(self, rows: slice, arrived: Array, deaf: dict[str, Array]) -> None:
        """Counts what has come out of the mail, as (step, link, 2), and what of it found its receiver down."""
        for column, unit in enumerate(np.eye(2, dtype=np.int64)):
            self._add(IN_FLIGHT, rows, -arrived[:, :, column], unit[None])
            for cause, mask in deaf.items():
                self._add(cause, rows, arrived[:, :, column] * mask, unit[None])

    def _book(self, rows: slice, sizes: Array, counts: dict[str, Array], mailed: bool) -> None:
        """`sizes` has the messages and numbers that a link is given at each step, and `counts` the runs by entry."""
        if mailed:
            dropped = (runs for entry, runs in counts.items() if entry not in (SENT, UNSENT))
            counts[IN_FLIGHT] = counts[SENT] - sum(dropped)
        for entry, runs in counts.items():
            if isinstance(bits := self._medium.bits, int):
                self._add(entry, rows, runs, sizes * [1, bits])
            else:
                self._add(entry, rows, runs, sizes * [1, 0])
                self._add(entry, rows, runs * bits[rows], sizes * [0, 1])

    def _add(self, entry: str, rows: slice, counts: Array, each: Array) -> None:
        """Adds `counts` of (step or 1, link or 1) to an entry, with the messages and bits of `each`, (step or 1, 2)."""
        steps, links = self._medium.steps[rows], self._medium.links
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
