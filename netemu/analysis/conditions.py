"""The two papers' assumptions, held against a scenario."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from netemu.algorithms.base import Algorithm
from netemu.algorithms.distributed_sg import DistributedSG
from netemu.algorithms.moller import MinorRule, Moller
from netemu.core.errors import counted, some
from netemu.scenario.plan import Plan
from netemu.signals.linear import Signal


class Condition(NamedTuple):
    assumption: str
    holds: bool | None  # None where the scenario cannot tell
    detail: str


def stated_conditions(plan: Plan) -> Iterator[Condition]:
    """Those that cost nothing to judge."""
    parts = plan.facts.distances.components
    yield Condition("The graph is connected", parts == 1, counted(parts, "component"))
    if paper := [algorithm for algorithm in plan.scenario.algorithms if isinstance(algorithm, DistributedSG)]:
        rule = plan.scenario.network.weights
        even = plan.scenario.network.is_symmetric(plan.graph, plan.weights)
        yield Condition("The weights are symmetric and stochastic", even, rule if isinstance(rule, str) else "your own")
        names = [fault.name for fault, _ in plan.faults if fault.meets(range(plan.steps))]
        yield Condition("Links and sensors are faultless", not names, some(names) or "no faults")
        yield from _signal_conditions(plan)
    for algorithm in paper:
        bound, (diameter, exact) = algorithm.mu * (1 + 4 * algorithm.nu), plan.facts.diameter
        yield Condition(f"{algorithm.name}: μ(1+4ν) < 1", bound < 1, f"{bound:.4g}")
        if algorithm.consensus == "diffused":
            rounds = algorithm.diffusion_rounds or 0
            holds = rounds >= diameter if exact or not diameter <= rounds < 2 * diameter else None
            detail = f"Q is {rounds}, the diameter {'' if exact else 'at least '}{diameter}"
            yield Condition(f"{algorithm.name}: Q ≥ diameter", holds, detail)
        if (algorithm.forgetting, algorithm.gain, algorithm.consensus) != (1, 1, "diffused"):
            yield Condition(
                f"{algorithm.name}: the rule is the paper's", False, "forgetting, gain or consensus is changed"
            )
    for other in plan.scenario.algorithms:
        if isinstance(other, MinorRule):
            yield from _moller_conditions(plan, other)


def _signal_conditions(plan: Plan) -> Iterator[Condition]:
    signal, fixed, fair = plan.scenario.signals, "θ is constant", "The noise has mean 0 given the past"
    if not isinstance(signal, Signal):
        yield from (Condition(assumption, None, "the signals are not a model") for assumption in (fixed, fair))
        return
    moves = "it drifts" if signal.drift else "it jumps" if signal.jumps else ""
    yield Condition(fixed, not moves, moves or "no drift or jumps")
    kind = "regressors are noisy too" if signal.regressor_noise else signal.noise.kind if signal.noise else "no noise"
    yield Condition(fair, not signal.regressor_noise and kind != "coloured", kind)


def _moller_conditions(plan: Plan, algorithm: MinorRule) -> Iterator[Condition]:
    facts, name = plan.facts, algorithm.name
    assert algorithm.eta is not None
    if facts.given_matrix is None:
        product = algorithm.eta * algorithm.trace(facts)
        yield Condition(f"{name}: η·trace(R) < 0.25", bool(product < 0.25), f"{product:.3g}")
    if not isinstance(algorithm, Moller):
        return
    values, start = np.linalg.eigvalsh(facts.correlation), np.array(algorithm.initial)
    if facts.given_matrix is not None:
        product = algorithm.eta * values[-1]
        yield Condition(f"{name}: ηλ₁ ≤ 0.25", bool(product <= 0.25), f"{product:.3g}")
    norm, along, slack = np.linalg.norm(start), abs(start @ facts.minor_component), 1e-9 * values[-1]
    yield Condition(f"{name}: ‖w(0)‖ ≤ 1", bool(norm <= 1 + 1e-12), f"{norm:.4g}")
    yield Condition(
        f"{name}: w(0) is not orthogonal to the minor component", bool(along > 1e-12), f"|w(0)·v| is {along:.3g}"
    )
    simple = values[0] > slack and (len(values) == 1 or values[1] - values[0] > slack)
    smallest = ", ".join(f"{value:.4g}" for value in values[:2])
    yield Condition(
        f"{name}: the smallest eigenvalue is simple and positive", bool(simple), f"the smallest are {smallest}"
    )


def theorem_bounds(plan: Plan, algorithm: Algorithm) -> dict[str, float | bool] | None:
    """Möller's Theorem 1, ‖w‖ < upper, and Theorem 2, ‖w(k)‖ > shrink**k × start. They are proved for a given R."""
    if not isinstance(algorithm, Moller) or algorithm.eta is None:
        return None
    product = algorithm.eta * np.linalg.eigvalsh(plan.facts.correlation)[-1]
    start = float(np.linalg.norm(np.array(algorithm.initial)))
    if product > 0.25 or start > 1 + 1e-12:
        return None
    upper = 1 + 2 * product
    proved = plan.facts.given_matrix is not None
    return {"upper": upper, "shrink": 1 - product * (2 * upper**2 - 1), "start": start, "proved": proved}
