"""Counts the protocol's messages: one for each link, exchange, step and run, however they were batched."""

import numpy as np

from netemu.core.arrays import Array
from netemu.runtime.medium import Fate

CAUSES = ("link-failure", "packet-loss", "outage", "partition", "crash")
# What is not dropped or still in flight has been delivered.
ENTRIES = ("sent", "in flight", *CAUSES)


class Traffic:
    """One algorithm's, in one block and window. Last axes are (messages, bits), summed over the runs."""

    def __init__(self, window: range, links: int, runs: int) -> None:
        self.window, self.links, self.runs = window, links, runs
        self.by_step = np.zeros((len(window), len(ENTRIES), 2), np.int64)
        self.by_link: dict[str, Array] = {}  # an axis of one where all links are alike

    def count(self, steps: range, fate: Fate, widths: Array, bits: Array | int, mailed: bool) -> None:
        """For channels of one fate. `widths` is (channel, step): the numbers in a message, or 0 for none."""
        size = np.array([np.sign(widths), widths]).sum(axis=1).T[:, None]
        size = size * (np.stack([np.ones_like(bits), bits], axis=2) if isinstance(bits, np.ndarray) else [1, bits])
        self._add("sent", steps, sent := self.runs * size)
        for cause, counts in fate.dropped.items():
            self._add(cause, steps, dropped := counts[:, :, None] * size)
            sent = sent - dropped if mailed else sent
        if mailed:
            self._add("in flight", steps, sent)

    def land(self, steps: range, arrived: Array, deaf: Array) -> None:
        self._add("in flight", steps, -arrived)
        if deaf.any():
            self._add("crash", steps, arrived * deaf[:, :, None])

    def _add(self, entry: str, steps: range, amounts: Array) -> None:
        """`amounts` is (step, link or 1, 2)."""
        at = slice(steps.start - self.window.start, steps.stop - self.window.start)
        self.by_step[at, ENTRIES.index(entry)] += np.einsum("slk->sk", amounts) * (
            self.links if amounts.shape[1] == 1 else 1
        )
        self.by_link[entry] = self.by_link.get(entry, 0) + amounts.sum(axis=0)
