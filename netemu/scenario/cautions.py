"""Plain statements on a network or on faults that may not act as their author thinks."""

from collections.abc import Iterator

from netemu.core.conditions import Condition
from netemu.core.errors import counted, some
from netemu.core.graph import Graph
from netemu.faults.base import Fault, Targets
from netemu.faults.lasting_cuts import lasting_split

NO_AGREEMENT = "The theory does not promise that they agree, and each learns only what its own sensors see."


def connected(graph: Graph, faults: list[tuple[Fault, Targets]], steps: int) -> Condition:
    parts = graph.distances.components
    alone = graph.labels[graph.degree == 0].tolist() if parts > 1 else []
    detail = counted(parts, "component")
    otherwise = f"The network is not connected: it has {parts:,} parts" + f", with {some(alone)} alone" * bool(alone)
    split = lasting_split(graph, faults, steps) if faults else None
    if split and split.parts > parts:
        parts, detail = split.parts, f"faults leave {split.parts:,} parts from step {split.since:,} on"
        otherwise = f"The network is not connected: {detail}"
    return Condition("The graph is connected", parts == 1, detail, f"{otherwise}. {NO_AGREEMENT}", warns=True)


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
