"""The one check of what an algorithm needs against what the scenario has. Each mismatch would give a wrong number."""

from collections.abc import Iterator, Sequence

from netemu.algorithms.base import Algorithm, Needs
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.faults.base import Fault

STALE = "would fuse old or trimmed information as if it were current"


def refuse_mismatch(algorithm: Algorithm, needs: Needs, graph: Graph, faults: Sequence[Fault], on_loss: str) -> None:
    _refuse_unused_keys(algorithm, needs)
    name = algorithm.name
    if needs.current_messages:
        if delay := next((fault for fault in faults if fault.longest_delay), None):
            raise BadInput(f"{name} cannot run under the fault {delay.name}, as it {STALE}")
        if on_loss == "hold" and not needs.link_messages:  # A message for one link is never held.
            raise BadInput(f"{name} cannot run with on_loss: hold, as it {STALE}")
    if graph.directed and (needs.link_messages or needs.both_ways):
        raise BadInput(f"{name} needs links that go both ways, and the network is directed")
    if needs.symmetric_weights and not graph.symmetric:
        advice = "state weights: metropolis or weights: max-degree, on links that go both ways"
        raise BadInput(f"{name} needs symmetric weights, or it would settle on a wrong answer; {advice}")


def _refuse_unused_keys(algorithm: Algorithm, needs: Needs) -> None:
    """Refuses `weights`, `combine` and `send` for an algorithm that would ignore them, or go wrong with them."""
    name = algorithm.name
    own_way = "pushes equal shares to its neighbours" if needs.push else None
    own_way = own_way or ("has adaptive weights" if needs.own_weights else None)
    if algorithm.weights_rule and (why := "is centralized" if algorithm.centralized else own_way):
        raise BadInput(f"would not be used, as {name} {why}; remove this key", "weights")
    if not algorithm.combine_rule and not algorithm.send_rule:
        return
    key = "combine" if algorithm.combine_rule else "send"
    if algorithm.centralized:
        raise BadInput(f"{name} has no neighbours, as it is centralized; remove this key", key)
    if why := own_way or ("sends each neighbour a different message" if needs.link_messages else None):
        raise BadInput(f"would be bypassed, as {name} {why}; remove this key", key)
    if needs.current_messages:
        raise BadInput(f"{name} {STALE}; remove this key", key)
    if algorithm.combine_rule and needs.gather:
        raise BadInput(f"would be bypassed, as {name} gathers its messages and combines them itself", key)


def conditions_of_needs(algorithm: Algorithm, needs: Needs, faults: Sequence[Fault]) -> Iterator[Condition]:
    """Yields the conditions that faults may break. Such a study still runs, as finding out is its point."""
    if not needs.push:
        return
    name = algorithm.name
    altering = next((fault.name for fault in faults if fault.alters_messages), None)
    leak = f"The fault {altering} alters the totals that {name} sends, so the network's sum is no longer kept."
    yield Condition(f"{name}: totals arrive as they were sent", not altering, altering or "they do", leak, warns=True)
    endless = next((fault.name for fault in faults if fault.drops_everything and fault.stop is None), None)
    drain = f"The fault {endless} never ends, so whatever {name} sends into its links is missing from the sum."
    yield Condition(f"{name}: every link that fails comes back", not endless, endless or "each does", drain, warns=True)
