"""Gan and Liu's (33): u ← A u + B ξ from u = 0, then φ = C u."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, PrivateAttr

from netemu.core.arrays import Array, State
from netemu.core.compiled import In3, In4, Out3, Out4, OutInts3, OutInts4, inline, kernel
from netemu.core.errors import BadInput
from netemu.core.graph import Graph
from netemu.core.model import Matrix
from netemu.signals.base import Site
from netemu.signals.gaussian import Observes, seen
from netemu.signals.linear import Regressors, Signal

# One matrix for all sensors, or a list with one for each.
Matrices = Matrix | list[Matrix]


class StateSpace(Signal):
    """A number as `transition` stands for that multiple of I. B and C default to I."""

    kind: Literal["state-space"] = "state-space"
    transition: float | Matrices  # A
    input: Matrices | None = None  # B
    observation: Matrices | None = None  # C
    input_std: NonNegativeFloat = 1
    observes: Observes = "all"

    _explodes: bool = PrivateAttr(False)

    @property
    def explodes(self) -> bool:
        return self._explodes

    def own_data(self, graph: Graph) -> dict[str, Any]:
        parameters = self.dimension()
        a, b, c = (self._stacked(key, len(graph)) for key in ("transition", "input", "observation"))
        mask = seen(self.observes, len(graph), parameters)
        if a is None and b is None and c is None and self.observes == "one-coordinate":
            c = np.ones((1, parameters, 1))  # The unseen coordinates need not be simulated.
        order = next((m.shape[axis] for m, axis in ((a, 1), (b, 1), (c, 2)) if m is not None), parameters)
        identity = np.eye(order)[None]
        a = np.multiply(self.transition, identity) if a is None else a
        b, c = identity if b is None else b, identity if c is None else c
        wanted = {"transition": (order, order), "input": (order, b.shape[2]), "observation": (parameters, order)}
        for (key, shape), matrices in zip(wanted.items(), (a, b, c), strict=True):
            if matrices.shape[1:] != shape:
                message = f"must be {shape[0]} by {shape[1]}, for {order} states and {parameters} parameters"
                raise BadInput(message, key)
        c = c * mask
        self._explodes = bool(np.abs(np.linalg.eigvals(a)).max() > 1 + 1e-9)
        if self._explodes and order > 1:
            _refuse_hidden_growth(a, b, c)
        return {"transition": a, "input": b * self.input_std, "observation": c, "observes": np.ones(1)}

    def _stacked(self, key: str, sensors: int) -> Array | None:
        if not isinstance(given := getattr(self, key), list):
            return None
        if not given or not isinstance(given[0][0], list):
            return np.array([given or [[]]], float)
        if len(given) != sensors or len({np.shape(matrix) for matrix in given}) > 1:
            rule = f"give one matrix for all sensors, or {sensors} of the same shape"
            raise BadInput(f"lists {len(given)} matrices; {rule}", key)
        return np.array(given, float)

    def second_moment(self, site: Site) -> Array | None:
        a, b, c = (site.own[key] for key in ("transition", "input", "observation"))
        if np.abs(np.linalg.eigvals(a)).max() > 1 - 1e-9:
            return None
        covariance = b @ b.mT
        for _ in range(40):  # Each round doubles the number of steps in the sum.
            covariance, a = covariance + a @ covariance @ a.mT, a @ a
        return ((c @ covariance @ c.mT) * ~site.own["relays"][:, None, None]).mean(axis=0) + self.blur(site)

    def start(self, site: Site) -> State:
        sensors, _, runs = site.shape
        order = site.own["transition"].shape[1]
        return State(u=np.zeros((sensors, order, runs)), exponent=np.zeros((sensors, 1, runs), np.int64))

    def regressors(self, state: State, site: Site, steps: range, estimate: Array | None) -> Regressors:
        a, b, c = (np.ascontiguousarray(site.own[key]) for key in ("transition", "input", "observation"))
        inputs = site.stream("regressors").normal(steps, b.shape[2])
        u, exponent = state.u.copy(), state.exponent.copy()
        phi, exponents = np.zeros((len(steps), *site.shape)), np.empty((len(steps), *exponent.shape), np.int64)
        _advance(a, b, c, inputs, 2.0**64 if self.explodes else math.inf, u, exponent, phi, exponents)
        return Regressors(State(u=u, exponent=exponent), phi, exponents if self.explodes else None)


def _refuse_hidden_growth(a: Array, b: Array, c: Array) -> None:
    """Refuses a hidden state that outgrows the shown ones.

    A sensor's states share one exponent, so φ would underflow beside a faster state that it does not show.
    """
    spread = b @ b.mT
    for _ in range(11):  # This raises A to the power 2,048, up to a factor.
        a = a / np.abs(a).max(axis=(1, 2), keepdims=True).clip(1e-300)
        a = a @ a
    late = a @ spread @ a.mT
    shown, whole = (np.einsum("...ii", m) for m in (c @ late @ c.mT, late))
    if ((shown == 0) & (whole > 0) & c.any(axis=(1, 2))).any():
        raise BadInput("hides a state that grows faster than those it shows; leave that state out", "observation")


@kernel
def _advance(
    a: In3, b: In3, c: In3, inputs: In4, ceiling: float, u: Out3, exponent: OutInts3, phi: Out4, exponents: OutInts4
) -> None:
    sensors, order, runs = u.shape
    new, driven, unit = np.empty((order, runs)), np.empty((order, runs)), np.empty(runs)
    for i in range(sensors):
        for r in range(runs):
            unit[r] = math.ldexp(1.0, -exponent[i, 0, r])
        for s in range(len(inputs)):
            new[:], driven[:] = 0.0, 0.0
            _add_product(a[i % len(a)], u[i], new)
            _add_product(b[i % len(b)], inputs[s, i], driven)
            for r in range(runs):
                largest = 0.0
                for d in range(order):
                    u[i, d, r] = new[d, r] + driven[d, r] * unit[r]
                    largest = max(largest, abs(u[i, d, r]))
                if largest > ceiling:
                    shift = math.frexp(largest)[1]
                    exponent[i, 0, r] += shift
                    unit[r] = math.ldexp(1.0, -exponent[i, 0, r])
                    for d in range(order):
                        u[i, d, r] = math.ldexp(u[i, d, r], -shift)
                exponents[s, i, 0, r] = exponent[i, 0, r]
            _add_product(c[i % len(c)], u[i], phi[s, i])


@inline
def _add_product(matrix: Array, vectors: Array, out: Array) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            entry = matrix[row, column]
            if entry != 0:
                for r in range(out.shape[1]):
                    out[row, r] += entry * vectors[column, r]
