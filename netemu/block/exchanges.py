"""One algorithm's exchanges in one block: each goes over the wire, through the faults, and into the counts.

A step's channels count 0, 1, ... and those of `prepare` −1, −2, ..., so Q shifts no other channel's losses.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from netemu.block.mail import Mail
from netemu.block.medium import LinkMasks, Medium
from netemu.block.spec import BlockSpec, Saved, by_channel, prefixed
from netemu.block.traffic import Traffic
from netemu.block.wire import Wire
from netemu.core.arrays import Array, BadReturn
from netemu.core.sums import FLOAT, NOTHING_LOST


@dataclass
class _Channel:
    """One channel during a batch."""

    masks: LinkMasks
    widths: Array  # the numbers in a message at each step, or 0
    silent: Array | None = None  # the messages that were not sent, as (step, link, run)
    shape: tuple[int, ...] = ()  # of the value that was last sent
    flat: tuple[int, ...] = ()  # the same as (step, sensor or link, component, run)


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
        self._mailed = bool(self._hold_steps) or spec.delays  # whether messages go through the mail
        self._last_sent: dict[int, Saved] = {}  # by channel, for the send rule
        self._seen: dict[int, tuple[Array, Array]] = {}  # the last step's values and who heard them, by channel
        self.traffic = Traffic(medium, self._runs, self._mailed)
        self._mail = Mail(algorithm, medium, self.traffic, self._runs)

    def begin_batch(self) -> None:
        """Starts the medium's batch. Until the first step, an exchange carries all of the batch's steps at once."""
        self._steps, self._links = self._medium.steps, self._medium.links
        self._channels: dict[int, _Channel] = {}
        if self._mailed:
            self._mail.begin_batch()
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
            self.traffic.count(channel.masks, channel.widths, channel.silent)
        self._mail.end_batch()
        self.traffic.end_batch()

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
        number, senders = self._exchanges, len(self._links) if by_link else self._sensors
        self._exchanges += 1
        if self._row is None:
            number, rows = -1 - number, slice(0, len(self._steps))
            channel = self._opened(number, value.shape, (len(self._steps), senders))
        else:
            rows, known = slice(self._row, self._row + 1), self._channels.get(number)
            if known and known.shape == value.shape and known.flat[1] == senders:
                channel = known
            else:
                channel = self._opened(number, value.shape, (senders,))
        if value.dtype is not FLOAT:
            value = value.astype(FLOAT, casting="same_kind")  # which refuses to drop an imaginary part
        own = np.ascontiguousarray(value).reshape(channel.flat)
        channel.widths[rows] = own.shape[2]
        source, sources, silent = self._swapped(own, self._sending(own, send, number, rows), number, rows, by_link)
        lost = None if channel.masks.lost is None else channel.masks.lost[rows]
        if silent is not None:
            if channel.silent is None:
                channel.silent = np.zeros((len(self._steps), *silent.shape[1:]), bool)
            channel.silent[rows], lost = silent, silent if lost is None else lost | silent
        if number < 0:  # There may be many of these, so their masks are not kept until the batch ends.
            self.traffic.count(channel.masks, channel.widths, self._channels.pop(number).silent)
        if to_link_messages:
            source, sources = to_link_messages(source, sources), np.arange(len(sources))
        if self._medium.alters:
            source, sources = source.take(sources, axis=1), np.arange(len(sources))
            self._medium.alter(source, self._steps[rows], number)
        if self._mailed:
            # What is sent as a total, or for one link, has its own rule for a missing message.
            hold_steps = 0 if by_link or to_link_messages else self._hold_steps
            source, sources, lost = self._mail.pass_on(number, rows, source, sources, lost, channel.masks, hold_steps)
        if self._spec.keep_messages:
            self._seen[number] = source[-1, sources], self._heard(lost, rows)[-1]
        return own, source, sources, NOTHING_LOST if lost is None else lost

    def _opened(self, number: int, shape: tuple[int, ...], lead: tuple[int, ...]) -> _Channel:
        """Returns the channel, ready for values of this shape, which must begin with the axes `lead`."""
        width = math.prod(shape[len(lead) : -1])
        if shape[: len(lead)] != lead or len(shape) < len(lead) + 2 or shape[-1] != self._runs or not width:
            raise BadReturn(f"a message must have the shape {(*lead, 'components', self._runs)}, not {shape}")
        if number not in self._channels:
            self._channels[number] = _Channel(self._medium.masks(number), np.zeros(len(self._steps), np.int64))
        channel = self._channels[number]
        channel.shape, channel.flat = shape, (math.prod(lead[:-1]), lead[-1], width, self._runs)
        return channel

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
            raise BadReturn(
                "net.swap and net.confirm need links that go both ways. If the first steps do not call them, the "
                "algorithm's network_needs must also return Needs(link_messages=True)"
            )
        sources = route.rows if route else self._links.rows
        # The wire keeps the blocks in step, so it carries a frame even for silence, with a flag that says so.
        frame = own if sending is None else np.concatenate([own, sending], axis=2)
        source = self._wire.swap(frame, self._steps[rows].start, self._algorithm, channel, by_link, self._talking)
        if sending is None:
            return source, sources, None
        return np.ascontiguousarray(source[:, :, :-1]), sources, source[:, :, -1].take(sources, axis=1) == 0

    def _heard(self, lost: Array | None, rows: slice) -> Array:
        """Returns the messages that are neither lost nor on an absent link, as (step, link, run)."""
        shape = len(self._steps[rows]), len(self._links), self._runs
        heard = np.ones(shape, bool) if lost is None or not lost.size else ~lost
        return heard if self._links.present is None else heard & self._links.present[rows, :, None]

    def links_in_flight(self) -> list[Array]:
        return self._mail.links_in_flight()

    def forget(self, sensors: Array) -> None:
        """Drops what these sensors have heard, and what they have last sent. What is in flight still comes."""
        self._mail.forget(np.isin(self._medium.every_link.receiver, sensors))
        for last in self._last_sent.values():
            for values in last.values():
                values[sensors] = 0

    def blank(self, runs: Array) -> None:
        self._mail.blank(runs)

    def last_messages(self) -> dict[int, tuple[Array, Array]]:
        """Returns, by channel, the last step's values as (link, component, run) and who heard as (link, run)."""
        return self._seen

    def save(self) -> Saved:
        saved = self._mail.save()
        for channel, last in self._last_sent.items():
            saved |= prefixed(f"sensor/{self._algorithm}/last sent/{channel}/", last)
        return saved

    def restore(self, saved: Saved) -> None:
        self._mail.restore(saved)
        self._last_sent = by_channel(saved, f"sensor/{self._algorithm}/last sent/")
