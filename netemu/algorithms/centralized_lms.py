"""Least mean squares at a fusion centre."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat

from netemu.algorithms.base import Algorithm, Facts, LMSForm, Neighbours
from netemu.algorithms.centralized_sg import over_sensors
from netemu.algorithms.lms import innovation
from netemu.algorithms.stalling import advice_on_log
from netemu.core.arrays import Sample, State


class CentralizedLMS(Algorithm):
    """θ += μ Σ_i φ_i e_i / n. With the mean over the sensors, it converges as fast as diffusion with the same μ."""

    kind: Literal["centralized-lms"] = "centralized-lms"
    mu: PositiveFloat = 0.01

    centralized: ClassVar[bool] = True

    @property
    def lms_form(self) -> LMSForm | None:
        return LMSForm(self.mu) if type(self) is CentralizedLMS else None

    def advice_when_far(self, facts: Facts) -> str | None:
        return advice_on_log(facts.signals, centralized=True)

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        pulls = innovation(sample, state.estimate, self.mu / len(sample.phi))
        return State(estimate=state.estimate + over_sensors(pulls))
