"""Least mean squares at a fusion centre."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat

from netemu.algorithms.base import Algorithm, LMSForm, Neighbours
from netemu.algorithms.centralized_sg import over_sensors
from netemu.algorithms.lms import innovation
from netemu.core.arrays import Sample, State


class CentralizedLMS(Algorithm):
    """θ += μ Σ_i φ_i e_i / n. With the mean over the sensors, it converges as fast as diffusion with the same μ."""

    kind: Literal["centralized-lms"] = "centralized-lms"
    mu: PositiveFloat = 0.01

    centralized: ClassVar[bool] = True

    @property
    def lms_form(self) -> LMSForm | None:
        return LMSForm(self.mu) if type(self) is CentralizedLMS else None

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        pulls = innovation(sample, state.estimate, self.mu / len(sample.phi))
        return State(estimate=state.estimate + over_sensors(pulls))
