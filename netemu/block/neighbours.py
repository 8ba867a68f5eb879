"""The `net` that an algorithm is handed: an exchange, from the wire through the faults to the sum."""

import math
from typing import NamedTuple

import numpy as np

from netemu.algorithms.base import Inbox
from netemu.block.mailbox import Mailbox
from netemu.block.medium import LinkMasks, Medium
from netemu.block.spec import BlockSpec, Saved, prefixed, within
from netemu.block.traffic import Traffic
from netemu.block.wire import Wire
from netemu.core.arrays import Array
from netemu.core.sums import FLOAT, NOTHING_LOST, pull


class _Route(NamedTuple):
    """What stays the same for a channel through a batch."""

    shape: tuple[int, ...]
    flat: tuple[int, int, int, int]  # (step, sensor, component, run)
    masks: LinkMasks
    widths: list[int]  # the numbers in a message at each step, or 0


_NO_ROUTE = _Route((-1,), (0, 0, 0, 0), LinkMasks(), [])


class BlockNeighbours:
    """A step's channels count 0, 1, ... and those of `prepare` −1, −2, ..., so Q shifts no other's losses."""

    def __init__(self, spec: BlockSpec, algorithm: int, medium: Medium, wire: Wire) -> None:
        self._spec, self._algorithm, self._medium, self._wire = spec, algorithm, medium, wire
        self._sensors, self._runs = len(spec.site.sensors), len(spec.site.runs)
        self._renormalize = spec.on_loss == "renormalize"
        self._hold_steps = spec.hold_steps if spec.on_loss == "hold" else 0
        self._mailed = bool(self._hold_steps) or spec.delays
        self._mailboxes: dict[int, Mailbox] = {}
        self._keeps_messages = spec.keep_messages
        self._seen: dict[int, tuple[Array, Array]] = {}  # the last step's values and who heard them, by channel
        self.traffic = Traffic(len(spec.links), self._runs)

    def begin_batch(self) -> None:
        """Starts the medium's batch. Until the first step, an exchange carries all of the batch's steps at once."""
        self._steps = self._medium.steps
        self._untouched = not (self._medium.alters or self._mailed or self._keeps_messages)
        self._routes: dict[int, _Route] = {}
        self._uncounted: tuple[LinkMasks, list[list[int]]] | None = None
        self._deaf = self._medium.deaf() if self._mailed else {}
        self._row: int | None = None
        self._exchanges, self._seen = 0, {}

    def begin_step(self, row: int) -> None:
        """Starts the step that is in this row of the batch."""
        self._row, self._exchanges = row, 0
        if self._seen:
            self._seen = {channel: seen for channel, seen in self._seen.items() if channel < 0}

    def end_batch(self) -> None:
        for route in self._routes.values():
            self._count(route.masks, route.widths)
        self._flush()

    def mix(self, value: Array) -> Array:
        return self._sum(value, self._spec.weights, self._renormalize, True)

    def gap(self, value: Array, weighted: bool = True) -> Array:
        weights = self._spec.weights if weighted else np.ones(len(self._spec.weights))
        return self._sum(value, weights, self._renormalize and weighted, False)

    def gather(self, value: Array) -> Inbox:
        if self._row is None:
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
        """Returns the own values, an array with the messages, each link's row in it, and the missing messages."""
        row, channel = self._row, self._exchanges
        self._exchanges = channel + 1
        if row is None:
            row, channel = 0, -1 - channel
            _, flat, masks, _ = self._route(channel, value.shape, (len(self._steps), self._sensors))
            self._count(masks, [flat[2]] * len(self._steps))
        else:
            shape, flat, masks, widths = self._routes.get(channel, _NO_ROUTE)
            if shape != value.shape:
                _, flat, masks, widths = self._routes[channel] = self._route(channel, value.shape, (self._sensors,))
            widths[row] = flat[2]
        if value.dtype is not FLOAT:
            value = value.astype(FLOAT, casting="same_kind")  # which refuses to drop an imaginary part
        own = np.ascontiguousarray(value).reshape(flat)
        source = self._wire.swap(own, self._steps[row], self._algorithm, channel)
        if masks.lost is None and self._untouched:
            return own, source, self._spec.rows, NOTHING_LOST
        return own, *self._received(source, channel, slice(row, row + flat[0]), masks)

    def _received(self, source: Array, channel: int, at: slice, masks: LinkMasks) -> tuple[Array, Array, Array]:
        rows, lost = self._spec.rows, None if masks.lost is None else masks.lost[at]
        if self._medium.alters:
            source, rows = source.take(rows, axis=1), np.arange(len(rows))
            self._medium.alter(source, self._steps[at], channel)
        if self._mailed:
            source, lost = self._mail(channel, at, source, rows, lost, masks)
            rows = np.arange(len(rows))
        if self._keeps_messages:
            self._seen[channel] = (
                source[-1, rows],
                np.ones((len(rows), self._runs), bool) if lost is None else ~lost[-1],
            )
        return source, rows, NOTHING_LOST if lost is None else lost

    def _route(self, channel: int, shape: tuple[int, ...], lead: tuple[int, ...]) -> _Route:
        if shape[: len(lead)] != lead or len(shape) < len(lead) + 2 or shape[-1] != self._runs or 0 in shape:
            raise ValueError(f"a message must have the shape {(*lead, 'components', self._runs)}, not {shape}")
        flat = math.prod(lead[:-1]), self._sensors, math.prod(shape[len(lead) : -1]), self._runs
        widths = self._routes[channel].widths if channel in self._routes else [0] * len(self._steps)
        return _Route(shape, flat, self._medium.masks(channel), widths)

    def _count(self, masks: LinkMasks, widths: list[int]) -> None:
        """Channels in a row that share their masks are counted together, so the masks of Q channels are not kept."""
        if self._uncounted and self._uncounted[0] is not masks:
            self._flush()
        self._uncounted = self._uncounted or (masks, [])
        self._uncounted[1].append(widths)

    def _flush(self) -> None:
        if self._uncounted:
            masks, widths = self._uncounted
            self.traffic.count(self._steps, masks, np.array(widths), self._medium.bits, self._mailed)
        self._uncounted = None

    def _mail(
        self, channel: int, at: slice, source: Array, rows: Array, lost: Array | None, masks: LinkMasks
    ) -> tuple[Array, Array]:
        steps, bits, components = self._steps[at], self._medium.bits, source.shape[2]
        if channel not in self._mailboxes:
            self._mailboxes[channel] = Mailbox(len(rows), components, self._runs)
        by_cause, deaf = (
            {cause: mask[at] for cause, mask in self._deaf.items()},
            np.zeros((len(steps), len(rows)), bool),
        )
        for mask in by_cause.values():
            deaf |= mask
        sizes = np.full(deaf.shape, components) * (bits if isinstance(bits, int) else bits[at])
        lags = None if masks.lags is None else masks.lags[at]
        delivery = self._mailboxes[channel].pass_on(steps, source, rows, lost, lags, deaf, sizes, self._hold_steps)
        self.traffic.land(steps, delivery.arrived, by_cause)
        return delivery.values, delivery.missing

    def forget(self, sensors: Array) -> None:
        """Drops what these sensors have heard. What is in flight still comes."""
        for mailbox in self._mailboxes.values():
            mailbox.forget(np.isin(self._medium.receiver, sensors))

    def blank(self, runs: Array) -> None:
        for mailbox in self._mailboxes.values():
            mailbox.blank(runs)

    def last_messages(self) -> dict[int, tuple[Array, Array]]:
        """Returns, by channel, the last step's values as (link, component, run) and who heard as (link, run)."""
        return self._seen

    def save(self) -> Saved:
        saved: Saved = {}
        for channel, mailbox in self._mailboxes.items():
            by_link, parcels = mailbox.save()
            key = f"{self._algorithm}/mail/{channel}/"
            saved |= prefixed(f"link/{key}", by_link) | prefixed(f"parcel/{key}", parcels)
        return saved

    def restore(self, saved: Saved) -> None:
        by_link, parcels = (within(saved, f"{rows}/{self._algorithm}/mail/") for rows in ("link", "parcel"))
        for channel in {name.partition("/")[0] for name in by_link}:
            self._mailboxes[int(channel)] = Mailbox.restored(
                within(by_link, f"{channel}/"), within(parcels, f"{channel}/")
            )
