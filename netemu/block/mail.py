"""One algorithm's mail: the messages that can arrive late, or be read again, and the counts of those that land."""

import numpy as np

from netemu.block.mailbox import Arrivals, Mailbox
from netemu.block.medium import LinkMasks, Medium
from netemu.block.spec import Saved, by_channel, prefixed
from netemu.block.traffic import Traffic
from netemu.core.arrays import Array
from netemu.core.sums import NOTHING_LOST

_NO_LAGS = np.zeros((0, 0, 0), np.int64)


class Mail:
    def __init__(self, algorithm: int, medium: Medium, traffic: Traffic, runs: int) -> None:
        self._key, self._medium, self._traffic, self._runs = f"{algorithm}/mail/", medium, traffic, runs
        self._boxes: dict[int, Mailbox] = {}  # by channel

    def begin_batch(self) -> None:
        medium, links = self._medium, self._medium.links
        shape = len(medium.steps), len(links)
        self._deaf_by_cause, deaf = medium.deaf(), np.zeros(shape, bool)
        for mask in self._deaf_by_cause.values():
            deaf |= mask
        columns = np.empty(len(medium.every_link), np.int64)
        columns[links.numbers] = np.arange(len(links))
        present = np.ones(shape, bool) if links.present is None else links.present
        bits, counts = np.full(shape, medium.bits), np.zeros((*shape, 2), np.int64)
        self._arrivals = Arrivals(medium.steps.start, links.numbers, columns, present, deaf, bits, counts)

    def end_batch(self) -> None:
        if self._boxes:
            self._traffic.land(self._arrivals.counts, self._deaf_by_cause)

    def pass_on(
        self, channel: int, rows: slice, source: Array, sources: Array, lost: Array | None, masks: LinkMasks, hold: int
    ) -> tuple[Array, Array, Array]:
        """Posts the messages of some rows of the batch, which may then be read for `hold` more steps.

        Returns an array with what there is to read, each link's row in that, and where there is nothing.
        """
        if channel not in self._boxes:
            self._boxes[channel] = Mailbox(len(self._medium.every_link), source.shape[2], self._runs)
        lost, lags = NOTHING_LOST if lost is None else lost, _NO_LAGS if masks.lags is None else masks.lags[rows]
        return self._boxes[channel].pass_on(
            self._arrivals, rows.start, source, sources, lost, lags, masks.delayed_links, hold
        )

    def links_in_flight(self) -> list[Array]:
        return [box.links_in_flight() for box in self._boxes.values()]

    def forget(self, links: Array) -> None:
        for box in self._boxes.values():
            box.forget(links)

    def blank(self, runs: Array) -> None:
        for box in self._boxes.values():
            box.blank(runs)

    def save(self) -> Saved:
        saved: Saved = {}
        for channel, box in self._boxes.items():
            by_link, parcels = box.save()
            saved |= prefixed(f"link/{self._key}{channel}/", by_link)
            saved |= prefixed(f"parcel/{self._key}{channel}/", parcels)
        return saved

    def restore(self, saved: Saved) -> None:
        parcels = by_channel(saved, f"parcel/{self._key}")
        for channel, by_link in by_channel(saved, f"link/{self._key}").items():
            self._boxes[channel] = Mailbox.restored(by_link, parcels.get(channel, {}))
