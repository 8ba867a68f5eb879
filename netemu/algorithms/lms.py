"""Least mean squares, with no cooperation."""

from typing import ClassVar, Literal

from netemu.algorithms.base import Algorithm, Facts, LMSForm, Neighbours, StepSize
from netemu.algorithms.stalling import advice_on_log
from netemu.core.arrays import Array, Sample, State
from netemu.core.sums import dot


def innovation(sample: Sample, estimate: Array, gain: Array | float) -> Array:
    """Returns gain × φ e."""
    return gain * (sample.y - dot(sample.phi, estimate)) * sample.phi


class LMS(Algorithm):
    """θ += μ φ e."""

    kind: Literal["lms"] = "lms"
    mu: StepSize = 0.01

    per_sensor: ClassVar[tuple[str, ...]] = ("mu",)

    @property
    def lms_form(self) -> LMSForm | None:
        return LMSForm(self.mu) if type(self) is LMS else None

    def advice_when_far(self, facts: Facts) -> str | None:
        return advice_on_log(facts.signals, alone=True)

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        return State(estimate=state.estimate + innovation(sample, state.estimate, self.mu))
