"""The standard stochastic gradient algorithm, with no cooperation."""

from typing import ClassVar, Literal

from pydantic import PositiveFloat

from netemu.algorithms.base import Algorithm, Facts, Neighbours, PaperRule, StepSize
from netemu.algorithms.stalling import advice_on_log, is_log
from netemu.core.arrays import Array, Sample, Samples, State
from netemu.core.model import Forgetting
from netemu.core.scaled import accumulate, fresh_energy
from netemu.core.sums import dot

# With these the gain lasts, and still averages the noise away.
FOR_LOGS = {"forgetting": 1, "gain": 100, "consensus": "constant"}


class Gradient(Algorithm):
    """r ← λ r + ‖φ‖² from r = 1, and the divisor is ‖φ‖² + λ r_old / gain. The defaults make that r."""

    mu: StepSize = 0.25
    forgetting: Forgetting = 1
    gain: PositiveFloat = 1

    takes_exponents: ClassVar[bool] = True
    per_sensor: ClassVar[tuple[str, ...]] = ("mu",)
    alone: ClassVar[bool] = False

    @property
    def has_one_mu(self) -> bool:
        return isinstance(self.mu, int | float)

    def advice_when_far(self, facts: Facts) -> str | None:
        if is_log(facts.signals):
            changes = [f"{key}: {value}" for key, value in FOR_LOGS.items() if getattr(self, key, value) != value]
            return advice_on_log(facts.signals, changes, self.alone, self.centralized)
        if facts.signals.source.explodes or (self.forgetting, self.gain) != (1, 1):
            return None
        return (
            "The paper's gain μ/r shrinks with every sample, so on stationary data it hardly moves. "
            "Try forgetting: 0.9, or gain: 100 (with consensus: constant in distributed-sg)."
        )

    def start_memory(self, sensors: int, runs: int) -> State:
        return fresh_energy(sensors, runs)

    def divisor(self, memory: State, energy: Array, exponent: Array | None) -> tuple[State, Array]:
        memory, past = accumulate(memory, energy, exponent, self.forgetting)
        return memory, energy + past / self.gain


class SG(Gradient):
    """θ += μ φ e / r."""

    kind: Literal["sg"] = "sg"
    alone: ClassVar[bool] = True

    @property
    def paper_rule(self) -> PaperRule | None:
        """A subclass may have changed the update, so it has none."""
        rule = PaperRule(self.initial or [], self.mu, self.forgetting, self.gain)
        return rule if type(self) is SG and self.has_one_mu else None

    def prepare(self, memory: State, samples: Samples, net: Neighbours) -> tuple[State, tuple[Array, ...]]:
        memory, r = self.divisor(memory, dot(samples.phi, samples.phi), samples.exponent)
        return memory, (self.mu / r,)

    def step(self, state: State, sample: Sample, net: Neighbours) -> State:
        (rate,) = sample.prepared
        error = sample.y - dot(sample.phi, state.estimate)
        return State(estimate=state.estimate + rate * error * sample.phi)
