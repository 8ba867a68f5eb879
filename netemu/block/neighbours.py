"""The `net` that an algorithm is handed. `algorithms/base.py` says what each of its calls means."""

from functools import cached_property, partial

import numpy as np

from netemu.algorithms.base import Inbox
from netemu.block.exchanges import Exchanges, Received
from netemu.block.medium import Medium
from netemu.block.spec import BlockSpec, Saved, by_channel, prefixed
from netemu.block.totals import RunningTotals, Shares
from netemu.block.wire import Wire
from netemu.core.arrays import Array, BadReturn, room
from netemu.core.compiled import Flags2, In3, Ints1, Out3, kernel
from netemu.core.random import Stream
from netemu.core.sums import Heard, pull, renormalize_heard, total
from netemu.fusion.loop import Wiring

CONFIRMING = 2**30  # what `confirm` puts in a frame's header, as it has no channel


class BlockNeighbours(Exchanges):
    def __init__(self, spec: BlockSpec, algorithm: int, medium: Medium, wire: Wire) -> None:
        super().__init__(spec, algorithm, medium, wire)
        self._renormalize, self._combine = spec.on_loss == "renormalize", spec.algorithms[algorithm].combine_rule
        self._changing = spec.changes is not None
        self._totals: dict[int, RunningTotals] = {}  # by channel
        self._drawn = -1, 0  # the step of the last call for random numbers, and how many there were

    def mix(self, value: Array, send: Array | None = None) -> Array:
        return self._summed(value, send, weighted=True, mixed=True)

    def gap(self, value: Array, weighted: bool = True, send: Array | None = None) -> Array:
        return self._summed(value, send, weighted, mixed=False)

    def _summed(self, value: Array, send: Array | None, weighted: bool, mixed: bool) -> Array:
        own, source, rows, lost = self._exchange(value, send)
        weights = self._weights if weighted else np.sign(self._weights)
        heard = Heard(own, source, self._links.first, rows, weights, lost)
        renormalize = self._renormalize and weighted
        if self._combine:
            move = self._combine.move(heard, weighted, renormalize)
            return (own + move if mixed else -move).reshape(value.shape)
        out = room(own.shape)
        if not (renormalize and lost.size):
            pull(*heard, self._changing, mixed, out)
            return out.reshape(value.shape)
        pull(*heard, self._changing, False, out)
        renormalize_heard(self._links.first, weights, lost, out)
        return (own - out if mixed else out).reshape(value.shape)

    @property
    def is_plain(self) -> bool:
        """Whether this batch's messages arrive as they were sent or not at all, and are summed by their weights."""
        return not (self._medium.alters or self._mailed or self._spec.keep_messages or self._send_rule or self._combine)

    def wiring(self, widths: list[int]) -> Wiring:
        """Counts a message of each of these widths at every step of a plain batch, for fused steps to exchange."""
        for number, width in enumerate(widths):
            channel = self._opened(number, (self._sensors, width, self._runs), (self._sensors,))
            channel.widths[:] = width
        links, lost = self._links, [self._channels[number].masks.lost for number in range(len(widths))]
        interleave = partial(self._wire.interleave, self._steps, self._algorithm, links.talking)
        return Wiring(
            links.first,
            links.rows,
            self._weights,
            self._changing,
            self._renormalize,
            lost,
            None if self._wire.is_alone else interleave,
        )

    def gather(self, value: Array, send: Array | None = None) -> Inbox:
        self._only_in_step("gather", bypassed=self._combine)
        return self._inbox(self._exchange(value, send), value.shape, self._links.receiver)

    def swap(self, values: Array, send: Array | None = None) -> Inbox:
        self._only_in_step("swap", bypassed=self._combine or self._send_rule)
        return self._inbox(self._exchange(values, send, by_link=True), values.shape, np.arange(len(self._links)))

    def confirm(self, flags: Array) -> Array:
        self._only_in_step("confirm")
        mine = np.broadcast_to(flags, (len(self._links), 1, self._runs))
        source, sources, _ = self._swapped(mine[None].astype(float), None, CONFIRMING, self._now, by_link=True)
        return mine & (source[0, sources] == 1) & self._heard(None, self._now)[0, :, None]

    def push(self, value: Array) -> Array:
        self._only_in_step("push", bypassed=self._combine or self._send_rule)
        channel, shares = self._exchanges, self._shares_now() if self._changing else self._fixed_shares
        own, arrived, rows, lost = self._exchange(value, to_link_messages=partial(self._given, channel, shares))
        return self._totals[channel].take(shares, own, arrived, rows, self._links.first, lost).reshape(value.shape)

    @property
    def receiver(self) -> Array:
        return self._links.receiver.copy()

    def total(self, by_link: Array) -> Array:
        return total(by_link, self._links.receiver, self._sensors)

    @property
    def present(self) -> Array:
        self._only_in_step("present")
        return self._weights[0, :, None, None] > 0

    @property
    def degree(self) -> Array:
        return self.total(self.present)

    @property
    def sensor(self) -> Array:
        return self._spec.site.sensors[:, None, None].copy()

    def uniform(self, components: int, shared: bool = False) -> Array:
        return self._streams[shared].uniform(*self._next_draw(components))[0]

    def normal(self, components: int, shared: bool = False) -> Array:
        return self._streams[shared].normal(*self._next_draw(components))[0]

    @property
    def _now(self) -> slice:
        return slice(self._row, (self._row or 0) + 1)

    @cached_property
    def _streams(self) -> tuple[Stream, Stream]:
        """The numbers of each sensor's own, and those that all share. They go by the algorithm's name."""
        site, name = self._spec.site, f"algorithm/{self._spec.algorithms[self._algorithm].name}"
        own = Stream(site.seed, name, site.sensors, site.runs)
        return own, Stream(site.seed, f"{name}/shared", np.zeros(1), site.runs)

    def _next_draw(self, components: int) -> tuple[range, int, int]:
        self._only_in_step("a random number")
        steps = self._steps[self._now]
        self._drawn = steps.start, self._drawn[1] + 1 if self._drawn[0] == steps.start else 0
        return steps, components, self._drawn[1]

    def _only_in_step(self, call: str, bypassed: object = None) -> None:
        if self._row is None:
            raise BadReturn(f"{call} can be used only in step. In prepare, use net.mix or net.gap")
        if bypassed:
            raise BadReturn(f"net.{call} would bypass the algorithm's combine or send, so leave that key out")

    def _inbox(self, received: Received, shape: tuple[int, ...], mine: Array) -> Inbox:
        """`mine` has the own row that stands in for each link's message, where that is missing."""
        own, source, sources, lost = received
        heard = self._heard(lost, self._now)[0, :, None]
        _heard_or_own(source[0], sources, own[0], mine, heard[:, 0], values := np.empty((len(sources), *own.shape[2:])))
        weights = self._weights[0, :, None, None].copy()
        return Inbox(values.reshape(len(sources), *shape[1:]), heard, weights, self.receiver, self._sensors)

    def _shares_now(self) -> Shares:
        links, given = self._links, self._weights[0]
        if (degrees := links.out_degrees) is None:
            return Shares(given, 1 - total(given[:, None], links.receiver, self._sensors)[:, 0], links.numbers)
        of_senders, own = (each[self._row if self._changing else 0] for each in degrees)
        return Shares(((given > 0) | (not self._changing)) / (1 + of_senders), 1 / (1 + own), links.numbers)

    @cached_property
    def _fixed_shares(self) -> Shares:
        return self._shares_now()

    def _given(self, channel: int, shares: Shares, source: Array, rows: Array) -> Array:
        if channel not in self._totals:
            self._totals[channel] = RunningTotals(*np.zeros((2, len(self._medium.every_link), *source.shape[2:])))
        return self._totals[channel].give(shares, source, rows)

    def restart(self, sensors: Array, leaving: Array) -> None:
        """Clears what is kept for some of the block's sensors, and what was given on links that leave reset sensors."""
        self.forget(sensors)
        for totals in self._totals.values():
            totals.heard[np.isin(self._medium.every_link.receiver, sensors)] = 0
            totals.given[leaving] = 0

    def blank(self, runs: Array) -> None:
        super().blank(runs)
        for totals in self._totals.values():
            totals.given[..., runs] = totals.heard[..., runs] = 0

    def save(self) -> Saved:
        saved = super().save()
        for channel, totals in self._totals.items():
            saved |= prefixed(f"link/{self._algorithm}/totals/{channel}/", totals._asdict())
        return saved

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        stored = by_channel(saved, f"link/{self._algorithm}/totals/")
        self._totals = {channel: RunningTotals(**arrays) for channel, arrays in stored.items()}


@kernel
def _heard_or_own(source: In3, rows: Ints1, own: In3, own_rows: Ints1, heard: Flags2, values: Out3) -> None:
    links, components, runs = values.shape
    for e in range(links):
        theirs, mine = rows[e], own_rows[e]
        for c in range(components):
            for r in range(runs):
                sent, kept = source[theirs, c, r], own[mine, c, r]
                values[e, c, r] = sent if heard[e, r] else kept
