"""Over how many steps the links of a changing network, taken together, connect it."""

import bisect

from netemu.core.changes import Present
from netemu.core.conditions import Condition
from netemu.core.distances import strong_parts
from netemu.core.errors import counted
from netemu.core.graph import Graph


def jointly_connected(graph: Graph, steps: int) -> list[Condition]:
    if graph.changes is None:
        return []
    seen = graph.affordable(range(steps))
    span = shortest_span(graph.changes.present(seen), len(graph), len(seen))
    among = f", in the first {len(seen):,} steps" * (len(seen) < steps)
    if span is None:
        holds, detail = None if among and graph.distances.components == 1 else False, f"never{among}"
    else:
        holds, detail = True, f"over every {counted(span, 'step')}{among}" if span > 1 else f"at every step{among}"
    otherwise = "The links of all its steps together do not connect the network."
    return [Condition("The network is jointly connected", holds, detail, otherwise)]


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
    enough = next(span for span in (min(2**power, steps) for power in range(63)) if connects(span))
    return bisect.bisect_left(range(enough), True, min(enough, 2 ** (enough - 1).bit_length() // 2 + 1), key=connects)
