"""Diffusion LMS, plain and normalised: an LMS step and an average with the neighbours, in either order."""

from typing import Literal

from pydantic import PositiveFloat

from netemu.algorithms.base import Algorithm, Neighbours
from netemu.algorithms.lms import innovation
from netemu.core.arrays import Array, Sample, State
from netemu.core.sums import dot


class Diffusion(Algorithm):
    order: Literal["adapt-then-combine", "combine-then-adapt"] = "adapt-then-combine"

    def gain(self, sample: Sample) -> Array | float:
        raise NotImplementedError

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        if self.order == "adapt-then-combine":
            return State(estimate=net.mix(state.estimate + innovation(sample, state.estimate, self.gain(sample))))
        mixed = net.mix(state.estimate)
        return State(estimate=mixed + innovation(sample, mixed, self.gain(sample)))


class DiffusionLMS(Diffusion):
    """θ = mix(θ + μ φ e)."""

    kind: Literal["diffusion-lms"] = "diffusion-lms"
    mu: PositiveFloat = 0.01

    def gain(self, sample: Sample) -> float:
        return self.mu


class DiffusionNLMS(Diffusion):
    """θ = mix(θ + μ φ e / (1 + ‖φ‖²))."""

    kind: Literal["diffusion-nlms"] = "diffusion-nlms"
    mu: PositiveFloat = 0.25

    def gain(self, sample: Sample) -> Array:
        return self.mu / (1 + dot(sample.phi, sample.phi))
