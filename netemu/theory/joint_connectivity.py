"""Over how many steps the links of a changing network, taken together, connect it."""

import bisect
from collections.abc import Callable

from netemu.core.changes import Present
from netemu.core.conditions import Condition
from netemu.core.distances import strong_parts
from netemu.core.graph import Graph
from netemu.core.wording import counted


def jointly_connected(graph: Graph, steps: int, present: Callable[[range], Present]) -> Condition:
    """`present` lists the network's links in some steps."""
    seen = graph.affordable(range(steps))
    span, partly_seen = shortest_span(present(seen), len(graph), len(seen)), len(seen) < steps
    holds: bool | None
    if span is None:
        # Links in the later steps may still connect it.
        holds, detail = None if partly_seen and graph.distances.components == 1 else False, "never"
    else:
        holds, detail = True, f"over every {counted(span, 'step')}" if span > 1 else "at every step"
    if partly_seen:
        detail += f", in the first {len(seen):,} steps"
    otherwise = "The links of all its steps together do not connect the network."
    return Condition("The network is jointly connected", holds, detail, otherwise)


def shortest_span(links: Present, sensors: int, steps: int) -> int | None:
    """Returns a B such that the first B steps connect the network, and the next B, and so on, but B − 1 do not."""

    def connects(span: int) -> bool:
        # Each whole stretch of steps gets its own copy of the sensors, so that one search serves them all.
        stretches = steps // span
        row, sender, receiver = links.only(links.row < stretches * span)
        first = row // span * sensors
        return strong_parts(first + sender, first + receiver, stretches * sensors)[0] == stretches

    if not connects(steps):
        return None
    too_short, enough = 0, 1
    while not connects(enough):
        too_short, enough = enough, min(2 * enough, steps)
    return bisect.bisect_left(range(enough), True, lo=too_short + 1, key=connects)
