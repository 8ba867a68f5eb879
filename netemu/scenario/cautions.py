"""Plain statements on a network or on faults that may not act as their author thinks."""

import itertools
from collections.abc import Iterator

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.core.conditions import Condition
from netemu.core.distances import strong_parts
from netemu.core.errors import counted, some
from netemu.core.graph import Graph
from netemu.faults.base import Fault, Targets
from netemu.faults.lasting_cuts import lasting_split

NO_AGREEMENT = "The theory does not promise that they agree, and each learns only what its own sensors see."


def connected(graph: Graph, faults: list[tuple[Fault, Targets]], steps: int) -> Condition:
    parts = graph.distances.components
    alone = graph.labels[graph.degree == 0].tolist() if parts > 1 else []
    detail, strongly = counted(parts, "component"), "strongly " * graph.directed
    otherwise = (
        f"The network is not {strongly}connected: it has {parts:,} parts" + f", with {some(alone)} alone" * bool(alone)
    )
    if parts == 1 and graph.changes and (met := _parts_left(graph, seen := graph.affordable(range(steps)))) > 1:
        parts, detail = met, f"the links that are present in its first {counted(len(seen), 'step')} leave {met:,} parts"
        otherwise = f"The network is not {strongly}connected: {detail}"
    split = lasting_split(graph, faults, steps) if faults else None
    if split and split.parts > parts:
        parts, detail = split.parts, f"faults leave {split.parts:,} parts from step {split.since:,} on"
        otherwise = f"The network is not {strongly}connected: {detail}"
    return Condition(
        f"The graph is {strongly}connected", parts == 1, detail, f"{otherwise}. {NO_AGREEMENT}", warns=True
    )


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
        heard = np.bincount(
            graph.links.receiver[np.unique(np.concatenate([each.links for each in now]))], minlength=len(graph)
        )
        heard[np.concatenate([each.sensors for each in now])] = 0
        most = np.maximum(most, heard)
    beset = some(graph.labels[most > allowed].tolist())
    detail = f"up to {most.max()}, around {beset}" if beset else f"up to {most.max()}"
    otherwise = (
        f"{algorithm.name}: {beset} can hear more liars than the {allowed} that it trims, so the lies get through."
    )
    assumption = f"{algorithm.name}: no neighbourhood has over {counted(allowed, 'liar')}"
    return [Condition(assumption, not beset, detail, otherwise, warns=True)]


def idle_faults(faults: list[tuple[Fault, Targets]], steps: int) -> Iterator[str]:
    idle = [(fault.name, reason) for fault, targets in faults if (reason := _never_fires(fault, targets, steps))]
    yield from (f"The fault {name} can never fire: {reason}." for name, reason in idle[:5])
    if len(idle) > 5:
        yield f"Nor can {counted(len(idle) - 5, 'more fault')}."


def _never_fires(fault: Fault, targets: Targets, steps: int) -> str | None:
    if fault.start >= steps:
        return f"it starts at step {fault.start}, and the last is {steps - 1}"
    if fault.start == fault.stop:
        return "it stops where it starts"
    if not len(targets.links) and not len(targets.sensors):
        return "it reaches no link or sensor"
    return fault.idle()
