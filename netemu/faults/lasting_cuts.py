"""Whether faults leave a network split for good."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netemu.core.distances import strong_parts
from netemu.core.graph import Graph
from netemu.faults.base import Fault, Targets


class Split(NamedTuple):
    since: int  # from this step to the end of the run
    parts: int


def lasting_split(graph: Graph, faults: Sequence[tuple[Fault, Targets]], steps: int) -> Split | None:
    """Returns the parts between which messages no longer pass both ways. A sensor that stays down is not one."""
    silent_from, down = np.full(len(graph.links), steps), np.zeros(len(graph), bool)
    # Taken from the latest stop back, outages that follow each other add up to one.
    for fault, targets in sorted(faults, key=lambda pair: -pair[0].while_it_holds(range(steps)).stop):
        if not (held := fault.while_it_holds(range(steps))):
            continue
        down[targets.sensors] |= fault.halts and held.stop == steps
        if fault.drops_everything or fault.shortest_delay >= steps:
            links = targets.links if targets.strengths is None else targets.links[targets.strengths.lowest == 1]
            links = links[silent_from[links] <= held.stop]
            silent_from[links] = np.minimum(silent_from[links], held.start)
    if (silent_from == steps).all():
        return None
    working, cut = graph.links[silent_from == steps], graph.links[silent_from < steps]
    part = strong_parts(working.sender, working.receiver, len(graph))[1]
    if (parts := len(np.unique(part[~down]))) < 2:
        return None
    between = silent_from[silent_from < steps][part[cut.sender] != part[cut.receiver]]
    return Split(int(between.max(initial=0)), parts)
