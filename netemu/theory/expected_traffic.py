"""The messages and bytes that one run will send."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
from netemu.core.changes import Present
from netemu.faults.base import FULL_PRECISION
from netemu.readers.custom import origin_of
from netemu.scenario.plan import Plan

# The user's own algorithm may send more at some steps than at others. This many hold whole periods of 1 to 8 steps.
WATCHED_STEPS = 840


class LinkCost(NamedTuple):
    """Steps over which no link changes its precision, and the cost of sending one number on every link."""

    steps: range
    examined: int  # The totals below are over this many of its first steps, which stand for all of them.
    messages: int
    bits: int


def expected_traffic(plan: Plan, present: Callable[[range], Present] | None) -> dict[str, dict[str, Any]]:
    """Returns each algorithm's traffic. `present` lists the links in some steps, if the network changes."""
    periods = list(_periods(plan, present))
    return {name: _of_algorithm(plan, algorithm, periods) for name, algorithm in plan.algorithms.items()}


def _periods(plan: Plan, present: Callable[[range], Present] | None) -> Iterator[LinkCost]:
    graph = plan.graph
    narrow = [
        (held, targets.links, fault.bits_sent)
        for fault, targets in plan.faults
        if fault.bits_sent < FULL_PRECISION and (held := fault.while_it_holds(range(plan.steps)))
    ]
    edges = sorted({0, plan.steps, *(step for held, *_ in narrow for step in (held.start, held.stop))})
    for steps in itertools.starmap(range, itertools.pairwise(edges)):
        bits = np.full(len(graph.links), FULL_PRECISION)
        for held, links, bits_sent in narrow:
            if steps.start in held:
                bits[links] = np.minimum(bits[links], bits_sent)
        examined = 1
        if present:
            _, sender, receiver = present(first := graph.affordable(steps))
            examined, bits = len(first), bits[graph.links.find(sender, receiver)]
        yield LinkCost(steps, examined, len(bits), int(bits.sum()))


def _of_algorithm(plan: Plan, algorithm: Algorithm, periods: list[LinkCost]) -> dict[str, Any]:
    """Watches one sensor for some steps, and takes the later steps to repeat those."""
    watched = min(plan.steps, WATCHED_STEPS if origin_of(algorithm) else 1)
    footprint = plan.try_out(algorithm, watched)
    widths = footprint.widths or [[]]
    exchanges, numbers = (np.cumsum([0, *map(total, widths)]) for total in (len, sum))

    def until(step: int, running: Array) -> int:
        return step // len(widths) * int(running[-1]) + int(running[step % len(widths)])

    messages = bits = 0.0
    for period in periods:
        start, stop = period.steps.start, period.steps.stop
        messages += period.messages * (until(stop, exchanges) - until(start, exchanges)) / period.examined
        bits += period.bits * (until(stop, numbers) - until(start, numbers)) / period.examined
    return {
        "exchanges_a_step": _tidy(until(plan.steps, exchanges) / plan.steps),
        "messages": _tidy(messages),
        "bytes": _tidy(bits / 8),
        "may_stay_silent": footprint.needs.silence,
    }


def _tidy(value: float) -> float:
    return int(value) if value.is_integer() else value
