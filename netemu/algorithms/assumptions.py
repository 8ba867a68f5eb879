"""Conditions that several algorithms of averaging and fitting share."""

import numpy as np

from netemu.algorithms.base import Algorithm, Facts
from netemu.core.conditions import Condition
from netemu.core.wording import some


def keeps_the_sum(algorithm: Algorithm, facts: Facts, otherwise: str) -> Condition:
    """Returns whether `mix` keeps the network's sum, which takes weights that are doubly stochastic."""
    graph = facts.graph
    taken, given = (np.bincount(end, graph.weights, len(graph)) for end in (graph.links.receiver, graph.links.sender))
    holds = graph.symmetric or (graph.changes is None and np.allclose(taken, given, rtol=0, atol=1e-12))
    return Condition(
        f"{algorithm.name}: the weights are doubly stochastic",
        holds,
        "they are" if holds else "some sensors count for more than others",
        f"{algorithm.name}: the weights are not doubly stochastic, so it {otherwise}.",
        warns=True,
    )


def unfaulted(algorithm: Algorithm, facts: Facts, otherwise: str, warns: bool = False) -> Condition:
    names = [fault.name for fault, _ in facts.faults if fault.while_it_holds(range(facts.steps))]
    assumption = f"{algorithm.name}: links and sensors are faultless"
    return Condition(assumption, not names, some(names) or "no faults", f"{algorithm.name}: {otherwise}.", warns)
