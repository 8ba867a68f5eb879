"""The messages and bytes that one run will send."""

import itertools
from typing import Any

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.arrays import Array
from netemu.faults.base import FULL_PRECISION
from netemu.readers.custom import origin_of
from netemu.scenario.plan import Plan

# The user's own algorithm may send more at some steps than at others. This many hold whole periods of 1 to 8 steps.
WATCHED_STEPS = 840


def expected_traffic(plan: Plan, algorithm: Algorithm) -> dict[str, Any]:
    """Watches one sensor for some steps, and takes the later steps to repeat those."""
    watched = min(plan.steps, WATCHED_STEPS if origin_of(algorithm) else 1)
    footprint = plan.try_out(algorithm, watched)
    widths = footprint.widths or [[]]
    exchanges, numbers = (np.cumsum([0, *map(total, widths)]) for total in (len, sum))

    def until(step: int, running: Array) -> int:
        return step // len(widths) * int(running[-1]) + int(running[step % len(widths)])

    narrow = [(fault, targets) for fault, targets in plan.faults if fault.bits_sent < FULL_PRECISION]
    periods = [fault.while_it_holds(range(plan.steps)) for fault, _ in narrow]
    edges = sorted({0, plan.steps, *(step for held in periods if held for step in (held.start, held.stop))})
    messages = total = 0.0
    for start, stop in itertools.pairwise(edges):
        bits = np.full(len(plan.graph.links), FULL_PRECISION)
        for (fault, targets), held in zip(narrow, periods, strict=True):
            if start in held:
                bits[targets.links] = np.minimum(bits[targets.links], fault.bits_sent)
        seen = plan.graph.affordable(range(start, stop))
        present = plan.graph.steps_present(seen)
        messages += int(present.sum()) * (until(stop, exchanges) - until(start, exchanges)) / len(seen)
        total += int(bits @ present) * (until(stop, numbers) - until(start, numbers)) / len(seen)
    return {
        "exchanges_a_step": _tidy(until(plan.steps, exchanges) / plan.steps),
        "messages": _tidy(messages),
        "bytes": _tidy(total / 8),
        "may_stay_silent": footprint.needs.silence,
    }


def _tidy(value: float) -> float:
    return int(value) if value.is_integer() else value
