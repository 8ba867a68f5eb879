"""Warnings about a network or faults that may not act as their author expects."""

import itertools
from collections.abc import Iterator

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.conditions import Condition
from netemu.core.distances import strong_parts
from netemu.core.graph import Graph
from netemu.core.wording import counted, some
from netemu.faults.base import Fault, Targets
from netemu.faults.lasting_cuts import lasting_split

NO_AGREEMENT = "The theory does not promise that the parts will agree, as some never hear from the others."


def connected(graph: Graph, faults: list[tuple[Fault, Targets]], steps: int) -> Condition:
    """Returns whether the network is connected by its links, by those that are ever present, and under its faults."""
    parts, word = graph.distances.components, "strongly connected" if graph.directed else "connected"
    detail, why = counted(parts, "component"), f"it has {parts:,} parts"
    if parts > 1 and len(alone := graph.labels[graph.degree == 0]):
        why += f", with {some(alone.tolist())} alone"
    if parts == 1 and graph.changes:
        seen = graph.affordable(range(steps))
        if (parts := _parts_left(graph, seen)) > 1:
            detail = why = f"the links that are present in its first {counted(len(seen), 'step')} leave {parts:,} parts"
    if faults and (split := lasting_split(graph, faults, steps)) and split.parts > parts:
        parts = split.parts
        detail = why = f"faults leave {parts:,} parts from step {split.since:,} on"
    otherwise = f"The network is not {word}: {why}. {NO_AGREEMENT}"
    return Condition(f"The graph is {word}", parts == 1, detail, otherwise, warns=True)


def _parts_left(graph: Graph, seen: range) -> int:
    """Counts the parts that the links of all these steps leave."""
    used = np.zeros(len(graph.links), bool)
    # Most networks are connected within their first few steps.
    for start, stop in itertools.pairwise(sorted({0, *(len(seen) >> shift for shift in (6, 3, 0))})):
        used |= graph.steps_present(range(start, stop)) > 0
        if (parts := strong_parts(graph.links.sender[used], graph.links.receiver[used], len(graph))[0]) == 1:
            break
    return parts


def few_liars(algorithm: Algorithm, graph: Graph, faults: list[tuple[Fault, Targets]], steps: int) -> list[Condition]:
    """Returns whether no honest sensor has more liars among its neighbours, at any one step, than its rule is for."""
    allowed = algorithm.combine_rule.liars_withstood if algorithm.combine_rule else None
    if allowed is None:
        return []
    lies = [(held, targets) for fault, targets in faults if fault.lies and (held := fault.while_it_holds(range(steps)))]
    most = np.zeros(len(graph), np.int64)
    for step in {held.start for held, _ in lies}:
        now = [targets for held, targets in lies if step in held]
        lying_links = np.unique(np.concatenate([each.links for each in now]))
        heard = np.bincount(graph.links.receiver[lying_links], minlength=len(graph))
        heard[np.concatenate([each.sensors for each in now])] = 0
        most = np.maximum(most, heard)
    beset = some(graph.labels[most > allowed].tolist())
    detail = f"up to {most.max()}, around {beset}" if beset else f"up to {most.max()}"
    otherwise = (
        f"{algorithm.name} withstands {counted(allowed, 'liar')} among a sensor's neighbours, but {beset} can hear "
        f"up to {most.max()}, so the lies get through. Raise liars under combine."
    )
    assumption = f"{algorithm.name}: no neighbourhood has over {counted(allowed, 'liar')}"
    return [Condition(assumption, not beset, detail, otherwise, warns=True)]


def idle_faults(faults: list[tuple[Fault, Targets]], steps: int) -> Iterator[str]:
    idle = [(fault.name, reason) for fault, targets in faults if (reason := _never_fires(fault, targets, steps))]
    yield from (f"The fault {name} can never fire: {reason}." for name, reason in idle[:5])
    if len(idle) > 5:
        yield f"The same holds for {counted(len(idle) - 5, 'more fault')}."


def _never_fires(fault: Fault, targets: Targets, steps: int) -> str | None:
    if fault.start >= steps:
        return f"it starts at step {fault.start}, and the run's last step is {steps - 1}"
    if fault.start == fault.stop:
        return "its start and its stop are the same step"
    if not len(targets.links) and not len(targets.sensors):
        return "it applies to no link and no sensor"
    return fault.idle()
