"""The links into a block's sensors during one batch, with their weights at each step."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from netemu.block.spec import BlockSpec
from netemu.core.arrays import Array
from netemu.core.changes import rule_weights


class BatchLinks:
    """These are a fixed network's links, which serve every batch. Arrays by step have an axis of one for it.

    Sensor i's links are those from first[i] to first[i + 1]. Link e's message is row rows[e] of what the wire returns.
    """

    index: Array | slice = slice(None)  # which of the block's links these are
    present: Array | None = None  # (step, link), where not all are
    talking: Array | None = None  # (step, peer), where not all peers have a link that is present

    def __init__(self, spec: BlockSpec) -> None:
        self._spec, self.first, self.rows, self.weights = spec, spec.first_link, spec.by_sensor.rows, spec.weights[None]
        self.receiver = np.repeat(np.arange(len(spec.site.sensors)), np.diff(spec.first_link))

    def __len__(self) -> int:
        return len(self.rows)

    def during(self, steps: range, in_flight: Iterable[Array]) -> "BatchLinks":
        """`in_flight` has the links on which messages may land, which are listed even if they are absent."""
        return self if self._spec.changes is None else ChangingLinks(self, steps, in_flight)

    @cached_property
    def numbers(self) -> Array:
        """`index`, always as an array."""
        return np.arange(len(self)) if isinstance(self.index, slice) else self.index

    @property
    def gained(self) -> Array | None:
        """Which own sensors send on a link that was absent a step ago, as (step, sensor)."""
        return None

    @property
    def out_degrees(self) -> tuple[Array, Array] | None:
        """How many links leave each link's sender, and each own sensor. Symmetric weights need neither."""
        if self._spec.out_degrees is None:
            return None
        of_senders, own = self._spec.out_degrees
        return of_senders[None], own[None]


class ChangingLinks(BatchLinks):
    """An absent link weighs 0. With `spec.sparse`, one that is absent throughout the batch is not listed at all."""

    def __init__(self, every: BatchLinks, steps: range, in_flight: Iterable[Array]) -> None:
        self._spec = spec = every._spec
        assert spec.changes is not None
        # These include the neighbours' other links, as a weight needs the degree at both ends.
        self._near, self._steps, self._shape = spec.changes.present(steps), steps, (len(steps), spec.changes.sensors)
        own = self._near
        if len(spec.site.sensors) < spec.changes.sensors:
            own = own.only(np.isin(own.receiver, spec.site.sensors))
        link = column = spec.links.find(own.sender, own.receiver)
        self.first, self.rows, self.receiver = every.first, every.rows, every.receiver
        if spec.sparse:
            listed, columns = np.zeros(len(every), bool), np.empty(len(every), np.int64)
            for some in link, *in_flight:
                listed[some] = True
            self.index = index = np.flatnonzero(listed)
            columns[index] = np.arange(len(index))
            column, self.rows, self.receiver = columns[link], every.rows[index], every.receiver[index]
            self.first = np.searchsorted(index, every.first)
        degree = self._counted(self._near.receiver)
        weights = rule_weights(spec.weight_rule, degree[own.row, own.receiver], degree[own.row, own.sender])
        self.weights = np.zeros((len(steps), len(self.rows)))
        self.weights[own.row, column] = spec.weights[link] if weights is None else weights
        self.present = self.weights > 0
        if spec.peer_of_link is not None:
            # The last column stands for the block itself.
            talking = np.zeros((len(steps), len(spec.by_sensor.peers) + 1), bool)
            talking[own.row, spec.peer_of_link[link]] = True
            self.talking = talking[:, :-1]

    @cached_property
    def out_degrees(self) -> tuple[Array, Array] | None:
        if self._spec.out_degrees is None:
            return None
        leaving = self._counted(self._near.sender)
        return leaving[:, self._spec.links.sender[self.index]], leaving[:, self._spec.site.sensors]

    @cached_property
    def gained(self) -> Array:
        assert self._spec.changes is not None
        (steps, sensors), start = self._shape, self._steps.start
        row, sender, receiver = self._spec.changes.present(range(max(0, start - 1), start + steps))
        keys, gained = (sender * sensors + receiver) * (steps + 2) + row, np.zeros((steps + 1, sensors), bool)
        new = ~np.isin(keys - 1, keys)
        gained[row[new] + (not start), sender[new]] = True
        return np.ascontiguousarray(gained[1:, self._spec.site.sensors])

    def _counted(self, ends: Array) -> Array:
        """Returns how many present links have each sensor as this end, as (step, sensor)."""
        steps, sensors = self._shape
        return np.bincount(self._near.row * sensors + ends, minlength=steps * sensors).reshape(self._shape)
