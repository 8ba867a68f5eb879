"""The `net` that an algorithm is handed: an exchange, from the wire through the faults to the sum."""

import math
from typing import NamedTuple

import numpy as np

from netemu.algorithms.base import Inbox
from netemu.core.arrays import Array
from netemu.core.sums import FLOAT, NOTHING_LOST, pull
from netemu.runtime.mailbox import LATEST_HEARD, Mailbox
from netemu.runtime.medium import Fate, Medium
from netemu.runtime.spec import BlockSpec, Saved, prefixed, within
from netemu.runtime.traffic import Traffic
from netemu.runtime.wire import Wire

PREPARING = -1


class _Route(NamedTuple):
    """What stays the same for a channel through a batch."""

    shape: tuple[int, ...]
    flat: tuple[int, int, int, int]  # (step, sensor, component, run)
    fate: Fate
    widths: list[int]  # the numbers in a message at each step, or 0


_NO_ROUTE = _Route((-1,), (0, 0, 0, 0), Fate(), [])


class BlockNeighbours:
    """A step's channels count 0, 1, ... and those of `prepare` −1, −2, ..., so Q shifts no other's losses."""

    def __init__(self, spec: BlockSpec, algorithm: int, medium: Medium, wire: Wire) -> None:
        self._spec, self._algorithm, self._medium, self._wire = spec, algorithm, medium, wire
        self._sensors, self._runs = len(spec.site.sensors), len(spec.site.runs)
        self._renormalize = spec.rules.on_loss == "renormalize"
        self._hold_steps = spec.rules.hold_steps if spec.rules.on_loss == "hold" else 0
        self._mailed = bool(self._hold_steps or medium.longest_delay)
        self._mailboxes: dict[int, Mailbox] = {}
        self._next_step: dict[int, int] = {}  # by channel
        self._keeps_messages = spec.rules.keep_messages
        self._seen: Saved = {}  # the last step's messages, for a live network

    def begin(self, traffic: Traffic) -> None:
        """Starts the medium's batch, with `prepare`."""
        self._traffic, self._steps = traffic, self._medium.steps
        self._untouched = not (self._medium.distorts or self._mailed or self._keeps_messages)
        self._routes: dict[int, _Route] = {}
        self._uncounted: tuple[Fate, list[list[int]]] | None = None
        self.place, self.exchanges = PREPARING, 0

    def end(self) -> None:
        for route in self._routes.values():
            self._count(route.fate, route.widths)
        self._flush()

    def mix(self, value: Array) -> Array:
        return self._sum(value, self._spec.weights, self._renormalize, True)

    def gap(self, value: Array, weighted: bool = True) -> Array:
        weights = self._spec.weights if weighted else np.ones(len(self._spec.weights))
        return self._sum(value, weights, self._renormalize and weighted, False)

    def gather(self, value: Array) -> Inbox:
        if self.place == PREPARING:
            raise ValueError("gather is for step; prepare can use mix and gap")
        own, source, rows, lost = self._exchange(value)
        receiver = self._medium.receiver.copy()
        heard = ~lost[0, :, None] if lost.size else np.ones((len(rows), 1, self._runs), bool)
        values = np.where(heard, source[0, rows], own[0, receiver]).reshape(len(rows), *value.shape[1:])
        return Inbox(values, heard, self._spec.weights[:, None, None].copy(), receiver, self._sensors)

    def _sum(self, value: Array, weights: Array, renormalize: bool, mixed: bool) -> Array:
        own, source, rows, lost = self._exchange(value)
        out = np.empty(own.shape)
        pull(own, source, self._spec.first_link, rows, weights, lost, renormalize, mixed, out)
        return out.reshape(value.shape)

    def _exchange(self, value: Array) -> tuple[Array, Array, Array, Array]:
        """The own values, an array with the messages, each link's row in it, and the messages that are missing."""
        place, channel = self.place, self.exchanges
        self.exchanges = channel + 1
        if place == PREPARING:
            channel = -1 - channel
            _, flat, fate, _ = self._route(channel, value.shape, (len(self._steps), self._sensors))
            self._count(fate, [flat[2]] * len(self._steps))
            place = 0
        else:
            shape, flat, fate, widths = self._routes.get(channel, _NO_ROUTE)
            if shape != value.shape:
                _, flat, fate, widths = self._routes[channel] = self._route(channel, value.shape, (self._sensors,))
            widths[place] = flat[2]
        own = np.ascontiguousarray(value, FLOAT).reshape(flat)
        source = self._wire.swap(own, self._steps[place], self._algorithm, channel)
        if fate.lost is None and self._untouched:
            return own, source, self._spec.rows, NOTHING_LOST
        return own, *self._received(source, channel, slice(place, place + flat[0]), fate)

    def _received(self, source: Array, channel: int, at: slice, fate: Fate) -> tuple[Array, Array, Array]:
        rows, lost = self._spec.rows, None if fate.lost is None else fate.lost[at]
        if self._medium.distorts:
            source, rows = self._medium.distort(source[:, rows], self._steps[at], channel), np.arange(len(rows))
        if self._mailed:
            source, lost = self._mail(channel, self._steps[at], at, source, rows, lost, fate)
            rows = np.arange(len(rows))
        if self._keeps_messages:
            heard = np.ones((len(rows), self._runs), bool) if lost is None else ~lost[-1]
            self._seen |= {f"{channel}/value": source[-1, rows], f"{channel}/heard": heard}
        return source, rows, NOTHING_LOST if lost is None else lost

    def _route(self, channel: int, shape: tuple[int, ...], lead: tuple[int, ...]) -> _Route:
        if shape[: len(lead)] != lead or len(shape) < len(lead) + 2 or shape[-1] != self._runs or 0 in shape:
            raise ValueError(f"a message must have the shape {(*lead, 'components', self._runs)}, not {shape}")
        flat = math.prod(lead[:-1]), self._sensors, math.prod(shape[len(lead) : -1]), self._runs
        widths = self._routes[channel].widths if channel in self._routes else [0] * len(self._steps)
        return _Route(shape, flat, self._medium.fate(channel), widths)

    def _count(self, fate: Fate, widths: list[int]) -> None:
        """Channels of one fate are counted together. At most one fate waits, so Q channels' masks are not kept."""
        if self._uncounted and self._uncounted[0] is not fate:
            self._flush()
        self._uncounted = self._uncounted or (fate, [])
        self._uncounted[1].append(widths)

    def _flush(self) -> None:
        if self._uncounted:
            fate, widths = self._uncounted
            self._traffic.count(self._steps, fate, np.array(widths), self._medium.bits, self._mailed)
        self._uncounted = None

    def _mail(
        self, channel: int, steps: range, at: slice, source: Array, rows: Array, lost: Array | None, fate: Fate
    ) -> tuple[Array, Array]:
        medium, components = self._medium, source.shape[2]
        if channel not in self._mailboxes:
            self._mailboxes[channel] = Mailbox.empty(len(rows), medium.longest_delay, components, self._runs)
        deaf, lags = medium.deaf(steps), None if fate.lags is None else fate.lags[at]
        bits = np.full(deaf.shape, components) * (medium.bits if isinstance(medium.bits, int) else medium.bits[at])
        read, missing, arrived = self._mailboxes[channel].pass_on(
            steps, source, rows, lost, lags, deaf, bits, self._hold_steps, self._next_step.get(channel) != steps.start
        )
        self._next_step[channel] = steps.stop
        self._traffic.land(steps, arrived, deaf)
        return read, missing

    def forget(self, sensors: Array) -> None:
        """These sensors hold nothing from before. What is in flight still comes."""
        for mailbox in self._mailboxes.values():
            mailbox.latest_stamps[sensors[self._medium.receiver], LATEST_HEARD] = 0

    def save(self) -> Saved:
        boxes = self._mailboxes.items()
        mail = {f"mail/{channel}/{name}": values for channel, box in boxes for name, values in box._asdict().items()}
        return mail | prefixed("seen/", self._seen)

    def restore(self, saved: Saved) -> None:
        channels = {name.partition("/")[0] for name in within(saved, "mail/")}
        self._mailboxes = {int(channel): Mailbox(**within(saved, f"mail/{channel}/")) for channel in channels}
        self._seen = within(saved, "seen/") if self._keeps_messages else {}
