"""The one place where faults meet messages, for every algorithm of a block.

The order is: quantize, noise, loss, delay, and then the receiver's `on_loss`.
"""

from typing import NamedTuple

import numpy as np

from netemu.core.arrays import Array
from netemu.core.compiled import Flags3, OutFlags3, OutInts2, kernel
from netemu.network.faults.base import Distortion, Placed
from netemu.network.faults.messages import Delay
from netemu.network.faults.sensors import Crash
from netemu.runtime.spec import BlockSpec


class Fate(NamedTuple):
    """What befalls one channel's messages during a batch. Arrays are (step, link, run) or (step, link)."""

    lost: Array | None = None
    dropped: dict[str, Array] = {}  # noqa: RUF012  # by the kind of the first fault to lose it, summed over runs
    lags: Array | None = None


class Medium:
    def __init__(self, spec: BlockSpec, faults: list[Placed]) -> None:
        self._faults = [at for at in faults if at.reach.links is not None]
        self._size = len(spec.links), len(spec.site.runs)
        self.receiver = np.repeat(np.arange(len(spec.site.sensors)), np.diff(spec.first_link))
        self.longest_delay = sum(at.fault.longest for at in faults if isinstance(at.fault, Delay))

    def begin(self, steps: range) -> None:
        self.steps = steps
        self._active = [at for at in self._faults if at.fault.meets(steps)]
        self._distortions = [(at.fault, at) for at in self._active if isinstance(at.fault, Distortion)]
        self._distortions.sort(key=lambda pair: pair[0].rank)
        self.distorts = bool(self._distortions)
        self._fates: dict[int, Fate] = {}
        self._whole_steps = Fate()
        for at in self._active:
            self._whole_steps = self._losing(self._whole_steps, at, at.fault.cuts(at, steps))
        # For each number sent, as (step, link).
        self.bits: Array | int = 64
        for fault, at in self._distortions:
            self.bits = np.minimum(self.bits, np.where(at.on_links(steps)[:, :, 0], fault.bits_sent(), 64))

    def fate(self, channel: int) -> Fate:
        if channel in self._fates:
            return self._fates[channel]
        fate = self._whole_steps
        for at in self._active:
            fate = self._losing(fate, at, at.fault.loses(at, self.steps, channel))
            if (lags := at.fault.lags(at, self.steps, channel)) is not None:
                fate = fate._replace(lags=lags if fate.lags is None else fate.lags + lags)
        if channel >= 0:  # each step returns to these; the channels of `prepare` are used once
            self._fates[channel] = fate
        return fate

    def deaf(self, steps: range) -> Array:
        """Links whose receiver has crashed, as (step, link)."""
        deaf = np.zeros((len(steps), self._size[0]), bool)
        for at in self._active:
            if isinstance(at.fault, Crash):
                deaf |= at.on_sensors(steps)[:, self.receiver]
        return deaf

    def distort(self, messages: Array, steps: range, channel: int) -> Array:
        for fault, at in self._distortions:
            messages = np.where(at.on_links(steps)[..., None], fault.distort(at, messages, steps, channel), messages)
        return np.ascontiguousarray(messages)

    def _losing(self, fate: Fate, at: Placed, mask: Array | None) -> Fate:
        if mask is None:
            return fate
        shape, kind = (len(self.steps), *self._size), at.fault.kind
        lost = np.zeros(shape, bool) if fate.lost is None else fate.lost.copy()
        counts = fate.dropped[kind].copy() if kind in fate.dropped else np.zeros(shape[:2], np.int64)
        _lose(np.ascontiguousarray(np.broadcast_to(mask, shape)), lost, counts)
        return Fate(lost, {**fate.dropped, kind: counts}, fate.lags)


@kernel
def _lose(mask: Flags3, lost: OutFlags3, counts: OutInts2) -> None:
    for s in range(mask.shape[0]):
        for e in range(mask.shape[1]):
            newly = 0
            for r in range(mask.shape[2]):
                newly += mask[s, e, r] & ~lost[s, e, r]
                lost[s, e, r] |= mask[s, e, r]
            counts[s, e] += newly
