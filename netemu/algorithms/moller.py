"""Möller's rule, as in "Convergence Analysis of Möller Algorithm for Estimating Minor Component"."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat

from netemu.algorithms.base import Algorithm, Facts, Neighbours
from netemu.core.arrays import Array, Sample, State
from netemu.core.conditions import Condition
from netemu.core.errors import BadInput
from netemu.core.random import Stream
from netemu.core.sums import dot, transform
from netemu.problems.base import Problem
from netemu.problems.minor_component import MinorComponent
from netemu.signals.moments import Moments

ROUNDING = 1e-12  # how far a unit vector's length, or its part along another, can be off by rounding alone


def _given(facts: Facts) -> Any:
    """Returns R if the signal gives it, and None if it gives samples."""
    return Moments.of(facts.signals).source.given_matrix


def _tidy(value: float) -> float:
    return float(f"{value:.2g}")


class MinorRule(Algorithm):
    """w = mix(w − η_k [(2 w·w − 1) R w − (w·R w) w]), with η_k = eta / (1 + k / decay_steps)."""

    eta: PositiveFloat | None = None
    decay_steps: PositiveFloat | Literal["never"] | None = None

    def descend(self, w: Array, rw: Array, step: int, net: Neighbours) -> Array:
        assert self.eta is not None
        eta = self.eta / (1 + step / self.decay_steps) if isinstance(self.decay_steps, float) else self.eta
        return net.mix(w - eta * ((2 * dot(w, w) - 1) * rw - dot(w, rw) * w))

    def scales(self, parameters: int) -> Array:
        """Returns what each of φ's coordinates, and y, is multiplied by to make x."""
        raise NotImplementedError

    def trace(self, facts: Facts) -> float:
        """Returns the trace of R, at the sensor where it is largest."""
        return float((Moments.of(facts.signals).power.mean @ self.scales(facts.parameters) ** 2).max())

    def gap(self, facts: Facts) -> float:
        """Returns the gap between R's two smallest eigenvalues. w turns in about 1 / (η gap) steps."""
        scales, moment = self.scales(facts.parameters), _given(facts)
        if moment is None:
            moment = (Moments.of(facts.signals).pooled * np.outer(scales, scales))[np.ix_(scales > 0, scales > 0)]
        values = np.linalg.eigvalsh(moment)
        return max(float(values[1] - values[0]), 1e-12 * values[-1], 1e-250) if len(values) > 1 else math.inf

    def settle(self, facts: Facts) -> Self:
        eta, decay = self.eta, self.decay_steps
        if _given(facts) is not None:
            eta, decay = eta or _tidy(0.2 / max(np.linalg.eigvalsh(_given(facts))[-1], 1e-300)), decay or "never"
        if eta is None:
            # The second bound keeps one outlying sample from throwing w off.
            peak = Moments.of(facts.signals).power.peak @ self.scales(facts.parameters) ** 2
            eta = _tidy(min(0.02 / self.trace(facts), 0.5 / peak)) if peak else 0.02
        # A quicker decay would freeze w before it has turned.
        decay = decay or _tidy(np.clip(2 / eta / self.gap(facts), 1000, 1e15))
        return super().settle(facts).model_copy(update={"eta": eta, "decay_steps": decay})

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        assert self.eta is not None
        name, needed = self.name, 3 / self.eta / self.gap(facts)
        if _given(facts) is None:
            product = self.eta * self.trace(facts)
            otherwise = f"{name}: η·trace(R) is {product:.3g}, not below 0.25, so w may diverge. Lower eta."
            yield Condition(f"{name}: η·trace(R) < 0.25", product < 0.25, f"{product:.3g}", otherwise, warns=True)
        else:
            product = self.eta * np.linalg.eigvalsh(_given(facts))[-1]
            otherwise = f"{name}: ηλ₁ is {product:.3g}, over 0.25, so Theorems 1 and 2 do not apply."
            yield Condition(f"{name}: ηλ₁ ≤ 0.25", product <= 0.25, f"{product:.3g}", otherwise, warns=True)
        otherwise = (
            f"{name} needs some {needed:.2g} steps to settle, because eta times the gap between R's two smallest "
            "eigenvalues is so small. Run more steps, or bring the regressors and outputs to a similar scale."
        )
        yield Condition(
            f"{name}: there is time to settle",
            needed <= facts.steps,
            f"it needs some {needed:.2g} steps",
            otherwise,
            warns=True,
        )


class Moller(MinorRule):
    """Finds the eigenvector of R's smallest eigenvalue. R is given, or at each step it is φφᵀ."""

    kind: Literal["moller"] = "moller"
    problem: ClassVar[type[Problem]] = MinorComponent

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        w = state.estimate
        rw = sample.phi * dot(sample.phi, w) if sample.matrix is None else transform(sample.matrix, w)
        return State(estimate=self.descend(w, rw, sample.step, net))

    def scales(self, parameters: int) -> Array:
        return np.append(np.ones(parameters), 0)

    def settle(self, facts: Facts) -> Self:
        if self.initial is not None and not any(self.initial):
            raise BadInput("must not be all zeros, as the rule would then stay at 0 for ever", "initial")
        # One start for all, or regions settle on opposite signs. An irregular one is orthogonal to no tidy answer.
        start = Stream(0, "moller", np.zeros(1), range(1)).uniform(range(1), facts.parameters).ravel() + 0.5
        initial = self.initial or (start / np.sqrt(sum(start**2))).tolist()
        return super().settle(facts).model_copy(update={"initial": initial})

    def theory_conditions(self, facts: Facts) -> Iterator[Condition]:
        yield from super().theory_conditions(facts)
        name, moments, start = self.name, Moments.of(facts.signals), np.array(self.initial)
        norm, along = math.hypot(*start), abs(start @ moments.minor_component)
        values = np.linalg.eigvalsh(moments.correlation)
        slack = 1e-9 * values[-1]
        simple = len(values) == 1 or values[1] - values[0] > slack
        otherwise = f"{name}: ‖w(0)‖ is {norm:.4g}, over 1, so Theorems 1 and 2 do not apply."
        yield Condition(f"{name}: ‖w(0)‖ ≤ 1", norm <= 1 + ROUNDING, f"{norm:.4g}", otherwise, warns=True)
        yield Condition(
            f"{name}: w(0) has a part along the minor component",
            along > ROUNDING * norm if simple else None,
            f"|w(0)·v| is {along:.3g}",
            f"{name}: w(0) is orthogonal to the minor component, so w may never turn toward it; state another initial.",
            warns=True,
        )
        trouble = "0, so ‖w‖ does not reach 1" if simple else "repeated, so there is no one minor component"
        yield Condition(
            f"{name}: the smallest eigenvalue is simple and positive",
            simple and values[0] > slack,
            f"the smallest are {', '.join(f'{value:.4g}' for value in values[:2])}",
            f"{name}: R's smallest eigenvalue is {trouble}.",
            warns=True,
        )

    def theorem_bounds(self, facts: Facts) -> dict[str, float | bool] | None:
        """Returns the bounds on ‖w‖.

        Theorem 1 is ‖w‖ < upper, and Theorem 2 ‖w(k)‖ > shrink**k × start. They are proved for a given R.
        """
        product = (self.eta or 0) * np.linalg.eigvalsh(Moments.of(facts.signals).correlation)[-1]
        start, upper = float(np.linalg.norm(np.array(self.initial))), 1 + 2 * product
        if product > 0.25 or start > 1 + ROUNDING:
            return None
        proved = _given(facts) is not None
        return {"upper": upper, "shrink": 1 - product * (2 * upper**2 - 1), "start": start, "proved": proved}
