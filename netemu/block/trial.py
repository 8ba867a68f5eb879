"""What an algorithm holds, sends and asks of the network, found by letting one sensor take some steps on its own."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from netemu.algorithms.base import Algorithm, Inbox, Needs
from netemu.block.exchanges import Received
from netemu.block.learner import Learner
from netemu.block.medium import Medium
from netemu.block.neighbours import BlockNeighbours
from netemu.block.scoring import STEP, Window, no_failures
from netemu.block.spec import BlockSpec, Route, blaming
from netemu.block.wire import Wire
from netemu.core.arrays import Array, batches
from netemu.core.errors import RunFailed
from netemu.core.graph import Links
from netemu.problems.base import Problem
from netemu.signals.base import Measurements


class Footprint(NamedTuple):
    state: int  # numbers that a sensor, or the fusion centre, holds for each run
    link_state: int  # and that it holds for each link
    widths: list[list[int]]  # for each step taken, the numbers in each of its messages
    needs: Needs  # those that it has shown, and those that it states

    @property
    def channels(self) -> list[int]:
        """The messages of the step that sends most."""
        return max(self.widths, key=sum, default=[])


class _Watched(BlockNeighbours):
    """The `net` of a sensor with no neighbours, which notes what it is asked to do."""

    widths: list[list[int]]
    used: set[str]

    def _exchange(
        self, value: Array, send: Array | None = None, by_link: bool = False, to_link_messages: Any = None
    ) -> Received:
        asked = {"silence": send is not None, "link_messages": by_link, "push": to_link_messages}
        self.used.update(filter(asked.get, asked))
        received = super()._exchange(value, send, by_link, to_link_messages)
        self.widths[-1].append(received[0].shape[2])
        return received

    def gather(self, value: Array, send: Array | None = None) -> Inbox:
        self.used.add("gather")
        return super().gather(value, send)

    def confirm(self, flags: Array) -> Array:
        self.used.add("link_messages")
        return super().confirm(flags)


def try_out(algorithm: Algorithm, problem: Problem, signals: Measurements, steps: int = 1) -> Footprint:
    """Measures an algorithm. If the user's code fails, the steps before count, and the run says what is wrong."""
    source, site, nobody = signals.source, signals.site.part(slice(1), range(1)), np.zeros(0, np.int64)
    plain, route = algorithm.model_copy(update={"combine_rule": None, "send_rule": None}), Route(slice(1), nobody, [])
    no_links = Links(nobody, nobody), slice(0), np.zeros(0), np.zeros(2, np.int64)
    spec = BlockSpec(0, "", site, *no_links, route, source, [plain], [problem], by_link=route)
    net = _Watched(spec, 0, medium := Medium(spec), Wire(spec))
    net.traffic.begin_window(range(steps))
    net.widths, net.used, held, by_link = [], set(), site.parameters, 0
    with suppress(RunFailed), blaming("", "", lambda: 0), np.errstate(all="ignore"):
        learner, state = Learner(plain, problem, site, "", nobody), source.start(site)
        held = sum(values.size for name, values in learner.save().items() if not name.startswith("link/"))
        by_link = sum(np.prod(values.shape[1:]) for name, values in learner.save().items() if name.startswith("link/"))
        learner.begin_window(Window(range(steps), steps, going := no_failures(1, 1)[..., STEP]), going[0], np.inf)
        for step in () if algorithm.centralized else batches(0, steps, 1):
            state, samples, truth = source.draw(
                state, site, step, learner.state.estimate if source.closed_loop else None
            )
            net.widths.append([])
            medium.begin(step)
            net.begin_batch()
            learner.advance(samples, truth, net)
    shown = {"link_state": by_link, "silence": algorithm.send_rule}
    net.used.update(filter(shown.get, shown))
    return Footprint(held, int(by_link), net.widths, algorithm.network_needs._replace(**dict.fromkeys(net.used, True)))
