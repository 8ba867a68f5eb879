"""What an algorithm holds and sends, measured by letting one sensor take a few steps on its own."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from netemu.algorithms.base import Algorithm, Inbox
from netemu.block.learner import Learner
from netemu.block.scoring import STEP, Window, no_failures
from netemu.block.spec import blaming
from netemu.core.arrays import Array, batches
from netemu.core.errors import RunFailed
from netemu.scenario.plan import Plan


class Footprint(NamedTuple):
    state: int  # numbers that a sensor, or the fusion centre, holds for each run
    widths: list[list[int]]  # for each step taken, the numbers in each of its messages

    @property
    def channels(self) -> list[int]:
        """The messages of the step that sends most."""
        return max(self.widths, key=sum, default=[])


class _Alone:
    """The `net` of a sensor with no neighbours, which notes what it is asked to send."""

    def __init__(self) -> None:
        self.widths: list[list[int]] = []

    def begin_step(self, row: int) -> None:
        """Batches are single steps here, so `prepare`'s messages count with the step's."""

    def mix(self, value: Array) -> Array:
        self.widths[-1].append(np.size(value))
        return np.array(value, float)

    def gap(self, value: Array, weighted: bool = True) -> Array:
        return np.zeros_like(self.mix(value))

    def gather(self, value: Array) -> Inbox:
        return Inbox(self.mix(value)[:0], np.zeros((0, 1, 1), bool), np.zeros((0, 1, 1)), np.zeros(0, int), 1)


def footprint(plan: Plan, algorithm: Algorithm, steps: int = 1) -> Footprint:
    """Measures an algorithm.

    If the user's code fails, this goes by the steps before. The run itself will say what is wrong.
    """
    source, site, net = plan.signals.source, plan.signals.site.part(slice(1), range(1)), _Alone()
    held = site.parameters
    with suppress(RunFailed), blaming("", "", lambda: 0), np.errstate(all="ignore"):
        learner, state = Learner(algorithm, plan.posed[algorithm.problem], site.shape, ""), source.start(site)
        held, going = sum(values.size for values in learner.save().values()), no_failures(1, 1)[..., STEP]
        learner.begin_window(Window(range(steps), steps, going), going[0], plan.diverge_above)
        for step in () if algorithm.centralized else batches(0, steps, 1):
            state, samples, truth = source.draw(
                state, site, step, learner.state.estimate if source.closed_loop else None
            )
            net.widths.append([])
            learner.advance(samples, truth, net)
    return Footprint(held, net.widths)
