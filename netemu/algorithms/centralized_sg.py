"""The stochastic gradient algorithm at a fusion centre."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat

from netemu.algorithms.base import Algorithm, Neighbours
from netemu.algorithms.sg import Gradient
from netemu.core.arrays import Array, Sample, Samples, State
from netemu.core.sums import dot


class CentralizedSG(Gradient):
    """r += Σ_i ‖φ_i‖², then θ += μ Σ_i φ_i e_i / r."""

    kind: Literal["centralized-sg"] = "centralized-sg"
    mu: PositiveFloat = 0.25

    centralized: ClassVar[bool] = True

    @classmethod
    def as_reference_for(cls, algorithms: Sequence[Algorithm]) -> Self:
        gradients = (algorithm for algorithm in algorithms if isinstance(algorithm, Gradient))
        if (first := next(gradients, None)) is None:
            return cls()
        mu = np.mean(list(first.mu.values()) if isinstance(first.mu, dict) else first.mu)
        shared = {"forgetting", "gain"} if first.starts_apart else {"forgetting", "gain", "initial"}
        return cls(mu=float(mu), **first.model_dump(include=shared))

    def prepare(self, memory: State, samples: Samples, net: Neighbours) -> tuple[State, tuple[Array, ...]]:
        common, share = None, np.ones_like(samples.y)
        if samples.exponent is not None:
            common = samples.exponent.max(axis=1, keepdims=True)
            share = np.ldexp(1.0, 2 * (samples.exponent - common))
        energy = over_sensors(share * dot(samples.phi, samples.phi))
        memory, r = self.divisor(memory, energy, common)
        return memory, (self.mu * share / r,)

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        (rate,) = sample.prepared
        error = sample.y - dot(sample.phi, state.estimate)
        return State(estimate=state.estimate + over_sensors(rate * error * sample.phi))


def over_sensors(values: Array) -> Array:
    *steps, sensors, components, runs = values.shape
    flat = values.reshape(-1, sensors, components * runs)
    return dot(flat, np.ones_like(flat)).reshape(*steps, 1, components, runs)
