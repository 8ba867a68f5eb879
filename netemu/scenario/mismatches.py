"""The one check of what an algorithm needs against what the scenario has. Each mismatch would give a wrong number."""

from collections.abc import Iterator, Sequence

from netemu.algorithms.base import Algorithm, Needs
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.faults.base import Fault


def refuse_mismatch(algorithm: Algorithm, needs: Needs, graph: Graph, faults: Sequence[Fault], on_loss: str) -> None:
    name, rules = algorithm.name, {"combine": algorithm.combine_rule, "send": algorithm.send_rule}
    told = next((key for key, rule in rules.items() if rule), None)
    if told and algorithm.centralized:
        raise BadInput(f"{name} has no neighbours, as it is centralized", told)
    if algorithm.weights_rule and (algorithm.centralized or needs.push or needs.own_weights):
        how = "is centralized" if algorithm.centralized else "uses push" if needs.push else "has adaptive weights"
        raise BadInput(f"would not be used, as {name} {how}", "weights")
    if told and (needs.push or needs.link_messages or needs.own_weights):
        how = (
            "uses push"
            if needs.push
            else "sends a message for each link"
            if needs.link_messages
            else "has adaptive weights"
        )
        raise BadInput(f"would be bypassed, as {name} {how}", told)
    if needs.current_messages:
        stale = "would fuse old or trimmed information as if it were current"
        if told:
            raise BadInput(f"{name} {stale}", told)
        if delay := next((fault for fault in faults if fault.longest_delay), None):
            raise BadInput(f"{name} cannot run under the fault {delay.name}, as it {stale}")
        if on_loss == "hold" and not needs.link_messages:  # a message for one link is never held
            raise BadInput(f"{name} cannot run with on_loss: hold, as it {stale}")
    if algorithm.combine_rule and needs.gather:
        raise BadInput(f"would be bypassed, as {name} gathers its messages and combines them itself", "combine")
    if graph.directed and (needs.link_messages or needs.both_ways):
        raise BadInput(f"{name} needs links that go both ways, and the network is directed")
    if needs.symmetric_weights and not graph.symmetric:
        raise BadInput(f"{name} needs symmetric weights, or it misses the answer; use metropolis or max-degree")


def conditions_of_needs(algorithm: Algorithm, needs: Needs, faults: Sequence[Fault]) -> Iterator[Condition]:
    """Yields what is allowed to run, as finding out is the point, but is then no longer promised."""
    if needs.push:
        altering = next((fault.name for fault in faults if fault.alters_messages), None)
        leak = (
            f"{algorithm.name}: {altering} alters the totals that push sends, so the network's sum is no longer kept."
        )
        yield Condition(
            f"{algorithm.name}: totals arrive as they were sent", not altering, altering or "they do", leak, warns=True
        )
        endless = next((fault.name for fault in faults if fault.drops_everything and fault.stop is None), None)
        drain = f"{algorithm.name}: {endless} never ends, so what is pushed into its links is missing from the sum."
        yield Condition(
            f"{algorithm.name}: every link that fails comes back",
            not endless,
            endless or "each does",
            drain,
            warns=True,
        )
