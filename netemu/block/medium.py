"""The one place where faults meet messages, for every algorithm of a block.

The order is: lies, quantizing, noise, loss, delay, and then the receiver's `on_loss`.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from netemu.block.links import BatchLinks
from netemu.block.spec import BlockSpec, Saved, blaming
from netemu.core.arrays import Array, BadReturn, fitted
from netemu.core.compiled import Flags3, Ints1, OutBytes3, OutInts2, U, kernel
from netemu.faults.base import FULL_PRECISION, LocalFault
from netemu.faults.schedule import Period, Schedule

ABSENT = 255  # in `causes`, for a link that is not present, so that no fault is blamed for it


class LinkMasks(NamedTuple):
    """What befalls one channel's messages during a batch."""

    lost: Array | None = None  # (step, link, run)
    # (step, link): how many runs' messages were lost, by the kind of the first fault in the list to lose them.
    dropped: dict[str, Array] = {}  # noqa: RUF012
    causes: Array | None = None  # like `lost`, with each message's cause as its position in `dropped`, from 1
    lags: Array | None = None  # (step, link, run or 1)
    delayed_links: int = 0  # at most so many have a lag


class Medium:
    def __init__(self, spec: BlockSpec) -> None:
        self._spec, self._runs = spec, len(spec.site.runs)
        self._faults = [here for here in spec.local_faults() if len(here.targets.links)]
        self._schedule = Schedule([(here.fault, here.targets) for here in self._faults])
        self.links = self.every_link = BatchLinks(spec)

    def begin(self, steps: range, in_flight: Iterable[Array] = ()) -> None:
        """Settles all that the channels of a batch have in common."""
        self.steps, self.links = steps, self.every_link.during(steps, in_flight)
        self._active = [
            (self._faults[period.fault].on(self.links.index), period) for period in self._schedule.during(steps)
        ]
        self._cuts: list[Array | None] = []
        for here, period in self._active:
            with self._blaming(here, period.steps):
                self._cuts.append(self._as_mask(here.fault.cuts(here, period.steps), here, period))
        self._altering = [here for here, _ in self._active if here.fault.alters_messages]
        self._altering.sort(key=lambda here: here.fault.rank)
        self.alters = bool(self._altering)
        self._masks: dict[int, LinkMasks] = {}
        single = any(here.fault.loses_single_messages for here, _ in self._active)
        self._shared_losses = None if single else self._losses(0)
        # How many bits each number takes, as (step, link).
        self.bits: Array | int = FULL_PRECISION
        if narrowing := [(here, period) for here, period in self._active if here.fault.bits_sent < FULL_PRECISION]:
            self.bits = bits = np.full((len(steps), len(self.links)), FULL_PRECISION)
            for here, period in narrowing:
                where = period.rows, self._columns(here)
                bits[where] = np.minimum(bits[where], here.fault.bits_sent)

    def masks(self, channel: int) -> LinkMasks:
        if channel in self._masks:
            return self._masks[channel]
        masks = self._with_lags(self._shared_losses or self._losses(channel), channel)
        if channel >= 0:  # each step returns to these; the channels of `prepare` are used once
            self._masks[channel] = masks
        return masks

    def deaf(self) -> dict[str, Array]:
        """Returns the links whose receiver is down, as (step, link), by the kind of the first fault to halt it."""
        deaf: dict[str, Array] = {}
        for here, period in self._active:
            if here.fault.halts:
                links = here.targets.links[np.isin(self.links.receiver[here.targets.links], here.targets.sensors)]
                blamed = sum(mask[period.rows, links] for mask in deaf.values())
                mask = deaf.setdefault(here.fault.kind, np.zeros((len(self.steps), len(self.links)), bool))
                mask[period.rows, links] |= blamed == 0
        return deaf

    def alter(self, messages: Array, steps: range, channel: int) -> None:
        """Changes the messages of some of the batch's steps, as (step, link, component, run), where they lie."""
        for here in self._altering:
            if held := here.fault.while_it_holds(steps):
                where = slice(held.start - steps.start, held.stop - steps.start), self._columns(here)
                with self._blaming(here, held):
                    sent = messages[where]
                    messages[where] = fitted(here.fault.alters(here, sent, held, channel), sent.shape, float)

    def save(self) -> Saved:
        return {name: values for here in self._faults for name, values in here.save(len(self.every_link)).items()}

    def restore(self, saved: Saved) -> None:
        for here in self._faults:
            here.restore(saved)

    def _columns(self, here: LocalFault) -> Array | slice:
        """Returns the fault's links as an index. A slice spares a copy."""
        return slice(None) if len(here.links) == len(self.links) else here.targets.links

    def _losses(self, channel: int) -> LinkMasks:
        shape, causes = (len(self.steps), len(self.links), self._runs), None
        dropped: dict[str, Array] = {}
        for (here, period), cut in zip(self._active, self._cuts, strict=True):
            with self._blaming(here, period.steps):
                single = self._as_mask(here.fault.loses(here, period.steps, channel), here, period)
            for mask in (mask for mask in (cut, single) if mask is not None):
                if causes is None:
                    causes = np.zeros(shape, np.uint8)
                    causes[False if self.links.present is None else ~self.links.present] = ABSENT
                if (kind := here.fault.kind) not in dropped:
                    dropped[kind] = np.zeros(shape[:2], np.int64)
                cause = 1 + list(dropped).index(kind)
                _lose(mask, here.targets.links, cause, causes[period.rows], dropped[kind][period.rows])
        return LinkMasks(None if causes is None else causes.astype(bool), dropped, causes)

    def _with_lags(self, masks: LinkMasks, channel: int) -> LinkMasks:
        delays = []
        for here, period in self._active:
            with self._blaming(here, period.steps):
                if (lags := here.fault.lags(here, period.steps, channel)) is None:
                    continue
                runs = 1 if np.shape(lags)[-1:] == (1,) else self._runs
                lags = fitted(lags, (len(period.steps), len(here.links), runs), np.int64)
                if not 0 <= lags.min(initial=0) <= lags.max(initial=0) <= here.fault.longest_delay:
                    raise BadReturn(f"lags must be from 0 to its longest_delay, which is {here.fault.longest_delay}")
            delays.append((period.rows, self._columns(here), lags))
        if not delays:
            return masks
        shape = len(self.steps), len(self.links), max(lags.shape[2] for *_, lags in delays)
        if len(delays) == 1 and delays[0][2].shape == shape:
            total = np.ascontiguousarray(delays[0][2], np.int64)
        else:
            total = np.zeros(shape, np.int64)
            for rows, columns, lags in delays:
                total[rows, columns] += lags
        return masks._replace(lags=total, delayed_links=min(shape[1], sum(lags.shape[1] for *_, lags in delays)))

    def _as_mask(self, mask: Array | None, here: LocalFault, period: Period) -> Array | None:
        shape = len(period.steps), len(here.links), self._runs
        return None if mask is None else np.ascontiguousarray(fitted(mask, shape, bool))

    def _blaming(self, here: LocalFault, steps: range) -> AbstractContextManager:
        return blaming(f"fault {here.fault.name!r}", self._spec.who, lambda: steps.start)


@kernel
def _lose(mask: Flags3, links: Ints1, cause: int, causes: OutBytes3, counts: OutInts2) -> None:
    for s in range(mask.shape[0]):
        for e in range(mask.shape[1]):
            link, count = U(links[e]), 0
            for r in range(mask.shape[2]):
                newly = mask[s, e, r] & (causes[s, link, r] == 0)
                causes[s, link, r] = cause if newly else causes[s, link, r]
                count += newly
            counts[s, link] += count
