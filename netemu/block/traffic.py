"""Counts the protocol's messages: one for each link, exchange, step and run, however they were batched."""

import numpy as np

from netemu.block.medium import LinkMasks, Medium
from netemu.core.arrays import Array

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
            assert masks.blame is not None
            counts[cause] = ((masks.blame[rows] == code) & ~silent).sum(axis=2)
        self._book(rows, np.array([[1, width]]), counts, mailed)

    def land(self, rows: slice, arrived: Array, deaf: dict[str, Array]) -> None:
        self._add(IN_FLIGHT, rows, -arrived)
        for cause, mask in deaf.items():
            self._add(cause, rows, arrived * mask[:, :, None])

    def _book(self, rows: slice, sizes: Array, counts: dict[str, Array], mailed: bool) -> None:
        """`sizes` has the messages and numbers that a link is given at each step, and `counts` the runs by entry."""
        bits = self._medium.bits
        size = sizes[:, None] * (
            [1, bits] if isinstance(bits, int) else np.dstack([np.ones_like(bits[rows]), bits[rows]])
        )
        for entry, runs in counts.items():
            self._add(entry, rows, runs[:, :, None] * size)
        if mailed:
            posted = counts[SENT] - sum(runs for entry, runs in counts.items() if entry not in (SENT, UNSENT))
            self._add(IN_FLIGHT, rows, posted[:, :, None] * size)

    def _add(self, entry: str, rows: slice, amounts: Array) -> None:
        """Adds amounts of (step, link or 1, 2) to an entry."""
        steps, links = self._medium.steps[rows], self._medium.links
        if entry not in self.by_step:
            self.by_step[entry] = np.zeros((len(self._window), 2), np.int64)
        when = slice(steps.start - self._window.start, steps.stop - self._window.start)
        self.by_step[entry][when] += np.einsum("slk->sk", amounts) * (len(links) if amounts.shape[1] == 1 else 1)
        if isinstance(links.index, slice):
            self.by_link[entry] = self.by_link.get(entry, 0) + amounts.sum(axis=0)
            return
        if entry not in self.by_link:
            self.by_link[entry] = np.zeros((len(self._medium.every_link), 2), np.int64)
        self.by_link[entry][links.index] += amounts.sum(axis=0)
