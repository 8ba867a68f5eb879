"""Diffusion LMS, plain and normalised: an LMS step and an average with the neighbours, in either order."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from netemu.algorithms.base import Algorithm, Facts, LMSForm, Needs, Neighbours, StepSize
from netemu.algorithms.lms import innovation
from netemu.algorithms.stalling import advice_on_log
from netemu.core.arrays import Array, Sample, State
from netemu.core.errors import BadInput
from netemu.core.scaled import FLOOR
from netemu.core.sums import dot


class Diffusion(Algorithm):
    order: Literal["adapt-then-combine", "combine-then-adapt"] = "adapt-then-combine"
    adaptive_weights: Annotated[float, Field(gt=0, le=1)] | None = None  # ν

    per_sensor: ClassVar[tuple[str, ...]] = ("mu",)

    @model_validator(mode="after")
    def _adapts_first(self) -> Self:
        if self.adaptive_weights and self.order != "adapt-then-combine":
            raise BadInput("works only with the order adapt-then-combine", "adaptive_weights")
        return self

    @property
    def network_needs(self) -> Needs:
        adaptive = bool(self.adaptive_weights)
        return Needs(gather=adaptive, link_state=adaptive, own_weights=adaptive)

    def advice_when_far(self, facts: Facts) -> str | None:
        return advice_on_log(facts.signals)

    def start(self, estimate: Array) -> State:
        return State(estimate=estimate, **({"own_g": np.ones_like(estimate[:, :1])} if self.adaptive_weights else {}))

    def start_links(self, blank: Array) -> State:
        return State(g=np.ones_like(blank[:, :1])) if self.adaptive_weights else State()

    def gain(self, sample: Sample) -> Array | float:
        raise NotImplementedError

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        if self.order == "adapt-then-combine":
            adapted = state.estimate + innovation(sample, state.estimate, self.gain(sample))
            if self.adaptive_weights:
                return self._weigh(state, adapted, net, self.adaptive_weights)
            return State(estimate=net.mix(adapted))
        mixed = net.mix(state.estimate)
        return State(estimate=mixed + innovation(sample, mixed, self.gain(sample)))

    def _weigh(self, state: State, adapted: Array, net: Neighbours, nu: float) -> State:
        """Weighs each ψ_j that is heard by 1 / g_ij, with g_ij ← (1 − ν) g_ij + ν ‖ψ_j − θ_i‖²."""

        def averaged(g: Array, apart: Array) -> Array:
            return np.maximum((1 - nu) * g + nu * dot(apart, apart), FLOOR)  # with no samples, g would reach 0

        inbox = net.gather(adapted)
        own_g = averaged(state.own_g, adapted - state.estimate)
        g = np.where(inbox.heard, averaged(state.g, inbox.values - state.estimate[inbox.receiver]), state.g)
        trust = inbox.heard / g
        pulled = inbox.total(trust * (inbox.values - adapted[inbox.receiver]))
        return State(estimate=adapted + pulled / (1 / own_g + inbox.total(trust)), own_g=own_g, g=g)


class DiffusionLMS(Diffusion):
    """θ = mix(θ + μ φ e)."""

    kind: Literal["diffusion-lms"] = "diffusion-lms"
    mu: StepSize = 0.01

    @property
    def lms_form(self) -> LMSForm | None:
        form = LMSForm(self.mu, "after" if self.order == "adapt-then-combine" else "before")
        return form if type(self) is DiffusionLMS and not self.adaptive_weights else None

    def gain(self, sample: Sample) -> Array | float:
        return self.mu


class DiffusionNLMS(Diffusion):
    """θ = mix(θ + μ φ e / (1 + ‖φ‖²))."""

    kind: Literal["diffusion-nlms"] = "diffusion-nlms"
    mu: StepSize = 0.25

    def gain(self, sample: Sample) -> Array:
        return self.mu / (1 + dot(sample.phi, sample.phi))
