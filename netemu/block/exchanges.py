"""One algorithm's exchanges in one block: each goes over the wire, through the faults, and into the counts.

A step's channels count 0, 1, ... and those of `prepare` −1, −2, ..., so Q shifts no other channel's losses.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from netemu.block.mailbox import Mailbox
from netemu.block.medium import LinkMasks, Medium
from netemu.block.spec import BlockSpec, Saved, prefixed, within
from netemu.block.traffic import Traffic
from netemu.block.wire import Wire
from netemu.core.arrays import Array, BadReturn
from netemu.core.sums import FLOAT, NOTHING_LOST


class _Channel(NamedTuple):
    """What stays the same for a channel through a batch."""

    shape: tuple[int, ...]
    flat: tuple[int, int, int, int]  # (step, sensor or link, component, run)
    masks: LinkMasks
    widths: list[int]  # the numbers in a message at each step, or 0


_UNUSED = _Channel((-1,), (0, 0, 0, 0), LinkMasks(), [])
# The own values, an array that holds the messages, each link's row in that, and the missing as (step, link, run).
Received = tuple[Array, Array, Array, Array]


class Exchanges:
    def __init__(self, spec: BlockSpec, algorithm: int, medium: Medium, wire: Wire) -> None:
        self._spec, self._algorithm, self._medium, self._wire = spec, algorithm, medium, wire
        self._sensors, self._runs = len(spec.site.sensors), len(spec.site.runs)
        self._send_rule = spec.algorithms[algorithm].send_rule
        # A receiver cannot tell silence from loss, so it uses a value for as long as its sender may stay silent.
        self._hold_steps = max(
            spec.hold_steps * (spec.on_loss == "hold"), self._send_rule.at_least_every - 1 if self._send_rule else 0
        )
        self._mailed = bool(self._hold_steps) or spec.delays  # whether messages go through a Mailbox
        self._mailboxes: dict[int, Mailbox] = {}
        self._last_sent: dict[int, Saved] = {}  # by channel, for the send rule
        self._seen: dict[int, tuple[Array, Array]] = {}  # the last step's values and who heard them, by channel
        self.traffic = Traffic(medium, self._runs)

    def begin_batch(self) -> None:
        """Starts the medium's batch. Until the first step, an exchange carries all of the batch's steps at once."""
        self._steps, self._links = self._medium.steps, self._medium.links
        # Messages may still be lost on this quick path, but nothing else befalls them.
        self._untouched = not (self._medium.alters or self._mailed or self._spec.keep_messages or self._send_rule)
        self._channels: dict[int, _Channel] = {}
        self._uncounted: tuple[LinkMasks, list[list[int]]] | None = None
        self._deaf = self._medium.deaf() if self._mailed else {}
        self._row: int | None = None
        self._exchanges, self._seen, self._weights = 0, {}, self._links.weights
        if (own := self._spec.algorithms[self._algorithm].link_weights) is not None:
            self._weights = own[None]
        self._talking: Any = None if self._links.talking is None else self._links.talking.any(axis=0)

    def begin_step(self, row: int) -> None:
        """Starts the step that is in this row of the batch."""
        self._row, self._exchanges = row, 0
        if self._links.present is not None:
            self._weights = self._links.weights[row : row + 1]
            self._talking = None if self._links.talking is None else self._links.talking[row]
        if self._seen:
            self._seen = {channel: seen for channel, seen in self._seen.items() if channel < 0}

    def end_batch(self) -> None:
        for channel in self._channels.values():
            self._count(channel.masks, channel.widths)
        self._flush()

    def _exchange(
        self,
        value: Array,
        send: Array | None = None,
        by_link: bool = False,
        to_link_messages: Callable[[Array, Array], Array] | None = None,
    ) -> Received:
        """Sends a row for each sensor, or with `by_link` for each link.

        `to_link_messages` turns the senders' values, and each link's row in them, into a message for each link.
        """
        row, number, senders = self._row, self._exchanges, len(self._links) if by_link else self._sensors
        self._exchanges = number + 1
        if row is None:
            row, number = 0, -1 - number
            _, flat, masks, widths = self._opened(number, value.shape, (len(self._steps), senders))
        else:
            shape, flat, masks, widths = self._channels.get(number, _UNUSED)
            if shape != value.shape or flat[1] != senders:
                _, flat, masks, widths = self._channels[number] = self._opened(number, value.shape, (senders,))
        if value.dtype is not FLOAT:
            value = value.astype(FLOAT, casting="same_kind")  # which refuses to drop an imaginary part
        own = np.ascontiguousarray(value).reshape(flat)
        if self._untouched and send is None and number >= 0 and not by_link:
            widths[row] = flat[2]
            source = self._wire.swap(own, self._steps[row], self._algorithm, number, False, self._talking)
            lost = NOTHING_LOST if masks.lost is None else masks.lost[row : row + 1]
            if to_link_messages is None:
                return own, source, self._links.rows, lost
            return own, to_link_messages(source, self._links.rows), np.arange(len(self._links)), lost
        rows = slice(row, row + flat[0])
        source, sources, silent = self._swapped(own, self._sending(own, send, number, rows), number, rows, by_link)
        if silent is not None:
            self.traffic.count_with_silence(rows, masks, flat[2], silent, self._mailed)
        elif number < 0:
            self._count(masks, [flat[2]] * len(self._steps))
        else:
            widths[row] = flat[2]
        if to_link_messages:
            source, sources = to_link_messages(source, sources), np.arange(len(sources))
        # What is sent as a total, or for one link, has its own rule for a missing message.
        return own, *self._received(
            source, sources, silent, number, rows, masks, holds=not by_link and to_link_messages is None
        )

    def _opened(self, number: int, shape: tuple[int, ...], lead: tuple[int, ...]) -> _Channel:
        width = math.prod(shape[len(lead) : -1])
        if shape[: len(lead)] != lead or len(shape) < len(lead) + 2 or shape[-1] != self._runs or not width:
            raise BadReturn(f"a message must have the shape {(*lead, 'components', self._runs)}, not {shape}")
        widths = self._channels[number].widths if number in self._channels else [0] * len(self._steps)
        return _Channel(shape, (math.prod(lead[:-1]), lead[-1], width, self._runs), self._medium.masks(number), widths)

    def _sending(self, own: Array, send: Array | None, channel: int, rows: slice) -> Array | None:
        """Returns who sends, as (step, sensor or link, 1, run), or None where all always do."""
        if send is None and not self._send_rule:
            return None
        flags = np.ones((*own.shape[:2], 1, self._runs), bool)
        if send is not None:
            if np.ndim(send) not in (0, 3, 4) or np.asarray(send).dtype != bool:
                raise BadReturn(f"send must be True or False for each row and run, with the shape {flags.shape[1:]}")
            flags &= send
        if self._send_rule:
            met = np.zeros(own.shape[:2], bool) if self._links.gained is None else self._links.gained[rows]
            self._send_rule.decide(own, self._steps[rows].start, self._last_sent.setdefault(channel, {}), met, flags)
        return flags

    def _swapped(
        self, own: Array, sending: Array | None, channel: int, rows: slice, by_link: bool
    ) -> tuple[Array, Array, Array | None]:
        """Returns the array with the messages, each link's row in it, and the messages that were not sent."""
        route = self._spec.by_link if by_link else None
        if by_link and route is None:
            raise BadReturn("a message for each link needs links that go both ways, and `network_needs` that say so")
        sources = route.rows if route else self._links.rows
        # The wire keeps the blocks in step, so it carries a frame even for silence, with a flag that says so.
        frame = own if sending is None else np.concatenate([own, sending], axis=2)
        source = self._wire.swap(frame, self._steps[rows].start, self._algorithm, channel, by_link, self._talking)
        if sending is None:
            return source, sources, None
        return np.ascontiguousarray(source[:, :, :-1]), sources, source[:, :, -1].take(sources, axis=1) == 0

    def _received(
        self,
        source: Array,
        sources: Array,
        silent: Array | None,
        channel: int,
        rows: slice,
        masks: LinkMasks,
        holds: bool,
    ) -> tuple[Array, Array, Array]:
        lost = None if masks.lost is None else masks.lost[rows]
        if silent is not None:
            lost = silent if lost is None else lost | silent
        if self._medium.alters:
            source, sources = source.take(sources, axis=1), np.arange(len(sources))
            self._medium.alter(source, self._steps[rows], channel)
        if self._mailed:
            source, lost = self._mail(channel, rows, source, sources, ~self._heard(lost, rows), masks, holds)
            sources = np.arange(len(sources))
        if self._spec.keep_messages:
            self._seen[channel] = source[-1, sources], self._heard(lost, rows)[-1]
        return source, sources, NOTHING_LOST if lost is None else lost

    def _heard(self, lost: Array | None, rows: slice) -> Array:
        """Returns the messages that are neither lost nor on an absent link, as (step, link, run)."""
        shape = len(self._steps[rows]), len(self._links), self._runs
        heard = np.ones(shape, bool) if lost is None or not lost.size else ~lost
        return heard if self._links.present is None else heard & self._links.present[rows, :, None]

    def _mail(
        self, channel: int, rows: slice, source: Array, sources: Array, lost: Array, masks: LinkMasks, holds: bool
    ) -> tuple[Array, Array]:
        steps, bits, components = self._steps[rows], self._medium.bits, source.shape[2]
        if channel not in self._mailboxes:
            self._mailboxes[channel] = Mailbox(len(sources), components, self._runs)
        by_cause, deaf = {cause: mask[rows] for cause, mask in self._deaf.items()}, np.zeros(lost.shape[:2], bool)
        for mask in by_cause.values():
            deaf |= mask
        sizes = np.full(deaf.shape, components) * (bits if isinstance(bits, int) else bits[rows])
        lags = None if masks.lags is None else masks.lags[rows]
        delivery = self._mailboxes[channel].pass_on(
            steps, source, sources, lost, lags, deaf, sizes, self._hold_steps * holds
        )
        self.traffic.land(rows, delivery.arrived, by_cause)
        return delivery.values, delivery.missing

    def _count(self, masks: LinkMasks, widths: list[int]) -> None:
        """Counts channels in a row that share their masks together, so that the masks of Q channels are not kept."""
        if self._uncounted and self._uncounted[0] is not masks:
            self._flush()
        self._uncounted = self._uncounted or (masks, [])
        self._uncounted[1].append(widths)

    def _flush(self) -> None:
        if self._uncounted:
            self.traffic.count(self._uncounted[0], np.array(self._uncounted[1]), self._mailed)
        self._uncounted = None

    def forget(self, sensors: Array) -> None:
        """Drops what these sensors have heard, and what they have last sent. What is in flight still comes."""
        for mailbox in self._mailboxes.values():
            mailbox.forget(np.isin(self._medium.every_link.receiver, sensors))
        for last in self._last_sent.values():
            for values in last.values():
                values[sensors] = 0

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
        for channel, last in self._last_sent.items():
            saved |= prefixed(f"sensor/{self._algorithm}/last sent/{channel}/", last)
        return saved

    def restore(self, saved: Saved) -> None:
        parcels = by_channel(saved, f"parcel/{self._algorithm}/mail/")
        for channel, by_link in by_channel(saved, f"link/{self._algorithm}/mail/").items():
            self._mailboxes[channel] = Mailbox.restored(by_link, parcels.get(channel, {}))
        self._last_sent = by_channel(saved, f"sensor/{self._algorithm}/last sent/")


def by_channel(saved: Saved, prefix: str) -> dict[int, Saved]:
    found: dict[int, Saved] = {}
    for name, values in within(saved, prefix).items():
        channel, _, rest = name.partition("/")
        found.setdefault(int(channel), {})[rest] = values
    return found
