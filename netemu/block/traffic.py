"""Counts the protocol's messages: one for each link, exchange, step and run, however they were batched."""

import numpy as np

from netemu.block.medium import LinkMasks
from netemu.core.arrays import Array

# The other entries are the causes of drops. What is neither dropped nor still in flight has been delivered.
SENT, IN_FLIGHT = "sent", "in flight"


class Traffic:
    """One algorithm's traffic into one block. The last axis is (messages, bits), summed over the runs."""

    def __init__(self, links: int, runs: int) -> None:
        self._links, self._runs = links, runs
        self.by_link: dict[str, Array] = {}  # with an axis of one where all links are alike

    def begin_window(self, window: range) -> None:
        self._window = window
        self.by_step: dict[str, Array] = {}

    def count(self, steps: range, masks: LinkMasks, widths: Array, bits: Array | int, mailed: bool) -> None:
        """Counts channels that share their masks. `widths` is (channel, step): a message's numbers, or 0 for none."""
        size = np.array([np.sign(widths), widths]).sum(axis=1).T[:, None]
        size = size * (np.stack([np.ones_like(bits), bits], axis=2) if isinstance(bits, np.ndarray) else [1, bits])
        self._add(SENT, steps, sent := self._runs * size)
        for cause, counts in masks.dropped.items():
            self._add(cause, steps, dropped := counts[:, :, None] * size)
            sent = sent - dropped if mailed else sent
        if mailed:
            self._add(IN_FLIGHT, steps, sent)

    def land(self, steps: range, arrived: Array, deaf: dict[str, Array]) -> None:
        self._add(IN_FLIGHT, steps, -arrived)
        for cause, mask in deaf.items():
            self._add(cause, steps, arrived * mask[:, :, None])

    def _add(self, entry: str, steps: range, amounts: Array) -> None:
        """Adds amounts of (step, link or 1, 2) to an entry."""
        if entry not in self.by_step:
            self.by_step[entry] = np.zeros((len(self._window), 2), np.int64)
        rows = slice(steps.start - self._window.start, steps.stop - self._window.start)
        self.by_step[entry][rows] += np.einsum("slk->sk", amounts) * (self._links if amounts.shape[1] == 1 else 1)
        self.by_link[entry] = self.by_link.get(entry, 0) + amounts.sum(axis=0)
