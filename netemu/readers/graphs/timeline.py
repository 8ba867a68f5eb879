"""What the files of changing networks have in common: rows with times, which become spells on steps."""

from dataclasses import dataclass, replace

import numpy as np

from netemu.core.arrays import Array
from netemu.core.changes import Trace
from netemu.core.graph import Graph, sorted_links
from netemu.core.limits import within_limit
from netemu.core.times import TimeAxis, Timing
from netemu.readers.logs.steps import time_axis


@dataclass
class TimedRows:
    times: Array
    timing: Timing

    @property
    def interval(self) -> float | str | None:
        return self.timing.interval

    def on_steps(self, graph: Graph, axis: TimeAxis | None) -> Graph:
        axis = axis or time_axis(np.unique(self.times), self.interval, [])
        within_limit("steps", axis.elapsed(self.times).max(), "interval")
        return self.replayed(graph, axis)

    def replayed(self, graph: Graph, axis: TimeAxis) -> Graph:
        raise NotImplementedError

    def with_spells(self, graph: Graph, start: Array, stop: Array, a: Array, b: Array, period: int) -> Graph:
        """Returns the graph in which each a is linked to its b for start ≤ step < stop."""
        start, stop, a, b = (values[(a != b) & (start < stop)] for values in (start, stop, a, b))
        links = sorted_links(len(graph), a, b, graph.directed)
        if not graph.directed:
            start, stop, a, b = np.tile(start, 2), np.tile(stop, 2), np.append(a, b), np.append(b, a)
        changes = Trace.joined(len(graph), start, stop, a, b, period, self.timing.repeats)
        return replace(graph, links=links, changes=changes)
