"""The `net` that an algorithm is handed: an exchange, from the wire through the faults to the sum."""

import numpy as np

from netemu.algorithms.base import Inbox
from netemu.core.arrays import Array
from netemu.core.sums import NOTHING_LOST, pull
from netemu.runtime.mailbox import LATEST_HEARD, Mailbox
from netemu.runtime.medium import Fate, Medium
from netemu.runtime.spec import BlockSpec, Saved, prefixed, within
from netemu.runtime.traffic import Traffic
from netemu.runtime.wire import Wire

PREPARING = -1


class BlockNeighbours:
    """A step's channels count 0, 1, ... and those of `prepare` −1, −2, ..., so Q shifts no other's losses."""

    def __init__(self, spec: BlockSpec, algorithm: int, medium: Medium, wire: Wire) -> None:
        self._spec, self._algorithm, self._medium, self._wire = spec, algorithm, medium, wire
        self._sensors, self._runs = len(spec.site.sensors), len(spec.site.runs)
        self._renormalize = spec.rules.on_loss == "renormalize"
        self._hold_steps = spec.rules.hold_steps if spec.rules.on_loss == "hold" else 0
        self._mailed = bool(self._hold_steps or medium.longest_delay)
        self._mailboxes: dict[int, Mailbox] = {}
        self._unwatched = not (self._mailed or spec.rules.keep_messages)
        self._seen: Saved = {}  # the last step's messages, for a live network

    def begin(self, traffic: Traffic) -> None:
        """Starts the medium's batch, with `prepare`."""
        self._traffic, self._steps = traffic, self._medium.steps
        self._widths: dict[int, list[int]] = {}
        self._prepared: tuple[Fate, int, int] | None = None
        self.place, self.exchanges = PREPARING, 0

    def end(self) -> None:
        """Counts the batch's traffic, with channels of one fate together."""
        alike: dict[int, list] = {}
        used = [(self._medium.fate(channel), np.sign(widths), np.array(widths)) for channel, widths in self._widths.items()]
        for fate, exchanges, numbers in [*used, *filter(None, [self._prepared])]:
            entry = alike.setdefault(id(fate), [fate, np.zeros(len(self._steps), int), np.zeros(len(self._steps), int)])
            entry[1] += exchanges
            entry[2] += numbers
        for fate, exchanges, numbers in alike.values():
            self._traffic.count(self._steps, fate, exchanges, numbers, self._medium.bits, self._mailed)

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
        place, channel, shape, steps = self.place, self.exchanges, value.shape, self._steps
        self.exchanges += 1
        if place == PREPARING:
            channel, at, lead = -1 - channel, slice(None), (len(steps), self._sensors)
        else:
            at, lead = slice(place, place + 1), (self._sensors,)  # type: ignore[assignment]
        if shape[: len(lead)] != lead or len(shape) < len(lead) + 2 or shape[-1] != self._runs or not value.size:
            raise ValueError(f"a message must have the shape {(*lead, 'components', self._runs)}, not {shape}")
        steps = steps[at]
        own = np.ascontiguousarray(value, float).reshape(len(steps), self._sensors, -1, self._runs)
        source, rows = self._wire.swap(own, steps.start, self._algorithm, channel), self._spec.rows
        fate = self._medium.fate(channel)
        if place == PREPARING:
            self._count_prepared(fate, own.shape[2])
        else:
            if channel not in self._widths:
                self._widths[channel] = [0] * len(self._steps)
            self._widths[channel][place] = own.shape[2]
        lost = None if fate.lost is None else fate.lost[at]
        if self._medium.distorts:
            source, rows = self._medium.distort(source[:, rows], steps, channel), np.arange(len(rows))
        if not self._unwatched:
            if self._mailed:
                source, lost = self._mail(channel, steps, at, source, rows, lost, fate)
                rows = np.arange(len(rows))
            if self._spec.rules.keep_messages:
                heard = np.ones((len(rows), self._runs), bool) if lost is None else ~lost[-1]
                self._seen |= {f"{channel}/value": source[-1, rows], f"{channel}/heard": heard}
        return own, source, rows, NOTHING_LOST if lost is None else lost

    def _count_prepared(self, fate: Fate, numbers: int) -> None:
        """At once where the fate changes, so that Q channels' masks are not all kept."""
        before, exchanges, total = self._prepared or (fate, 0, 0)
        if before is not fate:
            ones = np.ones(len(self._steps), int)
            self._traffic.count(self._steps, before, exchanges * ones, total * ones, self._medium.bits, self._mailed)
            exchanges = total = 0
        self._prepared = fate, exchanges + 1, total + numbers

    def _mail(
        self, channel: int, steps: range, at: slice, source: Array, rows: Array, lost: Array | None, fate: Fate
    ) -> tuple[Array, Array]:
        medium, components = self._medium, source.shape[2]
        if channel not in self._mailboxes:
            self._mailboxes[channel] = Mailbox.empty(len(rows), medium.longest_delay, components, self._runs)
        deaf, lags = medium.deaf(steps), None if fate.lags is None else fate.lags[at]
        bits = np.full(deaf.shape, components) * (medium.bits if isinstance(medium.bits, int) else medium.bits[at])
        read, missing, arrived = self._mailboxes[channel].pass_on(steps, source, rows, lost, lags, deaf, bits, self._hold_steps)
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
        self._seen = within(saved, "seen/") if self._spec.rules.keep_messages else {}
