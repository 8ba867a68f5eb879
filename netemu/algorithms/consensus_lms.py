"""Consensus LMS."""

from typing import ClassVar, Literal

from netemu.algorithms.base import Algorithm, Facts, LMSForm, Neighbours, StepSize
from netemu.algorithms.lms import innovation
from netemu.algorithms.stalling import advice_on_log
from netemu.core.arrays import Sample, State


class ConsensusLMS(Algorithm):
    """θ = mix(θ) + μ φ e, with e at the old θ."""

    kind: Literal["consensus-lms"] = "consensus-lms"
    mu: StepSize = 0.01

    per_sensor: ClassVar[tuple[str, ...]] = ("mu",)

    @property
    def lms_form(self) -> LMSForm | None:
        return LMSForm(self.mu, "beside") if type(self) is ConsensusLMS else None

    def advice_when_far(self, facts: Facts) -> str | None:
        return advice_on_log(facts.signals)

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        return State(estimate=net.mix(state.estimate) + innovation(sample, state.estimate, self.mu))
