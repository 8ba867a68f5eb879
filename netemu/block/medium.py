"""The one place where faults meet messages, for every algorithm of a block.

The order is: quantize, noise, loss, delay, and then the receiver's `on_loss`.
"""

from typing import NamedTuple

import numpy as np

from netemu.block.spec import BlockSpec, Saved
from netemu.core.arrays import Array
from netemu.core.compiled import Flags3, Ints1, OutFlags3, OutInts2, kernel
from netemu.faults.base import FULL_PRECISION, LocalFault
from netemu.faults.schedule import Period, Schedule


class LinkMasks(NamedTuple):
    """What befalls one channel's messages during a batch."""

    lost: Array | None = None  # (step, link, run)
    # (step, link): how many runs' messages were lost, by the kind of the first fault in the list to lose them.
    dropped: dict[str, Array] = {}  # noqa: RUF012
    lags: Array | None = None  # (step, link, run or 1)


class Medium:
    def __init__(self, spec: BlockSpec) -> None:
        self._faults = [here for here in spec.local_faults() if len(here.targets.links)]
        self._schedule = Schedule([(here.fault, here.targets) for here in self._faults])
        self._links, self._runs = len(spec.links), len(spec.site.runs)
        self.receiver = np.repeat(np.arange(len(spec.site.sensors)), np.diff(spec.first_link))

    def begin(self, steps: range) -> None:
        """Settles all that the channels of a batch have in common."""
        self.steps = steps
        self._active = [(self._faults[period.fault], period) for period in self._schedule.during(steps)]
        self._cuts = [here.fault.cuts(here, period.steps) for here, period in self._active]
        self._altering = [(here, period) for here, period in self._active if here.fault.alters_messages]
        self._altering.sort(key=lambda pair: pair[0].fault.rank)
        self.alters = bool(self._altering)
        self._masks: dict[int, LinkMasks] = {}
        single = any(here.fault.loses_single_messages for here, _ in self._active)
        self._shared_losses = None if single else self._losses(0)
        # How many bits each number takes, as (step, link).
        self.bits: Array | int = FULL_PRECISION
        if narrowing := [(here, period) for here, period in self._active if here.fault.bits_sent < FULL_PRECISION]:
            self.bits = bits = np.full((len(steps), self._links), FULL_PRECISION)
            for here, period in narrowing:
                where = period.rows, self._index(here)
                bits[where] = np.minimum(bits[where], here.fault.bits_sent)

    def masks(self, channel: int) -> LinkMasks:
        if channel in self._masks:
            return self._masks[channel]
        masks = self._shared_losses or self._losses(channel)
        if (lags := self._lags(channel)) is not None:
            masks = masks._replace(lags=lags)
        if channel >= 0:  # each step returns to these; the channels of `prepare` are used once
            self._masks[channel] = masks
        return masks

    def deaf(self) -> dict[str, Array]:
        """Returns the links whose receiver is down, as (step, link), by the kind of the first fault to halt it."""
        deaf: dict[str, Array] = {}
        for here, period in self._active:
            if here.fault.halts:
                links = here.targets.links[np.isin(self.receiver[here.targets.links], here.targets.sensors)]
                blamed = sum(mask[period.rows, links] for mask in deaf.values())
                mask = deaf.setdefault(here.fault.kind, np.zeros((len(self.steps), self._links), bool))
                mask[period.rows, links] |= blamed == 0
        return deaf

    def alter(self, messages: Array, steps: range, channel: int) -> None:
        """Changes the messages of some of the batch's steps, as (step, link, component, run), where they lie."""
        for here, _ in self._altering:
            if held := here.fault.while_it_holds(steps):
                where = slice(held.start - steps.start, held.stop - steps.start), self._index(here)
                messages[where] = here.fault.alters(here, messages[where], held, channel)

    def save(self) -> Saved:
        return {name: values for here in self._faults for name, values in here.save(self._links).items()}

    def restore(self, saved: Saved) -> None:
        for here in self._faults:
            here.restore(saved)

    def _index(self, here: LocalFault) -> Array | slice:
        """Returns the fault's links as an index. A slice spares a copy."""
        return slice(None) if len(here.links) == self._links else here.targets.links

    def _losses(self, channel: int) -> LinkMasks:
        lost, dropped = None, {}
        for (here, period), cut in zip(self._active, self._cuts, strict=True):
            for mask in cut, here.fault.loses(here, period.steps, channel):
                if mask is None:
                    continue
                lost = np.zeros((len(self.steps), self._links, self._runs), bool) if lost is None else lost
                if here.fault.kind not in dropped:
                    dropped[here.fault.kind] = np.zeros(lost.shape[:2], np.int64)
                mask = np.ascontiguousarray(self._spread(mask, here, period), bool)
                _lose(mask, here.targets.links, lost[period.rows], dropped[here.fault.kind][period.rows])
        return LinkMasks(lost, dropped)

    def _lags(self, channel: int) -> Array | None:
        drawn = [(here, period, here.fault.lags(here, period.steps, channel)) for here, period in self._active]
        delays = [(here, period, lags) for here, period, lags in drawn if lags is not None]
        if not delays:
            return None
        total = np.zeros((len(self.steps), self._links, max(lags.shape[-1] for *_, lags in delays)), np.int64)
        for here, period, lags in delays:
            total[period.rows, self._index(here)] += lags
        return total

    def _spread(self, mask: Array, here: LocalFault, period: Period) -> Array:
        return np.broadcast_to(mask, (len(period.steps), len(here.links), self._runs))


@kernel
def _lose(mask: Flags3, links: Ints1, lost: OutFlags3, counts: OutInts2) -> None:
    for s in range(mask.shape[0]):
        for e in range(mask.shape[1]):
            link, newly = np.uint64(links[e]), 0
            for r in range(mask.shape[2]):
                newly += mask[s, e, r] & ~lost[s, link, r]
                lost[s, link, r] |= mask[s, e, r]
            counts[s, link] += newly
