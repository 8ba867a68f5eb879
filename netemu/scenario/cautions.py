"""Plain statements about a scenario that runs, but not as its author may think."""

from collections.abc import Iterator

import numpy as np

from netemu.algorithms.distributed_sg import DistributedSG
from netemu.algorithms.moller import MinorRule
from netemu.algorithms.total_least_squares import TotalLeastSquares
from netemu.core.arrays import Array
from netemu.core.errors import some
from netemu.network.faults.base import Fault, Reach
from netemu.network.faults.messages import Quantize
from netemu.scenario.facts import Facts
from netemu.scenario.model import Scenario


def cautions(scenario: Scenario, facts: Facts, weights: Array, faults: list[tuple[Fault, Reach]]) -> Iterator[str]:
    graph = facts.graph
    if (components := facts.distances.components) > 1:
        alone = graph.labels[graph.degree == 0].tolist()
        yield (
            f"The network is not connected: it has {components:,} parts"
            + (f", with {some(alone)} alone" if alone else "")
            + ". The theory does not promise that they agree, and each learns only what its own sensors see."
        )
    paper = any(isinstance(algorithm, DistributedSG) for algorithm in scenario.algorithms)
    if paper and not scenario.network.is_symmetric(graph, weights):
        yield "The weights are not symmetric, so the theory of distributed SG does not apply."
    for algorithm in scenario.algorithms:
        yield from (f"{algorithm.name}: {caution}" for caution in algorithm.cautions(facts))
        if isinstance(algorithm, TotalLeastSquares) and algorithm.output_std is None and _unequal_noise(facts):
            remedy = "state regressor_std and output_std"
            yield f"{algorithm.name}: φ and y are not equally noisy, so it is biased; {remedy}."
        if isinstance(algorithm, MinorRule) and algorithm.eta:
            needed = 3 / algorithm.eta / algorithm.gap(facts)
            if needed > (scenario.steps or 0):
                yield (
                    f"{algorithm.name} needs some {needed:.2g} steps to settle, as R's two smallest eigenvalues are "
                    "close beside the size of its step. Regressors and outputs of like scale help."
                )
        if algorithm.finds_minor_component and not algorithm.centralized and facts.parameters > 1:
            values = np.linalg.eigvalsh(facts.correlation)
            if values[1] - values[0] <= 1e-9 * values[-1]:
                yield f"{algorithm.name}: R's smallest eigenvalue is repeated, so there is no one minor component."
    for fault, reach in faults:
        if fault in scenario.faults and (reason := _never_fires(fault, reach, scenario.steps or 0)):
            yield f"The fault {fault.name} can never fire: {reason}."
        if paper and isinstance(fault, Quantize) and fault.grid:
            yield f"The grid of {fault.name} rounds x to 0 once it is small, which ends cooperation; bits does not."


def _unequal_noise(facts: Facts) -> bool:
    own = facts.site.own
    return "rows" not in own and bool(np.any(own.get("noise", 0) != own.get("regressor_noise", 0)))


def _never_fires(fault: Fault, reach: Reach, steps: int) -> str | None:
    if fault.start >= steps:
        return f"it starts at step {fault.start}, and the last is {steps - 1}"
    if fault.start == fault.stop:
        return "it stops where it starts"
    if not any(flags is not None and flags.any() for flags in reach):
        return "it reaches no link or sensor"
    return fault.idle()
